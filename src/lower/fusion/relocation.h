#pragma once

#include <map>
#include <optional>

#include "lower/fusion/fusion.h"

namespace ingot {

/// Moves a tensor that has a storage to itself into a box of another storage.
struct Relocation {
  /// The two have one shape.
  View whole;
  View target;

  /// Whether the innermost axis stays so. A copy that changes it is there for a reason.
  bool keeps_innermost_axis() const;
  /// Where a view of `whole`'s storage ends up; nothing if strides cannot say.
  std::optional<View> moved(const View& view) const;
  /// The step with all such views moved, if the backend can still run it.
  std::optional<Step> moved(Step step, const Backend& backend) const;
  /// Does that for all steps that touch the storage, and gives whether it could. They go into
  /// `users`, by position; one that is there already is moved further.
  bool move_users(const StepList& step_list, const StepEditor& editor, const Backend& backend,
                  std::map<size_t, Step>& users) const;
};

/// What is left of a view at the first position along an axis.
View without_axis(View view, size_t axis);

/// Whether the step only moves elements, and does not convert them.
bool is_plain_copy(const Step& step);

}  // namespace ingot
