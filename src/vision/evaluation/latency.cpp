#include "vision/evaluation/latency.h"

#include <algorithm>
#include <chrono>

namespace ingot::vision {
namespace {

double median_of_calls(const std::function<void()>& call) {
  constexpr size_t kLeastCalls = 3;
  constexpr size_t kMostCalls = 500;
  constexpr double kEnoughMilliseconds = 200;
  call();  // the first one prepares
  std::vector<double> times;
  double total = 0;
  while (times.size() < kLeastCalls || (times.size() < kMostCalls && total < kEnoughMilliseconds)) {
    const auto start = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double, std::milli> elapsed =
        std::chrono::steady_clock::now() - start;
    times.push_back(elapsed.count());
    total += elapsed.count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

double median_latency(const Engine& engine, const Tensors& inputs) {
  Context context = engine.create_context();
  for (const auto& [name, tensor] : inputs) context.set_shape(name, tensor.shape());
  for (const Binding& output : engine.outputs())
    if (std::ranges::count(context.shape(output.name), kFree) > 0)
      return median_of_calls([&] { context.run(inputs); });

  std::vector<Buffer> buffers;
  const auto bind = [&](const std::string& name) {
    buffers.emplace_back(engine.device(), MemoryKind::device, context.bytes(name));
    context.bind(name, buffers.back().data());
    return buffers.back().data();
  };
  const Stream stream(engine.device());
  for (const auto& [name, tensor] : inputs) stream.copy(bind(name), tensor.data(), tensor.bytes());
  for (const Binding& output : engine.outputs()) bind(output.name);
  return median_of_calls([&] {
    context.enqueue(stream.handle());
    context.synchronize(stream.handle());
  });
}

}  // namespace ingot::vision
