#include "ops/node_cases.h"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <set>
#include <sstream>

#include "core/files.h"
#include "core/wire_format.h"
#include "import/onnx/import.h"
#include "import/onnx/model.pb.h"
#include "import/onnx/tensors.h"

namespace ingot::test {

namespace fs = std::filesystem;

bool Refusal::covers(const fs::path& folder) const {
  return fnmatch(pattern.c_str(), folder.filename().c_str(), FNM_EXTMATCH) == 0;
}

std::vector<Refusal> listed_refusals() {
  std::vector<Refusal> refusals;
  std::istringstream lines{
      std::string(read_file(INGOT_SOURCE_DIR "/tests/ops/unsupported_node_cases.txt").view)};
  for (Refusal entry; lines >> entry.pattern && std::getline(lines >> std::ws, entry.reason);)
    if (entry.pattern != "#") refusals.push_back(entry);
  return refusals;
}

std::vector<fs::path> case_folders() {
  const char* root = std::getenv("INGOT_ONNX_NODE_CASES");
  if (!root || !fs::is_directory(root)) return {};
  const std::set<fs::path> sorted(fs::directory_iterator(root), {});
  return {sorted.begin(), sorted.end()};
}

std::vector<Tensor> load_tensors(const fs::path& data, std::string_view role) {
  constexpr uint64_t kContainerName = 1, kContainerItem = 3;
  std::vector<Tensor> tensors;
  const auto add = [&](std::string_view bytes) {
    onnx::TensorProto proto;
    EXPECT_TRUE(proto.ParseFromString(std::string(bytes)));
    tensors.push_back(onnx::read_tensor(proto, data));
  };
  for (size_t index = 0;; ++index) {
    const fs::path path = data / fmt::format("{}_{}.pb", role, index);
    if (!fs::exists(path)) return tensors;
    const Bytes file = read_file(path);
    std::string_view rest = file.view;
    if (take_field(rest)->is(kContainerName, WireField::delimited))
      each_part(file.view, kContainerItem, add);
    else
      add(file.view);
  }
}

std::vector<NodeCase> supported_node_cases() {
  const std::vector<Refusal> refusals = listed_refusals();
  std::vector<NodeCase> cases;
  for (const fs::path& folder : case_folders()) {
    const auto covers = [&](const Refusal& refusal) { return refusal.covers(folder); };
    if (std::ranges::any_of(refusals, covers)) continue;
    NodeCase each{folder.filename(), import_onnx(read_file(folder / "model.onnx").view, folder)};
    const std::vector<Tensor> stored = load_tensors(folder / "test_data_set_0", "input");
    for (size_t i = 0; i < each.graph.inputs.size(); ++i)
      each.inputs[each.graph.inputs[i].name] = stored.at(i);
    cases.push_back(std::move(each));
  }
  return cases;
}

}  // namespace ingot::test
