// ILayer, and the calls of INetworkDefinition that add one.
#include <algorithm>
#include <cmath>

#include "definition.h"

namespace ingot::trt {
namespace {

using namespace nvinfer1;

template <class Facade>
ILayer* new_facade() {
  return new Facade;
}

struct Kind {
  LayerType type;
  std::string_view name;
  ILayer* (*create)();
};

constexpr Kind kKinds[] = {
    {LayerType::kCONVOLUTION, "Convolution", new_facade<IConvolutionLayer>},
    {LayerType::kDECONVOLUTION, "Deconvolution", new_facade<IDeconvolutionLayer>},
    {LayerType::kFULLY_CONNECTED, "Fully Connected", new_facade<IFullyConnectedLayer>},
    {LayerType::kACTIVATION, "Activation", new_facade<IActivationLayer>},
    {LayerType::kPOOLING, "Pooling", new_facade<IPoolingLayer>},
    {LayerType::kLRN, "LRN", new_facade<ILRNLayer>},
    {LayerType::kSCALE, "Scale", new_facade<IScaleLayer>},
    {LayerType::kSOFTMAX, "Softmax", new_facade<ISoftMaxLayer>},
    {LayerType::kCONCATENATION, "Concatenation", new_facade<IConcatenationLayer>},
    {LayerType::kELEMENTWISE, "ElementWise", new_facade<IElementWiseLayer>},
    {LayerType::kUNARY, "Unary", new_facade<IUnaryLayer>},
    {LayerType::kPADDING, "Padding", new_facade<IPaddingLayer>},
    {LayerType::kSHUFFLE, "Shuffle", new_facade<IShuffleLayer>},
    {LayerType::kREDUCE, "Reduce", new_facade<IReduceLayer>},
    {LayerType::kTOPK, "TopK", new_facade<ITopKLayer>},
    {LayerType::kGATHER, "Gather", new_facade<IGatherLayer>},
    {LayerType::kMATRIX_MULTIPLY, "Matrix Multiply", new_facade<IMatrixMultiplyLayer>},
    {LayerType::kCONSTANT, "Constant", new_facade<IConstantLayer>},
    {LayerType::kIDENTITY, "Identity", new_facade<IIdentityLayer>},
    {LayerType::kPLUGIN_V2, "PluginV2", new_facade<IPluginV2Layer>},
    {LayerType::kSLICE, "Slice", new_facade<ISliceLayer>},
    {LayerType::kSHAPE, "Shape", new_facade<IShapeLayer>},
    {LayerType::kPARAMETRIC_RELU, "Parametric ReLU", new_facade<IParametricReLULayer>},
    {LayerType::kRESIZE, "Resize", new_facade<IResizeLayer>},
    {LayerType::kSELECT, "Select", new_facade<ISelectLayer>},
    {LayerType::kONE_HOT, "OneHot", new_facade<IOneHotLayer>},
    {LayerType::kGRID_SAMPLE, "GridSample", new_facade<IGridSampleLayer>},
    {LayerType::kCAST, "Cast", new_facade<ICastLayer>},
    {LayerType::kPLUGIN, "Layer", new_facade<ILayer>},
};

ILayer* add_layer(INetworkDefinition* self, LayerType type, const std::vector<ITensor*>& tensors,
                  const Settings& settings) {
  auto& network = static_cast<Definition&>(*self);
  return guarded(network.logger, "adding a layer", [&] {
    std::vector<Value*> inputs;
    for (ITensor* tensor : tensors) inputs.push_back(&network.own(tensor));
    if (inputs.empty() && type != LayerType::kCONSTANT) fail("it has no inputs");
    const auto plugin = settings.plugin ? clone_plugin(*settings.plugin) : nullptr;
    const int32_t built_in_outputs = type == LayerType::kTOPK ? 2 : 1;
    const int32_t outputs = plugin ? plugin->getNbOutputs() : built_in_outputs;
    if (outputs < 1) fail("the plugin has {} outputs", outputs);
    Node& node = network.add_node(type, std::move(inputs), settings, outputs);
    node.plugin = plugin;
    node.settings.plugin = plugin.get();
    return node.facade.get();
  });
}

template <class Facade>
Facade* add(INetworkDefinition* self, const std::vector<ITensor*>& inputs,
            const Settings& settings = {}) {
  const LayerType type = std::ranges::find(kKinds, &new_facade<Facade>, &Kind::create)->type;
  return static_cast<Facade*>(add_layer(self, type, inputs, settings));
}

std::vector<ITensor*> list_of(ITensor* const* tensors, int32_t count) {
  return {tensors, tensors + (tensors ? std::max(count, 0) : 0)};
}

Dims filled_like(Dims dims, int32_t value) {
  for (int32_t i = 0; i < Dims::MAX_DIMS; ++i) dims.d[i] = i < dims.nbDims ? value : 0;
  return dims;
}

Settings window_settings(const Dims& size, int32_t count, const Weights& kernel = {},
                         const Weights& bias = {}) {
  const Dims ones = filled_like(size, 1);
  const Dims zeros = filled_like(size, 0);
  return {.count = count,
          .size = size,
          .stride = ones,
          .dilation = ones,
          .pre_padding = zeros,
          .post_padding = zeros,
          .weights = kernel,
          .shift = bias};
}

/// The channels come before the last two dimensions.
int32_t channel_axis(const ITensor* tensor) {
  return tensor ? std::max(tensor->getDimensions().nbDims - 3, 0) : 0;
}

template <class Enumeration>
int32_t code(Enumeration value) {
  return static_cast<int32_t>(value);
}

}  // namespace

Settings activation_settings(nv::ActivationType type) {
  const auto with = [&](float alpha, float beta) {
    return Settings{.operation = code(type), .alpha = alpha, .beta = beta};
  };
  switch (type) {
    case ActivationType::kLEAKY_RELU: return with(0.01f, 0);
    case ActivationType::kSELU: return with(1.67326319f, 1.05070102f);
    case ActivationType::kHARD_SIGMOID: return with(0.2f, 0.5f);
    case ActivationType::kCLIP: return with(-INFINITY, INFINITY);
    default: return with(1, 1);
  }
}

Node::Node(Definition& network, nv::LayerType type) : network(network), type(type) {
  const Kind& kind = *std::ranges::find(kKinds, type, &Kind::type);
  name = fmt::format("(Unnamed Layer* {}) [{}]", network.nodes.size(), kind.name);
  facade.reset(kind.create());
  facade->node_ = this;
}

}  // namespace ingot::trt

