#include "stages/padding_rules.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/shape.h"
#include "core/types.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

using Axes = std::vector<size_t>;
using Rule = std::optional<PaddingRule>;

bool contains(const Axes& axes, size_t axis) { return std::ranges::count(axes, axis) > 0; }

size_t count_below(const Axes& axes, size_t axis) {
  return std::ranges::count_if(axes, [&](size_t other) { return other < axis; });
}

/// None of these can fail on a value.
bool is_elementwise(const std::string& op) {
  static const std::set<std::string> kOperators{
      "Abs",         "Add",       "And",      "Cast",      "Ceil",  "Cos",         "Elu",
      "Equal",       "Erf",       "Exp",      "Floor",     "Gelu",  "Greater",     "GreaterOrEqual",
      "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Less",  "LessOrEqual", "Log",
      "Max",         "Min",       "Mish",     "Mul",       "Neg",   "Not",         "Or",
      "Reciprocal",  "Relu",      "Round",    "Sigmoid",   "Sign",  "Sin",         "Softplus",
      "Sqrt",        "Sub",       "Sum",      "Tanh",      "Where", "Xor"};
  return kOperators.contains(op);
}

bool works_image_by_image(const std::string& op) {
  static const std::set<std::string> kOperators{
      "AveragePool",   "BatchNormalization", "Conv",   "ConvTranspose",
      "GlobalMaxPool", "GlobalAveragePool",  "MaxPool"};
  return kOperators.contains(op);
}

/// For an operator whose first input alone is padded.
bool only_moves(const std::string& op) {
  return op == "Gather" || op == "Identity" || op == "Split" || op == "Squeeze" ||
         op == "Transpose" || op == "Unsqueeze";
}

/// What a reduction may meet any number of times without a change in its result.
std::optional<double> neutral_of(const std::string& op, DataType type) {
  if (op == "ReduceSum" || op == "ReduceSumSquare" || op == "ReduceL1" || op == "ReduceL2")
    return 0;
  if (op == "ReduceProd") return 1;
  if (op == "ReduceMax" && is_floating(type)) return -HUGE_VAL;
  if (op == "ReduceMin" && is_floating(type)) return HUGE_VAL;
  return std::nullopt;
}

class RuleFinder {
 public:
  RuleFinder(const Node& node, const std::vector<std::optional<size_t>>& axes,
             const SymbolicWalk& walk)
      : node_(node), axes_(axes), walk_(walk) {}

  Rule find() const {
    const std::string& op = node_.op;
    if (is_elementwise(op)) return broadcasting();
    if (op == "Div" || op == "Mod" || op == "Pow") {
      const bool may_fail_on_padding = !is_floating(input(0).type) && (op == "Pow" || axes_[1]);
      return may_fail_on_padding ? Rule() : broadcasting();
    }
    if (op == "Concat") return concatenation();
    if (op == "Gather" && is_only_padded(1)) return gathering_by_padded();
    if (op == "GatherND" && is_only_padded(1)) return gathering_by_padded_rows();
    if (op == "RoiAlign") return pooling_of_regions();
    return is_only_padded(0) ? with_first_padded(*axes_[0]) : Rule();
  }

 private:
  Rule with_first_padded(size_t axis) const {
    const std::string& op = node_.op;
    if (op == "Clip" || op == "RoundToFloat8") return keeps(axis, true);
    if (op == "QuantizeLinear" || op == "DequantizeLinear") return keeps(axis, rank(1) == 0);
    if (op == "Softmax" || op == "LogSoftmax" || op == "TopK")
      return keeps(axis, axis != axis_attribute(-1));
    if (op == "Split") return keeps(axis, axis != axis_attribute(0));
    if (op == "LayerNormalization")
      return keeps(axis, axis < axis_attribute(-1) && others_lack(axis));
    if (op == "Standardize") {
      const Shape axes = node_.get<Shape>("axes", {-1});
      return keeps(axis, std::ranges::count(ops::resolve_axes(axes, rank(0)), axis) == 0);
    }
    if (op == "MatMul") return keeps(axis, axis + 1 < rank(0) && rank(1) == 2);
    if (op == "Gemm") {
      const bool is_row_axis = axis == 0 && node_.get<int64_t>("transA", 0) == 0;
      return keeps(axis, is_row_axis && (!node_.has_input(2) || lacks(2, axis)));
    }
    if (works_image_by_image(op)) return keeps(axis, axis == 0 && node_.outputs.size() == 1);
    if (op == "Gather") return gathering_from_padded(axis);
    if (op == "Transpose") return transposition(axis);
    if (op == "Squeeze") return squeezing(axis);
    if (op == "Unsqueeze") return unsqueezing(axis);
    if (op == "ArgMax" || op == "ArgMin") return reduction(axis, {axis_attribute(0)});
    if (op.starts_with("Reduce")) return reduction_of_listed_axes(axis);
    return std::nullopt;
  }

  static Rule keeps(size_t axis, bool applies) { return applies ? PaddingRule{axis} : Rule(); }

  const TracedTensor& input(size_t index) const { return walk_[node_.inputs[index]]; }
  size_t rank(size_t index) const { return input(index).sizes.size(); }
  size_t output_rank() const { return walk_[node_.outputs[0]].sizes.size(); }
  size_t axis_attribute(int64_t fallback) const {
    return resolve_axis(node_.get<int64_t>("axis", fallback), rank(0));
  }

