#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

/// For each step, the one to put just before it, if any.
using Shortcuts = std::vector<std::optional<size_t>>;

Shortcuts find_shortcuts(StepList& step_list) {
  const StepEditor editor(step_list);
  const std::vector<Step>& steps = step_list.steps;
  Shortcuts shortcuts(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].as<Convolution>()) continue;
    for (const View& operand : steps[i].operands) {
      const std::optional<size_t> source = editor.sole_source(operand.storage, i);
      if (!source || !steps[*source].as<Convolution>()) continue;
      const bool has_its_own = shortcuts[*source].has_value();
      if (has_its_own) continue;
      shortcuts[i] = source;
      break;
    }
  }
  return shortcuts;
}

}  // namespace

void bring_operands_close(StepList& step_list) {
  const Shortcuts shortcuts = find_shortcuts(step_list);
  std::vector<bool> is_moved(step_list.steps.size());
  for (const std::optional<size_t>& shortcut : shortcuts)
    if (shortcut) is_moved[*shortcut] = true;

  std::vector<Step> ordered;
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    if (shortcuts[i]) ordered.push_back(std::move(step_list.steps[*shortcuts[i]]));
    if (!is_moved[i]) ordered.push_back(std::move(step_list.steps[i]));
  }
  step_list.steps = std::move(ordered);
}

}  // namespace ingot
