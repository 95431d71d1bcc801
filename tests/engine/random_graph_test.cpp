// An engine, with all its passes and fusion, must give what the reference kernels give for the
// untouched graph.
#include "engine/random_graph.h"

#include <gtest/gtest.h>

#include <cmath>
#include <optional>

#include "core/types.h"
#include "engine/engine_state.h"
#include "ops/evaluate.h"
#include "support/test_device.h"

namespace ingot::test {
namespace {

constexpr unsigned kShards = 8;

/// INGOT_RANDOM_GRAPHS asks for a longer search.
unsigned graph_count() {
  const char* count = std::getenv("INGOT_RANDOM_GRAPHS");
  return count ? std::stoul(count) : 800;
}

/// Nothing if the graph does not run at these shapes.
std::optional<std::vector<Tensor>> reference_outputs(const Graph& graph, const Tensors& inputs) {
  try {
    return evaluate(graph, inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Empty if the engine agrees at the default shapes, at larger ones where the graph allows them,
/// and then again.
std::string disagreement(const Graph& graph, Precision precision) {
  const Options options{.device = test_device(), .precision = precision, .tune = false};
  Context context = Engine::State::build(graph, options).create_context();
  for (const int64_t growth : {0, 2, 0}) {
    const Tensors inputs = random_inputs(graph, growth);
    const auto expected = growth == 0 ? evaluate(graph, inputs) : reference_outputs(graph, inputs);
    if (!expected) continue;
    const Tensors outputs = context.run(inputs);
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const double error = error_of(outputs.at(graph.outputs[i]), (*expected)[i]);
      if (!(error <= (precision == Precision::fp16 ? 2e-2 : 1e-4)))
        return fmt::format("'{}' is off by {:.2g} with free sizes {} larger", graph.outputs[i],
                           error, growth);
    }
  }
  return "";
}

class RandomGraphs : public testing::TestWithParam<unsigned> {};

TEST_P(RandomGraphs, MatchTheReference) {
  std::vector<Precision> precisions = {Precision::fp32};
  if (test_device().kind == Device::Kind::cuda) precisions.push_back(Precision::fp16);
  for (unsigned seed = GetParam(); seed < graph_count(); seed += kShards) {
    const Graph graph = random_graph(seed);
    for (const Precision precision : precisions) {
      std::string fault;
      try {
        fault = disagreement(graph, precision);
      } catch (const Error& error) {
        fault = error.what();
      }
      if (!fault.empty())
        ADD_FAILURE() << fmt::format("seed {} in {}: {}\n{}", seed, to_string(precision), fault,
                                     listing(graph));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomGraphs, testing::Range(0u, kShards));

}  // namespace
}  // namespace ingot::test
