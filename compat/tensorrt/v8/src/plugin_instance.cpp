#include "plugin_instance.h"

#include <algorithm>
#include <cmath>
#include <deque>

namespace ingot::trt {
namespace {

class Arithmetic final : public nv::IExprBuilder {
 public:
  const nv::IDimensionExpr* constant(int32_t value) noexcept override {
    return &values_.emplace_back(value);
  }

  const nv::IDimensionExpr* operation(nv::DimensionOperation op, const nv::IDimensionExpr& first,
                                      const nv::IDimensionExpr& second) noexcept override {
    using enum nv::DimensionOperation;
    const int32_t a = first.getConstantValue();
    const int32_t b = second.getConstantValue();
    switch (op) {
      case kSUM: return constant(a + b);
      case kPROD: return constant(a * b);
      case kMAX: return constant(std::max(a, b));
      case kMIN: return constant(std::min(a, b));
      case kSUB: return constant(a - b);
      case kEQUAL: return constant(a == b);
      case kLESS: return constant(a < b);
      case kFLOOR_DIV: return constant(b == 0 ? -1 : static_cast<int32_t>(std::floor(1.0 * a / b)));
      case kCEIL_DIV: return constant(b == 0 ? -1 : static_cast<int32_t>(std::ceil(1.0 * a / b)));
    }
    return constant(-1);
  }

