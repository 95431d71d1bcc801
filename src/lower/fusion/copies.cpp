#include <algorithm>
#include <map>

#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// Each try goes over all users of the source, so one with many copies gets only a few.
constexpr int kMostTriesForASource = 8;

/// The outermost of nested concatenations comes first, so that each step moves once, straight to
/// its final place. Copies into outputs come last: only a source that nothing else reads moves
/// there, and that is likelier of a whole than of its parts.
std::vector<size_t> copies_in_order_of_removal(const StepList& step_list) {
  std::vector<size_t> copies;
  for (size_t i = step_list.steps.size(); i-- > 0;)
    if (is_plain_copy(step_list.steps[i])) copies.push_back(i);
  auto priority = [&](size_t index) {
    const Storage& destination = step_list.storage[step_list.steps[index].output().storage];
    return std::pair(destination.kind == Storage::Kind::activation, destination.whole.size());
  };
  std::ranges::stable_sort(copies, std::greater{}, priority);
  return copies;
}

/// Whether `next` goes on where `view` ends along the axis.
bool continues(const View& view, const View& next, size_t axis) {
  View expected = view;
  expected.offset += view.shape[axis] * view.strides[axis];
  expected.shape[axis] = next.shape[axis];
  return next == expected;
}

std::optional<Step> joined(Step copy, const Step& next) {
  if (!is_plain_copy(copy) || !is_plain_copy(next) || copy.output().rank() != next.output().rank())
    return std::nullopt;
  for (size_t axis = 0; axis < copy.output().rank(); ++axis) {
    if (!continues(copy.operands[0], next.operands[0], axis) ||
        !continues(copy.output(), next.output(), axis))
      continue;
    copy.operands[0].shape[axis] += next.output().shape[axis];
    copy.outputs[0].shape[axis] += next.output().shape[axis];
    return copy;
  }
  return std::nullopt;
}

/// Whether the step is there only to give convolutions their input in the form that they need.
bool prepares_input(const Step& step, const StepList& step_list, const StepEditor& editor) {
  if (!step.as<Map>() || !step.epilogue.is_identity()) return false;
  const StorageId id = step.output().storage;
  const auto convolves = [&](size_t reader) { return step_list.steps[reader].as<Convolution>(); };
  return step_list.storage[id].kind == Storage::Kind::activation &&
         step_list.storage[id].whole == step.output() &&
         std::ranges::all_of(editor.readers(id), convolves);
}

class CopyRemover {
 public:
  CopyRemover(StepList& step_list, const Backend& backend)
      : step_list_(step_list),
        backend_(backend),
        editor_(step_list),
        tries_(step_list.storage.size()) {}

  void try_to_remove(size_t index) {
    const std::optional<Relocation> relocation = relocation_for(step_list_.steps[index]);
    if (!relocation) return;
    const StorageId source = relocation->whole.storage;
    if (tries_[source] == kMostTriesForASource) return;
    ++tries_[source];

    std::map<size_t, Step> users;
    if (!relocation->move_users(step_list_, editor_, backend_, users)) return;
    for (auto& [user, step] : users) editor_.replace(user, std::move(step));
    editor_.remove(index);
  }

 private:
  /// Of the copy's source into its destination.
  std::optional<Relocation> relocation_for(const Step& copy) const {
    const View& from = copy.operands[0];
    const View& to = copy.output();
    const Storage& source = step_list_.storage[from.storage];
    if (source.kind != Storage::Kind::activation) return std::nullopt;
    // An output may be in host memory, which is slow to read back.
    const bool writes_output = step_list_.storage[to.storage].kind == Storage::Kind::output;
    if (writes_output && editor_.readers(from.storage).size() > 1) return std::nullopt;

    const std::optional<View> target = rearranged(to, from, source.whole);
    if (!target) return std::nullopt;
    const Relocation relocation{source.whole, *target};
    if (!relocation.keeps_innermost_axis()) return std::nullopt;
    return relocation;
  }

  const StepList& step_list_;
  const Backend& backend_;
  StepEditor editor_;
  /// By StorageId.
  std::vector<int> tries_;
};

}  // namespace

void share_copies(StepList& step_list) {
  StepEditor editor(step_list);
  // By the storage that they read
  std::map<StorageId, size_t> latest_copies;
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    const Step& copy = step_list.steps[i];
    if (!prepares_input(copy, step_list, editor)) continue;
    size_t& latest = latest_copies.try_emplace(copy.operands[0].storage, i).first->second;
    const Step& earlier = step_list.steps[latest];
    const StorageId own = copy.output().storage;
    View shared = copy.output();
    shared.storage = earlier.output().storage;
    if (latest == i || earlier.operands != copy.operands || earlier.output() != shared) {
      latest = i;
      continue;
    }
    for (const size_t index : std::set(editor.readers(own))) {
      Step reader = step_list.steps[index];
      Step::each_read(reader, [&](View& view) {
        if (view.storage == own) view.storage = shared.storage;
      });
      editor.replace(index, std::move(reader));
    }
    editor.remove(i);
  }
}

bool join_copies(StepList& step_list) {
  std::vector<Step> steps;
  for (Step& step : step_list.steps) {
    const bool follows_copy = !steps.empty() && is_plain_copy(steps.back());
    std::optional<Step> both = follows_copy ? joined(steps.back(), step) : std::nullopt;
    if (both)
      steps.back() = std::move(*both);
    else
      steps.push_back(std::move(step));
  }
  const bool has_joined = steps.size() < step_list.steps.size();
  step_list.steps = std::move(steps);
  return has_joined;
}

void remove_copies(StepList& step_list, const Backend& backend) {
  CopyRemover remover(step_list, backend);
  for (const size_t index : copies_in_order_of_removal(step_list)) remover.try_to_remove(index);
}

}  // namespace ingot
