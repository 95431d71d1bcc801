#include "lower/step.h"

#include <algorithm>
#include <utility>

namespace ingot {

int Step::read_operand(const View& view) {
  const auto position = static_cast<int>(std::ranges::find(operands, view) - operands.begin());
  if (position == operands.size()) operands.push_back(view);
  return epilogue.add({.function = Function::operand, .type = computed_as(view.type), .operand = position});
}

void Step::set_result(int result) {
  const std::vector<Term> terms = std::exchange(epilogue.terms, {});
  const std::vector<View> views = std::exchange(operands, {});
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int i = result; i >= 0; --i)
    for (int a = 0; needed[i] && a < argument_count(terms[i].function); ++a) needed[terms[i].arguments[a]] = true;

  std::vector<int> moved(result + 1);
  for (int i = 0; i <= result; ++i) {
    if (!needed[i]) continue;
    Term term = terms[i];
    for (int a = 0; a < argument_count(term.function); ++a) term.arguments[a] = moved[term.arguments[a]];
    moved[i] = term.function == Function::operand ? read_operand(views[term.operand]) : epilogue.add(term);
  }
}

Step copy_step(const View& from, const View& to) {
  Step step{.outputs = {to}};
  step.read_operand(from);
  return step;
}

void Schedule::note_uses() {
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

bool Schedule::is_private(StorageId id, size_t first, size_t count) const {
  const Storage& block = storage[id];
  return block.kind == Storage::Kind::activation && block.first_use >= first && block.last_use < first + count;
}

}  // namespace ingot
