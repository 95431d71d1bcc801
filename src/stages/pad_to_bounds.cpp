#include "stages/pad_to_bounds.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/shape.h"
#include "passes/simplify.h"
#include "shapes/free_shapes.h"
#include "stages/counting_rules.h"
#include "stages/folding.h"
#include "stages/padding_rules.h"
#include "stages/selections.h"

namespace ingot {
namespace {

class Padder {
 public:
  Padder(const Graph& graph, const Shapes& sample, size_t most_bytes)
      : graph_(graph), padding_(graph, sample, most_bytes), writer_(padding_.writer()) {
    for (const auto& [name, value] : graph.constants) known_.insert(name);
  }

  PaddedGraph pad() {
    for (const Node& node : graph_.nodes) add(node);

    std::vector<std::string> outputs = graph_.outputs;
    std::vector<BoundedOutput> bounded;
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const std::string& name = graph_.outputs[i];
      const Padded* padded = padding_.find(name);
      if (!padded) continue;
      writer_.begin_layer(layers_.at(name));
      outputs[i] = padding_.made_dense(name);
      bounded.push_back({i, padded->axis, outputs.size()});
      outputs.push_back(writer_.add("Identity", {padded->count}));
    }
    PaddedGraph result{writer_.finish(), std::move(bounded)};
    result.graph.outputs = std::move(outputs);
    // A rule that gives up leaves nodes behind, and sizes that were counts are no longer read.
    remove_unused(result.graph);
    return result;
  }

 private:
  void add(const Node& node) {
    writer_.begin_layer(layer_name(node));
    for (const std::string& name : node.outputs) layers_[name] = layer_name(node);
    const std::vector<std::string> reads = tensors_read(node);
    const auto is_padded = [&](const std::string& name) { return padding_.find(name) != nullptr; };
    if (std::ranges::none_of(reads, is_padded) && folds(node, known_)) {
      known_.insert(node.outputs.begin(), node.outputs.end());
    } else if (has_sure_ranks(node)) {
      if (add_as_constant(node) || add_selection(node)) return;
      if (write_by_count(padding_, node) || add_at_bound(node)) return;
    }
    for (const std::string& name : reads) padding_.make_exact(name);
    writer_.append(node);
  }

  bool has_sure_ranks(const Node& node) const {
    if (!node.bodies.empty() || !node.has_output(0)) return false;
    const auto is_sure = [&](const std::string& name) {
      return !padding_.walk()[name].rank_may_change;
    };
    return is_sure(node.outputs[0]) && std::ranges::all_of(tensors_read(node), is_sure);
  }

  /// What is picked from a padded tensor's shape may not depend on the count.
  bool add_as_constant(const Node& node) {
    const Tensor& value = padding_.walk()[node.outputs[0]].value;
    if (!value || node.outputs.size() > 1) return false;
    writer_.constant(value, node.outputs[0]);
    known_.insert(node.outputs[0]);
    return true;
  }

  bool add_selection(const Node& original) {
    if (!is_selection(original)) return false;
    const std::optional<Node> node = selecting_no_padding(original);
    if (!node) return false;
    const Sizes& first_sizes = padding_.sizes(original.inputs[0]);
    bool is_one_list = first_sizes.size() == 1;
    size_t axis = node->op == "NonZero" ? 1 : 0;
    if (node->op == "NonMaxSuppression") {
      const Sizes& scores = padding_.sizes(original.inputs[1]);
      is_one_list = scores.size() == 3 && scores[0].is(1) && scores[1].is(1);
    } else if (node->has("axis")) {
      axis = resolve_axis(node->get<int64_t>("axis"), first_sizes.size());
    }

    const Selection selection = shared_selection(*node, is_one_list);
    Padded result{write_selected(writer_, *node, selection, is_one_list), axis, selection.count};
    if (node->op == "NonZero") result.filling = 0;
    return padding_.define(original.outputs[0], result);
  }

  /// Tensors that are selected by one mask get one count, and so can be combined.
  Selection shared_selection(const Node& node, bool is_one_list) {
    if (node.op == "NonMaxSuppression") return write_selection(writer_, node, is_one_list);
    const std::string& mask = node.inputs.back();
    if (!by_mask_.contains(mask)) by_mask_[mask] = write_selection(writer_, node, is_one_list);
    return by_mask_.at(mask);
  }

