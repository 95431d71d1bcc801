#include "import/onnx/ranks.h"

#include <algorithm>
#include <set>

namespace ingot::onnx {
namespace {

using Names = std::set<std::string_view>;

const Names kKeepRank = {"Abs",
                         "AveragePool",
                         "BatchNormalization",
                         "Cast",
                         "Clip",
                         "Concat",
                         "Conv",
                         "ConvTranspose",
                         "DequantizeLinear",
                         "Dropout",
                         "Elu",
                         "Erf",
                         "Exp",
                         "Floor",
                         "GlobalAveragePool",
                         "GlobalMaxPool",
                         "HardSigmoid",
                         "Identity",
                         "InstanceNormalization",
                         "LRN",
                         "LayerNormalization",
                         "LeakyRelu",
                         "Log",
                         "LogSoftmax",
                         "MaxPool",
                         "Neg",
                         "Not",
                         "PRelu",
                         "Pad",
                         "QuantizeLinear",
                         "Reciprocal",
                         "Relu",
                         "Resize",
                         "Sigmoid",
                         "Slice",
                         "Softmax",
                         "Softplus",
                         "Split",
                         "Sqrt",
                         "Tanh",
                         "Tile",
                         "Transpose"};
const Names kBroadcast = {"Add", "And", "Div", "Equal", "Greater", "Less", "Max",
                          "Min", "Mul", "Or",  "Pow",   "Sub",     "Sum",  "Where"};

}  // namespace

void RankTracker::follow(const Node& node) {
  if (!node.has_input(0) || !node.has_output(0)) return;
  if (const auto count = output_length(node)) lengths_[node.outputs[0]] = *count;
  if (const auto found = output_rank(node))
    for (const std::string& name : node.outputs)
      if (!name.empty()) ranks_[name] = *found;
}

std::optional<int64_t> RankTracker::rank(const std::string& name) const {
  if (const Tensor* constant = graph_.constant(name)) return std::ssize(constant->shape());
  const auto found = ranks_.find(name);
  return found == ranks_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> RankTracker::length(const std::string& name) const {
  if (const Tensor* constant = graph_.constant(name)) return constant->size();
  if (rank(name) == 0) return 1;
  const auto found = lengths_.find(name);
  return found == lengths_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> RankTracker::output_rank(const Node& node) const {
  const std::string& op = node.op;
  const std::string second = node.has_input(1) ? node.inputs[1] : "";
  const auto first = rank(node.inputs[0]);
  const auto other = rank(second);
  const auto listed = length(second);
  if (op == "Gemm" || op == "Flatten") return 2;
  if (op == "Shape") return 1;
  if (op == "Reshape") return listed;
  if (op == "ConstantOfShape") return length(node.inputs[0]);
  if (op == "Transpose" && node.has("perm")) return std::ssize(node.get<Shape>("perm"));
  if (!first) return std::nullopt;
  if (kKeepRank.contains(op) || (op.starts_with("Reduce") && node.get<int64_t>("keepdims", 1) == 1))
    return first;
  if (op == "Gather" && other) return *first + *other - 1;
  if (op == "MatMul" && first >= 2 && other >= 2) return std::max(first, other);
  if (op == "Expand" && listed) return std::max(first, listed);
  if (op == "Unsqueeze" && listed) return *first + *listed;
  if ((op == "Squeeze" || op.starts_with("Reduce")) && listed > 0) return *first - *listed;
  if (!kBroadcast.contains(op)) return std::nullopt;
  int64_t widest = 0;
  for (const std::string& name : node.inputs) {
    if (!rank(name)) return std::nullopt;
    widest = std::max(widest, *rank(name));
  }
  return widest;
}

std::optional<int64_t> RankTracker::output_length(const Node& node) const {
  if (node.op == "Shape" && node.attributes.empty()) return rank(node.inputs[0]);
  if (node.op != "Concat" && node.op != "Unsqueeze" && node.op != "Cast" && node.op != "Identity")
    return std::nullopt;
  if (node.op != "Concat") return length(node.inputs[0]);
  int64_t total = 0;
  for (const std::string& name : node.inputs)
    if (!length(name) || __builtin_add_overflow(total, *length(name), &total)) return std::nullopt;
  return total < 64 ? std::optional(total) : std::nullopt;
}

}  // namespace ingot::onnx
