// Operators on 8-bit tensors become DequantizeLinear, the real operator and QuantizeLinear: the one
// form of a quantised model that the rest of the library knows.
#include <set>

#include "core/types.h"
#include "import/onnx/upgrade.h"

namespace ingot::onnx {
namespace {

/// Positions among a node's inputs. A scale follows its tensor, and a zero point its scale.
struct Layout {
  std::string op;
  std::vector<size_t> tensors;
  size_t output_scale = 0;
  /// Of 32-bit integers, on the grid of the products.
  std::optional<size_t> bias;
};

std::optional<Layout> layout_of(const Node& node) {
  if (node.op == "QLinearConv") return Layout{"Conv", {0, 3}, 6, 8};
  if (node.op == "QLinearMatMul") return Layout{"MatMul", {0, 3}, 6};
  // The others are what ONNX Runtime's quantiser writes.
  if (node.op == "com.microsoft.QGemm") return Layout{"Gemm", {0, 3}, 7, 6};
  constexpr std::string_view kPrefix = "com.microsoft.QLinear";
  if (!node.op.starts_with(kPrefix) || node.get<int64_t>("channels_last", 0) != 0)
    return std::nullopt;
  Layout layout{node.op.substr(kPrefix.size())};
  static const std::set<std::string> kUnary = {"AveragePool", "GlobalAveragePool", "LeakyRelu",
                                               "Sigmoid", "Softmax"};
  if (kUnary.contains(layout.op)) return Layout{layout.op, {0}, 3};
  if (layout.op == "Add" || layout.op == "Mul") return Layout{layout.op, {0, 3}, 6};
  for (size_t input = 2; input < node.inputs.size(); input += 3) layout.tensors.push_back(input);
  return layout.op == "Concat" ? std::optional(layout) : std::nullopt;
}

}  // namespace

bool Upgrader::append_if_quantized(const Node& node) {
  const std::optional<Layout> layout = layout_of(node);
  if (!layout || node.outputs.size() != 1) return false;
  const auto input = [&](size_t position) {
    return node.has_input(position) ? node.inputs[position] : "";
  };
  const auto known = [&](size_t position) { return graph_.constant(input(position)); };
  const bool has_weights = layout->op == "Conv" || layout->op == "MatMul" || layout->op == "Gemm";
  const bool has_bias = layout->bias && node.has_input(*layout->bias);
  const bool is_real = !node.has_input(layout->output_scale);
  if (has_weights && (!known(1) || known(1)->size() != 1 || !known(3) || !known(4) ||
                      known(4)->shape().size() > 1))
    return false;
  if (has_bias && !known(*layout->bias)) return false;
  // Only its zero point tells the output's type.
  if (is_real ? layout->op != "Gemm" : !node.has_input(layout->output_scale + 1)) return false;

  Node real{{layout->op,
             node.name,
             {},
             {is_real ? node.outputs[0] : names_.fresh(node.outputs[0] + "/real")},
             node.attributes}};
  const int64_t channel_axis = layout->op == "Conv" || node.get<int64_t>("transB", 0) ? 0 : -1;
  for (const size_t at : layout->tensors)
    real.inputs.push_back(emit_part(node, "DequantizeLinear",
                                    {input(at), input(at + 1), input(at + 2)},
                                    {{"axis", channel_axis}}));
  if (has_bias) {
    std::vector<float> steps = to_vector<float>(*known(4));
    for (float& step : steps) step *= to_vector<float>(*known(1))[0] * node.get<float>("alpha", 1);
    real.inputs.push_back(
        emit_part(node, "DequantizeLinear",
                  {input(*layout->bias), add_constant(node, "bias_scale", make_vector(steps))},
                  {{"axis", int64_t{-1}}}));
  }
  real.attributes.erase("channels_last");
  real.attributes.erase("opset");
  append(real, node.get<int64_t>("opset", kNewestOpset));
  if (!is_real)
    emit_part(node, "QuantizeLinear",
              {real.outputs[0], input(layout->output_scale), input(layout->output_scale + 1)}, {},
              node.outputs[0]);
  return true;
}

}  // namespace ingot::onnx
