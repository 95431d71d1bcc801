#include "stages/pad_to_bounds.h"

#include <algorithm>

#include "core/shape.h"
#include "shapes/free_shapes.h"
#include "stages/graph_writer.h"
#include "stages/padding_rules.h"

namespace ingot {
namespace {

/// What stands for a tensor of the original graph.
struct Padded {
  std::string tensor;
  size_t axis = 0;
  std::string count;
  /// The size of that axis at the usual shapes.
  int64_t usual_bound = 0;
  /// The layer that makes it.
  std::string layer;
};

class Padder {
 public:
  Padder(const Graph& graph, const Shapes& usual, size_t most_bytes)
      : graph_(graph),
        usual_types_(infer_shapes_at(graph, usual)),
        most_bytes_(most_bytes),
        walk_(free_sizes_),
        writer_(graph) {
    for (const GraphInput& input : graph.inputs) walk_.define_input(input);
    walk_.walk(graph);
  }

  PaddedGraph pad() {
    for (const Node& node : graph_.nodes) add(node);

    std::vector<std::string> outputs = graph_.outputs;
    std::vector<BoundedOutput> bounded;
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const std::string& name = graph_.outputs[i];
      if (!padded_.contains(name)) continue;
      const Padded& padded = padded_.at(name);
      writer_.begin_layer(padded.layer);
      outputs[i] = made_dense(name);
      bounded.push_back({i, padded.axis, outputs.size()});
      outputs.push_back(writer_.add("Identity", {padded.count}));
    }
    PaddedGraph result{writer_.finish(), std::move(bounded)};
    result.graph.outputs = std::move(outputs);
    return result;
  }

 private:
  void add(const Node& node) {
    if (node.op == "Compact" && node.has_output(0) && node.has_output(1))
      count_of_positions_[node.outputs[0]] = node.outputs[1];
    writer_.begin_layer(layer_name(node));
    if (skip_cut_to_count(node) || add_size_reader(node) || add_at_bound(node)) return;
    for (const std::string& name : tensors_read(node)) make_exact(name);
    writer_.append(node);
  }

  /// Padding begins where a Slice takes as many of a Compact's positions as it counted.
  bool skip_cut_to_count(const Node& node) {
    if (node.op != "Slice" || node.inputs.size() != 3 || !node.has_output(0)) return false;
    const auto source = count_of_positions_.find(node.inputs[0]);
    if (source == count_of_positions_.end() || source->second != node.inputs[2]) return false;
    const Tensor* start = graph_.constant(node.inputs[1]);
    if (!start || to_vector<int64_t>(*start) != std::vector<int64_t>{0}) return false;

    const int64_t usual_bound = usual_types_.at(node.inputs[0]).shape[0];
    const Padded padded{node.inputs[0], 0, node.inputs[2], usual_bound, layer_name(node)};
    if (!is_small_enough(node.outputs[0], padded)) return false;
    padded_[node.outputs[0]] = padded;
    return true;
  }

  bool is_small_enough(const std::string& name, const Padded& padded) const {
    TensorType type = usual_types_.at(name);
    if (padded.axis >= type.shape.size()) return false;
    type.shape[padded.axis] = padded.usual_bound;
    if (has_free_size(type.shape)) return false;
    auto bytes = static_cast<double>(size_of(type.type));
    for (const int64_t size : type.shape) bytes *= static_cast<double>(size);
    return bytes <= static_cast<double>(most_bytes_);
  }

  /// Shape and Size read the count.
  bool add_size_reader(const Node& node) {
    const bool reads_all_sizes =
        node.op == "Size" || (node.op == "Shape" && node.attributes.empty());
    if (!reads_all_sizes || !node.has_output(0) || !padded_.contains(node.inputs[0])) return false;
    const Padded& padded = padded_.at(node.inputs[0]);
    const auto axis = static_cast<int64_t>(padded.axis);
    const int64_t rank = rank_of(node.inputs[0]);
    if (node.op == "Shape") {
      const std::string before = writer_.sizes(padded.tensor, 0, axis);
      const std::string after = writer_.sizes(padded.tensor, axis + 1, rank);
      writer_.add("Concat", {before, padded.count, after}, {{"axis", int64_t{0}}}, node.outputs[0]);
      return true;
    }
    const std::string before = writer_.product_of_sizes(padded.tensor, 0, axis);
    const std::string after = writer_.product_of_sizes(padded.tensor, axis + 1, rank);
    const std::string others = writer_.add("Mul", {before, after});
    const std::string size = writer_.add("Mul", {padded.count, others});
    writer_.add("Squeeze", {size, writer_.integers({0})}, {}, node.outputs[0]);
    return true;
  }

