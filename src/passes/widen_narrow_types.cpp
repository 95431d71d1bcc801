#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "core/narrow_types.h"
#include "core/types.h"
#include "ops/custom.h"
#include "ops/onnx_types.h"
#include "passes/passes.h"
#include "shapes/free_shapes.h"

namespace ingot {
namespace {

/// The attributes that choose an output's type.
constexpr std::string_view kTypeAttributes[] = {"to", "dtype", "output_dtype", "output_datatype"};

bool names_narrow_type(const std::string& name, const Attribute& value) {
  if (const Tensor* tensor = std::get_if<Tensor>(&value)) return is_narrow(tensor->type());
  const int64_t* number = std::get_if<int64_t>(&value);
  // ONNX numbers the narrow types last, as Ingot does.
  return number && *number >= to_onnx_type(DataType::bfloat16) &&
         std::ranges::count(kTypeAttributes, name) > 0;
}

bool has_narrow_type(const Graph& graph) {
  for (const Node& node : graph.nodes)
    for (const auto& [name, value] : node.attributes)
      if (names_narrow_type(name, value)) return true;
  for (const auto& [name, value] : graph.constants)
    if (is_narrow(value.type())) return true;
  return std::ranges::any_of(graph.inputs, is_narrow, &GraphInput::type);
}

/// Gives each narrow tensor a wide twin. The narrow one is still made, for readers that need it.
class Widener {
 public:
  explicit Widener(Graph& graph)
      : graph_(graph), types_(infer_free_shapes(graph, graph.inputs)), names_(graph) {}

  void run() {
    for (const Node& node : std::exchange(graph_.nodes, {})) {
      const auto is_narrow_tensor = std::bind_front(&Widener::is_narrow_tensor, this);
      const bool is_affected = std::ranges::any_of(node.inputs, is_narrow_tensor) ||
                               std::ranges::any_of(node.outputs, is_narrow_tensor);
      if (!is_affected || stays_narrow(node))
        graph_.nodes.push_back(node);
      else if (node.op == "Cast" || node.op == "CastLike")
        widen_cast(node);
      else if (node.op == "QuantizeLinear" && is_narrow_tensor(node.outputs[0]))
        widen_quantization(node);
      else if (node.op == "DequantizeLinear" && is_floating(types_.at(node.inputs[0]).type))
        widen_dequantization(node);
      else
        widen_operands(node);
    }
  }

 private:
  bool is_narrow_tensor(const std::string& name) const {
    return !name.empty() && is_narrow(types_.at(name).type);
  }

  bool stays_narrow(const Node& node) const {
    // A plan keeps quantised weights as they came.
    if (node.op == "DequantizeLinear" && graph_.constant(node.inputs[0])) return true;
    return node.op == "BitCast" || !node.bodies.empty() || is_custom_layer(node);
  }

  std::string add(const Node& origin, const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {}) {
    const std::string output = names_.fresh(origin.outputs[0] + "/wide");
    graph_.nodes.push_back({{op, origin.name, std::move(inputs), {output}, std::move(attributes)}});
    return output;
  }

  void add_cast(const std::string& from, const std::string& to, DataType type) {
    graph_.nodes.push_back({{"Cast", "", {from}, {to}, {{"to", to_onnx_type(type)}}}});
  }

  std::string wide(const std::string& name) {
    if (!is_narrow_tensor(name)) return name;
    if (twins_.contains(name)) return twins_[name];
    const std::string twin = names_.fresh(name + "/wide");
    const DataType type = widened(types_.at(name).type);
    if (const Tensor* constant = graph_.constant(name))
      graph_.constants[twin] = constant->cast(type);
    else
      add_cast(name, twin, type);
    return twins_[name] = twin;
  }

  /// Makes the twin of the node's output by rounding `value`.
  void add_rounded_twin(const Node& node, const std::string& value) {
    Attributes attributes = {{"to", to_onnx_type(types_.at(node.outputs[0]).type)}};
    for (const char* name : {"saturate", "round_mode"})
      if (node.has(name)) attributes[name] = node.attributes.at(name);
    twins_[node.outputs[0]] = add(node, "RoundToType", {value}, attributes);
  }

  void widen_cast(Node node) {
    node.op = "Cast";
    node.inputs = {wide(node.inputs[0])};
    node.attributes["to"] = to_onnx_type(types_.at(node.outputs[0]).type);
    graph_.nodes.push_back(node);
    if (is_narrow_tensor(node.outputs[0])) add_rounded_twin(node, node.inputs[0]);
  }

  bool has_one_scale(const Node& node) const {
    const Shape& scales = types_.at(node.inputs[1]).shape;
    return std::ranges::count(scales, 1) == scales.size();
  }

  std::string constant(const Tensor& value) {
    return graph_.constants.emplace(names_.fresh("constant"), value).first->first;
  }

