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
    for (const auto* indices : {&editor_.writers(source), &editor_.readers(source)}) {
      for (const size_t user : *indices) {
        if (user == index) continue;
        std::optional<Step> moved = relocation->moved(step_list_.steps[user], backend_);
        if (!moved) return;
        users.emplace(user, std::move(*moved));
      }
    }
    editor_.remove(index);
    for (auto& [user, step] : users) editor_.replace(user, std::move(step));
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

void remove_copies(StepList& step_list, const Backend& backend) {
  CopyRemover remover(step_list, backend);
  for (const size_t index : copies_in_order_of_removal(step_list)) remover.try_to_remove(index);
}

}  // namespace ingot
