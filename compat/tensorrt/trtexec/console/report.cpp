#include "report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "console.h"
#include "exports.h"

namespace trtexec {
namespace {

using Times = std::vector<double>;

double sum(const Times& times) { return std::accumulate(times.begin(), times.end(), 0.0); }
double mean(const Times& times) { return sum(times) / static_cast<double>(times.size()); }

/// By nearest rank.
double percentile(Times times, double percent) {
  std::ranges::sort(times);
  const auto rank =
      static_cast<size_t>(std::ceil(percent / 100 * static_cast<double>(times.size())));
  return times[std::clamp<size_t>(rank, 1, times.size()) - 1];
}

template <class Field>
Times column(std::span<const Trace> traces, Field field) {
  Times times;
  for (const Trace& trace : traces) times.push_back(std::invoke(field, trace));
  return times;
}

void print_statistics(std::string_view title, const Times& times, const Times& percents) {
  std::string line =
      fmt::format("{}: min = {:#g} ms, max = {:#g} ms, mean = {:#g} ms, median = {:#g} ms", title,
                  percentile(times, 0), percentile(times, 100), mean(times), percentile(times, 50));
  for (const double percent : percents)
    line += fmt::format(", percentile({:g}%) = {:#g} ms", percent, percentile(times, percent));
  info("{}", line);
}

template <class Number>
std::vector<Number> values_of(const ingot::Tensor& tensor, ingot::DataType type) {
  const ingot::Tensor values = tensor.cast(type);
  return {values.data<Number>(), values.data<Number>() + values.size()};
}

/// Integers stay integers, for readers that tell them from real numbers.
Json values_as_json(const ingot::Tensor& tensor) {
  using enum ingot::DataType;
  const bool is_real = tensor.type() == float32 || tensor.type() == float16 ||
                       tensor.type() == float64 || tensor.type() == bfloat16 ||
                       tensor.type() == float8_e4m3fn;
  if (is_real) return values_of<double>(tensor, float64);
  return values_of<int64_t>(tensor, int64);
}

}  // namespace

void report_outputs(const Arguments& arguments,
                    const std::vector<std::pair<std::string, ingot::Tensor>>& outputs) {
  const bool prints = arguments.has("dumpOutput");
  const bool exports = arguments.has("exportOutput");
  if (prints) info("Output Tensors:");
  Json json = Json::array();
  for (const auto& [name, tensor] : outputs) {
    const std::string dimensions = ingot::to_string(tensor.shape());
    if (prints) {
      const std::vector<double> values = values_of<double>(tensor, ingot::DataType::float64);
      info("{}: ({})", name, dimensions);
      info("{}", fmt::format("{:g}", fmt::join(values, " ")));
    }
    if (exports)
      json.push_back(
          {{"name", name}, {"dimensions", dimensions}, {"values", values_as_json(tensor)}});
  }
  if (exports) write_json(arguments.text("exportOutput"), json);
}

void report_times(const Arguments& arguments, const std::vector<Trace>& traces, size_t warm_up_runs,
                  int32_t samples) {
  const double last_end = percentile(column(traces, &Trace::end), 100);
  const double seconds = (last_end - traces.front().start) / 1000;
  info("Warmup completed {} queries over {:g} ms", warm_up_runs * samples,
       arguments.number("warmUp", 200));
  info("Timing trace has {} queries over {:g} s", traces.size() * samples, seconds);
  info("");
  info("=== Trace details ===");
  const auto group = static_cast<size_t>(std::max(arguments.number("avgRuns", 10), 1.0));
  info("Trace averages of {} runs:", group);
  for (size_t first = 0; first + group <= traces.size(); first += group) {
    const auto some = std::span(traces).subspan(first, group);
    info("Average on {} runs - GPU latency: {:#g} ms - Host latency: {:#g} ms (enqueue {:#g} ms)",
         group, mean(column(some, &Trace::compute)), mean(column(some, &Trace::latency)),
         mean(column(some, &Trace::enqueue)));
  }

  const Times percents =
      arguments.has("percentile") ? arguments.numbers("percentile") : Times{90, 95, 99};
  info("");
  info("=== Performance summary ===");
  info("Throughput: {:.4f} qps", static_cast<double>(traces.size() * samples) / seconds);
  print_statistics("Latency", column(traces, &Trace::latency), percents);
  print_statistics("Enqueue Time", column(traces, &Trace::enqueue), percents);
  print_statistics("H2D Latency", column(traces, &Trace::h2d), percents);
  print_statistics("GPU Compute Time", column(traces, &Trace::compute), percents);
  print_statistics("D2H Latency", column(traces, &Trace::d2h), percents);
  info("Total Host Walltime: {:g} s", seconds);
  info("Total GPU Compute Time: {:g} s", sum(column(traces, &Trace::compute)) / 1000);

  if (!arguments.has("exportTimes")) return;
  Json json = Json::array();
  for (const Trace& trace : traces)
    json.push_back({{"startH2dMs", trace.start},
                    {"endD2hMs", trace.end},
                    {"enqueueMs", trace.enqueue},
                    {"h2dMs", trace.h2d},
                    {"computeMs", trace.compute},
                    {"d2hMs", trace.d2h},
                    {"latencyMs", trace.latency()}});
  write_json(arguments.text("exportTimes"), json);
}

void report_profile(const Arguments& arguments,
                    const std::vector<std::pair<std::string, Times>>& steps) {
  const size_t runs = steps.empty() ? 0 : steps[0].second.size();
  double total = 0;
  for (const auto& [name, times] : steps) total += sum(times);
  const bool prints = arguments.has("dumpProfile");
  if (prints) {
    info("=== Profile ({} iterations ) ===", runs);
    info("   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer");
  }
  Json json = Json::array();
  json.push_back({{"count", runs}});
  for (const auto& [name, times] : steps) {
    const double share = total > 0 ? 100 * sum(times) / total : 0;
    if (prints)
      info("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}", sum(times), mean(times),
           percentile(times, 50), share, name);
    json.push_back({{"name", name},
                    {"timeMs", sum(times)},
                    {"averageMs", mean(times)},
                    {"medianMs", percentile(times, 50)},
                    {"percentage", share}});
  }
  if (arguments.has("exportProfile")) write_json(arguments.text("exportProfile"), json);
}

}  // namespace trtexec