  bool is_only_padded(size_t index) const {
    const auto padded = std::ranges::count_if(axes_, &std::optional<size_t>::has_value);
    return padded == 1 && axes_[index];
  }

  /// Whether the input is broadcast along this axis of the output.
  bool lacks(size_t index, size_t output_axis) const {
    const size_t missing_axes = output_rank() - rank(index);
    return output_axis < missing_axes || input(index).sizes[output_axis - missing_axes].is(1);
  }

  bool others_lack(size_t output_axis) const {
    for (size_t i = 0; i < axes_.size(); ++i)
      if (node_.has_input(i) && !axes_[i] && !lacks(i, output_axis)) return false;
    return true;
  }

  /// Nothing if the input is left out, or only a run tells it.
  std::optional<Axes> listed_axes(size_t index, size_t rank) const {
    if (!node_.has_input(index) || !input(index).value) return std::nullopt;
    Axes axes;
    for (const int64_t axis : to_vector<int64_t>(input(index).value))
      axes.push_back(resolve_axis(axis, rank));
    return axes;
  }

  Rule broadcasting() const {
    std::set<size_t> output_axes;
    for (size_t i = 0; i < axes_.size(); ++i)
      if (axes_[i]) output_axes.insert(*axes_[i] + output_rank() - rank(i));
    const size_t axis = *output_axes.begin();
    return keeps(axis, output_axes.size() == 1 && others_lack(axis));
  }

  Rule concatenation() const {
    if (std::ranges::count(axes_, axes_[0]) != std::ssize(axes_)) return std::nullopt;
    return keeps(*axes_[0], *axes_[0] != axis_attribute(0));
  }

  Rule gathering_by_padded() const { return PaddingRule{axis_attribute(0) + *axes_[1], 0}; }

  Rule gathering_by_padded_rows() const {
    const bool has_batch = node_.get<int64_t>("batch_dims", 0) != 0;
    if (has_batch || *axes_[1] + 1 == rank(1)) return std::nullopt;
    return PaddingRule{*axes_[1], 0};
  }

  /// The regions and their images' numbers are padded, and 0 is valid for both.
  Rule pooling_of_regions() const {
    const bool applies = axes_.size() == 3 && !axes_[0] && axes_[1] == 0 && axes_[2] == 0;
    return applies ? PaddingRule{0, 0} : Rule();
  }

  /// Along the padded axis it needs the count.
  Rule gathering_from_padded(size_t axis) const {
    const size_t gathered = axis_attribute(0);
    if (axis == gathered) return std::nullopt;
    return PaddingRule{axis < gathered ? axis : axis + rank(1) - 1};
  }

  Rule transposition(size_t axis) const {
    const auto order = node_.get<std::vector<int64_t>>("perm", {});
    if (order.empty()) return PaddingRule{rank(0) - 1 - axis};
    for (size_t i = 0; i < order.size(); ++i)
      if (resolve_axis(order[i], rank(0)) == axis) return PaddingRule{i};
    return std::nullopt;
  }

  Rule squeezing(size_t axis) const {
    const std::optional<Axes> dropped = listed_axes(1, rank(0));
    if (!dropped || dropped->empty() || contains(*dropped, axis)) return std::nullopt;
    return PaddingRule{axis - count_below(*dropped, axis)};
  }

  Rule unsqueezing(size_t axis) const {
    const std::optional<Axes> added = listed_axes(1, output_rank());
    if (!added) return std::nullopt;
    Axes old_axes;
    for (size_t i = 0; i < output_rank(); ++i)
      if (!contains(*added, i)) old_axes.push_back(i);
    return PaddingRule{old_axes[axis]};
  }

  Rule reduction_of_listed_axes(size_t axis) const {
    const std::optional<Axes> listed = node_.has_input(1) ? listed_axes(1, rank(0)) : Axes();
    if (!listed) return std::nullopt;
    if (!listed->empty()) return reduction(axis, *listed);
    const bool reduces_all = node_.get<int64_t>("noop_with_empty_axes", 0) == 0;
    return reduces_all ? reduction(axis, {axis}) : Rule();
  }

  Rule reduction(size_t axis, const Axes& reduced) const {
    if (contains(reduced, axis)) {
      const std::optional<double> neutral = neutral_of(node_.op, input(0).type);
      return neutral ? PaddingRule{std::nullopt, neutral} : Rule();
    }
    const bool keeps_axes = node_.get<int64_t>("keepdims", 1) != 0;
    return PaddingRule{keeps_axes ? axis : axis - count_below(reduced, axis)};
  }

  const Node& node_;
  const std::vector<std::optional<size_t>>& axes_;
  const SymbolicWalk& walk_;
};

}  // namespace

std::optional<PaddingRule> padding_rule(const Node& node,
                                        const std::vector<std::optional<size_t>>& axes,
                                        const SymbolicWalk& walk) {
  Rule rule = RuleFinder(node, axes, walk).find();
  if (rule) rule->only_moves = axes[0] && only_moves(node.op);
  return rule;
}

}  // namespace ingot
