// The calls of INetworkDefinition that add a layer.
#include <cmath>

#include "definition.h"

namespace ingot::trt {
namespace {

template <class Facade>
Facade* add(nv::INetworkDefinition* self, nv::LayerType type,
            const std::vector<nv::ITensor*>& inputs, const Settings& settings = {}) {
  const Node* node = static_cast<Definition*>(self)->add_layer(type, inputs, settings);
  return node ? static_cast<Facade*>(node->facade.get()) : nullptr;
}

std::vector<nv::ITensor*> list_of(nv::ITensor* const* tensors, int32_t count) {
  return {tensors, tensors + (tensors ? std::max(count, 0) : 0)};
}

nv::Dims filled_like(nv::Dims dims, int32_t value) {
  for (int32_t i = 0; i < nv::Dims::MAX_DIMS; ++i) dims.d[i] = i < dims.nbDims ? value : 0;
  return dims;
}

Settings window_settings(const nv::Dims& size, nv::detail::Extent count,
                         const nv::Weights& kernel = {}, const nv::Weights& bias = {}) {
  const nv::Dims ones = filled_like(size, 1);
  const nv::Dims zeros = filled_like(size, 0);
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
int32_t channel_axis(const nv::ITensor* tensor) {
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
    case nv::ActivationType::kLEAKY_RELU: return with(0.01f, 0);
    case nv::ActivationType::kSELU: return with(1.67326319f, 1.05070102f);
    case nv::ActivationType::kHARD_SIGMOID: return with(0.2f, 0.5f);
    case nv::ActivationType::kCLIP: return with(-INFINITY, INFINITY);
    default: return with(1, 1);
  }
}

}  // namespace ingot::trt

namespace nvinfer1 {

using ingot::trt::add;
using ingot::trt::channel_axis;
using ingot::trt::code;
using ingot::trt::list_of;
using ingot::trt::window_settings;

using Net = INetworkDefinition;

IConvolutionLayer* Net::addConvolutionNd(ITensor& input, detail::Extent maps, Dims size,
                                         Weights kernel, Weights bias) noexcept {
  return add<IConvolutionLayer>(this, LayerType::kCONVOLUTION, {&input},
                                window_settings(size, maps, kernel, bias));
}

IDeconvolutionLayer* Net::addDeconvolutionNd(ITensor& input, detail::Extent maps, Dims size,
                                             Weights kernel, Weights bias) noexcept {
  return add<IDeconvolutionLayer>(this, LayerType::kDECONVOLUTION, {&input},
                                  window_settings(size, maps, kernel, bias));
}

IPoolingLayer* Net::addPoolingNd(ITensor& input, PoolingType type, Dims size) noexcept {
  detail::LayerSettings settings = window_settings(size, 0);
  settings.operation = code(type);
  return add<IPoolingLayer>(this, LayerType::kPOOLING, {&input}, settings);
}

IPaddingLayer* Net::addPaddingNd(ITensor& input, Dims before, Dims after) noexcept {
  return add<IPaddingLayer>(this, LayerType::kPADDING, {&input},
                            {.pre_padding = before, .post_padding = after});
}

IFullyConnectedLayer* Net::addFullyConnected(ITensor& input, int32_t outputs, Weights kernel,
                                             Weights bias) noexcept {
  return add<IFullyConnectedLayer>(this, LayerType::kFULLY_CONNECTED, {&input},
                                   {.count = outputs, .weights = kernel, .shift = bias});
}

IActivationLayer* Net::addActivation(ITensor& input, ActivationType type) noexcept {
  return add<IActivationLayer>(this, LayerType::kACTIVATION, {&input},
                               ingot::trt::activation_settings(type));
}

ILRNLayer* Net::addLRN(ITensor& input, detail::Extent window, float alpha, float beta,
                       float k) noexcept {
  return add<ILRNLayer>(this, LayerType::kLRN, {&input},
                        {.count = window, .alpha = alpha, .beta = beta, .bias = k});
}

IScaleLayer* Net::addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                           Weights power) noexcept {
  return addScaleNd(input, mode, shift, scale, power,
                    hasImplicitBatchDimension() ? channel_axis(&input) : 1);
}

IScaleLayer* Net::addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                             Weights power, int32_t axis) noexcept {
  return add<IScaleLayer>(
      this, LayerType::kSCALE, {&input},
      {.operation = code(mode), .axis = axis, .weights = scale, .shift = shift, .power = power});
}