  /// The tensor, the scale or the zero point of a node with one scale, as float32.
  std::string real_input(const Node& node, size_t input) {
    const std::string x = wide(node.inputs[input]);
    const std::string real = add(node, "Cast", {x}, {{"to", to_onnx_type(DataType::float32)}});
    return input == 0 ? real : add(node, "Reshape", {real, constant(make_vector(Shape{}))});
  }

  /// With a scale for each channel or block, the twin is a cast of the reference kernel's result.
  void widen_quantization(const Node& node) {
    graph_.nodes.push_back(node);
    if (!has_one_scale(node)) return;
    if (node.get<int64_t>("saturate", 1) != 0) quantizers_[node.outputs[0]] = node;
    const DataType type = types_.at(node.outputs[0]).type;
    std::string steps = add(node, "Div", {real_input(node, 0), real_input(node, 1)});
    if (!is_floating(type)) steps = add(node, "Round", {steps});
    if (node.has_input(2)) steps = add(node, "Add", {steps, real_input(node, 2)});
    if (is_floating(type)) return add_rounded_twin(node, steps);
    const auto [least, most] = range_of(type);
    steps = add(node, "Clip", {steps, constant(make_scalar(least)), constant(make_scalar(most))});
    twins_[node.outputs[0]] = add(node, "Cast", {steps}, {{"to", to_onnx_type(widened(type))}});
  }

  /// The node's one scale, if that is a positive constant and it has no zero point but 0.
  std::optional<float> plain_scale(const Node& node) const {
    const Tensor* scale = graph_.constant(node.inputs[1]);
    const Tensor* zero_point = node.has_input(2) ? graph_.constant(node.inputs[2]) : nullptr;
    const bool is_centred = !node.has_input(2) || (zero_point && zero_point->size() == 1 &&
                                                   to_vector<float>(*zero_point)[0] == 0);
    if (!scale || !is_centred) return std::nullopt;
    const float value = to_vector<float>(*scale)[0];
    return std::isnormal(value) && value > 0 ? std::optional(value) : std::nullopt;
  }

  /// A QuantizeLinear to E4M3 and its DequantizeLinear become the node that tensor cores know.
  bool join_float8_pair(const Node& node) {
    const auto found = quantizers_.find(node.inputs[0]);
    if (found == quantizers_.end() || types_.at(node.inputs[0]).type != DataType::float8_e4m3fn)
      return false;
    const std::string& x = found->second.inputs[0];
    const DataType type = types_.at(x).type;
    const bool keeps_type = (type == DataType::float32 || type == DataType::float16) &&
                            types_.at(node.outputs[0]).type == type;
    const std::optional<float> scale = plain_scale(node);
    if (!keeps_type || !scale || scale != plain_scale(found->second)) return false;
    graph_.nodes.push_back({{"RoundToFloat8", node.name, {x}, node.outputs, {{"scale", *scale}}}});
    return true;
  }

  void widen_dequantization(const Node& node) {
    if (!has_one_scale(node)) return graph_.nodes.push_back(node);
    if (join_float8_pair(node)) return;
    std::string steps = real_input(node, 0);
    if (node.has_input(2)) steps = add(node, "Sub", {steps, real_input(node, 2)});
    const std::string real = add(node, "Mul", {steps, real_input(node, 1)});
    const std::string& output = node.outputs[0];
    add_cast(real, output, types_.at(output).type);
    if (is_narrow_tensor(output)) twins_[output] = real;
  }

  void widen_operands(const Node& original) {
    Node node = original;
    for (std::string& input : node.inputs) input = wide(input);
    for (auto& [name, value] : node.attributes) {
      if (!names_narrow_type(name, value)) continue;
      if (const Tensor* tensor = std::get_if<Tensor>(&value))
        value = tensor->cast(widened(tensor->type()));
      else
        value = to_onnx_type(widened(from_onnx_type(std::get<int64_t>(value))));
    }
    for (std::string& output : node.outputs) {
      if (!is_narrow_tensor(output)) continue;
      const std::string twin = names_.fresh(output + "/wide");
      twins_[output] = twin;
      output = twin;
    }
    graph_.nodes.push_back(node);
    for (const std::string& output : original.outputs)
      if (is_narrow_tensor(output)) add_cast(twins_[output], output, types_.at(output).type);
  }

  Graph& graph_;
  const TensorTypes types_;
  NameSource names_;
  std::unordered_map<std::string, std::string> twins_;
  /// The saturating QuantizeLinear nodes with one scale, by their outputs.
  std::unordered_map<std::string, Node> quantizers_;
};

}  // namespace

void widen_narrow_types(Graph& graph) {
  if (!has_narrow_type(graph)) return;
  Widener(graph).run();
  fold_constants(graph);
}

}  // namespace ingot
