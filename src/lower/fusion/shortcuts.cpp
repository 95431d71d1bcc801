#include "lower/fusion/fusion.h"

namespace ingot {

void bring_operands_close(Schedule& schedule) {
  std::vector<Step> ordered;
  std::vector<std::optional<size_t>> companion(schedule.steps.size());
  std::vector<bool> is_moved(schedule.steps.size());
  {
    const StepEditor editor(schedule);
    for (size_t i = 0; i < schedule.steps.size(); ++i) {
      const Step& step = schedule.steps[i];
      for (const View& operand : step.operands) {
        const std::optional<size_t> source = editor.sole_source(operand.storage, i);
        if (!source || companion[*source] || !step.as<Convolution>() || !schedule.steps[*source].as<Convolution>())
          continue;
        is_moved[*(companion[i] = source)] = true;
        break;
      }
    }
  }
  for (size_t i = 0; i < schedule.steps.size(); ++i) {
    if (companion[i]) ordered.push_back(std::move(schedule.steps[*companion[i]]));
    if (!is_moved[i]) ordered.push_back(std::move(schedule.steps[i]));
  }
  schedule.steps = std::move(ordered);
}

}  // namespace ingot
