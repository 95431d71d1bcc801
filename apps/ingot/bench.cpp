#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "report.h"
#include "session.h"
#include "stats_file.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

/// Queues `calls` back to back, and gives the milliseconds until the last result is ready.
double time_calls(Session& session, int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < calls; ++i) session.enqueue();
  session.synchronize();
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  return elapsed.count();
}

/// The milliseconds of single calls, made until both limits are reached.
std::vector<double> latencies(Session& session, double seconds, size_t least_calls) {
  std::vector<double> times;
  double total = 0;
  while (total < 1000 * seconds || times.size() < least_calls) {
    times.push_back(time_calls(session, 1));
    total += times.back();
  }
  return times;
}

/// The milliseconds a call when the queue never runs dry: the median of several windows, each with
/// one wait.
double sustained_ms(Session& session, double latency_ms) {
  constexpr double kShortestWindowMs = 10;
  constexpr size_t kWindows = 9;
  auto calls = static_cast<int64_t>(std::ceil(kShortestWindowMs / latency_ms));
  std::vector<double> times;
  while (times.size() < kWindows) {
    const double elapsed = time_calls(session, calls);
    if (elapsed < kShortestWindowMs)
      calls *= 2;
    else
      times.push_back(elapsed / static_cast<double>(calls));
  }
  return percentile(times, 0.5);
}

std::vector<std::string> fallback_steps(Context& context) {
  std::vector<std::string> names;
  for (const StepInfo& step : context.steps())
    if (step.falls_back) names.push_back(step.name);
  return names;
}

/// The one that was asked for, else the first size of the first input that has one.
int64_t batch_of(const Workload& workload, const Options& options) {
  if (options.batch > 0) return options.batch;
  for (const Binding& input : workload.engine.inputs()) {
    const Shape& shape = workload.inputs.at(input.name).shape();
    if (!shape.empty()) return shape[0];
  }
  return 1;
}

}  // namespace

int bench(const Arguments& arguments) {
  if (!arguments.stats.empty()) check_stats_destination(arguments.stats);
  Workload workload = open_with_inputs(arguments);
  add_random_inputs(workload, arguments.options);
  const Engine& engine = workload.engine;
  Session session(workload, arguments.memory);
  const std::string memory = session.is_bound() ? arguments.memory : "host";
  if (!session.is_bound())
    show_message("note", "an output's size depends on the data, so each call uses host tensors");

  time_calls(session, 1);  // may compile and capture, so it must not use up the warm-up
  latencies(session, std::min(arguments.seconds, 0.25), 2);
  const std::vector<double> times = latencies(session, arguments.seconds, 10);
  const double least = percentile(times, 0);
  const double median = percentile(times, 0.5);
  const double p99 = percentile(times, 0.99);
  const double mean =
      std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  const double sustained = sustained_ms(session, median);

  Json shapes = Json::array();
  std::vector<std::vector<std::string>> rows = {{"device", device_and_precision(engine)}};
  for (const Binding& input : engine.inputs()) {
    const Shape& shape = workload.inputs.at(input.name).shape();
    shapes.push_back(Json::object({{"name", input.name}, {"shape", shape}}));
    rows.push_back({"input", fmt::format("{} {}", input.name, to_string(shape))});
  }
  const int64_t batch = batch_of(workload, arguments.options);
  const double throughput = 1000 * static_cast<double>(batch) / sustained;
  const std::vector<std::string> fallbacks = fallback_steps(session.context());

  const Json figures = Json::object({{"model", arguments.model.string()},
                                     {"device", to_string(engine.device())},
                                     {"device_name", engine.device_name()},
                                     {"precision", to_string(engine.precision())},
                                     {"memory", memory},
                                     {"batch", batch},
                                     {"inputs", shapes},
                                     {"calls", times.size()},
                                     {"min_ms", least},
                                     {"median_ms", median},
                                     {"mean_ms", mean},
                                     {"p99_ms", p99},
                                     {"sustained_ms", sustained},
                                     {"throughput", throughput},
                                     {"fallback_steps", fallbacks}});
  rows.push_back({"memory", memory});
  rows.push_back(
      {"latency",
       fmt::format("min {:.4f}  median {:.4f}  mean {:.4f}  p99 {:.4f} ms, over {} calls", least,
                   median, mean, p99, times.size())});
  rows.push_back({"sustained", fmt::format("{:.4f} ms a call", sustained)});
  rows.push_back({"throughput", fmt::format("{:.1f} samples a second", throughput)});
  for (const std::string& step : fallbacks) rows.push_back({"on the host", step});
  if (arguments.json)
    print_json(figures);
  else
    print_table("<<", rows);
  if (!arguments.stats.empty()) append_stats(arguments.stats, figures);
  return 0;
}

}  // namespace ingot::cli