ISoftMaxLayer* Net::addSoftMax(ITensor& input) noexcept {
  return add<ISoftMaxLayer>(this, LayerType::kSOFTMAX, {&input},
                            {.axes = 1U << channel_axis(&input)});
}

IConcatenationLayer* Net::addConcatenation(ITensor* const* inputs, int32_t count) noexcept {
  const std::vector<ITensor*> list = list_of(inputs, count);
  return add<IConcatenationLayer>(this, LayerType::kCONCATENATION, list,
                                  {.axis = list.empty() ? 0 : channel_axis(list[0])});
}

IElementWiseLayer* Net::addElementWise(ITensor& first, ITensor& second,
                                       ElementWiseOperation op) noexcept {
  return add<IElementWiseLayer>(this, LayerType::kELEMENTWISE, {&first, &second},
                                {.operation = code(op)});
}

IUnaryLayer* Net::addUnary(ITensor& input, UnaryOperation op) noexcept {
  return add<IUnaryLayer>(this, LayerType::kUNARY, {&input}, {.operation = code(op)});
}

ISliceLayer* Net::addSlice(ITensor& input, Dims start, Dims size, Dims stride) noexcept {
  return add<ISliceLayer>(this, LayerType::kSLICE, {&input},
                          {.start = start, .size = size, .stride = stride});
}

IReduceLayer* Net::addReduce(ITensor& input, ReduceOperation op, uint32_t axes,
                             bool keepDimensions) noexcept {
  return add<IReduceLayer>(
      this, LayerType::kREDUCE, {&input},
      {.operation = code(op), .axes = axes, .keeps_dimensions = keepDimensions});
}

ITopKLayer* Net::addTopK(ITensor& input, TopKOperation op, int32_t k, uint32_t axes,
                         DataType indices) noexcept {
  return add<ITopKLayer>(this, LayerType::kTOPK, {&input},
                         {.operation = code(op), .count = k, .axes = axes, .type = indices});
}

IGatherLayer* Net::addGather(ITensor& data, ITensor& indices, int32_t axis) noexcept {
  return add<IGatherLayer>(this, LayerType::kGATHER, {&data, &indices}, {.axis = axis});
}

IGatherLayer* Net::addGatherV2(ITensor& data, ITensor& indices, GatherMode mode) noexcept {
  return add<IGatherLayer>(this, LayerType::kGATHER, {&data, &indices}, {.operation = code(mode)});
}

IMatrixMultiplyLayer* Net::addMatrixMultiply(ITensor& first, MatrixOperation firstOp,
                                             ITensor& second, MatrixOperation secondOp) noexcept {
  return add<IMatrixMultiplyLayer>(
      this, LayerType::kMATRIX_MULTIPLY, {&first, &second},
      {.operation = code(firstOp), .second_operation = code(secondOp)});
}

IConstantLayer* Net::addConstant(Dims dims, Weights weights) noexcept {
  return add<IConstantLayer>(this, LayerType::kCONSTANT, {}, {.size = dims, .weights = weights});
}

ICastLayer* Net::addCast(ITensor& input, DataType type) noexcept {
  return add<ICastLayer>(this, LayerType::kCAST, {&input}, {.operation = code(type)});
}

IShuffleLayer* Net::addShuffle(ITensor& input) noexcept {
  return add<IShuffleLayer>(this, LayerType::kSHUFFLE, {&input});
}
IIdentityLayer* Net::addIdentity(ITensor& input) noexcept {
  return add<IIdentityLayer>(this, LayerType::kIDENTITY, {&input});
}
IShapeLayer* Net::addShape(ITensor& input) noexcept {
  return add<IShapeLayer>(this, LayerType::kSHAPE, {&input});
}
IResizeLayer* Net::addResize(ITensor& input) noexcept {
  return add<IResizeLayer>(this, LayerType::kRESIZE, {&input}, {.alpha = -0.75f});
}

