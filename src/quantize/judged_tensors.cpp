#include "quantize/judged_tensors.h"

#include <algorithm>
#include <ranges>

namespace ingot::quantize {
namespace {

bool is_comparison(const Node& node) {
  return node.op.starts_with("Greater") || node.op.starts_with("Less") || node.op == "Equal";
}

bool is_selection(const Node& node) {
  static const Names kSelections = {"ArgMax",          "ArgMin",  "Compress",
                                    "DetectionOutput", "Hardmax", "NonMaxSuppression",
                                    "NonZero",         "TopK",    "Unique"};
  const bool is_plugin_for_nms = node.op.find("NMS") != std::string::npos;
  return kSelections.contains(node.op) || is_plugin_for_nms || is_comparison(node);
}

bool only_rearranges(const Node& node) {
  static const Names kRearrangements = {"Cast",    "Flatten",   "Identity", "Reshape",
                                        "Squeeze", "Transpose", "Unsqueeze"};
  return kRearrangements.contains(node.op);
}

bool has_any(const Names& names, const std::vector<std::string>& tensors) {
  return std::ranges::any_of(
      tensors, [&](const std::string& name) { return !name.empty() && names.contains(name); });
}

class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph) {
    const std::vector<const Node*> layers = weighted_layers(graph);
    const std::set<const Node*> is_layer(layers.begin(), layers.end());
    for (const Node& node : graph.nodes) {
      for (const std::string& output : node.outputs) makers_[output] = &node;
      const bool reads_values = node.op != "Shape" && node.op != "Size";
      if (is_layer.contains(&node) || (reads_values && has_any(affected_, tensors_read(node))))
        affected_.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const Node& node : graph.nodes | std::views::reverse)
      if (is_layer.contains(&node) || has_any(before_layers_, node.outputs))
        for (const std::string& input : tensors_read(node)) before_layers_.insert(input);
  }

  std::vector<std::string> results() const {
    Names selected;
    Names selected_from;
    for (const Node& node : graph_.nodes) {
      const std::vector<std::string> inputs = tensors_read(node);
      const bool is_final_selection = is_selection(node) && has_any(affected_, inputs) &&
                                      !has_any(before_layers_, node.outputs);
      if (!is_final_selection && !has_any(selected, inputs)) continue;
      for (const std::string& input : inputs)
        if (!input.empty() && affected_.contains(input) && !selected.contains(input))
          selected_from.insert(input);
      selected.insert(node.outputs.begin(), node.outputs.end());
    }
    std::vector<std::string> results;
    for (const std::string& output : graph_.outputs) {
      selected_from.erase(output);
      if (!selected.contains(output)) results.push_back(output);
    }
    results.insert(results.end(), selected_from.begin(), selected_from.end());
    return results;
  }

  /// The parts that are concatenated into a tensor, by the operator that made them. So the levels
  /// of a pyramid stay together, as one of them alone may hold nothing but noise.
  std::map<std::string, Names> parts_of(const std::string& result) const {
    std::map<std::string, Names> kinds;
    std::vector<std::string> wanted = {result};
    Names seen;
    while (!wanted.empty()) {
      const std::string tensor = std::move(wanted.back());
      wanted.pop_back();
      if (!affected_.contains(tensor) || !seen.insert(tensor).second) continue;
      const Node& maker = *makers_.at(tensor);
      if (maker.op == "Concat")
        wanted.insert(wanted.end(), maker.inputs.begin(), maker.inputs.end());
      else if (only_rearranges(maker))
        wanted.push_back(maker.inputs[0]);
      else
        kinds[maker.op].insert(tensor);
    }
    return kinds;
  }

 private:
  const Graph& graph_;
  std::map<std::string, const Node*> makers_;
  /// The tensors whose values come from a layer with weights, and those that lead to one.
  Names affected_;
  Names before_layers_;
};

}  // namespace

JudgedTensors judged_tensors(const Graph& graph) {
  const Finder finder(graph);
  JudgedTensors judged{finder.results()};
  for (const std::string& result : judged.results) {
    const std::map<std::string, Names> kinds = finder.parts_of(result);
    if (kinds.size() < 2)
      judged.groups.push_back({result});
    else
      for (const auto& [op, parts] : kinds) judged.groups.push_back(parts);
  }
  judged.has_plain_output = !judged.groups.empty() && judged.groups[0] == Names{graph.outputs[0]};
  return judged;
}

}  // namespace ingot::quantize