 private:
  std::deque<nv::IDimensionExpr> values_;
};

int32_t batch_of(const std::vector<TensorType>& inputs) {
  if (inputs.empty() || inputs[0].shape.empty()) fail("the plugin's first input has no batch");
  return static_cast<int32_t>(inputs[0].shape[0]);
}

}  // namespace

PluginInstance::PluginInstance(Plugin plugin, int32_t max_batch)
    : plugin_(std::move(plugin)),
      extended_(dynamic_cast<nv::IPluginV2Ext*>(plugin_.get())),
      described_(dynamic_cast<nv::IPluginV2IOExt*>(plugin_.get())),
      dynamic_(dynamic_cast<nv::IPluginV2DynamicExt*>(plugin_.get())),
      max_batch_(max_batch) {}

PluginInstance::~PluginInstance() {
  if (!is_initialized_) return;
  if (extended_) extended_->detachFromContext();
  plugin_->terminate();
}

nv::PluginTensorDesc PluginInstance::describe(const TensorType& type) const {
  return {dims_of(type.shape, dynamic_ ? 0 : 1), type_of(type.type), nv::TensorFormat::kLINEAR, 1};
}

std::vector<Shape> PluginInstance::dynamic_output_shapes(const std::vector<TensorType>& inputs) {
  Arithmetic arithmetic;
  std::vector<nv::DimsExprs> given;
  for (const TensorType& input : inputs) {
    const nv::Dims dims = dims_of(input.shape);
    given.push_back({dims.nbDims});
    for (int32_t i = 0; i < dims.nbDims; ++i) given.back().d[i] = arithmetic.constant(dims.d[i]);
  }
  std::vector<Shape> shapes;
  for (int32_t output = 0; output < plugin_->getNbOutputs(); ++output) {
    const nv::DimsExprs found = dynamic_->getOutputDimensions(
        output, given.data(), static_cast<int32_t>(given.size()), arithmetic);
    Shape& shape = shapes.emplace_back(shape_of({found.nbDims}));
    for (size_t i = 0; i < shape.size(); ++i)
      shape[i] = found.d[i] ? found.d[i]->getConstantValue() : -1;
  }
  return shapes;
}

std::vector<TensorType> PluginInstance::infer(const std::vector<TensorType>& inputs) {
  std::vector<nv::Dims> dims;
  std::vector<nv::DataType> types;
  for (const TensorType& input : inputs) {
    dims.push_back(describe(input).dims);
    types.push_back(type_of(input.type));
  }
  const auto count = static_cast<int32_t>(inputs.size());
  std::vector<Shape> shapes = dynamic_ ? dynamic_output_shapes(inputs) : std::vector<Shape>();
  std::vector<TensorType> outputs;
  for (int32_t i = 0; i < plugin_->getNbOutputs(); ++i) {
    if (!dynamic_) {
      shapes.push_back(shape_of(plugin_->getOutputDimensions(i, dims.data(), count)));
      shapes[i].insert(shapes[i].begin(), batch_of(inputs));
    }
    const DataType type = extended_ ? type_of(extended_->getOutputDataType(i, types.data(), count))
                                    : DataType::float32;
    outputs.push_back({type, shapes.at(i)});
  }
  return outputs;
}

bool PluginInstance::accepts_format_of(int32_t tensor) {
  if (dynamic_)
    return dynamic_->supportsFormatCombination(tensor, tensors_.data(), input_count_,
                                               output_count_);
  if (described_)
    return described_->supportsFormatCombination(tensor, tensors_.data(), input_count_,
                                                 output_count_);
  return plugin_->supportsFormat(tensors_[0].type, nv::TensorFormat::kLINEAR);
}

void PluginInstance::check_formats() {
  for (int32_t i = 0; i < std::ssize(tensors_); ++i) {
    if (!accepts_format_of(i))
      fail("plugin '{}' refuses linear {} for its tensor {}, and Ingot offers nothing else",
           text_of(plugin_->getPluginType()), to_string(type_of(tensors_[i].type)), i);
  }
}

void PluginInstance::configure(const std::vector<TensorType>& inputs) {
  const std::vector<TensorType> outputs = infer(inputs);
  tensors_.clear();
  for (const auto* list : {&inputs, &outputs})
    for (const TensorType& type : *list) tensors_.push_back(describe(type));
  const auto in = static_cast<int32_t>(inputs.size());
  const auto out = static_cast<int32_t>(outputs.size());
  input_count_ = in;
  output_count_ = out;
  batch_ = dynamic_ ? 1 : batch_of(inputs);
  max_batch_ = std::max(max_batch_, batch_);
  check_formats();

  std::vector<nv::DynamicPluginTensorDesc> ranges;
  std::vector<nv::Dims> dims;
  std::vector<nv::DataType> types;
  for (const nv::PluginTensorDesc& tensor : tensors_) {
    ranges.push_back({tensor, tensor.dims, tensor.dims});
    dims.push_back(tensor.dims);
    types.push_back(tensor.type);
  }
  const auto is_broadcast = std::make_unique<bool[]>(tensors_.size());
  if (dynamic_)
    dynamic_->configurePlugin(ranges.data(), in, ranges.data() + in, out);
  else if (described_)
    described_->configurePlugin(tensors_.data(), in, tensors_.data() + in, out);
  else if (extended_)
    extended_->configurePlugin(dims.data(), in, dims.data() + in, out, types.data(),
                               types.data() + in, is_broadcast.get(), is_broadcast.get(),
                               nv::TensorFormat::kLINEAR, max_batch_);
  else
    plugin_->configureWithFormat(dims.data(), in, dims.data() + in, out, types[0],
                                 nv::TensorFormat::kLINEAR, max_batch_);
}

size_t PluginInstance::workspace_bytes(const std::vector<TensorType>& inputs) {
  configure(inputs);
  return dynamic_ ? dynamic_->getWorkspaceSize(tensors_.data(), input_count_,
                                               tensors_.data() + input_count_, output_count_)
                  : plugin_->getWorkspaceSize(max_batch_);
}

/// An instance serves one set of shapes, so this happens once.
void PluginInstance::start(const Call& call) {
  std::vector<TensorType> inputs;
  for (const Argument& input : call.inputs) inputs.push_back(input.type);
  configure(inputs);
  const int32_t status = plugin_->initialize();
  if (status != 0) fail("the plugin's initialize() returned {}", status);
  is_initialized_ = true;
  if (extended_) extended_->attachToContext(nullptr, nullptr, nullptr);
}

void PluginInstance::run(const Call& call) {
  if (!is_initialized_) start(call);
  addresses_.clear();
  for (const auto* list : {&call.inputs, &call.outputs})
    for (const Argument& argument : *list) addresses_.push_back(argument.data);
  void* const* inputs = addresses_.data();
  const auto stream = static_cast<cudaStream_t>(call.stream);
  const int32_t status =
      dynamic_ ? dynamic_->enqueue(tensors_.data(), tensors_.data() + input_count_, inputs,
                                   inputs + input_count_, call.workspace, stream)
               : plugin_->enqueue(batch_, inputs, inputs + input_count_, call.workspace, stream);
  if (status != 0) fail("the plugin's enqueue() returned {}", status);
}

}  // namespace ingot::trt