IParametricReLULayer* Net::addParametricReLU(ITensor& input, ITensor& slopes) noexcept {
  return add<IParametricReLULayer>(this, LayerType::kPARAMETRIC_RELU, {&input, &slopes});
}

ISelectLayer* Net::addSelect(ITensor& condition, ITensor& then, ITensor& otherwise) noexcept {
  return add<ISelectLayer>(this, LayerType::kSELECT, {&condition, &then, &otherwise});
}

IOneHotLayer* Net::addOneHot(ITensor& indices, ITensor& values, ITensor& depth,
                             int32_t axis) noexcept {
  return add<IOneHotLayer>(this, LayerType::kONE_HOT, {&indices, &values, &depth}, {.axis = axis});
}

IGridSampleLayer* Net::addGridSample(ITensor& input, ITensor& grid) noexcept {
  return add<IGridSampleLayer>(
      this, LayerType::kGRID_SAMPLE, {&input, &grid},
      {.operation = code(InterpolationMode::kLINEAR), .second_operation = code(SampleMode::kFILL)});
}

IPluginLayer* Net::addPlugin(ITensor* const* inputs, int32_t count, IPlugin& plugin) noexcept {
  return add<IPluginLayer>(this, LayerType::kPLUGIN, list_of(inputs, count),
                           {.plugin_v1 = &plugin});
}

IPluginV2Layer* Net::addPluginV2(ITensor* const* inputs, int32_t count,
                                 IPluginV2& plugin) noexcept {
  return add<IPluginV2Layer>(this, LayerType::kPLUGIN_V2, list_of(inputs, count),
                             {.plugin = &plugin});
}

IPluginV3Layer* Net::addPluginV3(ITensor* const* inputs, int32_t count, ITensor* const* shapeInputs,
                                 int32_t shapeCount, IPluginV3& plugin) noexcept {
  std::vector<ITensor*> all = list_of(inputs, count);
  const std::vector<ITensor*> shapes = list_of(shapeInputs, shapeCount);
  all.insert(all.end(), shapes.begin(), shapes.end());
  return add<IPluginV3Layer>(
      this, LayerType::kPLUGIN_V3, all,
      {.count = static_cast<detail::Extent>(shapes.size()), .plugin_v3 = &plugin});
}

IFillLayer* Net::addFill(Dims dims, FillOperation op) noexcept {
  return add<IFillLayer>(this, LayerType::kFILL, {}, {.operation = code(op), .size = dims});
}

IFillLayer* Net::addFill(Dims dims, FillOperation op, DataType type) noexcept {
  return add<IFillLayer>(this, LayerType::kFILL, {},
                         {.operation = code(op), .size = dims, .type = type, .has_type = true});
}

IQuantizeLayer* Net::addQuantize(ITensor& input, ITensor& scale, DataType type) noexcept {
  return add<IQuantizeLayer>(this, LayerType::kQUANTIZE, {&input, &scale},
                             {.axis = -1, .type = type});
}

IDequantizeLayer* Net::addDequantize(ITensor& input, ITensor& scale, DataType type) noexcept {
  return add<IDequantizeLayer>(this, LayerType::kDEQUANTIZE, {&input, &scale},
                               {.axis = -1, .type = type});
}

IScatterLayer* Net::addScatter(ITensor& data, ITensor& indices, ITensor& updates,
                               ScatterMode mode) noexcept {
  return add<IScatterLayer>(this, LayerType::kSCATTER, {&data, &indices, &updates},
                            {.operation = code(mode)});
}

IEinsumLayer* Net::addEinsum(ITensor* const* inputs, int32_t count, const char* equation) noexcept {
  auto* layer = add<IEinsumLayer>(this, LayerType::kEINSUM, list_of(inputs, count));
  if (layer) layer->setEquation(equation);
  return layer;
}

