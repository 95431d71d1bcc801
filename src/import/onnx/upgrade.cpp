#include "import/onnx/upgrade.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/types.h"

namespace ingot::onnx {
namespace {

using Ints = std::vector<int64_t>;

/// An attribute that a later opset made an input.
struct Move {
  std::string_view op;
  std::string_view attribute;
  size_t input;
};

constexpr Move kMoves[] = {
    {"Clip", "min", 1},     {"Clip", "max", 2},        {"Dropout", "ratio", 1},
    {"Pad", "pads", 1},     {"Pad", "value", 2},       {"Reduce", "axes", 1},
    {"Slice", "starts", 1}, {"Slice", "ends", 2},      {"Slice", "axes", 3},
    {"Split", "split", 1},  {"Squeeze", "axes", 1},    {"Unsqueeze", "axes", 1},
    {"TopK", "k", 1},       {"Upsample", "scales", 1},
};

Tensor as_tensor(const Attribute& value) {
  if (const auto* number = std::get_if<float>(&value)) return make_scalar(*number);
  if (const auto* number = std::get_if<int64_t>(&value)) return make_vector(Ints{*number});
  if (const auto* numbers = std::get_if<Ints>(&value)) return make_vector(*numbers);
  if (const auto* numbers = std::get_if<std::vector<float>>(&value)) return make_vector(*numbers);
  fail("it must hold numbers");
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

/// Its exporters write "pytorch", and some tools add to that.
bool is_pytorch(std::string_view producer) {
  std::string lower(producer);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower.starts_with("pytorch") || lower.starts_with("torch");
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

void expect_inputs(const Node& node, size_t count) {
  if (node.inputs.size() != count || !node.has_output(0))
    fail("it has {} inputs and {} outputs, but needs {} and 1", node.inputs.size(),
         node.outputs.size(), count);
}

}  // namespace

Upgrader::Upgrader(Graph& graph, NameSource& names, std::string_view producer)
    : graph_(graph), names_(names), ranks_(graph), is_from_pytorch_(is_pytorch(producer)) {}

void Upgrader::append(Node node, int64_t opset) {
  refuse_if_ancient(node, opset);
  const std::string op = node.op;
  // The outputs of these are counted.
  if (op != "Split" && node.bodies.empty()) drop_trailing_gaps(node.outputs);
  if (node.bodies.empty()) drop_trailing_gaps(node.inputs);
  if (append_if_quantized(node)) return;
  move_attributes_to_inputs(node);

  if (op == "Upsample" || (op == "Resize" && opset < 11)) upgrade_resize(node);
  if (op == "Resize" && is_from_pytorch_) align_corners_as_pytorch(node);
  if (op == "Scatter") node.op = "ScatterElements";
  if (op == "Split" && !node.has_input(1))
    node.attributes.emplace("num_outputs", std::ssize(node.outputs));
  if (op == "RoiAlign" && opset < 16)
    node.attributes.emplace("coordinate_transformation_mode", "output_half_pixel");
  if (op == "BatchNormalization") node.attributes.erase("spatial");
  if (op == "GridSample") {
    rename_mode(node, "bilinear", "linear");
    rename_mode(node, "bicubic", "cubic");
  }

  if ((op == "Softmax" || op == "LogSoftmax" || op == "Hardmax") && opset < 13)
    append_flattening_softmax(std::move(node));
  else if (op == "GroupNormalization" && opset < 21)
    append_group_norm(std::move(node));
  else if (op == "BatchNormalization" && node.get<int64_t>("training_mode", 0) == 1)
    append_training_batch_norm(node);
  else if (op == "Scan" && opset < 9)
    append_batched_scan(std::move(node));
  else
    emit(std::move(node));
}

void Upgrader::move_attributes_to_inputs(Node& node) {
  for (const auto& [op, attribute, input] : kMoves) {
    const auto found = node.attributes.find(attribute);
    if (found == node.attributes.end() ||
        !(op == "Reduce" ? node.op.starts_with(op) : node.op == op))
      continue;
    if (node.has_input(input))
      fail("'{}' is given both as an attribute and as an input", attribute);
    const Tensor value = with_error_context(fmt::format("attribute '{}'", attribute),
                                            [&] { return as_tensor(found->second); });
    node.inputs.resize(std::max(node.inputs.size(), input + 1));
    node.inputs[input] = add_constant(node, found->first, value);
    node.attributes.erase(found);
  }
}

/// Before opset 11 pixels had no centres, and the nearest one was found by rounding down, or up
/// when shrinking.
void Upgrader::upgrade_resize(Node& node) {
  expect_inputs(node, 2);
  node.op = "Resize";
  node.inputs.insert(node.inputs.begin() + 1, "");
  node.attributes.emplace("coordinate_transformation_mode", "asymmetric");
  node.attributes.emplace("nearest_mode", "ceil_if_shrinking");
  rename_mode(node, "bilinear", "linear");
}

/// Before opset 13 these worked over all the axes from `axis` on.
void Upgrader::append_flattening_softmax(Node node) {
  expect_inputs(node, 1);
  const int64_t axis = node.get<int64_t>("axis", 1);
  const std::string x = node.inputs[0];
  node.attributes["axis"] = int64_t{-1};
  if (axis == -1 || (axis >= 0 && ranks_.rank(x).value_or(0) - 1 == axis))
    return emit(std::move(node));
  const std::string matrix = emit_part(node, "Flatten", {x}, {{"axis", axis}});
  const std::string result = emit_part(node, node.op, {matrix}, node.attributes);
  emit_part(node, "Reshape", {result, emit_part(node, "Shape", {x})}, {{"allowzero", int64_t{1}}},
            node.outputs[0]);
}

/// Before opset 21 the scale and the bias had a value for each group, not for each channel.
void Upgrader::append_group_norm(Node node) {
  expect_inputs(node, 3);
  const std::string x = node.inputs[0];
  const Tensor shape = make_vector(Ints{0, node.get<int64_t>("num_groups"), -1});
  node.attributes.erase("num_groups");
  node.inputs[0] = emit_part(node, "Reshape", {x, add_constant(node, "groups", shape)});
  const std::string result = emit_part(node, "InstanceNormalization", node.inputs, node.attributes);
  emit_part(node, "Reshape", {result, emit_part(node, "Shape", {x})}, {}, node.outputs[0]);
}

/// A model that was exported without leaving training mode normalises by the statistics of the
/// batch.
void Upgrader::append_training_batch_norm(const Node& node) {
  expect_inputs(node, 5);
  const auto part = [&](const std::string& op, std::vector<std::string> inputs,
                        Attributes attributes = {}) {
    return emit_part(node, op, std::move(inputs), std::move(attributes));
  };
  const auto ints = [&](const Ints& values) {
    return add_constant(node, "axes", make_vector(values));
  };
  const std::string x = part("Reshape", {node.inputs[0], ints({0, 0, -1})});
  const std::string axes = ints({0, 2});
  const std::string kept_mean = part("ReduceMean", {x, axes});
  const std::string centred = part("Sub", {x, kept_mean});
  const std::string statistics[] = {
      part("Squeeze", {kept_mean, axes}),
      part("ReduceMean", {part("Mul", {centred, centred}), axes}, {{"keepdims", int64_t{0}}})};
  emit_part(node, node.op,
            {node.inputs[0], node.inputs[1], node.inputs[2], statistics[0], statistics[1]},
            {{"epsilon", node.get<float>("epsilon", 1e-5f)}}, node.outputs[0]);

  const std::string rate =
      add_constant(node, "rate", make_scalar(1 - node.get<float>("momentum", 0.9f)));
  for (size_t i = 0; i < 2; ++i) {
    if (!node.has_output(i + 1)) continue;
    const std::string& running = node.inputs[3 + i];
    const std::string change = part("Sub", {part("CastLike", {statistics[i], running}), running});
    emit_part(node, "Add", {running, part("Mul", {change, part("CastLike", {rate, running})})}, {},
              node.outputs[i + 1]);
  }
}

/// In opset 8 every input and output had a batch axis, which is a scan around today's.
void Upgrader::append_batched_scan(Node node) {
  if (node.has_input(0)) fail("sequence lengths are not supported");
  if (node.inputs.size() < 2) fail("it has no inputs");
  node.inputs.erase(node.inputs.begin());
  Node inner = node;
  if (auto directions = inner.attributes.extract("directions"))
    inner.attributes["scan_input_directions"] = directions.mapped();
  Graph body;
  for (std::string& name : inner.inputs) body.inputs.push_back({name = names_.fresh(name)});
  for (std::string& name : inner.outputs)
    body.outputs.push_back(name = names_.fresh(name + "/item"));
  body.nodes = {inner};
  node.attributes = {{"num_scan_inputs", std::ssize(node.inputs)}};
  node.bodies = {{"body", std::make_shared<Graph>(std::move(body))}};
  emit(std::move(node));
}

void Upgrader::emit(Node node) {
  ranks_.follow(node);
  graph_.nodes.push_back(std::move(node));
}

std::string Upgrader::emit_part(const Node& whole, const std::string& op,
                                std::vector<std::string> inputs, Attributes attributes,
                                const std::string& output) {
  const std::string result = output.empty() ? names_.fresh(whole.outputs[0] + "/" + op) : output;
  const std::string name =
      op == whole.op || whole.name.empty() ? whole.name : whole.name + "/" + op;
  emit({{op, name, std::move(inputs), {result}, std::move(attributes)}});
  return result;
}

std::string Upgrader::add_constant(const Node& user, const std::string& role, const Tensor& value) {
  const std::string name =
      names_.fresh((user.has_output(0) ? user.outputs[0] : user.op) + "/" + role);
  return graph_.constants.emplace(name, value).first->first;
}

}  // namespace ingot::onnx
