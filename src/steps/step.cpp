#include "steps/step.h"

#include <algorithm>
#include <utility>

namespace ingot {

int Step::read_operand(const View& view) {
  const auto position = static_cast<int>(std::ranges::find(operands, view) - operands.begin());
  if (position == operands.size()) operands.push_back(view);
  return epilogue.add(
      {.function = Function::operand, .type = computed_as(view.type), .operand = position});
}

int Step::append_terms(const Expression& other, const std::function<int(int)>& term_for) {
  std::vector<int> positions;
  for (Term term : other.terms) {
    for (int a = 0; a < argument_count(term.function); ++a)
      term.arguments[a] = positions[term.arguments[a]];
    const bool is_operand = term.function == Function::operand;
    positions.push_back(is_operand ? term_for(term.operand) : epilogue.add(term));
  }
  return positions.back();
}

void Step::set_result(int result) {
  const std::vector<Term> terms = std::exchange(epilogue.terms, {});
  const std::vector<View> views = std::exchange(operands, {});
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int i = result; i >= 0; --i)
    for (int a = 0; needed[i] && a < argument_count(terms[i].function); ++a)
      needed[terms[i].arguments[a]] = true;

  std::vector<int> moved(result + 1);
  for (int i = 0; i <= result; ++i) {
    if (!needed[i]) continue;
    Term term = terms[i];
    for (int a = 0; a < argument_count(term.function); ++a)
      term.arguments[a] = moved[term.arguments[a]];
    moved[i] =
        term.function == Function::operand ? read_operand(views[term.operand]) : epilogue.add(term);
  }
}

Step copy_step(const View& from, const View& to) {
  Step step{.outputs = {to}};
  step.read_operand(from);
  return step;
}

bool is_bare_and_dense(const Step& step) {
  return step.epilogue.terms.size() == 1 && std::ranges::all_of(step.inputs, &View::is_dense) &&
         std::ranges::all_of(step.outputs, &View::is_dense);
}

bool selects(const Step& step) {
  return step.as<TopK>() || step.as<Compact>() || step.as<Suppression>() ||
         step.as<Accumulation>() || step.as<Scatter>();
}

bool has_selection_form(const Step& step) {
  if (step.as<Compact>() || step.as<Scatter>()) {
    const bool keeps_type = step.as<Compact>() || step.output().type == step.inputs[0].type;
    return keeps_type && is_bare_and_dense(step);
  }
  if (step.epilogue.terms.size() != 1) return false;
  if (step.as<Suppression>()) return std::ranges::all_of(step.outputs, &View::is_dense);
  const DataType input = step.inputs[0].type;
  return step.output().type == (step.as<Accumulation>() ? computed_as(input) : input);
}

std::optional<size_t> operand_added_to_anchor(const Step& step) {
  const std::vector<Term>& terms = step.epilogue.terms;
  auto users_of = [&](int index) {
    return std::ranges::count_if(terms, [&](const Term& term) {
      return std::count(term.arguments.begin(),
                        term.arguments.begin() + argument_count(term.function), index) > 0;
    });
  };
  for (const Term& term : terms) {
    if (term.function != Function::add || users_of(term.arguments[0]) != 1 ||
        users_of(term.arguments[1]) != 1)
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
    return term.function == Function::add &&
           (is_anchor(term.arguments[0]) || is_anchor(term.arguments[1]));
  }) = {Function::anchor};
  step.set_result(static_cast<int>(terms.size()) - 1);
}

void StepList::note_uses() {
  for (Storage& block : storage) block.first_use = SIZE_MAX, block.last_use = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    auto note = [&](const View& view) {
      storage[view.storage].first_use = std::min(storage[view.storage].first_use, i);
      storage[view.storage].last_use = i;
    };
    Step::each_read(steps[i], note);
    std::ranges::for_each(steps[i].outputs, note);
  }
}

bool StepList::is_private(StorageId id, size_t first, size_t count) const {
  const Storage& block = storage[id];
  return block.kind == Storage::Kind::activation && block.first_use >= first &&
         block.last_use < first + count;
}

}  // namespace ingot