IAssertionLayer* Net::addAssertion(ITensor& condition, const char* message) noexcept {
  auto* layer = add<IAssertionLayer>(this, LayerType::kASSERTION, {&condition});
  if (layer) layer->setMessage(message);
  return layer;
}

INonZeroLayer* Net::addNonZero(ITensor& input, DataType indices) noexcept {
  return add<INonZeroLayer>(this, LayerType::kNON_ZERO, {&input}, {.type = indices});
}

INMSLayer* Net::addNMS(ITensor& boxes, ITensor& scores, ITensor& mostPerClass,
                       DataType indices) noexcept {
  return add<INMSLayer>(this, LayerType::kNMS, {&boxes, &scores, &mostPerClass},
                        {.count = 2000, .type = indices});
}

IReverseSequenceLayer* Net::addReverseSequence(ITensor& input, ITensor& lengths) noexcept {
  return add<IReverseSequenceLayer>(this, LayerType::kREVERSE_SEQUENCE, {&input, &lengths},
                                    {.axis = 1});
}

IRaggedSoftMaxLayer* Net::addRaggedSoftMax(ITensor& input, ITensor& bounds) noexcept {
  return add<IRaggedSoftMaxLayer>(this, LayerType::kRAGGED_SOFTMAX, {&input, &bounds});
}

INormalizationLayer* Net::addNormalization(ITensor& input, ITensor& scale, ITensor& bias,
                                           uint32_t axes) noexcept {
  return add<INormalizationLayer>(this, LayerType::kNORMALIZATION, {&input, &scale, &bias},
                                  {.axes = axes, .alpha = 1e-5f});
}

INormalizationLayer* Net::addNormalizationV2(ITensor& input, ITensor& scale, ITensor& bias,
                                             uint32_t axes) noexcept {
  return add<INormalizationLayer>(this, LayerType::kNORMALIZATION, {&input, &scale, &bias},
                                  {.operation = 1, .axes = axes, .alpha = 1e-5f});
}

ISqueezeLayer* Net::addSqueeze(ITensor& input, ITensor& axes) noexcept {
  return add<ISqueezeLayer>(this, LayerType::kSQUEEZE, {&input, &axes});
}

IUnsqueezeLayer* Net::addUnsqueeze(ITensor& input, ITensor& axes) noexcept {
  return add<IUnsqueezeLayer>(this, LayerType::kUNSQUEEZE, {&input, &axes});
}

ICumulativeLayer* Net::addCumulative(ITensor& input, ITensor& axis, CumulativeOperation,
                                     bool exclusive, bool reverse) noexcept {
  return add<ICumulativeLayer>(this, LayerType::kCUMULATIVE, {&input, &axis},
                               {.is_reversed = reverse, .is_exclusive = exclusive});
}

IAttention* Net::addAttention(ITensor& query, ITensor& key, ITensor& value,
                              AttentionNormalizationOp op, bool causal) noexcept {
  return add<IAttention>(this, LayerType::kATTENTION_INPUT, {&query, &key, &value},
                         {.operation = code(op), .is_causal = causal});
}

IRotaryEmbeddingLayer* Net::addRotaryEmbedding(ITensor& input, ITensor& cosines, ITensor& sines,
                                               bool interleaved, int32_t size) noexcept {
  return add<IRotaryEmbeddingLayer>(this, LayerType::kROTARY_EMBEDDING, {&input, &cosines, &sines},
                                    {.count = size, .is_interleaved = interleaved});
}

IRNNv2Layer* Net::addRNNv2(ITensor& input, int32_t layers, int32_t hiddenSize, int32_t maxLength,
                           RNNOperation op) noexcept {
  return add<IRNNv2Layer>(
      this, LayerType::kRNN_V2, {&input},
      {.operation = code(op), .count = hiddenSize, .groups = layers, .axis = maxLength});
}

}  // namespace nvinfer1
