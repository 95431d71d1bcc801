#include "ops/einsum.h"

#include <algorithm>

#include "ops/arrays.h"

namespace ingot {
namespace {

using Labels = Equation::Labels;

/// A letter is its own label. The axes under an ellipsis are -1, -2 and so on from the right, as
/// they broadcast.
Labels parse_term(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); i += i == ellipsis ? 3 : 1) {
    const bool is_letter = (term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z');
    if (!is_letter && i != ellipsis)
      fail("term '{}' of the equation may hold only letters and one ellipsis", term);
    if (is_letter) labels.push_back(term[i]);
    for (int64_t axis = -ellipsis_rank; i == ellipsis && axis < 0; ++axis)
      labels.push_back(static_cast<int>(axis));
  }
  return labels;
}

bool contains(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

/// An `Equation` whose sizes may be symbolic.
struct SymbolicEquation {
  std::vector<Labels> inputs;
  Labels output;
  std::map<int, Size> sizes;
};

SymbolicEquation parse_equation(const ops::ShapeCall& call) {
  std::string text = call.node.get<std::string>("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != call.input_count())
    fail("equation '{}' is not for {} inputs", text, call.input_count());

  SymbolicEquation equation;
  std::map<int, int> uses;
  for (const SymbolicOperand& input : call.operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Labels labels =
        parse_term(term, std::ssize(input.sizes) - std::ssize(parse_term(term, 0)));
    if (labels.size() != input.sizes.size())
      fail("term '{}' does not fit {}", term, to_string(input.sizes));
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Size& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      if (cannot_broadcast(size, input.sizes[axis]))
        fail("term '{}' is {}, but axis {} has size {} elsewhere", term, to_string(input.sizes),
             axis, size.number());
      size = broadcast(size, input.sizes[axis]);
      ++uses[labels[axis]];
    }
    equation.inputs.push_back(labels);
  }

  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses)
      if (label < 0 || count == 1) equation.output.push_back(label);
    return equation;
  }
  equation.output = parse_term(text.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  for (const int label : equation.output)
    if (!uses.contains(label) || std::ranges::count(equation.output, label) > 1)
      fail("the output of '{}' must name axes of the inputs, each once", text);
  return equation;
}

}  // namespace

Equation equation_of(const Node& node, std::span<const Operand> inputs) {
  const SymbolicEquation parsed = parse_equation(ops::Call(node, inputs));
  Equation equation{parsed.inputs, parsed.output};
  for (const auto& [label, size] : parsed.sizes) equation.sizes[label] = size.number();
  return equation;
}

namespace ops {
namespace {

struct Term {
  Tensor value;
  Labels labels;
};

/// The term as an array with one axis for each group of labels. A label that it has twice gives the
/// diagonal.
Tensor arranged(const Equation& equation, const Term& term, const std::vector<Labels>& groups) {
  const Shape own = dense_strides(term.value.shape());
  Shape shape;
  Shape strides;
  Shape merged;
  for (const Labels& group : groups) {
    merged.push_back(element_count(equation.shape_of(group)));
    for (const int label : group) {
      shape.push_back(equation.sizes.at(label));
      strides.push_back(0);
      for (size_t axis = 0; axis < own.size(); ++axis)
        if (term.labels[axis] == label && term.value.shape()[axis] != 1)
          strides.back() += own[axis];
    }
  }
  return strided_copy(term.value, shape, strides).reshaped(merged);
}

/// Multiplies two terms and sums over the labels that are not `needed`, as one batch of matrix
/// products.
Term contract(const Equation& equation, const Term& a, const Term& b, const Labels& needed) {
  Labels batch;
  Labels rows;
  Labels columns;
  Labels summed;
  for (const auto& [label, size] : equation.sizes) {
    const bool in_a = contains(a.labels, label);
    const bool in_b = contains(b.labels, label);
    if (in_a || in_b)
      (!contains(needed, label) ? summed : !in_b ? rows : !in_a ? columns : batch).push_back(label);
  }
  const Tensor product = compute("MatMul", {arranged(equation, a, {batch, rows, summed}),
                                            arranged(equation, b, {batch, summed, columns})});
  Labels labels = batch;
  for (const Labels* group : {&rows, &columns})
    labels.insert(labels.end(), group->begin(), group->end());
  return {product.reshaped(equation.shape_of(labels)), labels};
}

Types einsum_types(const ShapeCall& call) {
  const SymbolicEquation equation = parse_equation(call);
  Sizes sizes;
  for (const int label : equation.output) sizes.push_back(equation.sizes.at(label));
  return {{call.type(0), sizes}};
}

Results einsum(const Call& call) {
  const Equation equation = equation_of(call.node, call.inputs);
  const DataType type = is_floating(call.type(0)) ? DataType::float64 : call.type(0);
  Term result{make_scalar(1).cast(type), {}};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Labels needed = equation.output;
    for (const Labels& later : std::span(equation.inputs).subspan(i + 1))
      needed.insert(needed.end(), later.begin(), later.end());
    result = contract(equation, result, {call.value(i).cast(type), equation.inputs[i]}, needed);
  }
  return {arranged(equation, result, {equation.output})};
}

}  // namespace

std::vector<Operator> einsum_operators() {
  return {{"Einsum", "Inputs*:number", "Output", "equation:string", einsum_types, einsum}};
}

}  // namespace ops
}  // namespace ingot
