// Two times for bench/gpu.py that the `ingot` command does not give. It prints milliseconds.
//   gpu_probe first-result PLAN DEVICE    from opening a plan to its first result, once the CUDA
//   context exists gpu_probe transfer PLAN DEVICE        one call's copies from and to pinned
//   memory, with no network between them
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "ingot/ingot.h"

namespace {

using namespace ingot;

template <class Action>
double milliseconds(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double first_result(const char* plan, const Options& options) {
  std::unique_ptr<Context> context;  // outlives the timing, as closing is no part of it
  return milliseconds([&] {
    const Engine engine = Engine::open(plan, options);
    context = std::make_unique<Context>(engine.create_context());
    const Binding& input = engine.inputs().front();
    context->run({{input.name, Tensor(input.type, input.default_shape)}});
  });
}

double transfer(const char* plan, const Options& options, const Stream& stream) {
  const Engine engine = Engine::open(plan, options);
  const size_t input_bytes = engine.inputs().front().bytes,
               output_bytes = engine.outputs().front().bytes;
  const Buffer host(options.device, MemoryKind::pinned, std::max(input_bytes, output_bytes));
  const Buffer device(options.device, MemoryKind::device, host.bytes());
  std::vector<double> times;
  for (double total = 0; total < 200;)
    total += times.emplace_back(milliseconds([&] {
      stream.copy(device.data(), host.data(), input_bytes);
      stream.copy(host.data(), device.data(), output_bytes);
      stream.synchronize();
    }));
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw Error("give first-result or transfer, a plan and a device");
  const Options options{.device = Device::parse(words[3])};
  const Stream stream(options.device);  // creates the CUDA context
  const bool is_transfer = words[1] == std::string_view("transfer");
  std::printf("%.5f\n",
              is_transfer ? transfer(words[2], options, stream) : first_result(words[2], options));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
