#include <list>
#include <nlohmann/json.hpp>

#include "ingot/file_draft.h"
#include "inputs.h"
#include "npy.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

fs::path output_path(const fs::path& folder, size_t index) {
  return folder / fmt::format("output_{}.npy", index);
}

/// No file is replaced until all have been written.
void save_outputs(const fs::path& folder, const std::vector<std::string>& names,
                  const Tensors& outputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot write to '{}': {}", folder.string(), error.message());
  std::list<FileDraft> drafts;
  for (size_t i = 0; i < names.size(); ++i) {
    const fs::path path = output_path(folder, i);
    check_destination(path, "a NumPy array", is_npy);
    const Tensor tensor = in_npy_type(outputs.at(names[i]));
    const std::string header = npy_header(tensor);
    const std::string_view values(static_cast<const char*>(tensor.data()), tensor.bytes());
    drafts.emplace_back(path, std::vector<std::string_view>{header, values});
  }
  for (FileDraft& draft : drafts) draft.commit();

  const fs::path leftover = output_path(folder, names.size());
  if (fs::exists(leftover, error))
    show_message("warning",
                 fmt::format("'{}' and any after it are not from this run", leftover.string()));
}

}  // namespace

int run(const Arguments& arguments) {
  const auto [engine, inputs] = open_with_inputs(arguments);
  for (const Binding& input : engine.inputs())
    if (!inputs.contains(input.name))
      fail("input '{0}' ({1} {2}) is missing; give it with --input {0}=FILE.npy", input.name,
           to_string(input.type), to_string(input.shape));
  const Tensors outputs = engine.create_context().run(inputs);

  std::vector<std::string> names;
  for (const Binding& output : engine.outputs()) names.push_back(output.name);
  if (!arguments.save.empty()) save_outputs(arguments.save, names, outputs);

  std::vector<std::vector<std::string>> rows;
  Json list = Json::array();
  for (const std::string& name : names) {
    const Tensor& tensor = outputs.at(name);
    const std::string type(to_string(tensor.type()));
    const std::string file =
        arguments.save.empty() ? "" : output_path(arguments.save, rows.size()).string();
    rows.push_back({name, type, to_string(tensor.shape()), file});
    list.push_back(
        Json::object({{"name", name}, {"type", type}, {"shape", tensor.shape()}, {"file", file}}));
  }
  if (arguments.json)
    print_json({{"outputs", list}});
  else
    print_table("<<<<", rows);
  return 0;
}

}  // namespace ingot::cli
