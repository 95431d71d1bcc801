#include <gtest/gtest.h>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "core/files.h"
#include "ops/kernel_coverage.h"
#include "ops/signature.h"
#include "support/gpu_targets.h"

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

std::string operator_tables(const std::vector<test::NodeCase>& cases) {
  const test::KernelCoverage on_cpu(cases, *cpu::create_backend(1));
  const test::KernelCoverage on_gpu(cases, *cuda::create_backend(test::kGpuTargets[0]));
  std::string text;
  for (const Family& family : operator_table()) {
    text += fmt::format("\n## {}\n\n", family.title);
    text += "| Operator | CPU | GPU | Inputs | Outputs | Attributes |\n";
    text += "| --- | --- | --- | --- | --- | --- |\n";
    std::map<std::string_view, const Operator*> sorted;
    for (const Operator& op : family.operators) sorted[op.name] = &op;
    for (const auto& [name, op] : sorted)
      text += fmt::format("| {}{} | {} | {} | {} | {} | {} |\n", name,
                          op->is_data_dependent() ? " †" : "", on_cpu.of(name), on_gpu.of(name),
                          cell(op->inputs), cell(op->outputs), cell(op->attributes));
  }
  return text;
}

TEST(OperatorTable, IsWhatTheManualLists) {
  const std::vector<test::NodeCase> cases = test::supported_node_cases();
  if (cases.empty())
    GTEST_SKIP() << "INGOT_ONNX_NODE_CASES does not name the onnx package's node cases";
  const std::string path = INGOT_SOURCE_DIR "/docs/operators.md", page(read_file(path).view);
  ASSERT_NE(page.find(kMarker), std::string::npos);
  const std::string fresh =
      page.substr(0, page.find(kMarker) + kMarker.size()) + operator_tables(cases);
  if (std::getenv("INGOT_UPDATE_DOCS")) write_file(path, fresh);
  EXPECT_TRUE(read_file(path).view == fresh)
      << "docs/operators.md is stale. To write it again, run:\n"
         "  INGOT_UPDATE_DOCS=1 ctest --preset release -R OperatorTable";
}

TEST(OperatorTable, HasEachNameOnce) {
  for (const Family& family : operator_table())
    for (const Operator& op : family.operators) EXPECT_EQ(find_operator(op.name), &op) << op.name;
}

}  // namespace
}  // namespace ingot::ops
