#include "fused_node.h"

#include <algorithm>

namespace ingot::onnxruntime {
namespace {

std::vector<std::string> names_of(const Values& values) {
  std::vector<std::string> names;
  for (const Ort::ConstValueInfo& value : values) names.push_back(value.GetName());
  return names;
}

bool has_fixed_shape(const Ort::ConstValueInfo& value) {
  const Ort::ConstTensorTypeAndShapeInfo tensor = value.TypeInfo().GetTensorTypeAndShapeInfo();
  return tensor.HasShape() && std::ranges::count(tensor.GetShape(), kFree) == 0;
}

}  // namespace

FusedNode::FusedNode(const Ort::ConstGraph& graph, const Ort::ConstNode& fused, Options options)
    : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION},
      inputs_(names_of(fused.GetInputs())),
      outputs_(names_of(fused.GetOutputs())),
      options_(std::move(options)),
      files_(std::in_place, graph, graph.GetNodes(), fused.GetOutputs()) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return as_status([&] { static_cast<FusedNode*>(self)->run(Ort::KernelContext(call)); });
  };
  if (std::ranges::all_of(fused.GetInputs(), has_fixed_shape)) build();
}

void FusedNode::build() {
  engine_ = Engine::open(files_->model(), options_);
  files_.reset();
}

Context FusedNode::take_context(const Ort::KernelContext& call) {
  const std::lock_guard lock(mutex_);
  if (!engine_) {
    Shapes shapes;
    for (size_t i = 0; i < inputs_.size(); ++i)
      shapes[inputs_[i]] = call.GetInput(i).GetTensorTypeAndShapeInfo().GetShape();
    options_.shapes = {shapes};
    build();
  }
  if (idle_contexts_.empty()) return engine_->create_context();
  Context context = std::move(idle_contexts_.back());
  idle_contexts_.pop_back();
  return context;
}

void FusedNode::run(const Ort::KernelContext& call) {
  Context context = take_context(call);
  Tensors inputs;
  for (const Binding& binding : engine_->inputs()) {
    const size_t position = std::ranges::find(inputs_, binding.name) - inputs_.begin();
    const Ort::ConstValue value = call.GetInput(position);
    inputs[binding.name] = Tensor(binding.type, value.GetTensorTypeAndShapeInfo().GetShape(),
                                  const_cast<void*>(value.GetTensorRawData()));
  }
  const Tensors results = context.run(inputs);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& result = results.at(outputs_[i]);
    Ort::UnownedValue output = call.GetOutput(i, result.shape());
    if (output.GetTensorSizeInBytes() != result.bytes())
      throw Error("Ingot and ONNX Runtime disagree on the type of '" + outputs_[i] + "'");
    std::copy_n(result.data<const char>(), result.bytes(),
                static_cast<char*>(output.GetTensorMutableRawData()));
  }
  const std::lock_guard lock(mutex_);
  idle_contexts_.push_back(std::move(context));
}

}  // namespace ingot::onnxruntime
