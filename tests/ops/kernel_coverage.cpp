#include "ops/kernel_coverage.h"

#include <gtest/gtest.h>

#include <ranges>
#include <set>

#include "lower/lower.h"
#include "ops/onnx_types.h"
#include "stages/compact_selections.h"
#include "stages/known_stages.h"
#include "stages/scans_as_loops.h"
#include "support/graph_builder.h"

namespace ingot::test {
namespace {

NodeCase sample_of(const std::string& op, const std::vector<Tensor>& inputs,
                   const Attributes& attributes, size_t output_count = 1) {
  GraphBuilder g;
  NodeCase sample{op};
  std::vector<std::string> names;
  for (const Tensor& input : inputs) {
    names.push_back(g.input(input.shape(), input.type()));
    sample.inputs[names.back()] = input;
  }
  sample.graph = g.finish(g.add_many(op, names, attributes, output_count));
  return sample;
}

/// Its shapes are the same in every iteration, as they are not in ONNX's own case.
NodeCase loop_sample() {
  const Tensor state(DataType::float32, {3});
  NodeCase sample = sample_of("Loop", {make_scalar<int64_t>(2), make_scalar(true), state}, {});
  const Graph body{{{"i", DataType::int64}, {"go", DataType::boolean}, {"state", {}, {3}}},
                   {"go", "next"},
                   {{{"Neg", "", {"state"}, {"next"}}}}};
  sample.graph.nodes.front().bodies["body"] = std::make_shared<Graph>(body);
  return sample;
}

/// For the operators that ONNX has no node case for, or only some in float64.
std::vector<NodeCase> own_samples() {
  const auto reals = [](const Shape& shape) { return Tensor(DataType::float32, shape); };
  const Tensor image = reals({1, 2, 4, 4});
  const Tensor sizes = make_vector(Ints{4, 4});
  return {
      sample_of("BestBoxes", {reals({1, 1, 6, 4}), reals({1, 2, 6})},
                {{"most_kept", int64_t{3}},
                 {"candidates", int64_t{6}},
                 {"most_overlap", 0.5f},
                 {"least_score", 0.1f}},
                3),
      sample_of("CastLike", {image, Tensor(DataType::int32, {1})}, {}),
      sample_of("Compact", {Tensor(DataType::boolean, {5})}, {}, 2),
      sample_of("DetectionOutput", {reals({1, 12}), reals({1, 6}), reals({1, 2, 12})},
                {{"num_classes", int64_t{2}}, {"keep_top_k", int64_t{3}}}),
      sample_of("Einsum", {image, image}, {{"equation", std::string("bhqd,bhkd->bhqk")}}),
      sample_of("GlobalLpPool", {image}, {}),
      loop_sample(),
      sample_of("MaxRoiPool", {image, reals({3, 5})}, {{"pooled_shape", Ints{2, 2}}}),
      sample_of(
          "PriorBox", {sizes, sizes},
          {{"min_sizes", std::vector<float>{2}}, {"variances", std::vector<float>{1, 1, 1, 1}}}),
      sample_of("RandomNumbers", {sizes}, {}),
      sample_of("ReduceLogSumExp", {image}, {}),
      sample_of("ResizeImages", {Tensor(DataType::uint8, {48}), Tensor(DataType::int64, {1, 7})},
                {{"height", int64_t{2}}, {"width", int64_t{2}}}),
      sample_of("RoundToFloat8", {image}, {{"scale", 0.5f}}),
      sample_of("RoundToType", {image}, {{"to", to_onnx_type(DataType::bfloat16)}}),
      sample_of("Standardize", {image}, {}),
      sample_of("Suppress", {reals({1, 6, 4}), reals({1, 2, 6}), make_vector(Ints{3})}, {}, 2),
  };
}

/// Of the types that kernels are for.
bool has_usual_types(const NodeCase& sample) {
  const auto is_usual = [](const Tensor& tensor) {
    const DataType type = tensor.type();
    return !is_narrow(type) && type != DataType::float64 && type != DataType::uint64 &&
           tensor.size() > 0;
  };
  return std::ranges::all_of(sample.inputs | std::views::values, is_usual) &&
         std::ranges::all_of(evaluate(sample.graph, sample.inputs), is_usual);
}

/// The sample's graph with its stored shapes, and with the `frozen` inputs as constants.
Graph with_constants(const NodeCase& sample, const std::set<std::string>& frozen) {
  Graph graph = sample.graph;
  graph.inputs.clear();
  for (const auto& [name, value] : sample.inputs) {
    if (frozen.contains(name))
      graph.constants[name] = value;
    else
      graph.inputs.push_back({name, value.type(), value.shape()});
  }
  return graph;
}

bool needs_reference(const Graph& graph, const Backend& backend) {
  const StagedGraph staged = split_into_stages(compact_selections(scans_as_loops(graph)));
  bool is_needed = false;
  for_each_stage(staged.main, [&](const Stage& stage) { is_needed |= !!stage.as<HostNode>(); });
  for (const KnownStage& known : known_stages(staged, graph.inputs)) {
    const StepList lowered = lower(known.stage->as<Straight>()->graph, known.inputs, backend, {});
    for (const Step& step : lowered.steps) is_needed |= !!step.as<Opaque>();
  }
  return is_needed;
}

}  // namespace

KernelCoverage::KernelCoverage(const std::vector<NodeCase>& cases, const Backend& backend) {
  for (const NodeCase& sample : cases)
    if (sample.graph.nodes.size() == 1 && has_usual_types(sample)) add(sample, backend);
  for (const NodeCase& sample : own_samples()) add(sample, backend);
}

void KernelCoverage::add(const NodeCase& sample, const Backend& backend) {
  const Node& node = sample.graph.nodes.front();
  std::set<std::string> frozen;
  for (const size_t input : shape_deciding_inputs(node)) frozen.insert(node.inputs[input]);
  Counts& counts = counts_[node.op];
  ++counts.samples;
  counts.fast += !needs_reference(with_constants(sample, frozen), backend);
  for (const std::string& name : node.inputs | std::views::drop(1)) frozen.insert(name);
  counts.fast_with_constants += !needs_reference(with_constants(sample, frozen), backend);
}

std::string_view KernelCoverage::of(std::string_view op) const {
  const auto found = counts_.find(op);
  if (found == counts_.end()) {
    ADD_FAILURE() << op << " needs a sample here";
    return "";
  }
  const Counts& counts = found->second;
  if (counts.fast == counts.samples) return "yes";
  if (counts.fast_with_constants == counts.samples) return "constants";
  return counts.fast_with_constants > 0 ? "some" : "no";
}

}  // namespace ingot::test
