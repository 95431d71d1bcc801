// The kinds of layers, and what ILayer does for all of them.
#include <algorithm>

#include "definition.h"
#include "plugins/plugin.h"

namespace ingot::trt {
namespace {

template <class Facade>
nv::ILayer* new_facade() {
  return new Facade;
}

struct Kind {
  nv::LayerType type;
  std::string_view name;
  nv::ILayer* (*create)();
  /// How many inputs `setInput` may extend it to.
  int32_t most_inputs = 0;
  size_t outputs = 1;
};

constexpr Kind kKinds[] = {
    {nv::LayerType::kCONVOLUTION, "Convolution", new_facade<nv::IConvolutionLayer>, 3},
    {nv::LayerType::kDECONVOLUTION, "Deconvolution", new_facade<nv::IDeconvolutionLayer>, 3},
    {nv::LayerType::kFULLY_CONNECTED, "Fully Connected", new_facade<nv::IFullyConnectedLayer>},
    {nv::LayerType::kACTIVATION, "Activation", new_facade<nv::IActivationLayer>},
    {nv::LayerType::kPOOLING, "Pooling", new_facade<nv::IPoolingLayer>},
    {nv::LayerType::kLRN, "LRN", new_facade<nv::ILRNLayer>},
    {nv::LayerType::kSCALE, "Scale", new_facade<nv::IScaleLayer>},
    {nv::LayerType::kSOFTMAX, "Softmax", new_facade<nv::ISoftMaxLayer>},
    {nv::LayerType::kCONCATENATION, "Concatenation", new_facade<nv::IConcatenationLayer>},
    {nv::LayerType::kELEMENTWISE, "ElementWise", new_facade<nv::IElementWiseLayer>},
    {nv::LayerType::kUNARY, "Unary", new_facade<nv::IUnaryLayer>},
    {nv::LayerType::kPADDING, "Padding", new_facade<nv::IPaddingLayer>},
    {nv::LayerType::kSHUFFLE, "Shuffle", new_facade<nv::IShuffleLayer>, 2},
    {nv::LayerType::kREDUCE, "Reduce", new_facade<nv::IReduceLayer>},
    {nv::LayerType::kTOPK, "TopK", new_facade<nv::ITopKLayer>, 2, 2},
    {nv::LayerType::kGATHER, "Gather", new_facade<nv::IGatherLayer>},
    {nv::LayerType::kMATRIX_MULTIPLY, "Matrix Multiply", new_facade<nv::IMatrixMultiplyLayer>},
    {nv::LayerType::kCONSTANT, "Constant", new_facade<nv::IConstantLayer>},
    {nv::LayerType::kIDENTITY, "Identity", new_facade<nv::IIdentityLayer>},
    {nv::LayerType::kPLUGIN_V2, "PluginV2", new_facade<nv::IPluginV2Layer>},
    {nv::LayerType::kSLICE, "Slice", new_facade<nv::ISliceLayer>, 6},
    {nv::LayerType::kSHAPE, "Shape", new_facade<nv::IShapeLayer>},
    {nv::LayerType::kPARAMETRIC_RELU, "Parametric ReLU", new_facade<nv::IParametricReLULayer>},
    {nv::LayerType::kRESIZE, "Resize", new_facade<nv::IResizeLayer>, 2},
    {nv::LayerType::kSELECT, "Select", new_facade<nv::ISelectLayer>},
    {nv::LayerType::kONE_HOT, "OneHot", new_facade<nv::IOneHotLayer>},
    {nv::LayerType::kGRID_SAMPLE, "GridSample", new_facade<nv::IGridSampleLayer>},
    {nv::LayerType::kCAST, "Cast", new_facade<nv::ICastLayer>},
    {nv::LayerType::kPLUGIN_V3, "PluginV3", new_facade<nv::IPluginV3Layer>},
    {nv::LayerType::kFILL, "Fill", new_facade<nv::IFillLayer>, 3},
    {nv::LayerType::kQUANTIZE, "Quantize", new_facade<nv::IQuantizeLayer>, 3},
    {nv::LayerType::kDEQUANTIZE, "Dequantize", new_facade<nv::IDequantizeLayer>, 3},
    {nv::LayerType::kSCATTER, "Scatter", new_facade<nv::IScatterLayer>},
    {nv::LayerType::kEINSUM, "Einsum", new_facade<nv::IEinsumLayer>},
    {nv::LayerType::kASSERTION, "Assertion", new_facade<nv::IAssertionLayer>, 1, 0},
    {nv::LayerType::kNON_ZERO, "NonZero", new_facade<nv::INonZeroLayer>},
    {nv::LayerType::kNMS, "NMS", new_facade<nv::INMSLayer>, 5, 2},
    {nv::LayerType::kREVERSE_SEQUENCE, "ReverseSequence", new_facade<nv::IReverseSequenceLayer>},
    {nv::LayerType::kRAGGED_SOFTMAX, "Ragged Softmax", new_facade<nv::IRaggedSoftMaxLayer>},
    {nv::LayerType::kNORMALIZATION, "Normalization", new_facade<nv::INormalizationLayer>},
    {nv::LayerType::kSQUEEZE, "Squeeze", new_facade<nv::ISqueezeLayer>},
    {nv::LayerType::kUNSQUEEZE, "Unsqueeze", new_facade<nv::IUnsqueezeLayer>},
    {nv::LayerType::kCUMULATIVE, "Cumulative", new_facade<nv::ICumulativeLayer>},
    {nv::LayerType::kATTENTION_INPUT, "Attention", new_facade<nv::IAttention>, 4},
    {nv::LayerType::kROTARY_EMBEDDING, "RotaryEmbedding", new_facade<nv::IRotaryEmbeddingLayer>, 4},
    {nv::LayerType::kRNN_V2, "RNN", new_facade<nv::IRNNv2Layer>, 4, 2},
    {nv::LayerType::kTRIP_LIMIT, "TripLimit", new_facade<nv::ITripLimitLayer>, 1, 0},
    {nv::LayerType::kRECURRENCE, "Recurrence", new_facade<nv::IRecurrenceLayer>, 2},
    {nv::LayerType::kITERATOR, "Iterator", new_facade<nv::IIteratorLayer>},
    {nv::LayerType::kLOOP_OUTPUT, "LoopOutput", new_facade<nv::ILoopOutputLayer>, 2},
    {nv::LayerType::kCONDITION, "Condition", new_facade<nv::IConditionLayer>, 1, 0},
    {nv::LayerType::kCONDITIONAL_INPUT, "ConditionalInput",
     new_facade<nv::IIfConditionalInputLayer>},
    {nv::LayerType::kCONDITIONAL_OUTPUT, "ConditionalOutput",
     new_facade<nv::IIfConditionalOutputLayer>},
    {nv::LayerType::kPLUGIN, "Layer", new_facade<nv::IPluginLayer>},
};

const Kind& kind_of(nv::LayerType type) { return *std::ranges::find(kKinds, type, &Kind::type); }

}  // namespace

Node::Node(Definition& network, nv::LayerType type) : network(network), type(type) {
  const Kind& kind = kind_of(type);
  name = fmt::format("(Unnamed Layer* {}) [{}]", network.nodes.size(), kind.name);
  facade.reset(kind.create());
  facade->node_ = this;
}

Node* Definition::add_layer(nv::LayerType type, const std::vector<nv::ITensor*>& tensors,
                            const Settings& given) noexcept {
  return guarded(*this, "adding a layer", [&] {
    std::vector<Value*> node_inputs;
    for (nv::ITensor* tensor : tensors) node_inputs.push_back(&own(tensor));
    if (node_inputs.empty() && type != nv::LayerType::kCONSTANT && type != nv::LayerType::kFILL)
      fail("it has no inputs");
    Settings settings = given;
    const std::shared_ptr<Plugin> plugin = clone_plugin(settings);
    const bool has_cell = type == nv::LayerType::kRNN_V2 &&
                          settings.operation == static_cast<int32_t>(nv::RNNOperation::kLSTM);
    const size_t output_count = plugin ? plugin->output_count() : kind_of(type).outputs + has_cell;
    Node& node = add_node(type, std::move(node_inputs), settings, output_count);
    node.plugin = plugin;
    return &node;
  });
}

}  // namespace ingot::trt

