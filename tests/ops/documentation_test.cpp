#include <gtest/gtest.h>

#include "core/files.h"
#include "ops/signature.h"

namespace ingot::ops {
namespace {

constexpr std::string_view kMarker =
    "<!-- The rest of this page is written from the operator table. -->\n";

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char letter : text) result += letter == from ? to : std::string_view(&letter, 1);
  return result;
}

std::string cell(std::string_view signature) {
  std::string text;
  for (const Parameter& parameter : parse_signature(signature)) {
    text += fmt::format("{}`{}{}{}{}`", text.empty() ? "" : ", ", parameter.name,
                        parameter.variadic ? "…" : "", parameter.optional ? "?" : "",
                        parameter.decides_shape ? "!" : "");
    if (!parameter.kind.empty()) text += " " + replaced(parameter.kind, '|', " / ");
  }
  return text;
}

std::string operator_tables() {
  std::string text;
  for (const Family& family : operator_table()) {
    text += fmt::format(
        "\n## {}\n\n| Operator | Inputs | Outputs | Attributes |\n| --- | --- | --- | --- |\n",
        family.title);
    std::map<std::string_view, const Operator*> sorted;
    for (const Operator& op : family.operators) sorted[op.name] = &op;
    for (const auto& [name, op] : sorted)
      text += fmt::format("| {}{} | {} | {} | {} |\n", name, op->is_data_dependent() ? " †" : "",
                          cell(op->inputs), cell(op->outputs), cell(op->attributes));
  }
  return text;
}

TEST(OperatorTable, IsWhatTheManualLists) {
  const std::string path = INGOT_SOURCE_DIR "/docs/operators.md", page(read_file(path).view);
  ASSERT_NE(page.find(kMarker), std::string::npos);
  const std::string fresh = page.substr(0, page.find(kMarker) + kMarker.size()) + operator_tables();
  if (std::getenv("INGOT_UPDATE_DOCS")) write_file(path, fresh);
  EXPECT_TRUE(read_file(path).view == fresh)
      << "docs/operators.md is stale. To write it again, run:\n"
         "  INGOT_UPDATE_DOCS=1 build/bin/ingot_tests --gtest_filter='OperatorTable.*'";
}

TEST(OperatorTable, HasEachNameOnce) {
  for (const Family& family : operator_table())
    for (const Operator& op : family.operators) EXPECT_EQ(find_operator(op.name), &op) << op.name;
}

}  // namespace
}  // namespace ingot::ops
