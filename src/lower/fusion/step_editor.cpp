#include <algorithm>

#include "lower/fusion/fusion.h"

namespace ingot {

StepEditor::StepEditor(Schedule& schedule)
    : schedule_(schedule), readers_(schedule.storage.size()), writers_(schedule.storage.size()) {
  for (size_t i = 0; i < schedule.steps.size(); ++i) note(i);
}

StepEditor::~StepEditor() {
  std::erase_if(schedule_.steps, [](const Step& step) { return step.outputs.empty(); });
}

void StepEditor::note(size_t index) {
  Step::each_read(schedule_.steps[index], [&](const View& view) { readers_[view.storage].insert(index); });
  for (const View& view : schedule_.steps[index].outputs) writers_[view.storage].insert(index);
}

std::optional<size_t> StepEditor::sole_source(StorageId id, size_t reader) const {
  if (schedule_.storage[id].kind != Storage::Kind::activation || writers_[id].size() != 1) return std::nullopt;
  if (readers_[id].size() != 1 || !readers_[id].contains(reader)) return std::nullopt;
  return *writers_[id].begin();
}

void StepEditor::replace(size_t index, Step step) {
  Step::each_read(schedule_.steps[index], [&](const View& view) { readers_[view.storage].erase(index); });
  for (const View& view : schedule_.steps[index].outputs) writers_[view.storage].erase(index);
  schedule_.steps[index] = std::move(step);
  note(index);
}

void remove_dead_steps(Schedule& schedule) {
  StepEditor editor(schedule);
  auto is_wanted = [&](const View& view) {
    return schedule.storage[view.storage].kind == Storage::Kind::output || !editor.readers(view.storage).empty();
  };
  for (size_t i = schedule.steps.size(); i-- > 0;)
    if (std::ranges::none_of(schedule.steps[i].outputs, is_wanted)) editor.remove(i);
}

}  // namespace ingot