namespace nvinfer1 {

using ingot::trt::element;
using ingot::trt::guarded;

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
  return guarded(node_->network, "getOutput",
                 [&] { return element(node_->outputs, index, "output"); });
}

void ILayer::setInput(int32_t index, ITensor& tensor) noexcept {
  ingot::trt::succeeds(node_->network, "setInput", [&] {
    const int32_t most =
        std::max(getNbInputs(), node_->origin ? 0 : ingot::trt::kind_of(getType()).most_inputs);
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
  if (getType() == LayerType::kIDENTITY || (getType() == LayerType::kQUANTIZE && !node_->origin))
    edit();
  node_->output_types[index] = type;
}

void ILayer::resetOutputType(int32_t index) noexcept {
  if (getType() == LayerType::kIDENTITY || (getType() == LayerType::kQUANTIZE && !node_->origin))
    edit();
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

void ILayer::setMetadata(const char* metadata) noexcept {
  node_->metadata = ingot::trt::text_of(metadata);
}
const char* ILayer::getMetadata() const noexcept { return node_->metadata.c_str(); }
const char* ILayer::getText() const noexcept { return node_->text.c_str(); }

void ILayer::setText(const char* text) noexcept {
  edit();
  node_->text = ingot::trt::text_of(text);
}

int32_t IRNNv2Layer::getDataLength() const noexcept {
  const Dims input = getInput(0)->getDimensions();
  return input.nbDims > 0 ? static_cast<int32_t>(input.d[input.nbDims - 1]) : -1;
}

void IRNNv2Layer::setWeightsForGate(int32_t layer, RNNGateType gate, bool ofInput,
                                    Weights weights) noexcept {
  edit();
  node().gates[{layer, gate, ofInput, WeightsRole::kKERNEL}] = weights;
}

void IRNNv2Layer::setBiasForGate(int32_t layer, RNNGateType gate, bool ofInput,
                                 Weights bias) noexcept {
  edit();
  node().gates[{layer, gate, ofInput, WeightsRole::kBIAS}] = bias;
}

Weights IRNNv2Layer::getWeightsForGate(int32_t layer, RNNGateType gate,
                                       bool ofInput) const noexcept {
  const auto found = node().gates.find({layer, gate, ofInput, WeightsRole::kKERNEL});
  return found == node().gates.end() ? Weights{} : found->second;
}

Weights IRNNv2Layer::getBiasForGate(int32_t layer, RNNGateType gate, bool ofInput) const noexcept {
  const auto found = node().gates.find({layer, gate, ofInput, WeightsRole::kBIAS});
  return found == node().gates.end() ? Weights{} : found->second;
}

}  // namespace nvinfer1
