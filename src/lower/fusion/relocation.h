#pragma once

#include <optional>

#include "device/backend.h"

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
};

/// Whether the step only moves elements, and does not convert them.
bool is_plain_copy(const Step& step);

}  // namespace ingot
