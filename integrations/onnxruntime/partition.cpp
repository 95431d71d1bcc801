#include "partition.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ingot/network.h"
#include "model_files.h"

namespace ingot::onnxruntime {
namespace {

/// Whether it can pass between ONNX Runtime and an engine, which lay out narrower types
/// differently.
bool is_plain_tensor(const Ort::ConstValueInfo& value) {
  if (!value || value.IsConstantInitializer()) return true;
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (!type || type.GetONNXType() != ONNX_TYPE_TENSOR) return false;
  const ONNXTensorElementDataType element = type.GetTensorTypeAndShapeInfo().GetElementType();
  return element != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED &&
         element != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING &&
         element <= ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64;
}

bool has_rank(const Ort::ConstValueInfo& value) {
  return value.TypeInfo().GetTensorTypeAndShapeInfo().HasShape();
}

/// Only the importer knows all the attributes and types that it takes, so it is asked.
bool imports(const Ort::ConstGraph& graph, const Nodes& nodes, const Values& outputs) try {
  const Network network = Network::open(ModelFiles(graph, nodes, outputs).model());
  for (const std::string& output : network.outputs()) network.type_of(output);
  return true;
} catch (const std::exception&) {
  return false;
}

bool is_unassigned(const Ort::ConstNode& node) { return node.GetEpName().empty(); }

bool is_supported_whole(const Ort::ConstGraph& graph, const Nodes& nodes) {
  return std::ranges::all_of(nodes, is_unassigned) &&
         std::ranges::all_of(graph.GetInputs(), is_plain_tensor) &&
         std::ranges::all_of(graph.GetOutputs(), is_plain_tensor) &&
         imports(graph, nodes, graph.GetOutputs());
}

bool is_supported(const Ort::ConstGraph& graph, const Ort::ConstNode& node) {
  const Values inputs = values_read(node);
  Values outputs = node.GetOutputs();
  std::erase_if(outputs, [](const Ort::ConstValueInfo& value) { return !value; });
  if (!is_unassigned(node) || !std::ranges::all_of(inputs, is_plain_tensor) ||
      !std::ranges::all_of(outputs, is_plain_tensor))
    return false;
  if (std::ranges::all_of(inputs, has_rank)) return imports(graph, {node}, outputs);
  // The importer needs ranks, which the first run will tell.
  return node.GetDomain().empty() && node.GetSubgraphs().empty() &&
         Network::supports(node.GetOperatorType());
}

}  // namespace

std::vector<Nodes> supported_groups(const Ort::ConstGraph& graph) {
  const Nodes nodes = graph.GetNodes();
  if (nodes.empty()) return {};
  if (is_supported_whole(graph, nodes)) return {nodes};

  // Ingot and the other providers take turns: it has the even ones. Each node goes in the first
  // turn of its side in which all that it reads is there.
  std::unordered_map<std::string, size_t> turn_of_value;
  std::map<size_t, Nodes> by_turn;
  for (const Ort::ConstNode& node : nodes) {
    size_t turn = 0;
    for (const Ort::ConstValueInfo& value : values_read(node))
      turn = std::max(turn, turn_of_value[value.GetName()]);
    const bool is_ours = is_supported(graph, node);
    if (is_ours != (turn % 2 == 0)) ++turn;
    if (is_ours) by_turn[turn].push_back(node);
    for (const Ort::ConstValueInfo& value : node.GetOutputs())
      if (value) turn_of_value[value.GetName()] = turn;
  }
  std::vector<Nodes> groups;
  for (auto& [turn, group] : by_turn) groups.push_back(std::move(group));
  return groups;
}

}  // namespace ingot::onnxruntime