namespace nvinfer1 {

using ingot::trt::add;
using ingot::trt::channel_axis;
using ingot::trt::code;
using ingot::trt::element;
using ingot::trt::guarded;
using ingot::trt::list_of;
using ingot::trt::window_settings;

LayerType ILayer::getType() const noexcept { return node_->type; }
void ILayer::setName(const char* name) noexcept { node_->name = ingot::trt::text_of(name); }
const char* ILayer::getName() const noexcept { return node_->name.c_str(); }
int32_t ILayer::getNbInputs() const noexcept {
  return static_cast<int32_t>(node_->visible_inputs());
}
int32_t ILayer::getNbOutputs() const noexcept {
  return static_cast<int32_t>(node_->outputs.size());
}

ITensor* ILayer::getInput(int32_t index) const noexcept {
  return index >= 0 && index < getNbInputs() ? node_->inputs[index] : nullptr;
}

ITensor* ILayer::getOutput(int32_t index) const noexcept {
  return guarded(node_->network.logger, "getOutput",
                 [&] { return element(node_->outputs, index, "output"); });
}

void ILayer::setInput(int32_t index, ITensor& tensor) noexcept {
  guarded(node_->network.logger, "setInput", [&] {
    int32_t most = getNbInputs();
    if (!node_->origin) switch (getType()) {
        case LayerType::kSHUFFLE:
        case LayerType::kRESIZE: most = 2; break;
        case LayerType::kCONVOLUTION:
        case LayerType::kDECONVOLUTION: most = 3; break;
        case LayerType::kSLICE: most = 4; break;
        default: break;
      }
    if (index < 0 || index >= most)
      ingot::trt::fail("layer '{}' takes no input {}", getName(), index);
    ingot::trt::Value& value = node_->network.own(&tensor);
    node_->network.changed(*node_);
    node_->inputs.resize(std::max<size_t>(node_->inputs.size(), index + 1));
    node_->inputs[index] = &value;
  });
}

void ILayer::setPrecision(DataType type) noexcept { node_->precision = type; }
DataType ILayer::getPrecision() const noexcept {
  return node_->precision.value_or(DataType::kFLOAT);
}
bool ILayer::precisionIsSet() const noexcept { return node_->precision.has_value(); }
void ILayer::resetPrecision() noexcept { node_->precision.reset(); }
bool ILayer::outputTypeIsSet(int32_t index) const noexcept {
  return node_->output_types.contains(index);
}

void ILayer::setOutputType(int32_t index, DataType type) noexcept {
  if (getType() == LayerType::kIDENTITY) edit();
  node_->output_types[index] = type;
}

void ILayer::resetOutputType(int32_t index) noexcept {
  if (getType() == LayerType::kIDENTITY) edit();
  node_->output_types.erase(index);
}

DataType ILayer::getOutputType(int32_t index) const noexcept {
  if (outputTypeIsSet(index)) return node_->output_types[index];
  const ITensor* output = getOutput(index);
  return output ? output->getType() : DataType::kFLOAT;
}

const detail::LayerSettings& ILayer::settings() const noexcept { return node_->settings; }

detail::LayerSettings& ILayer::edit() noexcept {
  node_->network.changed(*node_);
  if (node_->origin) node_->origin->is_edited = true;
  return node_->settings;
}

using Net = INetworkDefinition;

IConvolutionLayer* Net::addConvolutionNd(ITensor& input, int32_t maps, Dims size, Weights kernel,
                                         Weights bias) noexcept {
  return add<IConvolutionLayer>(this, {&input}, window_settings(size, maps, kernel, bias));
}

IDeconvolutionLayer* Net::addDeconvolutionNd(ITensor& input, int32_t maps, Dims size,
                                             Weights kernel, Weights bias) noexcept {
  return add<IDeconvolutionLayer>(this, {&input}, window_settings(size, maps, kernel, bias));
}

IPoolingLayer* Net::addPoolingNd(ITensor& input, PoolingType type, Dims size) noexcept {
  detail::LayerSettings settings = window_settings(size, 0);
  settings.operation = code(type);
  return add<IPoolingLayer>(this, {&input}, settings);
}

IPaddingLayer* Net::addPaddingNd(ITensor& input, Dims before, Dims after) noexcept {
  return add<IPaddingLayer>(this, {&input}, {.pre_padding = before, .post_padding = after});
}

IFullyConnectedLayer* Net::addFullyConnected(ITensor& input, int32_t outputs, Weights kernel,
                                             Weights bias) noexcept {
  return add<IFullyConnectedLayer>(this, {&input},
                                   {.count = outputs, .weights = kernel, .shift = bias});
}

IActivationLayer* Net::addActivation(ITensor& input, ActivationType type) noexcept {
  return add<IActivationLayer>(this, {&input}, ingot::trt::activation_settings(type));
}

ILRNLayer* Net::addLRN(ITensor& input, int32_t window, float alpha, float beta, float k) noexcept {
  return add<ILRNLayer>(this, {&input}, {.count = window, .alpha = alpha, .beta = beta, .bias = k});
}

IScaleLayer* Net::addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                           Weights power) noexcept {
  return addScaleNd(input, mode, shift, scale, power,
                    hasImplicitBatchDimension() ? channel_axis(&input) : 1);
}

