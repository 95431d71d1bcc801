#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/backend.h"
#include "support/graph_builder.h"

namespace ingot::test {

/// For attributes.
constexpr int64_t kOne = 1;

/// A small graph that leads to the steps under test.
struct KernelCase {
  std::string name;
  /// Gives the graph's outputs.
  std::function<std::vector<std::string>(GraphBuilder&)> define;

  Graph graph() const;
};

/// Changes nothing, but keeps `image` a channels-last activation, as it would be inside a network.
/// Without it the kernel before writes straight to the output, planar and in float32.
inline std::string inside(GraphBuilder& g, const std::string& image) {
  return g.add("MaxPool", {image}, {{"kernel_shape", Ints{1, 1}}});
}

inline Attributes padded(int64_t pad, int64_t stride = 1, int64_t group = 1) {
  return {{"pads", Ints{pad, pad, pad, pad}}, {"strides", Ints{stride, stride}}, {"group", group}};
}

/// The cases that every backend runs. Sizes are chosen to leave tails on vectors and tiles.
const std::vector<KernelCase>& kernel_cases();

/// Those of them that have files of their own.
std::vector<KernelCase> convolution_cases();
std::vector<KernelCase> integer_cases();
std::vector<KernelCase> recurrence_cases();
std::vector<KernelCase> volume_cases();
std::vector<KernelCase> fusion_cases();
std::vector<KernelCase> attention_cases();
std::vector<KernelCase> bottleneck_cases();
std::vector<KernelCase> norm_cases();
std::vector<KernelCase> selection_cases();
std::vector<KernelCase> indexing_cases();
std::vector<KernelCase> integer_product_cases();

/// The name of a case's test.
inline constexpr auto case_name = [](const auto& info) { return kernel_cases()[info.param].name; };

StepList lower_case(const Graph& graph, const Backend& backend, const Arithmetic& arithmetic);

std::vector<Tactic> tactics_in(Form form, Backend& backend, const StepList& step_list,
                               size_t first);

/// Covers of the step list that between them use every tactic.
std::vector<std::vector<Tactic>> every_cover(const StepList& step_list, Backend& backend,
                                             Form form = Form::fixed);

/// Runs the graph until every tactic of every step has had a turn, each time in poisoned memory,
/// and expects the reference's outputs. Gives the names of the tactics that ran.
std::vector<std::string> check_every_tactic(const Graph& graph, Backend& backend,
                                            const Arithmetic& arithmetic, Form form = Form::fixed);

}  // namespace ingot::test