  /// The node with padded inputs that are filled so that none of their padding is selected.
  std::optional<Node> selecting_no_padding(Node node) {
    const bool suppresses = node.op == "NonMaxSuppression";
    const size_t deciding = node.op == "NonZero" ? 0 : 1;
    if (node.op == "Compress" && padding_.sizes(node.inputs[1]).size() != 1) return std::nullopt;
    const Padded* decider = padding_.find(node.inputs[deciding]);
    const Padded* data = deciding == 0 ? nullptr : padding_.find(node.inputs[0]);
    if (suppresses && decider && (!data || decider->axis != 2)) return std::nullopt;
    if (data) {
      const size_t rank = padding_.sizes(node.inputs[0]).size();
      const size_t selected = suppresses ? 1 : resolve_axis(node.get<int64_t>("axis", 0), rank);
      const bool is_flattened = !suppresses && !node.has("axis") && rank > 1;
      if (!decider || decider->count != data->count || data->axis != selected || is_flattened)
        return std::nullopt;
      node.inputs[0] = data->tensor;
    }
    if (decider)
      node.inputs[deciding] = padding_.filled(node.inputs[deciding], suppresses ? -HUGE_VAL : 0);
    for (size_t i = 2; i < node.inputs.size(); ++i) padding_.make_exact(node.inputs[i]);
    return node;
  }

  bool add_at_bound(const Node& node) {
    const Padded* model = common_padding(node);
    if (!model) return false;
    std::vector<std::optional<size_t>> axes(node.inputs.size());
    for (size_t i = 0; i < axes.size(); ++i)
      if (padding_.find(node.inputs[i])) axes[i] = padding_.find(node.inputs[i])->axis;
    const std::optional<PaddingRule> rule = padding_rule(node, axes, padding_.walk());
    if (!rule) return false;

    Node at_bound = node;
    at_bound.name = layer_name(node);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!axes[i]) continue;
      const std::string& name = node.inputs[i];
      at_bound.inputs[i] =
          rule->neutral ? padding_.filled(name, *rule->neutral) : padding_.find(name)->tensor;
    }
    if (!rule->output_axis) {
      writer_.append(std::move(at_bound));
      return true;
    }

    for (std::string& name : at_bound.outputs)
      if (!name.empty()) name = writer_.fresh_name("padded");
    writer_.append(at_bound);
    const auto is_too_large = [&](const std::string& name) {
      return !name.empty() && !padding_.is_small_enough(name);
    };
    if (std::ranges::any_of(at_bound.outputs, is_too_large)) return false;
    const std::optional<double> filling = rule->only_moves ? model->filling : std::nullopt;
    for (size_t i = 0; i < node.outputs.size(); ++i)
      if (node.has_output(i))
        padding_.define(node.outputs[i],
                        {at_bound.outputs[i], *rule->output_axis, model->count, filling});
    return true;
  }

  /// One of the node's padded inputs, if it has any, and all have one count.
  const Padded* common_padding(const Node& node) const {
    const Padded* common = nullptr;
    for (const std::string& name : node.inputs) {
      const Padded* padded = padding_.find(name);
      if (!padded) continue;
      if (common && common->count != padded->count) return nullptr;
      common = padded;
    }
    return common;
  }

  const Graph& graph_;
  Padding padding_;
  GraphWriter& writer_;
  /// The tensors whose values lowering will know.
  std::unordered_set<std::string> known_;
  /// The layer that makes each tensor.
  std::unordered_map<std::string, std::string> layers_;
  std::unordered_map<std::string, Selection> by_mask_;
};

/// The shapes, with each free size as large as that of a picture, if the graph takes that.
std::optional<Shapes> sample_for_bounds(const Graph& graph, const Shapes& usual) {
  if (std::ranges::none_of(usual | std::views::values, has_free_size)) return usual;
  for (const int64_t size : {1024, 224}) {
    Shapes sample = usual;
    for (auto& [name, shape] : sample) std::ranges::replace(shape, kFree, size);
    try {
      infer_shapes_at(graph, sample);
      return sample;
    } catch (const Error&) {
      // The graph may take the next size.
    }
  }
  return std::nullopt;
}

}  // namespace

PaddedGraph pad_to_bounds(const Graph& graph, const Shapes& usual, size_t most_bytes) {
  if (std::ranges::none_of(graph.nodes, is_selection)) return {graph};
  const std::optional<Shapes> sample = sample_for_bounds(graph, usual);
  if (!sample) return {graph};
  return Padder(graph, *sample, most_bytes).pad();
}

}  // namespace ingot
