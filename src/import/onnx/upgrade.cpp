#include "import/onnx/upgrade.h"

#include <algorithm>
#include <utility>

#include "import/onnx/bodies.h"
#include "import/onnx/expansions/expansions.h"
#include "ops/custom.h"

namespace ingot::onnx {
namespace {

/// An attribute that a later opset made an input.
struct Move {
  std::string_view op;
  std::string_view attribute;
  size_t input;
};

constexpr Move kMoves[] = {
    {"Clip", "min", 1},       {"Clip", "max", 2},     {"DFT", "axis", 2},
    {"Dropout", "ratio", 1},  {"Pad", "pads", 1},     {"Pad", "value", 2},
    {"Reduce", "axes", 1},    {"Slice", "starts", 1}, {"Slice", "ends", 2},
    {"Slice", "axes", 3},     {"Split", "split", 1},  {"Squeeze", "axes", 1},
    {"Unsqueeze", "axes", 1}, {"TopK", "k", 1},       {"Upsample", "scales", 1},
};

Tensor as_tensor(const Attribute& value) {
  if (const auto* number = std::get_if<float>(&value)) return make_scalar(*number);
  if (const auto* number = std::get_if<int64_t>(&value)) return make_vector(Ints{*number});
  if (const auto* numbers = std::get_if<Ints>(&value)) return make_vector(*numbers);
  if (const auto* numbers = std::get_if<std::vector<float>>(&value)) return make_vector(*numbers);
  fail("it must hold numbers");
}

void move_attributes_to_inputs(Node& node, GraphWriter& writer) {
  for (const auto& [op, attribute, input] : kMoves) {
    const auto found = node.attributes.find(attribute);
    if (found == node.attributes.end() ||
        !(op == "Reduce" ? node.op.starts_with(op) : node.op == op))
      continue;
    if (node.has_input(input))
      fail("'{}' is given both as an attribute and as an input", attribute);
    const Tensor value = with_error_context(fmt::format("attribute '{}'", attribute),
                                            [&] { return as_tensor(found->second); });
    const std::string& stem = node.has_output(0) ? node.outputs[0] : node.op;
    node.inputs.resize(std::max(node.inputs.size(), input + 1));
    node.inputs[input] = writer.add_constant(stem + "/" + found->first, value);
    node.attributes.erase(found);
  }
}

/// Most operators of the first opsets mean what they do today. These do not.
void refuse_if_ancient(const Node& node, int64_t opset) {
  if (opset >= kOldestOpset) return;
  if (node.op == "PRelu" || node.op == "Dropout" || node.op == "BatchNormalization" ||
      node.op == "Upsample" || node.has("broadcast") || node.has("consumed_inputs"))
    fail("opset {} is older than {}; export the model again, or use onnx.version_converter", opset,
         kOldestOpset);
}

void rename_mode(Node& node, std::string_view from, const std::string& to) {
  if (node.get<std::string>("mode", "") == from) node.attributes["mode"] = to;
}

/// PyTorch puts the last sample on the last pixel, also where a scale gives no whole size.
void align_corners_as_pytorch(Node& node) {
  const std::string mapping = "coordinate_transformation_mode";
  const bool is_scaled = !node.has_input(3) || node.has("keep_aspect_ratio_policy");
  if (is_scaled && node.get<std::string>(mapping, "") == "align_corners")
    node.attributes[mapping] = "pytorch_align_corners";
}

void drop_trailing_gaps(std::vector<std::string>& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
}

/// Before opset 11 pixels had no centres, and the nearest one was found by rounding down, or up
/// when shrinking.
void upgrade_resize(Node& node) {
  if (node.inputs.size() != 2) fail("it has {} inputs, but needs 2", node.inputs.size());
  node.op = "Resize";
  node.inputs.insert(node.inputs.begin() + 1, "");
  node.attributes.emplace("coordinate_transformation_mode", "asymmetric");
  node.attributes.emplace("nearest_mode", "ceil_if_shrinking");
  rename_mode(node, "bilinear", "linear");
}

/// The changes that leave it one node.
void modernise(Node& node, int64_t opset, GraphWriter& writer) {
  const std::string op = node.op;
  if (op == "DFT" && opset < 20) node.attributes.emplace("axis", int64_t{1});
  move_attributes_to_inputs(node, writer);
  if (op == "Upsample" || (op == "Resize" && opset < 11)) upgrade_resize(node);
  if (op == "Resize" && writer.model().is_from_pytorch) align_corners_as_pytorch(node);
  if (op == "Scatter") node.op = "ScatterElements";
  if (op == "MemcpyFromHost" || op == "MemcpyToHost") node.op = "Identity";
  if (op == "DynamicSlice") node.op = "Slice";
  if (op == "Split" && !node.has_input(1))
    node.attributes.emplace("num_outputs", std::ssize(node.outputs));
  if (op == "RoiAlign" && opset < 16)
    node.attributes.emplace("coordinate_transformation_mode", "output_half_pixel");
  if (op == "BatchNormalization" && node.get<int64_t>("spatial", 1) != 0)
    node.attributes.erase("spatial");
  if (op == "GridSample") {
    rename_mode(node, "bilinear", "linear");
    rename_mode(node, "bicubic", "cubic");
  }
}

/// Null if the node stays as it is. A custom layer comes before an expansion of the same name.
Expander expander_of(const Node& node, int64_t opset, const GraphWriter& writer) {
  static const Expanders expanders = [] {
    Expanders table;
    add_attention_expanders(table);
    add_container_expanders(table);
    add_detection_expanders(table);
    add_dynamic_quantization_expanders(table);
    add_fusion_expanders(table);
    add_loss_expanders(table);
    add_normalization_expanders(table);
    add_packed_weight_expanders(table);
    add_qlinear_expanders(table);
    add_random_expanders(table);
    add_withdrawn_expanders(table);
    return table;
  }();
  if (node.op == "Identity" && node.has_input(0) && writer.container(node.inputs[0]))
    return [](Expansion& e) { e.set_output(e.container_input(0)); };
  const auto found = expanders.find(node.op);
  if (found == expanders.end()) return expander_of_old_form(node, opset);
  return is_custom_layer(node) ? nullptr : found->second;
}

void write(Node node, int64_t opset, GraphWriter& writer) {
  if (node.op == "If") return write_if(node, writer);
  if (node.op == "Loop") return write_loop(node, writer);
  if (const Expander expand = expander_of(node, opset, writer)) {
    Expansion expansion(writer, node);
    expand(expansion);
    return expansion.finish();
  }
  if (node.op.starts_with("com.microsoft.nchwc.") && !is_custom_layer(node))
    fail(
        "ONNX Runtime laid it out for one CPU, which the file does not name; give the original "
        "model, or save it at the level ORT_ENABLE_EXTENDED");
  for (const std::string& name : node.inputs)
    if (writer.container(name))
      fail("it reads '{}', a sequence or an optional, which is not supported here", name);
  if (node.bodies.empty()) return writer.emit(std::move(node));
  write_with_bodies(std::move(node), opset, writer);
}

void upgrade_node(const Node& original, GraphWriter& writer) {
  Node node = original;
  const int64_t opset = node.get<int64_t>(kOpsetAttribute);
  node.attributes.erase(node.attributes.find(kOpsetAttribute));
  refuse_if_ancient(node, opset);
  // The outputs of these are counted.
  if (node.op != "Split" && node.bodies.empty()) drop_trailing_gaps(node.outputs);
  if (node.bodies.empty()) drop_trailing_gaps(node.inputs);
  modernise(node, opset, writer);
  try {
    write(std::move(node), opset, writer);
  } catch (const Error& error) {
    writer.emit_refusal(original, fmt::format("{}: {}", original.title(), error.what()));
  }
}

}  // namespace

void upgrade_nodes(GraphWriter& writer) {
  for (const Node& node : writer.original().nodes)
    with_error_context(node.title(), [&] { upgrade_node(node, writer); });
}

}  // namespace ingot::onnx
