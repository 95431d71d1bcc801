#include <algorithm>
#include <numeric>

#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

/// With shorter rows, the table would cost as much to read as the copies that it saves.
constexpr int64_t kShortestRow = 16;
constexpr int64_t kMostRows = 1 << 20;
/// Each step may try the chain that ends with it.
constexpr size_t kLongestChain = 8;

/// The copy's two views with the axes in the order of its destination, and as few as can be.
std::vector<View> plain_views(const Step& copy) {
  const std::vector<size_t> order = copy.output().axis_order();
  return merge_axes({copy.operands[0].transposed(order), copy.output().transposed(order)});
}

/// The longest rows that the copy moves whole, if its storages are cut into rows.
int64_t row_length(const Step& copy) {
  int64_t length = 0;
  for (const View& view : plain_views(copy)) {
    if (view.strides.back() != 1) return 1;
    length = std::gcd(length, std::gcd(view.offset, view.shape.back()));
    for (size_t axis = 0; axis + 1 < view.rank(); ++axis)
      length = std::gcd(length, view.strides[axis]);
  }
  return length;
}

/// The numbers of the rows that a view covers, in its own order.
std::vector<int32_t> rows_in(View view, int64_t length) {
  view.shape.back() /= length;
  view.strides.back() = length;
  std::vector<int32_t> rows{static_cast<int32_t>(view.offset / length)};
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    std::vector<int32_t> finer;
    finer.reserve(rows.size() * view.shape[axis]);
    for (const int32_t row : rows)
      for (int64_t i = 0; i < view.shape[axis]; ++i)
        finer.push_back(static_cast<int32_t>(row + i * view.strides[axis] / length));
    rows = std::move(finer);
  }
  return rows;
}

class MoveComposer {
 public:
  MoveComposer(StepList& step_list, const Backend& backend)
      : step_list_(step_list), backend_(backend), editor_(step_list) {}

  /// Tries the chain that ends with the step at `index`.
  bool compose(size_t index) {
    const Step& last = step_list_.steps[index];
    if (!last.as<Map>() || last.outputs.empty()) return false;
    const StorageId end = last.output().storage;
    if (*editor_.writers(end).rbegin() != index) return false;
    const std::vector<StorageId> chain = chain_to(end);
    if (chain.size() < 3) return false;

    int64_t length = 0;
    for (const StorageId id : chain) length = std::gcd(length, elements_in(id));
    for (const StorageId id : std::span(chain).subspan(1))
      for (const size_t copy : editor_.writers(id))
        length = std::gcd(length, row_length(step_list_.steps[copy]));
    const auto is_too_long = [&](StorageId id) { return elements_in(id) > kMostRows * length; };
    if (length < kShortestRow || std::ranges::any_of(chain, is_too_long)) return false;

    Step composed = composed_step(chain, length);
    if (!backend_.accepts(composed)) return false;
    for (const StorageId id : std::span(chain).subspan(1))
      for (const size_t copy : std::set(editor_.writers(id))) editor_.remove(copy);
    editor_.replace(index, std::move(composed));
    return true;
  }

 private:
  int64_t elements_in(StorageId id) const { return step_list_.storage[id].whole.size(); }

  bool has_no_gaps(StorageId id) const {
    const Storage& storage = step_list_.storage[id];
    return storage.bytes == storage.whole.size() * size_of(storage.whole.type);
  }

  /// The one storage that plain copies fill this one from, if that is so.
  std::optional<StorageId> copied_from(StorageId id) const {
    std::optional<StorageId> source;
    int64_t copied = 0;
    for (const size_t writer : editor_.writers(id)) {
      const Step& copy = step_list_.steps[writer];
      if (!is_plain_copy(copy) || (source && source != copy.operands[0].storage))
        return std::nullopt;
      source = copy.operands[0].storage;
      copied += copy.output().size();
    }
    const bool fits = source && has_no_gaps(*source) && copied == elements_in(id);
    return fits ? source : std::nullopt;
  }

  /// Storages of which each is copied from the one before. Nothing else reads the inner ones.
  std::vector<StorageId> chain_to(StorageId end) const {
    std::vector<StorageId> chain{end};
    if (!has_no_gaps(end)) return chain;
    for (std::optional<StorageId> source = copied_from(end); source;
         source = copied_from(*source)) {
      const bool is_only_copied = editor_.readers(*source) == editor_.writers(chain.back()) &&
                                  step_list_.storage[*source].kind == Storage::Kind::activation;
      chain.push_back(*source);
      if (!is_only_copied || chain.size() == kLongestChain) break;
    }
    std::ranges::reverse(chain);
    return chain;
  }

  Step composed_step(const std::vector<StorageId>& chain, int64_t length) const {
    const auto as_rows = [&](StorageId id) {
      const DataType type = step_list_.storage[id].whole.type;
      return View{id, type, 0, {elements_in(id) / length, length}, {length, 1}};
    };
    const View output = as_rows(chain.back());
    Step step{.inputs = {as_rows(chain.front())},
              .epilogue = {{{.function = Function::anchor, .type = computed_as(output.type)}}},
              .outputs = {output}};

    // For each row of a storage, the row of the first one that it holds
    std::vector<int32_t> origins(elements_in(chain.front()) / length);
    std::iota(origins.begin(), origins.end(), 0);
    for (const StorageId id : std::span(chain).subspan(1)) {
      std::vector<int32_t> moved(elements_in(id) / length);
      for (const size_t writer : editor_.writers(id)) {
        const std::vector<View> views = plain_views(step_list_.steps[writer]);
        const std::vector<int32_t> from = rows_in(views[0], length);
        const std::vector<int32_t> to = rows_in(views[1], length);
        for (size_t i = 0; i < to.size(); ++i) moved[to[i]] = origins[from[i]];
      }
      origins = std::move(moved);
      const Step& last_copy = step_list_.steps[*editor_.writers(id).rbegin()];
      step.layers.insert(step.layers.end(), last_copy.layers.begin(), last_copy.layers.end());
    }
    step.anchor = Resample{.axes = {Taps{1, std::move(origins)}, Taps{}}};
    return step;
  }

  const StepList& step_list_;
  const Backend& backend_;
  StepEditor editor_;
};

}  // namespace

bool compose_moves(StepList& step_list, const Backend& backend) {
  MoveComposer composer(step_list, backend);
  bool has_composed = false;
  for (size_t index = step_list.steps.size(); index-- > 0;) has_composed |= composer.compose(index);
  return has_composed;
}

}  // namespace ingot