IScaleLayer* Net::addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                             Weights power, int32_t axis) noexcept {
  return add<IScaleLayer>(
      this, {&input},
      {.operation = code(mode), .axis = axis, .weights = scale, .shift = shift, .power = power});
}

ISoftMaxLayer* Net::addSoftMax(ITensor& input) noexcept {
  return add<ISoftMaxLayer>(this, {&input}, {.axes = 1U << channel_axis(&input)});
}

IConcatenationLayer* Net::addConcatenation(ITensor* const* inputs, int32_t count) noexcept {
  const std::vector<ITensor*> list = list_of(inputs, count);
  return add<IConcatenationLayer>(this, list, {.axis = list.empty() ? 0 : channel_axis(list[0])});
}

IElementWiseLayer* Net::addElementWise(ITensor& first, ITensor& second,
                                       ElementWiseOperation op) noexcept {
  return add<IElementWiseLayer>(this, {&first, &second}, {.operation = code(op)});
}

IUnaryLayer* Net::addUnary(ITensor& input, UnaryOperation op) noexcept {
  return add<IUnaryLayer>(this, {&input}, {.operation = code(op)});
}

ISliceLayer* Net::addSlice(ITensor& input, Dims start, Dims size, Dims stride) noexcept {
  return add<ISliceLayer>(this, {&input}, {.start = start, .size = size, .stride = stride});
}

