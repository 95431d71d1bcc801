#include "stock_kinds.h"

#include <cmath>

namespace ingot::trt {
namespace {

template <class Number>
Number required_field(const Attributes& fields, std::string_view name) {
  const auto found = fields.find(name);
  if (found == fields.end() || !std::holds_alternative<Number>(found->second))
    fail("the plugin needs one number as its field '{}'", name);
  return std::get<Number>(found->second);
}

/// Empty if the field is missing.
std::string real_list(LayerWriter& w, const Attributes& fields, std::string_view name) {
  if (!fields.contains(name)) return "";
  auto values = attribute(fields, name, std::vector{attribute<float>(fields, name)});
  return w.constant(
      Tensor(DataType::float32, {std::ssize(values)}, values.data()).cast(w.type(0).type).clone());
}

/// Those that the importer knows as nodes.
Names as_onnx_node(LayerWriter& w, const StockKind& kind, const Attributes& fields) {
  const Names given = w.with_common_batch(w.in);
  Layer node{kind.name, w.node.name, {}, {}, fields};
  std::vector<TensorType> types;
  std::map<std::string, std::string> names{{"", ""}};
  for (size_t i = 0; i < given.size(); ++i) {
    names[node.inputs.emplace_back(fmt::format("input {}", i))] = given[i];
    types.push_back(w.type(i));
    if (w.out.definition.is_implicit) types.back().shape.at(0) = kFree;
  }
  while (std::ssize(node.outputs) < kind.outputs)
    node.outputs.push_back(fmt::format("output {}", node.outputs.size()));

  const Network spelled = Network::from_onnx_node(node, types);
  const auto renamed = [&](Names tensors) {
    for (std::string& tensor : tensors) tensor = names.at(tensor);
    return tensors;
  };
  for (const auto& [name, value] : spelled.constants()) names[name] = w.constant(value);
  for (size_t i = 0; i < spelled.layer_count(); ++i) {
    const Layer& layer = spelled.layer(i);
    const Names results =
        w.add(layer.op, renamed(layer.inputs), layer.outputs.size(), layer.attributes);
    for (size_t output = 0; output < results.size(); ++output)
      names.emplace(layer.outputs[output], results[output]);
  }
  return renamed(spelled.outputs());
}

Names group_norm(LayerWriter& w, const StockKind&, const Attributes& fields) {
  const auto row = [&](size_t input) { return w.add("Reshape", {w.in[input], w.ints({-1})}); };
  const Attributes attributes{{"epsilon", attribute(fields, "eps", 1e-5f)},
                              {"num_groups", attribute<int64_t>(fields, "num_groups", 1)}};
  return {w.add("GroupNormalization", {w.in[0], row(1), row(2)}, attributes)};
}

Names instance_norm(LayerWriter& w, const StockKind&, const Attributes& fields) {
  const Names operands{w.in[0], real_list(w, fields, "scales"), real_list(w, fields, "bias")};
  const std::string y = w.add("InstanceNormalization", operands,
                              {{"epsilon", required_field<float>(fields, "epsilon")}});
  if (attribute<int64_t>(fields, "relu") == 0) return {y};
  return {w.add("LeakyRelu", {y}, {{"alpha", attribute<float>(fields, "alpha")}})};
}

Names leaky_relu(LayerWriter& w, const StockKind&, const Attributes& fields) {
  return {w.add("LeakyRelu", {w.in[0]}, {{"alpha", required_field<float>(fields, "negSlope")}})};
}

Names clip(LayerWriter& w, const StockKind&, const Attributes& fields) {
  return {w.add("Clip", {w.in[0], w.scalar(required_field<float>(fields, "clipMin")),
                         w.scalar(required_field<float>(fields, "clipMax"))})};
}

Names gelu(LayerWriter& w, const StockKind&, const Attributes& fields) {
  std::string x = w.in[0];
  const std::string bias = real_list(w, fields, "bias");
  if (!bias.empty()) {
    // The bias runs along the last elements, whatever axes those are on.
    const std::string rows =
        w.add("Reshape", {x, w.concatenate({w.ints({-1}), w.add("Shape", {bias})})});
    x = w.add("Reshape", {w.add("Add", {rows, bias}), w.add("Shape", {x})});
  }
  return {w.add("Gelu", {x}, {{"approximate", "tanh"}})};
}

Names resize_nearest(LayerWriter& w, const StockKind&, const Attributes& fields) {
  const std::string scales = w.add(
      "Expand", {w.scalar(required_field<float>(fields, "scale"), DataType::float32), w.ints({2})});
  return {w.add("Resize", {w.in[0], "", scales},
                {{"axes", Shape{-2, -1}},
                 {"coordinate_transformation_mode", "asymmetric"},
                 {"nearest_mode", "floor"}})};
}

Names flatten_and_concatenate(LayerWriter& w, const StockKind&, const Attributes& fields) {
  if (attribute<int64_t>(fields, "axis", 1) != 1 || attribute<int64_t>(fields, "ignoreBatch") != 0)
    fail("Ingot has this plugin only for axis 1, without ignoreBatch");
  Names columns = w.with_common_batch(w.in);
  for (std::string& column : columns) column = w.add("Reshape", {column, w.ints({0, -1, 1, 1})});
  return {w.concatenate(columns, 1)};
}

/// `count` values from `first` to `last`, along one axis of so many. A single one is in the middle.
std::string spaced(LayerWriter& w, float first, float last, int64_t count, size_t axis,
                   size_t rank) {
  if (count < 1 || count > 1 << 16) fail("{} is no size of an image", count);
  Shape shape(rank, 1);
  shape[axis] = count;
  const Tensor values(DataType::float32, shape);
  for (int64_t i = 0; i < count; ++i)
    values.data<float>()[i] = std::lerp(
        first, last, count == 1 ? 0.5f : static_cast<float>(i) / static_cast<float>(count - 1));
  return w.constant(values.cast(w.type(0).type));
}

/// Two more channels, with each pixel's row and column from -1 to 1.
Names add_coordinates(LayerWriter& w, const StockKind&, const Attributes&) {
  const Shape input = w.type(0).shape;
  if (input.size() != 4 || input[2] != input[3])
    fail("the input is {}, but must be a batch of square images", to_string(input));
  const std::string plane = w.concatenate(
      {w.add("Shape", {w.in[0]}, {{"end", int64_t{1}}}), w.ints({1, input[2], input[3]})});
  Names channels{w.in[0]};
  for (const size_t axis : {2, 3})
    channels.push_back(w.add("Expand", {spaced(w, -1, 1, input[axis], axis, 4), plane}));
  return {w.concatenate(channels, 1)};
}

/// TensorFlow's: a box is y1, x1, y2, x2 from 0 to 1, and a sample outside the image is 0.
Names crop_and_resize(LayerWriter& w, const StockKind&, const Attributes& fields) {
  const auto height = required_field<int64_t>(fields, "crop_height");
  const auto width = required_field<int64_t>(fields, "crop_width");
  const Names given = w.with_common_batch(w.in);
  const std::string boxes = w.add("Reshape", {given[1], w.ints({0, -1, 1, 1, 4})});
  const auto side = [&](int64_t index) {
    return w.add("Slice", {boxes, w.ints({index}), w.ints({index + 1}), w.ints({-1})});
  };
  const auto samples = [&](int64_t first_side, int64_t count, size_t axis) {
    const std::string length = w.add("Sub", {side(first_side + 2), side(first_side)});
    const std::string along =
        w.add("Add", {side(first_side), w.add("Mul", {length, spaced(w, 0, 1, count, axis, 5)})});
    return w.add("Expand", {along, w.ints({height, width, 1})});
  };
  const std::string points = w.add(
      "Reshape",
      {w.concatenate({samples(1, width, 3), samples(0, height, 2)}, -1), w.ints({0, 0, -1, 2})});
  const std::string grid = w.add("Sub", {w.add("Add", {points, points}), w.scalar(1)});
  const std::string sampled = w.add("GridSample", {given[0], grid},
                                    {{"align_corners", int64_t{1}}, {"padding_mode", "border"}});
  const std::string reach =
      w.add("ReduceMax", {w.add("Abs", {grid}), w.ints({-1})}, {{"keepdims", int64_t{0}}});
  const std::string is_outside =
      w.add("Unsqueeze", {w.add("Greater", {reach, w.scalar(1)}), w.ints({1})});
  const std::string crops = w.add("Transpose", {w.add("Where", {is_outside, w.scalar(0), sampled})},
                                  {{"perm", Shape{0, 2, 1, 3}}});
  return {w.add("Reshape", {crops, w.ints({0, 0, 0, height, width})})};
}

constexpr const char* kBatchedIntegers =
    "shareLocation backgroundLabelId numClasses topK keepTopK isNormalized clipBoxes scoreBits "
    "caffeSemantics";

constexpr StockKind kStockKinds[] = {
    {"EfficientNMS_TRT", "1",
     "max_output_boxes background_class score_activation class_agnostic box_coding",
     "score_threshold iou_threshold", 2, 4, as_onnx_node},
    {"BatchedNMS_TRT", "1", kBatchedIntegers, "scoreThreshold iouThreshold", 2, 4, as_onnx_node},
    {"BatchedNMSDynamic_TRT", "1", kBatchedIntegers, "scoreThreshold iouThreshold", 2, 4,
     as_onnx_node},
    {"GroupNormalizationPlugin", "1", "num_groups", "eps", 3, 1, group_norm},
    {"InstanceNormalization_TRT", "1", "relu", "epsilon scales bias alpha", 1, 1, instance_norm},
    {"InstanceNormalization_TRT", "2", "relu", "epsilon scales bias alpha", 1, 1, instance_norm},
    {"CropAndResize", "1", "crop_width crop_height", "", 2, 1, crop_and_resize},
    {"CropAndResizeDynamic", "1", "crop_width crop_height", "", 2, 1, crop_and_resize},
    {"CoordConvAC", "1", "", "", 1, 1, add_coordinates},
    {"CustomGeluPluginDynamic", "1", "type_id", "bias", 1, 1, gelu},
    {"FlattenConcat_TRT", "1", "axis ignoreBatch", "", 1, 1, flatten_and_concatenate},
    {"ResizeNearest_TRT", "1", "", "scale", 1, 1, resize_nearest},
    {"LReLU_TRT", "1", "", "negSlope", 1, 1, leaky_relu},
    {"Clip_TRT", "1", "", "clipMin clipMax", 1, 1, clip}};

}  // namespace

std::span<const StockKind> stock_kinds() { return kStockKinds; }

}  // namespace ingot::trt
