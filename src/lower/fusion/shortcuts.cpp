#include "lower/fusion/fusion.h"

namespace ingot {

void bring_operands_close(StepList& step_list) {
  std::vector<Step> ordered;
  std::vector<std::optional<size_t>> companion(step_list.steps.size());
  std::vector<bool> is_moved(step_list.steps.size());
  {
    const StepEditor editor(step_list);
    for (size_t i = 0; i < step_list.steps.size(); ++i) {
      const Step& step = step_list.steps[i];
      for (const View& operand : step.operands) {
        const std::optional<size_t> source = editor.sole_source(operand.storage, i);
        if (!source || companion[*source] || !step.as<Convolution>() ||
            !step_list.steps[*source].as<Convolution>())
          continue;
        is_moved[*(companion[i] = source)] = true;
        break;
      }
    }
  }
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    if (companion[i]) ordered.push_back(std::move(step_list.steps[*companion[i]]));
    if (!is_moved[i]) ordered.push_back(std::move(step_list.steps[i]));
  }
  step_list.steps = std::move(ordered);
}

}  // namespace ingot
