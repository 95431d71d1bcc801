#include <map>

#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// The Map with one axis counted as two, of which the inner has `inner` positions.
Step with_split_axis(Step map, size_t axis, int64_t inner) {
  for (std::vector<View>* views : {&map.operands, &map.outputs})
    for (View& view : *views) {
      view.shape[axis] /= inner;
      view.shape.insert(view.shape.begin() + axis + 1, inner);
      view.strides.insert(view.strides.begin() + axis, view.strides[axis] * inner);
    }
  return map;
}

/// The Map as it reads the copy's source. That may take a finer shape, as when the copy shuffles.
std::optional<Step> reading_source(const Step& map, const Relocation& to_source,
                                   const Backend& backend) {
  if (std::optional<Step> moved = to_source.moved(map, backend)) return moved;
  const Shape& shape = map.output().shape;
  for (size_t axis = 1; axis < shape.size(); ++axis)
    for (const int64_t inner : to_source.whole.shape) {
      if (inner == 1 || shape[axis] % inner != 0) continue;
      const std::optional<Step> moved = to_source.moved(with_split_axis(map, axis, inner), backend);
      if (moved) return moved;
    }
  return std::nullopt;
}

void try_to_bypass(StepList& step_list, StepEditor& editor, size_t index, const Backend& backend) {
  const Step& copy = step_list.steps[index];
  const StorageId result = copy.output().storage;
  if (step_list.storage[result].kind != Storage::Kind::activation ||
      editor.writers(result).size() > 1)
    return;

  const Relocation to_source{copy.output(), copy.operands[0]};
  std::map<size_t, Step> readers;
  int64_t copied_again = 0;
  for (const size_t reader : editor.readers(result)) {
    const Step& next = step_list.steps[reader];
    if (!is_plain_copy(next)) return;
    copied_again += next.output().size();
    const std::optional<Step> moved = reading_source(next, to_source, backend);
    if (!moved || copied_again > copy.output().size()) return;
    readers.emplace(reader, *moved);
  }
  editor.remove(index);
  for (auto& [reader, step] : readers) editor.replace(reader, std::move(step));
}

}  // namespace

void bypass_copies(StepList& step_list, const Backend& backend) {
  StepEditor editor(step_list);
  for (size_t i = 0; i < step_list.steps.size(); ++i)
    if (is_plain_copy(step_list.steps[i])) try_to_bypass(step_list, editor, i, backend);
}

}  // namespace ingot
