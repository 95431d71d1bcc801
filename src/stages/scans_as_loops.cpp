#include "stages/scans_as_loops.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "core/limits.h"
#include "core/types.h"
#include "ops/control_flow.h"
#include "ops/onnx_types.h"
#include "stages/graph_writer.h"

namespace ingot {
namespace {

using Ints = std::vector<int64_t>;

bool has_scan(const Graph& graph) {
  auto is_in_body = [](const auto& body) { return has_scan(*body.second); };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.op == "Scan" || std::ranges::any_of(node.bodies, is_in_body);
  });
}

/// The Einsum that moves the first axis to `axis`, which needs no rank.
std::string moving_equation(int64_t axis) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEF";
  static_assert(kLetters.size() == kMostAxes);
  if (axis > 0) return fmt::format("T{0}...->{0}T...", kLetters.substr(0, axis));
  return fmt::format("T...{0}->...T{0}", kLetters.substr(0, -axis - 1));
}

/// Nothing unless a Loop can stand for the Scan.
std::optional<ops::ScanAttributes> convertible(const Node& scan) try {
  const ops::ScanAttributes layout(scan);
  ops::body_of(scan, "body", scan.inputs.size(), scan.outputs.size());
  if (std::ranges::count(scan.inputs, "") > 0) return std::nullopt;
  auto is_beyond_any_rank = [](int64_t axis) {
    return axis < -int64_t{kMostAxes} || axis >= int64_t{kMostAxes};
  };
  if (std::ranges::any_of(layout.input_axes, is_beyond_any_rank)) return std::nullopt;
  for (size_t i = 0; i < layout.output_axes.size(); ++i) {
    const bool is_of_bools = ops::declared_type(scan, layout.carried + i).type == DataType::boolean;
    const int64_t axis = layout.output_axes[i];
    if (is_beyond_any_rank(axis) || (axis != 0 && is_of_bools)) return std::nullopt;
  }
  return layout;
} catch (const Error&) {
  return std::nullopt;
}

bool defines(const Graph& graph, const std::string& name) {
  auto makes_it = [&](const Node& node) { return std::ranges::count(node.outputs, name) > 0; };
  return std::ranges::count(graph.inputs, name, &GraphInput::name) > 0 || graph.constant(name) ||
         std::ranges::any_of(graph.nodes, makes_it);
}

class ScanRewriter {
 public:
  ScanRewriter(GraphWriter& writer, const Node& scan, ops::ScanAttributes layout)
      : writer_(writer), scan_(scan), body_(*scan.bodies.at("body")), layout_(std::move(layout)) {}

  void write() {
    writer_.begin_layer(layer_name(scan_));
    Node loop{{"Loop", layer_name(scan_), {write_length(), ""}, scan_.outputs}};
    loop.inputs.insert(loop.inputs.end(), scan_.inputs.begin(),
                       scan_.inputs.begin() + layout_.carried);
    loop.bodies["body"] = std::make_shared<Graph>(loop_body());
    Ints declared{to_onnx_type(DataType::boolean), 0};
    std::ranges::copy(scan_.get<Ints>("body_output_types", {}), std::back_inserter(declared));
    loop.attributes["body_output_types"] = declared;

    std::vector<size_t> rearranged;
    for (size_t i = 0; i < layout_.output_axes.size(); ++i) {
      const bool is_as_stacked = layout_.output_axes[i] == 0 && !layout_.writes_back[i];
      if (is_as_stacked || !scan_.has_output(layout_.carried + i)) continue;
      loop.outputs[layout_.carried + i] = writer_.fresh_name("stack");
      rearranged.push_back(i);
    }
    writer_.append(loop);
    for (const size_t i : rearranged) write_output(i, loop.outputs[layout_.carried + i]);
  }

 private:
  const std::string& scanned(size_t index) const { return scan_.inputs[layout_.carried + index]; }

  /// The longest input's, so that a shorter one is an error.
  std::string write_length() {
    std::vector<std::string> lengths;
    for (size_t i = 0; i < layout_.input_axes.size(); ++i) {
      const std::string axis = writer_.constant(make_scalar(layout_.input_axes[i]));
      lengths.push_back(writer_.add("Gather", {writer_.add("Shape", {scanned(i)}), axis}));
    }
    return lengths.size() == 1 ? lengths.front() : writer_.add("Max", lengths);
  }

  Graph loop_body() {
    const std::string iteration = writer_.fresh_name("iteration");
    const std::string condition = writer_.fresh_name("condition");
    Graph body{{{iteration, DataType::int64}, {condition, DataType::boolean}}, {condition}};
    body.constants = body_.constants;
    std::copy_n(body_.inputs.begin(), layout_.carried, std::back_inserter(body.inputs));
    std::ranges::copy(body_.outputs, std::back_inserter(body.outputs));

    for (size_t i = 0; i < layout_.input_axes.size(); ++i) {
      std::string whole = scanned(i);
      if (layout_.reads_back[i]) whole = write_reversal(whole, layout_.input_axes[i]);
      if (defines(body_, whole)) whole = writer_.add("Identity", {whole});  // it would be hidden
      const std::string& slice = body_.inputs[layout_.carried + i].name;
      body.nodes.push_back({{"Gather",
                             layer_name(scan_),
                             {whole, iteration},
                             {slice},
                             {{"axis", layout_.input_axes[i]}}}});
    }
    std::ranges::copy(body_.nodes, std::back_inserter(body.nodes));
    return body;
  }

  std::string write_reversal(const std::string& tensor, int64_t axis,
                             const std::string& output = "") {
    const std::string backwards = writer_.integers({-1});
    const std::string beyond_start = writer_.integers({std::numeric_limits<int64_t>::min()});
    const std::string axes = writer_.integers({axis});
    return writer_.add("Slice", {tensor, backwards, beyond_start, axes, backwards}, {}, output);
  }

  void write_output(size_t index, std::string stack) {
    const std::string& output = scan_.outputs[layout_.carried + index];
    const int64_t axis = layout_.output_axes[index];
    if (layout_.writes_back[index]) stack = write_reversal(stack, 0, axis == 0 ? output : "");
    if (axis != 0) writer_.add("Einsum", {stack}, {{"equation", moving_equation(axis)}}, output);
  }

  GraphWriter& writer_;
  const Node& scan_;
  const Graph& body_;
  ops::ScanAttributes layout_;
};

}  // namespace

Graph scans_as_loops(const Graph& graph) {
  if (!has_scan(graph)) return graph;
  GraphWriter writer(graph);
  for (Node node : graph.nodes) {
    for (auto& [role, body] : node.bodies) body = std::make_shared<Graph>(scans_as_loops(*body));
    const std::optional<ops::ScanAttributes> layout =
        node.op == "Scan" ? convertible(node) : std::nullopt;
    if (layout)
      ScanRewriter(writer, node, *layout).write();
    else
      writer.append(std::move(node));
  }
  return writer.finish();
}

}  // namespace ingot
