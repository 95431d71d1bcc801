#include <span>

#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

/// For each step, the one to put just before it, if any.
using Partners = std::vector<std::optional<size_t>>;

/// What a step reads that its own kernel could work out too.
std::span<const View> inlinable_reads(const Step& step) {
  if (step.as<Convolution>()) return step.operands;
  if (step.as<Reduction>() || step.as<TopK>()) return step.inputs;
  return {};
}

bool may_share_a_kernel(const Step& source, const Step& reader) {
  if (reader.as<Convolution>()) return source.as<Convolution>();
  if (reader.as<TopK>()) return source.as<Resample>();
  return source.as<Map>() || source.as<Normalization>();
}

Partners find_partners(StepList& step_list) {
  const StepEditor editor(step_list);
  const std::vector<Step>& steps = step_list.steps;
  Partners partners(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const View& read : inlinable_reads(steps[i])) {
      const std::optional<size_t> source = editor.sole_source(read.storage, i);
      if (!source || !may_share_a_kernel(steps[*source], steps[i])) continue;
      const bool has_its_own = partners[*source].has_value();
      if (has_its_own) continue;
      partners[i] = source;
      break;
    }
  }
  return partners;
}

}  // namespace

void bring_partners_close(StepList& step_list) {
  const Partners partners = find_partners(step_list);
  std::vector<bool> is_moved(step_list.steps.size());
  for (const std::optional<size_t>& partner : partners)
    if (partner) is_moved[*partner] = true;

  std::vector<Step> ordered;
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    if (partners[i]) ordered.push_back(std::move(step_list.steps[*partners[i]]));
    if (!is_moved[i]) ordered.push_back(std::move(step_list.steps[i]));
  }
  step_list.steps = std::move(ordered);
}

}  // namespace ingot