  bool add_at_bound(const Node& node) {
    const Padded* model = common_padding(node);
    if (!model) return false;
    std::vector<std::optional<size_t>> axes(node.inputs.size());
    for (size_t i = 0; i < axes.size(); ++i)
      if (padded_.contains(node.inputs[i])) axes[i] = padded_.at(node.inputs[i]).axis;
    const std::optional<PaddingRule> rule = padding_rule(node, axes, walk_);
    if (!rule) return false;

    Node at_bound = node;
    at_bound.name = layer_name(node);
    std::unordered_map<std::string, Padded> results;
    for (size_t i = 0; i < node.outputs.size() && rule->output_axis; ++i) {
      if (!node.has_output(i)) continue;
      at_bound.outputs[i] = writer_.fresh_name("padded");
      const Padded result{at_bound.outputs[i], *rule->output_axis, model->count, model->usual_bound,
                          at_bound.name};
      if (!is_small_enough(node.outputs[i], result)) return false;
      results[node.outputs[i]] = result;
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!axes[i]) continue;
      const std::string& name = node.inputs[i];
      at_bound.inputs[i] = rule->neutral ? filled(name, *rule->neutral) : padded_.at(name).tensor;
    }
    writer_.append(std::move(at_bound));
    padded_.merge(results);
    return true;
  }

  /// One of the node's padded inputs, if it has any, all have one count, and all ranks are sure.
  const Padded* common_padding(const Node& node) const {
    if (!node.bodies.empty() || !node.has_output(0)) return nullptr;
    if (walk_[node.outputs[0]].rank_may_change) return nullptr;
    const Padded* common = nullptr;
    for (const std::string& name : tensors_read(node)) {
      if (walk_[name].rank_may_change) return nullptr;
      if (!padded_.contains(name)) continue;
      if (common && common->count != padded_.at(name).count) return nullptr;
      common = &padded_.at(name);
    }
    return common;
  }

  /// Makes the original tensor, for a reader that needs it. The count then ends a stage.
  void make_exact(const std::string& name) {
    if (!padded_.contains(name) || exact_.contains(name)) return;
    exact_.insert(name);
    const Padded& padded = padded_.at(name);
    const std::string axes = writer_.integers({static_cast<int64_t>(padded.axis)});
    writer_.add("Slice", {padded.tensor, writer_.integers({0}), padded.count, axes}, {}, name);
  }

  /// The padded tensor with `value` in its padding.
  std::string filled(const std::string& name, double value) {
    const Padded& padded = padded_.at(name);
    const auto axis = static_cast<int64_t>(padded.axis);
    Shape along_axis(rank_of(name) - axis, 1);
    along_axis[0] = -1;
    const std::string numbers = numbers_below(writer_.sizes(padded.tensor, axis, axis + 1));
    const std::string places = writer_.add("Reshape", {numbers, writer_.integers(along_axis)});
    const std::string is_valid = writer_.add("Less", {places, padded.count});
    const std::string filling = writer_.constant(make_scalar(value).cast(walk_[name].type));
    return writer_.add("Where", {is_valid, padded.tensor, filling});
  }

  /// The padded tensor with its valid elements moved together at its start.
  std::string made_dense(const std::string& name) {
    const Padded& padded = padded_.at(name);
    const auto axis = static_cast<int64_t>(padded.axis);
    const Sizes& sizes = walk_[name].sizes;
    const bool is_outermost =
        std::all_of(sizes.begin(), sizes.begin() + axis, [](Size size) { return size.is(1); });
    if (is_outermost) return writer_.add("Identity", {padded.tensor});

    // As rows, it is groups of `bound`, of which the first `count` are valid.
    const std::string rows = writer_.add("Flatten", {padded.tensor}, {{"axis", axis + 1}});
    const std::string row_count = writer_.sizes(rows, 0, 1);
    const std::string bound = writer_.sizes(padded.tensor, axis, axis + 1);
    const std::string one = writer_.integers({1});
    const std::string valid = writer_.add("Max", {padded.count, one});
    const std::string skipped_in_group = writer_.add("Sub", {bound, valid});
    const std::string targets = numbers_below(row_count);
    const std::string groups = writer_.add("Div", {targets, valid});
    const std::string skipped = writer_.add("Mul", {groups, skipped_in_group});
    const std::string sources = writer_.add("Add", {targets, skipped});
    const std::string last_row = writer_.add("Sub", {row_count, one});
    const std::string sources_inside = writer_.add("Min", {sources, last_row});
    const std::string moved = writer_.add("Gather", {rows, sources_inside});
    const std::string shape = writer_.add("Shape", {padded.tensor});
    return writer_.add("Reshape", {moved, shape}, {{"allowzero", int64_t{1}}});
  }

  /// `limit` is a list of one.
  std::string numbers_below(const std::string& limit) {
    const std::string zero = writer_.constant(make_scalar(int64_t{0}));
    const std::string one = writer_.constant(make_scalar(int64_t{1}));
    const std::string end = writer_.add("Squeeze", {limit, writer_.integers({0})});
    return writer_.add("Range", {zero, end, one});
  }

  int64_t rank_of(const std::string& name) const { return std::ssize(walk_[name].sizes); }

  const Graph& graph_;
  const TensorTypes usual_types_;
  const size_t most_bytes_;
  FreeSizes free_sizes_;
  SymbolicWalk walk_;
  GraphWriter writer_;
  std::unordered_map<std::string, std::string> count_of_positions_;
  std::unordered_map<std::string, Padded> padded_;
  /// Those of `padded_` that are also made as they were.
  std::unordered_set<std::string> exact_;
};

}  // namespace

PaddedGraph pad_to_bounds(const Graph& graph, const Shapes& usual, size_t most_bytes) {
  if (std::ranges::count(graph.nodes, "Compact", &Node::op) == 0) return {graph};
  return Padder(graph, usual, most_bytes).pad();
}

}  // namespace ingot
