#include "engine/fallback_warning.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "core/shape.h"
#include "ingot/log.h"
#include "runtime/execution.h"

namespace ingot {
namespace {

constexpr size_t kMostNamedSteps = 10;

Memory upload_zeros(Processor& processor, const TensorType& type) {
  const Tensor zeros(type.type, type.shape);
  return processor.upload(zeros.data(), zeros.bytes());
}

/// The host's steps with their parts of the time, the largest first.
std::vector<std::string> timed_fallbacks(Executable& executable, const Shapes& shapes) {
  const Graph& graph = executable.graph();
  std::vector<Shape> input_shapes;
  for (const GraphInput& input : graph.inputs) input_shapes.push_back(shapes.at(input.name));
  std::vector<Memory> bound;
  Execution execution(executable, input_shapes);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    bound.push_back(upload_zeros(executable.processor(), {graph.inputs[i].type, input_shapes[i]}));
    execution.bind_input(i, bound.back().get());
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const TensorType type = execution.output_type(i);
    if (has_free_size(type.shape)) continue;
    bound.push_back(upload_zeros(executable.processor(), type));
    execution.bind_output(i, bound.back().get());
  }

  const std::vector<double> times = execution.profile();
  const std::vector<StepInfo>& steps = execution.listing().steps();
  std::multimap<double, std::string, std::greater<>> by_time;
  for (size_t i = 0; i < steps.size(); ++i)
    if (steps[i].falls_back) by_time.emplace(times[i], steps[i].name);
  const double total = std::max(std::reduce(times.begin(), times.end()), DBL_MIN);
  std::vector<std::string> fallbacks;
  for (const auto& [time, name] : by_time)
    fallbacks.push_back(fmt::format("'{}' ({:.0f}% of a run)", name, 100 * time / total));
  return fallbacks;
}

}  // namespace

void warn_of_fallbacks(Executable& executable, const Shapes& shapes) {
  std::vector<std::string> fallbacks = executable.known_fallbacks();
  if (fallbacks.empty()) return;
  try {
    fallbacks = timed_fallbacks(executable, shapes);
  } catch (const Error&) {
    // The shapes have free sizes, or the model does not run on zeros. The names must do.
  }
  const size_t count = fallbacks.size();
  if (count > kMostNamedSteps) {
    fallbacks.resize(kMostNamedSteps);
    fallbacks.push_back(fmt::format("and {} more", count - kMostNamedSteps));
  }
  log(Severity::warning,
      fmt::format("these have no GPU kernel, and run on the host: {}", fmt::join(fallbacks, ", ")));
}

}  // namespace ingot
