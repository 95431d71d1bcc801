#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <nlohmann/json.hpp>
#include <thread>

#include "lane.h"

namespace trtexec {
namespace {

template <class Number>
std::vector<Number> values_of(const ingot::Tensor& tensor, ingot::DataType type) {
  const ingot::Tensor values = tensor.cast(type);
  return {values.data<Number>(), values.data<Number>() + values.size()};
}

/// Integers stay integers, for readers that tell them from real numbers.
Json values_as_json(const ingot::Tensor& tensor) {
  using enum ingot::DataType;
  const bool is_real =
      tensor.type() == float32 || tensor.type() == float16 || tensor.type() == float64;
  if (is_real) return values_of<double>(tensor, float64);
  return values_of<int64_t>(tensor, int64);
}

void report_outputs(const Arguments& arguments, const Lane& lane) {
  const bool prints = arguments.has("dumpOutput");
  const bool exports = arguments.has("exportOutput");
  if (prints) info("Output Tensors:");
  Json json = Json::array();
  for (const Port& port : lane.ports) {
    if (port.is_input) continue;
    const std::string dimensions = ingot::to_string(port.shape);
    if (prints) {
      const std::vector<double> values = values_of<double>(port.tensor(), ingot::DataType::float64);
      info("{}: ({})", port.name, dimensions);
      info("{}", fmt::format("{:g}", fmt::join(values, " ")));
    }
    if (exports)
      json.push_back({{"name", port.name},
                      {"dimensions", dimensions},
                      {"values", values_as_json(port.tensor())}});
  }
  if (exports) write_json(arguments.text("exportOutput"), json);
}

/// Always in runs of its own, after the timed ones.
void profile(const Arguments& arguments, Lane& lane) {
  struct Profiler final : nv::IProfiler {
    void reportLayerTime(const char* name, float ms) override {
      if (next == steps.size()) steps.push_back({name, {}});
      steps[next].second.push_back(ms);
      ++next;
    }
    std::vector<std::pair<std::string, std::vector<double>>> steps;
    size_t next = 0;
  } profiler;
  lane.context->setProfiler(&profiler);
  for (int run = 0; run < std::max(arguments.number("iterations", 10), 1.0); ++run) {
    profiler.next = 0;
    lane.run();
  }
  lane.context->setProfiler(nullptr);
  report_profile(arguments, profiler.steps);
}

}  // namespace

void run_inference(const Arguments& arguments, nv::ICudaEngine& engine) {
  const double warm_up = arguments.number("warmUp", 200);
  const double duration = 1000 * arguments.number("duration", 3);
  const double iterations = std::max(arguments.number("iterations", 10), 1.0);
  const double idle = arguments.number("idleTime", 0);
  std::deque<Lane> lanes;
  const double streams =
      std::max(arguments.number("infStreams", arguments.number("streams", 1)), 1.0);
  while (lanes.size() < streams) {
    lanes.emplace_back(arguments, engine);
    // The first run may compile, so it is not part of the warm-up.
    lanes.back().run();
  }
  for (const Port& port : lanes[0].ports)
    info("Created {} binding for {} with dimensions {}", port.is_input ? "input" : "output",
         port.name, ingot::to_string(port.shape));

  info("Starting inference");
  Mark origin;
  lanes[0].start_clock(origin);
  const auto run_for = [&](double ms, double least_rounds) {
    std::vector<Trace> traces;
    const double start = now_ms();
    for (double round = 0; round < least_rounds || now_ms() - start < ms; ++round) {
      for (Lane& lane : lanes) lane.launch(origin, traces);
      if (idle > 0) std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(idle));
    }
    for (Lane& lane : lanes) lane.finish(origin, traces);
    std::ranges::sort(traces, {}, &Trace::start);
    return traces;
  };
  const size_t warm_up_runs = run_for(warm_up, 0).size();
  report_times(arguments, run_for(duration, iterations), warm_up_runs,
               static_cast<int32_t>(arguments.number("batch", 1)));
  if (arguments.has("dumpOutput") || arguments.has("exportOutput"))
    report_outputs(arguments, lanes[0]);
  if (arguments.has("dumpProfile") || arguments.has("exportProfile")) profile(arguments, lanes[0]);
}

}  // namespace trtexec
