#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "graph/graph.h"

// The node cases of the onnx package, which INGOT_ONNX_NODE_CASES points at.
namespace ingot::test {

/// A line of unsupported_node_cases.txt.
struct Refusal {
  std::string pattern;
  std::string reason;

  bool covers(const std::filesystem::path& folder) const;
};

std::vector<Refusal> listed_refusals();

/// None if the variable names no folder.
std::vector<std::filesystem::path> case_folders();

/// The tensors of the files "<role>_0.pb" and so on. A sequence or an optional counts as its items.
std::vector<Tensor> load_tensors(const std::filesystem::path& data, std::string_view role);

/// A case that is not listed as refused.
struct NodeCase {
  std::string name;
  Graph graph;
  Tensors inputs;
};

std::vector<NodeCase> supported_node_cases();

}  // namespace ingot::test
