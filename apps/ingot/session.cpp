#include "session.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ingot::cli {

Session::Session(const Workload& workload, const std::string& memory)
    : context_(workload.engine.create_context()), stream_(workload.engine.device()) {
  const Engine& engine = workload.engine;
  for (const auto& [name, tensor] : workload.inputs) context_.set_shape(name, tensor.shape());
  for (const Binding& output : engine.outputs())
    if (std::ranges::count(context_.shape(output.name), kFree) > 0) host_inputs_ = workload.inputs;

  // Even then the rest is bound, as the steps are timed on bound memory.
  const auto bind = [&](const std::string& name) {
    const MemoryKind kind = memory == "mapped" ? MemoryKind::mapped : MemoryKind::device;
    const Buffer buffer = buffers_.emplace_back(engine.device(), kind, context_.bytes(name));
    context_.bind(name, buffer.data());
    return buffer;
  };
  const auto staging_for = [&](const Buffer& buffer) {
    return Buffer(engine.device(), MemoryKind::pinned, buffer.bytes());
  };
  for (const auto& [name, tensor] : workload.inputs) {
    const Buffer buffer = bind(name);
    stream_.copy(buffer.data(), tensor.data(), tensor.bytes());
    if (memory != "copy") continue;
    uploads_.push_back({staging_for(buffer), buffer});
    std::memcpy(uploads_.back().from.data(), tensor.data(), tensor.bytes());
  }
  for (const Binding& output : engine.outputs()) {
    const bool has_size = std::ranges::count(context_.shape(output.name), kFree) == 0;
    if (!has_size || workload.inputs.contains(output.name)) continue;
    const Buffer buffer = bind(output.name);
    if (memory == "copy") downloads_.push_back({buffer, staging_for(buffer)});
  }
  synchronize();
}

void Session::enqueue() {
  if (host_inputs_) {
    context_.run(*host_inputs_);
    return;
  }
  for (const auto& [from, to] : uploads_) stream_.copy(to.data(), from.data(), from.bytes());
  context_.enqueue(stream_.handle());
  for (const auto& [from, to] : downloads_) stream_.copy(to.data(), from.data(), from.bytes());
}

double percentile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(values.size())));
  return values[std::max<size_t>(rank, 1) - 1];
}

}  // namespace ingot::cli
