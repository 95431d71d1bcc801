// Shows an imported model as layers that a program can walk, and edit where their settings say all
// they do.
#include <algorithm>

#include "definition.h"
#include "plugins/plugin.h"

namespace ingot::trt {
namespace {

struct Description {
  nv::LayerType type = nv::LayerType::kPLUGIN;
  Settings settings;
  bool is_complete = false;
  size_t hidden_inputs = 0;
};

/// The kinds of the layers whose settings are not shown.
const std::map<std::string_view, nv::LayerType> kOtherKinds = {
    {"Gemm", nv::LayerType::kMATRIX_MULTIPLY},
    {"MatMul", nv::LayerType::kMATRIX_MULTIPLY},
    {"BatchNormalization", nv::LayerType::kSCALE},
    {"LRN", nv::LayerType::kLRN},
    {"Reshape", nv::LayerType::kSHUFFLE},
    {"Transpose", nv::LayerType::kSHUFFLE},
    {"Flatten", nv::LayerType::kSHUFFLE},
    {"Squeeze", nv::LayerType::kSHUFFLE},
    {"Unsqueeze", nv::LayerType::kSHUFFLE},
    {"DepthToSpace", nv::LayerType::kSHUFFLE},
    {"SpaceToDepth", nv::LayerType::kSHUFFLE},
    {"Slice", nv::LayerType::kSLICE},
    {"Split", nv::LayerType::kSLICE},
    {"Expand", nv::LayerType::kSLICE},
    {"Tile", nv::LayerType::kSLICE},
    {"Pad", nv::LayerType::kPADDING},
    {"Gather", nv::LayerType::kGATHER},
    {"GatherElements", nv::LayerType::kGATHER},
    {"GatherND", nv::LayerType::kGATHER},
    {"TopK", nv::LayerType::kTOPK},
    {"ArgMax", nv::LayerType::kTOPK},
    {"ArgMin", nv::LayerType::kTOPK},
    {"Shape", nv::LayerType::kSHAPE},
    {"PRelu", nv::LayerType::kPARAMETRIC_RELU},
    {"Resize", nv::LayerType::kRESIZE},
    {"Where", nv::LayerType::kSELECT},
    {"Cast", nv::LayerType::kCAST},
    {"OneHot", nv::LayerType::kONE_HOT},
    {"GridSample", nv::LayerType::kGRID_SAMPLE},
    {"GlobalAveragePool", nv::LayerType::kREDUCE},
    {"GlobalMaxPool", nv::LayerType::kREDUCE},
    {"QuantizeLinear", nv::LayerType::kQUANTIZE},
    {"DequantizeLinear", nv::LayerType::kDEQUANTIZE},
    {"NonZero", nv::LayerType::kNON_ZERO},
    {"NonMaxSuppression", nv::LayerType::kNMS},
    {"ScatterElements", nv::LayerType::kSCATTER},
    {"ScatterND", nv::LayerType::kSCATTER},
    {"Einsum", nv::LayerType::kEINSUM},
    {"Range", nv::LayerType::kFILL},
    {"ConstantOfShape", nv::LayerType::kFILL},
    {"RandomNumbers", nv::LayerType::kFILL},
    {"LayerNormalization", nv::LayerType::kNORMALIZATION},
    {"InstanceNormalization", nv::LayerType::kNORMALIZATION},
    {"GroupNormalization", nv::LayerType::kNORMALIZATION},
    {"CumSum", nv::LayerType::kCUMULATIVE},
    {"ReverseSequence", nv::LayerType::kREVERSE_SEQUENCE},
    {"Clip", nv::LayerType::kACTIVATION},
    {"Gelu", nv::LayerType::kACTIVATION},
    {"Softplus", nv::LayerType::kACTIVATION}};

template <size_t N>
std::optional<int32_t> position_in(const std::string_view (&names)[N], std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == std::end(names) ? std::nullopt : std::optional<int32_t>(found - names);
}

nv::PaddingMode padding_mode_of(const Layer& layer) {
  using enum nv::PaddingMode;
  const auto automatic = attribute<std::string>(layer.attributes, "auto_pad", "");
  if (automatic == "SAME_UPPER") return kSAME_UPPER;
  if (automatic == "SAME_LOWER") return kSAME_LOWER;
  const bool rounds_up = attribute<int64_t>(layer.attributes, "ceil_mode", 0) != 0;
  return rounds_up ? kEXPLICIT_ROUND_UP : kEXPLICIT_ROUND_DOWN;
}

Settings window_of(const Layer& layer, const Shape& size) {
  const Shape ones(size.size(), 1);
  const Shape pads = attribute(layer.attributes, "pads", Shape(2 * size.size()));
  return {.size = dims_of(size),
          .stride = dims_of(attribute(layer.attributes, "strides", ones)),
          .dilation = dims_of(attribute(layer.attributes, "dilations", ones)),
          .pre_padding = dims_of({pads.begin(), pads.begin() + std::ssize(pads) / 2}),
          .post_padding = dims_of(pads, pads.size() / 2),
          .padding_mode = padding_mode_of(layer)};
}

Description describe_convolution(const Layer& layer, const Tensors& constants) {
  using enum nv::LayerType;
  const bool is_transposed = layer.op == "ConvTranspose";
  Description found{is_transposed ? kDECONVOLUTION : kCONVOLUTION,
                    window_of(layer, attribute(layer.attributes, "kernel_shape", Shape()))};
  const auto weights = [&](size_t input) {
    if (input >= layer.inputs.size()) return Tensor();
    const auto value = constants.find(layer.inputs[input]);
    if (value == constants.end() || value->second.type() != DataType::float32) return Tensor();
    return value->second;
  };
  const Tensor kernel = weights(1);
  const Tensor bias = weights(2);
  if (kernel.shape().size() < 3 || (layer.inputs.size() > 2 && !bias)) return found;
  Settings& settings = found.settings;
  settings = window_of(layer, {kernel.shape().begin() + 2, kernel.shape().end()});
  settings.groups =
      static_cast<nv::detail::Extent>(attribute<int64_t>(layer.attributes, "group", 1));
  settings.count =
      static_cast<int32_t>(is_transposed ? kernel.shape()[1] * settings.groups : kernel.shape()[0]);
  settings.weights = {nv::DataType::kFLOAT, kernel.data(), kernel.size()};
  if (bias) settings.shift = {nv::DataType::kFLOAT, bias.data(), bias.size()};
  found.hidden_inputs = layer.inputs.size() - 1;
  found.is_complete =
      !layer.attributes.contains("output_padding") && !layer.attributes.contains("output_shape");
  return found;
}

/// Counted from the front, as TensorRT's are, unless a plugin hides the input's rank.
int32_t axis_of(const Layer& layer, const Network& model) {
  const auto axis = static_cast<int32_t>(attribute<int64_t>(layer.attributes, "axis", -1));
  if (axis >= 0 || layer.inputs.empty()) return axis;
  try {
    return axis + static_cast<int32_t>(model.type_of(layer.inputs[0]).shape.size());
  } catch (const Error&) {
    return axis;
  }
}

Description describe(const Layer& layer, const Network& model, int32_t batch) {
  using enum nv::LayerType;
  const std::string& op = layer.op;
  if (op == "Conv" || op == "ConvTranspose") return describe_convolution(layer, model.constants());
  if (op == "MaxPool" || op == "AveragePool") {
    Settings settings = window_of(layer, attribute(layer.attributes, "kernel_shape", Shape()));
    settings.operation = op == "AveragePool";
    settings.excludes_padding = attribute<int64_t>(layer.attributes, "count_include_pad", 0) == 0;
    const bool is_complete =
        layer.outputs.size() == 1 && element_count(shape_of(settings.dilation)) == 1;
    return {kPOOLING, settings, is_complete};
  }
  const auto activation = position_in(kActivations, op);
  if (activation) {
    Settings settings = activation_settings(static_cast<nv::ActivationType>(*activation));
    settings.alpha = attribute(layer.attributes, "alpha", settings.alpha);
    settings.beta = attribute(layer.attributes, op == "Selu" ? "gamma" : "beta", settings.beta);
    return {kACTIVATION, settings, true};
  }
  const auto binary = position_in(kElementWise, op);
  if (binary) return {kELEMENTWISE, {.operation = *binary}, layer.inputs.size() == 2};
  const auto unary = position_in(kUnary, op);
  if (unary) return {kUNARY, {.operation = *unary}, layer.attributes.empty()};
  const auto reduction = position_in(kReductions, op);
  if (reduction) return {kREDUCE, {.operation = *reduction}};
  const int32_t axis = op == "Concat" || op == "Softmax" ? axis_of(layer, model) : 0;
  if (op == "Concat")
    return {kCONCATENATION, {.axis = axis < 0 ? axis : axis - batch}, axis < 0 || axis >= batch};
  if (op == "Softmax")
    return {kSOFTMAX, {.axes = axis >= batch && axis < 32 ? 1U << (axis - batch) : 0}, true};
  if (op == "Identity") return {kIDENTITY, {}, true};

  const auto other = kOtherKinds.find(op);
  if (other == kOtherKinds.end()) return {};
  return {other->second,
          {.axis = static_cast<int32_t>(attribute<int64_t>(layer.attributes, "axis"))}};
}

/// A Caffe input's declared sizes are fixed here, and with an implicit batch the first of them
/// goes.
TensorType input_type(const Network::Input& input, bool is_implicit) {
  Shape shape = input.default_shape.empty() ? input.shape : input.default_shape;
  if (is_implicit && !shape.empty()) shape.erase(shape.begin());
  return {input.type, shape};
}

}  // namespace

std::map<std::string, Value*> add_model(Definition& network,
                                        const std::shared_ptr<const Network>& model,
                                        const PluginFinder& plugin_for) {
  network.changed();
  std::map<std::string, Value*> tensors;
  for (const Network::Input& input : model->inputs())
    tensors[input.name] = &network.add_input(input.name, input_type(input, network.is_implicit));
  for (const auto& [name, value] : model->constants()) {
    Value& tensor = network.values.emplace_back(network, name);
    tensor.constant = value;
    tensors[name] = &tensor;
  }

  for (size_t index = 0; index < model->layer_count(); ++index) {
    const Layer& layer = model->layer(index);
    Settings of_plugin;
    const std::shared_ptr<Plugin> plugin = plugin_for(layer, of_plugin);
    const Description found = plugin ? Description{plugin_layer_type(of_plugin), of_plugin}
                                     : describe(layer, *model, network.is_implicit);
    std::vector<Value*> inputs;
    for (const std::string& name : layer.inputs)
      inputs.push_back(name.empty() ? nullptr : tensors.at(name));
    // A plugin's size tensors are outputs that the node does not name.
    const size_t output_count = plugin ? plugin->output_count() : layer.outputs.size();
    if (output_count < layer.outputs.size())
      fail("node '{}' has {} outputs, but its plugin has {}", layer.name, layer.outputs.size(),
           output_count);
    Node& node = network.add_node(found.type, std::move(inputs), found.settings, output_count);
    if (!layer.name.empty()) node.name = layer.name;
    node.plugin = plugin;
    if (!plugin) node.origin = {model, index, found.is_complete, false, found.hidden_inputs};
    for (size_t i = 0; i < layer.outputs.size(); ++i) {
      if (layer.outputs[i].empty()) continue;
      node.outputs[i]->name = layer.outputs[i];
      tensors[layer.outputs[i]] = node.outputs[i];
    }
  }
  return tensors;
}

}  // namespace ingot::trt
