// Times that the `ingot` command does not give. It prints milliseconds.
//
// gpu_probe first-result PLAN DEVICE
//     From opening a plan to its first result, once the CUDA context exists.
// gpu_probe transfer PLAN DEVICE
//     One call's copies from and to pinned memory, with no network between them.
// gpu_probe new-shapes PLAN DEVICE 1x3x480x640...
//     The first result at each shape of the one input, after a run at the plan's own.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <span>
#include <sstream>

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
  const size_t input_bytes = engine.inputs().front().bytes;
  const size_t output_bytes = engine.outputs().front().bytes;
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

Shape parse_shape(const char* text) {
  Shape shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, 'x');) shape.push_back(std::stoll(size));
  return shape;
}

std::vector<double> new_shapes(const char* plan, const Options& options, std::span<char*> shapes) {
  const Engine engine = Engine::open(plan, options);
  Context context = engine.create_context();
  const Binding& input = engine.inputs().front();
  auto time_run = [&](const Shape& shape) {
    const Tensor zeros(input.type, shape);
    std::memset(zeros.data(), 0, zeros.bytes());
    return milliseconds([&] { context.run({{input.name, zeros}}); });
  };
  time_run(input.default_shape);
  std::vector<double> times;
  for (const char* shape : shapes) times.push_back(time_run(parse_shape(shape)));
  return times;
}

}  // namespace

int main(int count, char** words) try {
  if (count < 4) throw Error("give first-result, transfer or new-shapes, a plan and a device");
  const std::string_view what = words[1];
  const Options options{.device = Device::parse(words[3])};
  const Stream stream(options.device);  // creates the CUDA context
  std::vector<double> times;
  if (what == "new-shapes")
    times = new_shapes(words[2], options, {words + 4, words + count});
  else
    times = {what == "transfer" ? transfer(words[2], options, stream)
                                : first_result(words[2], options)};
  for (const double ms : times) std::printf("%.5f\n", ms);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
