#include <algorithm>
#include <map>

#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// The box of another storage that `writers` copy into `whole`, if they do just that.
std::optional<Relocation> find_original(const View& whole, const std::set<size_t>& writers,
                                        const StepList& step_list) {
  std::optional<View> first_part;
  int64_t copied = 0;
  for (const size_t writer : writers) {
    const Step& step = step_list.steps[writer];
    if (!is_plain_copy(step)) return std::nullopt;
    if (step.output().offset == whole.offset) first_part = step.operands[0];
    copied += step.output().size();
  }
  // No element is written twice, so the count tells whether all are.
  if (copied != whole.size() || !first_part || first_part->rank() != whole.rank())
    return std::nullopt;
  const bool is_activation =
      step_list.storage[first_part->storage].kind == Storage::Kind::activation;
  if (!is_activation || first_part->storage == whole.storage) return std::nullopt;

  Relocation relocation{whole, *first_part};
  relocation.target.shape = whole.shape;
  if (!relocation.keeps_innermost_axis()) return std::nullopt;
  for (const size_t writer : writers) {
    const Step& copy = step_list.steps[writer];
    const std::optional<View> expected = relocation.moved(copy.output());
    if (!expected || !is_reshaping(*expected, copy.operands[0])) return std::nullopt;
  }
  return relocation;
}

void try_to_share(StorageId id, const StepList& step_list, StepEditor& editor,
                  const Backend& backend) {
  const Storage& storage = step_list.storage[id];
  // A lone copy that was left is there to change a layout.
  if (storage.kind != Storage::Kind::activation || editor.writers(id).size() < 2) return;
  const std::set<size_t> writers = editor.writers(id);
  const std::optional<Relocation> relocation = find_original(storage.whole, writers, step_list);
  if (!relocation) return;

  std::map<size_t, Step> users;
  if (!relocation->move_users(step_list, editor, backend, users)) return;
  for (auto& [user, step] : users) editor.replace(user, std::move(step));
  for (const size_t writer : writers) editor.remove(writer);
}

}  // namespace

void share_concatenations(StepList& step_list, const Backend& backend) {
  StepEditor editor(step_list);
  for (StorageId id = 0; id < step_list.storage.size(); ++id)
    try_to_share(id, step_list, editor, backend);
}

}  // namespace ingot
