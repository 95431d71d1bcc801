#include "lower/fusion/relocation.h"

#include <algorithm>

namespace ingot {
namespace {

/// Any stride is true of an axis of size 1, but anchors on images ask for particular ones.
void regularise_image_input(Step& step) {
  if (step.as<Convolution>() || step.as<Pooling>() || step.as<LocalResponse>())
    step.inputs[0] = step.inputs[0].with_regular_strides();
}

/// Whether the step's views are of the forms that its anchor asks for.
bool is_runnable(const Step& step, const Backend& backend) {
  if (step.as<Opaque>()) {
    auto is_plain = [](const View& view) { return view.is_dense() && view.offset == 0; };
    return std::ranges::all_of(step.inputs, is_plain) &&
           std::ranges::all_of(step.outputs, is_plain);
  }
  const auto* convolution = step.as<Convolution>();
  if (convolution && !backend.convolution_input(*convolution, step.inputs[0])) return false;
  const bool needs_channels_last = step.as<Pooling>() || step.as<LocalResponse>();
  if (needs_channels_last && !step.inputs[0].is_channels_last()) return false;
  return backend.accepts(step);
}

/// The outermost axis of `whole` along which so many elements are a whole number of steps.
std::optional<size_t> axis_for_stride(const View& whole, int64_t stride) {
  for (size_t axis = 0; axis < whole.rank(); ++axis)
    if (whole.strides[axis] > 0 && stride % whole.strides[axis] == 0) return axis;
  return std::nullopt;
}

/// Each axis of `part` must run along one axis of `from`, whose axes go from the outermost in.
std::optional<View> moved_part(const View& part, const View& from, const View& to) {
  View result{to.storage, to.type, to.offset, part.shape, part.strides};
  // The least and the greatest position that it reaches along each axis
  Shape lowest(from.rank());
  int64_t offset_left = part.offset - from.offset;
  for (size_t axis = 0; axis < from.rank(); ++axis) {
    if (from.shape[axis] > 1) lowest[axis] = offset_left / from.strides[axis];
    offset_left -= lowest[axis] * from.strides[axis];
    result.offset += lowest[axis] * to.strides[axis];
  }
  if (offset_left != 0) return std::nullopt;
  Shape highest = lowest;

  for (size_t own = 0; own < part.rank(); ++own) {
    const std::optional<size_t> axis = axis_for_stride(from, part.strides[own]);
    if (!axis && part.shape[own] > 1) return std::nullopt;
    if (!axis) continue;
    const int64_t step = part.strides[own] / from.strides[*axis];
    (step < 0 ? lowest : highest)[*axis] += step * (part.shape[own] - 1);
    result.strides[own] = step * to.strides[*axis];
  }
  for (size_t axis = 0; axis < from.rank(); ++axis)
    if (lowest[axis] < 0 || highest[axis] >= from.shape[axis]) return std::nullopt;
  return result;
}

}  // namespace

bool Relocation::keeps_innermost_axis() const {
  for (size_t axis = 0; axis < target.rank(); ++axis)
    if (target.shape[axis] > 1 && whole.strides[axis] == 1 && target.strides[axis] != 1)
      return false;
  return true;
}

std::optional<View> Relocation::moved(const View& view) const {
  std::optional<View> all = rearranged(target, whole, view);
  if (all) return all;

  const std::vector<size_t> order = whole.axis_order();
  const std::vector<View> both = merge_axes({whole.transposed(order), target.transposed(order)});
  return moved_part(view, both[0], both[1]);
}

std::optional<Step> Relocation::moved(Step step, const Backend& backend) const {
  const bool reads_beyond_view = step.as<Gather>() && step.inputs[0].storage == whole.storage;
  if (reads_beyond_view) return std::nullopt;
  for (std::vector<View>* views : {&step.inputs, &step.operands, &step.outputs}) {
    for (View& view : *views) {
      if (view.storage != whole.storage) continue;
      const std::optional<View> box = moved(view);
      if (!box) return std::nullopt;
      view = *box;
    }
  }
  regularise_image_input(step);
  if (!is_runnable(step, backend)) return std::nullopt;
  return step;
}

bool Relocation::move_users(const StepList& step_list, const StepEditor& editor,
                            const Backend& backend, std::map<size_t, Step>& users) const {
  std::set<size_t> positions = editor.writers(whole.storage);
  positions.insert(editor.readers(whole.storage).begin(), editor.readers(whole.storage).end());
  for (const size_t position : positions) {
    Step& user = users.try_emplace(position, step_list.steps[position]).first->second;
    std::optional<Step> after = moved(user, backend);
    if (!after) return false;
    user = std::move(*after);
  }
  return true;
}

View without_axis(View view, size_t axis) {
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

bool is_plain_copy(const Step& step) {
  return step.as<Map>() && step.epilogue.is_identity() &&
         step.operands[0].type == step.output().type;
}

}  // namespace ingot
