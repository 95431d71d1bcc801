#include <algorithm>

#include "lower/fusion/fusion.h"

namespace ingot {

StepEditor::StepEditor(StepList& step_list)
    : step_list_(step_list),
      readers_(step_list.storage.size()),
      writers_(step_list.storage.size()) {
  for (size_t i = 0; i < step_list.steps.size(); ++i) note_accesses(i);
}

StepEditor::~StepEditor() {
  std::erase_if(step_list_.steps, [](const Step& step) { return step.outputs.empty(); });
}

void StepEditor::note_accesses(size_t index) {
  Step::each_read(step_list_.steps[index],
                  [&](const View& view) { readers_[view.storage].insert(index); });
  for (const View& view : step_list_.steps[index].outputs) writers_[view.storage].insert(index);
}

std::optional<size_t> StepEditor::sole_source(StorageId id, size_t reader) const {
  if (step_list_.storage[id].kind != Storage::Kind::activation || writers_[id].size() != 1)
    return std::nullopt;
  if (readers_[id].size() != 1 || !readers_[id].contains(reader)) return std::nullopt;
  return *writers_[id].begin();
}

void StepEditor::add_storage(Storage storage) {
  step_list_.storage.push_back(std::move(storage));
  readers_.emplace_back();
  writers_.emplace_back();
}

void StepEditor::replace(size_t index, Step step) {
  Step::each_read(step_list_.steps[index],
                  [&](const View& view) { readers_[view.storage].erase(index); });
  for (const View& view : step_list_.steps[index].outputs) writers_[view.storage].erase(index);
  step_list_.steps[index] = std::move(step);
  note_accesses(index);
}

void remove_dead_steps(StepList& step_list) {
  StepEditor editor(step_list);
  auto is_wanted = [&](const View& view) {
    return step_list.storage[view.storage].kind == Storage::Kind::output ||
           !editor.readers(view.storage).empty();
  };
  for (size_t i = step_list.steps.size(); i-- > 0;)
    if (std::ranges::none_of(step_list.steps[i].outputs, is_wanted)) editor.remove(i);
}

}  // namespace ingot
