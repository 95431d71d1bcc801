#include "vision/pipeline/device_chain.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ingot/installation.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

/// Of memory that is bound on a GPU.
constexpr uintptr_t kAlignment = 16;

bool is_bounded(Context& context, const Binding& output) {
  return std::ranges::count(context.max_shape(output.name), kFree) == 0;
}

Buffer memory_for(Context& context, const Binding& output, const Device& device) {
  if (!is_bounded(context, output)) fail("output '{}' has no known bound", output.name);
  const size_t bytes = element_count(context.max_shape(output.name)) * size_of(output.type);
  return {device, MemoryKind::device, bytes};
}

}  // namespace

DeviceChain::DeviceChain(const ImageModel& model, Context& context,
                         const Preprocessing& preprocessing, Sides sides, const Tail& tail)
    : device_(model.engine().device()),
      is_integrated_(is_integrated_gpu(device_)),
      stream_(device_),
      fill_(preprocessing.fill),
      preprocessor_(
          build_preprocessor(preprocessing, model.image_type(sides), device_).create_context()),
      model_(context),
      layouts_(device_, MemoryKind::device, preprocessor_.bytes("layouts")) {
  const std::vector<char> unused_places(layouts_.bytes());
  stream_.copy(layouts_.data(), unused_places.data(), unused_places.size());
  stream_.synchronize();
  add_model_bindings(model, sides);
  preprocessor_.bind("layouts", layouts_.data());
  preprocessor_.bind("samples", memory_of(model.image_name()).data());

  std::vector<std::string> wanted = tail.kept;
  if (tail.network) add_tail(*tail.network);
  if (tail.network && !has_tail())
    for (const Network::Input& input : tail.network->inputs()) wanted.push_back(input.name);
  for (const Binding& output : model.engine().outputs())
    if (std::ranges::count(wanted, output.name) > 0)
      add_result(model_, output, memory_of(output.name));
}

void DeviceChain::add_model_bindings(const ImageModel& model, Sides sides) {
  const auto add_input = [&](const std::string& name, const Shape& shape) -> const Buffer& {
    model_.set_shape(name, shape);
    model_bindings_.push_back({name, {device_, MemoryKind::device, model_.bytes(name)}, shape});
    return model_bindings_.back().memory;
  };
  add_input(model.image_name(), model.image_type(sides).shape);
  for (const auto& [name, tensor] : model.other_inputs(sides)) {
    stream_.copy(add_input(name, tensor.shape()).data(), tensor.data(), tensor.bytes());
    stream_.synchronize();
  }
  for (const Binding& output : model.engine().outputs())
    model_bindings_.push_back({output.name, memory_for(model_, output, device_)});
}

void DeviceChain::add_tail(const Network& network) {
  const Engine engine = build_exact(network, device_);
  Context context = engine.create_context();
  for (const Binding& output : engine.outputs())
    if (!is_bounded(context, output)) return;
  tail_ = std::move(context);
  for (const Binding& input : engine.inputs())
    tail_->bind(input.name, memory_of(input.name).data());
  for (const Binding& output : engine.outputs()) {
    const Buffer memory = memory_for(*tail_, output, device_);
    tail_->bind(output.name, memory.data());
    add_result(*tail_, output, memory);
  }
}

void DeviceChain::add_result(Context& context, const Binding& binding, const Buffer& memory) {
  results_.push_back({&context, binding, memory, {device_, MemoryKind::pinned, memory.bytes()}});
}

const Buffer& DeviceChain::memory_of(const std::string& binding) const {
  return std::ranges::find(model_bindings_, binding, &ModelBinding::name)->memory;
}

size_t DeviceChain::bind_pixels(const Frame& frame, size_t bytes) {
  if (frame.on_device) {
    const size_t offset = reinterpret_cast<uintptr_t>(frame.pixels) % kAlignment;
    char* start = static_cast<char*>(const_cast<void*>(frame.pixels)) - offset;
    preprocessor_.bind("pixels", start, {static_cast<int64_t>(offset + bytes)});
    return offset;
  }
  // Capacities are powers of two, as the preprocessor must be made ready for each.
  const MemoryKind kind = is_integrated_ ? MemoryKind::mapped : MemoryKind::device;
  if (!pixels_ || pixels_->bytes() < bytes) pixels_.emplace(device_, kind, std::bit_ceil(bytes));
  if (is_integrated_)
    std::memcpy(pixels_->data(), frame.pixels, bytes);
  else
    stream_.copy(pixels_->data(), frame.pixels, bytes);
  preprocessor_.bind("pixels", pixels_->data(), {static_cast<int64_t>(pixels_->bytes())});
  return 0;
}

Tensors DeviceChain::run(const Frame& frame, const Fit& fit) {
  const Sampling sampling(frame);
  const LayoutRow layout(sampling, bind_pixels(frame, sampling.bytes), fit, fill_);
  if (uploaded_layout_ != layout) {
    uploaded_layout_ = layout;
    stream_.copy(layouts_.data(), &*uploaded_layout_, sizeof layout);
  }
  preprocessor_.enqueue(stream_.handle());

  for (const auto& [name, memory, input_shape] : model_bindings_) {
    if (!input_shape.empty()) model_.set_shape(name, input_shape);
    model_.bind(name, memory.data());
  }
  model_.enqueue(stream_.handle());
  if (tail_) tail_->enqueue(stream_.handle());
  for (const Result& result : results_)
    stream_.copy(result.host.data(), result.device.data(), result.device.bytes());
  model_.synchronize(stream_.handle());

  Tensors tensors;
  for (const auto& [context, binding, device, host] : results_)
    tensors[binding.name] = {binding.type, context->result_shape(binding.name), host.data()};
  return tensors;
}

}  // namespace ingot::vision
