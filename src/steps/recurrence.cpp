#include <algorithm>
#include <span>

#include "steps/step.h"

namespace ingot {

bool has_recurrence_layout(const Step& step) {
  auto has_rows = [](const View& view) {
    return view.shape.back() == 1 || view.strides.back() == 1;
  };
  auto is_in_form = [&](std::span<const View> views) {
    return has_rows(views.front()) && std::ranges::all_of(views.subspan(1), &View::is_dense);
  };
  return is_in_form(step.inputs) && is_in_form(step.outputs);
}

}  // namespace ingot