IReduceLayer* Net::addReduce(ITensor& input, ReduceOperation op, uint32_t axes,
                             bool keepDimensions) noexcept {
  return add<IReduceLayer>(
      this, {&input}, {.operation = code(op), .axes = axes, .keeps_dimensions = keepDimensions});
}

ITopKLayer* Net::addTopK(ITensor& input, TopKOperation op, int32_t k, uint32_t axes) noexcept {
  return add<ITopKLayer>(this, {&input}, {.operation = code(op), .count = k, .axes = axes});
}

IGatherLayer* Net::addGather(ITensor& data, ITensor& indices, int32_t axis) noexcept {
  return add<IGatherLayer>(this, {&data, &indices}, {.axis = axis});
}

IGatherLayer* Net::addGatherV2(ITensor& data, ITensor& indices, GatherMode mode) noexcept {
  return add<IGatherLayer>(this, {&data, &indices}, {.operation = code(mode)});
}

IMatrixMultiplyLayer* Net::addMatrixMultiply(ITensor& first, MatrixOperation firstOp,
                                             ITensor& second, MatrixOperation secondOp) noexcept {
  return add<IMatrixMultiplyLayer>(
      this, {&first, &second}, {.operation = code(firstOp), .second_operation = code(secondOp)});
}

IConstantLayer* Net::addConstant(Dims dims, Weights weights) noexcept {
  return add<IConstantLayer>(this, {}, {.size = dims, .weights = weights});
}

ICastLayer* Net::addCast(ITensor& input, DataType type) noexcept {
  return add<ICastLayer>(this, {&input}, {.operation = code(type)});
}

IShuffleLayer* Net::addShuffle(ITensor& input) noexcept {
  return add<IShuffleLayer>(this, {&input});
}
IIdentityLayer* Net::addIdentity(ITensor& input) noexcept {
  return add<IIdentityLayer>(this, {&input});
}
IShapeLayer* Net::addShape(ITensor& input) noexcept { return add<IShapeLayer>(this, {&input}); }
IResizeLayer* Net::addResize(ITensor& input) noexcept {
  return add<IResizeLayer>(this, {&input}, {.alpha = -0.75f});
}

IParametricReLULayer* Net::addParametricReLU(ITensor& input, ITensor& slopes) noexcept {
  return add<IParametricReLULayer>(this, {&input, &slopes});
}

ISelectLayer* Net::addSelect(ITensor& condition, ITensor& then, ITensor& otherwise) noexcept {
  return add<ISelectLayer>(this, {&condition, &then, &otherwise});
}

IOneHotLayer* Net::addOneHot(ITensor& indices, ITensor& values, ITensor& depth,
                             int32_t axis) noexcept {
  return add<IOneHotLayer>(this, {&indices, &values, &depth}, {.axis = axis});
}

IGridSampleLayer* Net::addGridSample(ITensor& input, ITensor& grid) noexcept {
  return add<IGridSampleLayer>(
      this, {&input, &grid},
      {.operation = code(InterpolationMode::kLINEAR), .second_operation = code(SampleMode::kFILL)});
}

IPluginV2Layer* Net::addPluginV2(ITensor* const* inputs, int32_t count,
                                 IPluginV2& plugin) noexcept {
  return add<IPluginV2Layer>(this, list_of(inputs, count), {.plugin = &plugin});
}

}  // namespace nvinfer1
