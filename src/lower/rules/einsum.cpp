// An Einsum is a chain of matrix products over views of its inputs.
#include "ops/einsum.h"

#include <algorithm>

#include "lower/rules/rules.h"

namespace ingot {
namespace {

using Labels = Equation::Labels;

struct LabelledView {
  View view;
  Labels labels;

  bool has(int label) const { return std::ranges::count(labels, label) > 0; }
};

Labels operator+(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// With an axis for each of `labels`. One that `x` lacks is broadcast, and one that it has twice is
/// a diagonal.
View arranged(const Equation& equation, const LabelledView& x, const Labels& labels) {
  View view = x.view;
  view.shape = equation.shape_of(labels);
  view.strides.assign(labels.size(), 0);
  for (size_t to = 0; to < labels.size(); ++to)
    for (size_t from = 0; from < x.labels.size(); ++from)
      if (x.labels[from] == labels[to] && x.view.shape[from] == view.shape[to])
        view.strides[to] += x.view.strides[from];
  return view;
}

/// Multiplies, and sums over the labels that are not `needed`.
LabelledView contract(StepBuilder& builder, const Equation& equation, const LabelledView& a,
                      const LabelledView& b, const Labels& needed) {
  // The labels keep their order, so that axes which lie together merge without a copy.
  Labels batch;
  Labels rows;
  Labels columns;
  Labels summed;
  const auto group_of = [&](int label) -> Labels& {
    if (std::ranges::count(needed, label) == 0) return summed;
    if (!b.has(label)) return rows;
    if (!a.has(label)) return columns;
    return batch;
  };
  for (const int label : a.labels + b.labels) {
    Labels& group = group_of(label);
    if (std::ranges::count(group, label) == 0) group.push_back(label);
  }
  const auto matrices = [&](const LabelledView& x, const Labels& down, const Labels& across) {
    Shape shape = equation.shape_of(batch);
    shape.push_back(element_count(equation.shape_of(down)));
    shape.push_back(element_count(equation.shape_of(across)));
    return builder.reshape(arranged(equation, x, batch + down + across), shape);
  };
  const View left = matrices(a, rows, summed);
  const View right = matrices(b, summed, columns);
  const Labels labels = batch + rows + columns;
  const View product = emit_product(builder, left, right);
  return {builder.reshape(product, equation.shape_of(labels)), labels};
}

bool lower_einsum(StepBuilder& builder) {
  const Equation equation = equation_of(builder.node(), builder.inputs());
  if (equation.inputs.size() == 1) {
    if (equation.output.size() != equation.sizes.size()) return false;
    builder.set_output(arranged(equation, {builder.input(0), equation.inputs[0]}, equation.output));
    return true;
  }
  if (!is_real(builder) || !has_only_filled_inputs(builder)) return false;
  LabelledView result{product_factor(builder, 0), equation.inputs[0]};
  for (size_t i = 1; i < equation.inputs.size(); ++i) {
    Labels needed = equation.output;
    for (size_t later = i + 1; later < equation.inputs.size(); ++later)
      needed = needed + equation.inputs[later];
    const LabelledView factor{product_factor(builder, i), equation.inputs[i]};
    result = contract(builder, equation, result, factor, needed);
  }
  builder.set_output(arranged(equation, result, equation.output));
  return true;
}

}  // namespace

void add_einsum_rules(Rules& rules) { rules["Einsum"] = lower_einsum; }

}  // namespace ingot
