#include <algorithm>

#include "lower/fusion/fusion.h"

namespace ingot {

std::optional<size_t> operand_added_to_anchor(const Step& step) {
  const std::vector<Term>& terms = step.epilogue.terms;
  auto users_of = [&](int index) {
    return std::ranges::count_if(terms, [&](const Term& term) {
      return std::count(term.arguments.begin(), term.arguments.begin() + argument_count(term.function), index) > 0;
    });
  };
  for (const Term& term : terms) {
    if (term.function != Function::add || users_of(term.arguments[0]) != 1 || users_of(term.arguments[1]) != 1)
      continue;
    for (const int side : {0, 1})
      if (terms[term.arguments[side]].function == Function::anchor &&
          terms[term.arguments[1 - side]].function == Function::operand)
        return terms[term.arguments[1 - side]].operand;
  }
  return std::nullopt;
}

void drop_added_operand(Step& step) {
  std::vector<Term>& terms = step.epilogue.terms;
  auto is_anchor = [&](int index) { return terms[index].function == Function::anchor; };
  *std::ranges::find_if(terms, [&](const Term& term) {
    return term.function == Function::add && (is_anchor(term.arguments[0]) || is_anchor(term.arguments[1]));
  }) = {Function::anchor};
  step.set_result(static_cast<int>(terms.size()) - 1);
}

void fold_biases(Schedule& schedule) {
  for (Step& step : schedule.steps) {
    auto* convolution = std::get_if<Convolution>(&step.anchor);
    const std::optional<size_t> added = convolution ? operand_added_to_anchor(step) : std::nullopt;
    if (!added) continue;
    const View& view = step.operands[*added];
    const Tensor& values = schedule.storage[view.storage].constant;
    auto is_uniform = [&](size_t axis) { return view.shape[axis] == 1 || view.strides[axis] == 0; };
    if (!values || view.type != DataType::float32 || !is_uniform(0) || !is_uniform(2) || !is_uniform(3)) continue;

    convolution->bias = convolution->bias.clone();
    for (int64_t channel = 0; channel < view.shape[1]; ++channel)
      convolution->bias.data<float>()[channel] += values.data<float>()[view.offset + channel * view.strides[1]];
    drop_added_operand(step);
  }
}

}  // namespace ingot
