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
  if (view.rank() != whole.rank()) return std::nullopt;

  View box = target;
  int64_t offset_left = view.offset;
  for (const size_t axis : whole.axis_order()) {
    const int64_t start = whole.shape[axis] > 1 ? offset_left / whole.strides[axis] : 0;
    offset_left -= start * whole.strides[axis];
    if (start + view.shape[axis] > whole.shape[axis]) return std::nullopt;
    if (view.shape[axis] > 1 && view.strides[axis] != whole.strides[axis]) return std::nullopt;
    box = box.sliced(axis, start, view.shape[axis]);
  }
  if (offset_left != 0) return std::nullopt;
  return box;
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

bool is_plain_copy(const Step& step) {
  return step.as<Map>() && step.epilogue.is_identity() &&
         step.operands[0].type == step.output().type;
}

}  // namespace ingot
