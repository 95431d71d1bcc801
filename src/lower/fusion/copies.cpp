#include <algorithm>
#include <map>

#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

/// `view` is a box inside `whole`. Gives the same box inside `target`, which has the shape of
/// `whole`.
std::optional<View> moved(const View& view, const View& whole, const View& target) {
  if (const std::optional<View> all = rearranged(target, whole, view)) return all;
  if (view.rank() != whole.rank()) return std::nullopt;
  View box = target;
  int64_t rest = view.offset;
  for (const size_t axis : whole.axis_order()) {
    const int64_t start = whole.shape[axis] > 1 ? rest / whole.strides[axis] : 0;
    rest -= start * whole.strides[axis];
    if (start + view.shape[axis] > whole.shape[axis]) return std::nullopt;
    if (view.shape[axis] > 1 && view.strides[axis] != whole.strides[axis]) return std::nullopt;
    box = box.sliced(axis, start, view.shape[axis]);
  }
  return rest == 0 ? std::optional(box) : std::nullopt;
}

/// Whether the step's views are still of the forms that its anchor asks for.
bool is_runnable(Step& step, const Backend& backend) {
  if (step.as<Opaque>()) {
    auto is_plain = [](const View& view) { return view.is_dense() && view.offset == 0; };
    return std::ranges::all_of(step.inputs, is_plain) &&
           std::ranges::all_of(step.outputs, is_plain);
  }
  if (const auto* convolution = step.as<Convolution>()) {
    step.inputs[0] = step.inputs[0].with_regular_strides();
    if (!backend.convolution_input(*convolution, step.inputs[0])) return false;
  } else if (step.as<Pooling>() || step.as<LocalResponse>()) {
    step.inputs[0] = step.inputs[0].with_regular_strides();
    if (!step.inputs[0].is_channels_last()) return false;
  }
  return backend.accepts(step);
}

bool remove_copy(StepList& step_list, StepEditor& editor, size_t index, const Backend& backend) {
  const Step& copy = step_list.steps[index];
  if (!copy.as<Map>() || !copy.epilogue.is_identity()) return false;
  const View from = copy.operands[0], to = copy.output();
  const Storage& source = step_list.storage[from.storage];
  if (source.kind != Storage::Kind::activation || from.type != to.type) return false;
  // An output may be in host memory, which is slow to read back.
  if (step_list.storage[to.storage].kind == Storage::Kind::output &&
      editor.readers(from.storage).size() > 1)
    return false;
  const std::optional<View> target = rearranged(to, from, source.whole);
  if (!target) return false;
  // A copy that changes the innermost axis is there for a reason.
  for (size_t axis = 0; axis < target->rank(); ++axis)
    if (target->shape[axis] > 1 && source.whole.strides[axis] == 1 && target->strides[axis] != 1)
      return false;

  std::map<size_t, Step> users;
  for (const auto* indices : {&editor.readers(from.storage), &editor.writers(from.storage)})
    for (const size_t user : *indices)
      if (user != index) users.emplace(user, step_list.steps[user]);
  for (auto& [user, step] : users) {
    bool fits =
        !step.as<Gather>() || step.inputs[0].storage != from.storage;  // it reads beyond its view
    auto move = [&](View& view) {
      if (view.storage != from.storage) return;
      const std::optional<View> box = moved(view, source.whole, *target);
      fits &= box.has_value();
      if (box) view = *box;
    };
    Step::each_read(step, move);
    std::ranges::for_each(step.outputs, move);
    if (!fits || !is_runnable(step, backend)) return false;
  }
  editor.remove(index);
  for (auto& [user, step] : users) editor.replace(user, std::move(step));
  return true;
}

}  // namespace

void remove_copies(StepList& step_list, const Backend& backend) {
  StepEditor editor(step_list);
  for (size_t i = 0; i < step_list.steps.size(); ++i) remove_copy(step_list, editor, i, backend);
}

}  // namespace ingot
