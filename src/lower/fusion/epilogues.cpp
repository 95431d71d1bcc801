#include <algorithm>
#include <map>

#include "core/types.h"
#include "lower/fusion/fusion.h"
#include "lower/fusion/relocation.h"

namespace ingot {
namespace {

// Beyond these a kernel runs short of registers, and compiles slowly.
constexpr size_t kMostTerms = 64;
constexpr size_t kMostOperands = 8;
// Copies add no terms, and merging a chain of them would carry an ever longer list of names along.
constexpr size_t kMostLayers = 256;

/// The step, whose views all have one shape, counting its elements as `to` does where it now counts
/// them as `from` does.
std::optional<Step> rearranged_step(Step step, const View& from, const View& to) {
  for (std::vector<View>* views : {&step.inputs, &step.operands, &step.outputs}) {
    for (View& view : *views) {
      const std::optional<View> changed = rearranged(view, from, to);
      if (!changed) return std::nullopt;
      view = *changed;
    }
  }
  return step;
}

/// A norm along one axis may count the others in any way.
std::optional<Step> rearranged_norm(const Step& step, const View& to) {
  const View& from = step.output();
  const std::vector<size_t>& axes = step.as<Normalization>()->axes;
  std::optional<Step> norm = axes.size() == 1 ? rearranged_step(step, from, to) : std::nullopt;
  for (size_t axis = 0; norm && axis < to.rank(); ++axis) {
    if (to.shape[axis] != from.shape[axes[0]] || to.strides[axis] != from.strides[axes[0]])
      continue;
    std::get<Normalization>(norm->anchor).axes = {axis};
    return norm;
  }
  return std::nullopt;
}

/// Has the two steps count their elements alike, if strides can do that.
bool align(Step& source, Step& map, size_t link) {
  const View read = map.operands[link];
  const View written = source.output();
  std::optional<Step> aligned = rearranged_step(map, read, written);
  if (aligned) {
    map = std::move(*aligned);
    return true;
  }
  if (source.as<Map>()) aligned = rearranged_step(source, written, read);
  if (source.as<Normalization>()) {
    // It keeps the order of its rows, in which the step before it can hand them over.
    const View in_order = read.transposed(read.axis_order());
    aligned = rearranged_norm(source, in_order);
    for (std::vector<View>* views : {&map.operands, &map.outputs})
      for (View& view : *views) view = view.transposed(read.axis_order());
  }
  if (!aligned) return false;
  source = std::move(*aligned);
  return true;
}

/// The position of the term that a reader of the step's output would get. Storing converts the
/// value, and only the rounding of a real number may be left out.
int term_as_stored(Step& step) {
  const int last = static_cast<int>(step.epilogue.terms.size()) - 1;
  const DataType stored = computed_as(step.output().type);
  if (step.epilogue.terms[last].type == stored) return last;
  return step.epilogue.add({Function::cast, stored, {last}});
}

/// Adds the Map's terms to the epilogue of `source`, whose value stands in for operand `link`.
void append_epilogue(Step& source, const Step& map, size_t link) {
  const int linked_value = term_as_stored(source);
  source.set_result(source.append_terms(map.epilogue, [&](size_t operand) {
    return operand == link ? linked_value : source.read_operand(map.operands[operand]);
  }));
}

/// One step that does the work of `source` and then of `map`, which reads its result as operand
/// `link`.
std::optional<Step> merge(Step source, Step map, size_t link) {
  if (source.outputs.size() != 1 || source.layers.size() >= kMostLayers) return std::nullopt;
  const StorageId between = map.operands[link].storage;
  if (std::ranges::count(map.operands, between, &View::storage) != 1) return std::nullopt;
  const bool is_aligned = align(source, map, link);
  if (!is_aligned) return std::nullopt;

  append_epilogue(source, map, link);
  source.outputs = map.outputs;
  for (const std::string& layer : map.layers)
    if (std::ranges::count(source.layers, layer) == 0) source.layers.push_back(layer);
  if (source.epilogue.terms.size() > kMostTerms || source.operands.size() > kMostOperands)
    return std::nullopt;
  return source;
}

/// Merges one source into the Map at `index`. The merged step takes the Map's place, where all that
/// it reads is ready.
bool absorb_a_source(StepList& step_list, StepEditor& editor, size_t index, const Backend& backend,
                     bool through_bytes) {
  const Step& map = step_list.steps[index];
  struct Candidate {
    bool is_map;
    size_t source;
    size_t link;
    auto operator<=>(const Candidate&) const = default;
  };
  std::vector<Candidate> candidates;
  for (size_t link = 0; link < map.operands.size(); ++link) {
    const View& operand = map.operands[link];
    if (is_byte(operand.type) && !through_bytes) continue;
    const std::optional<size_t> source = editor.sole_source(operand.storage, index);
    if (!source || step_list.steps[*source].as<Opaque>()) continue;
    const bool is_map = step_list.steps[*source].as<Map>() != nullptr;
    candidates.push_back({is_map, *source, link});
  }

  // A step has room for one anchor, so Maps go first. Of two anchors the later one is not held up
  // by the merge.
  std::ranges::sort(candidates, std::greater{});
  for (const Candidate& candidate : candidates) {
    std::optional<Step> merged = merge(step_list.steps[candidate.source], map, candidate.link);
    if (!merged || !backend.accepts(*merged)) continue;
    editor.remove(candidate.source);
    editor.replace(index, std::move(*merged));
    return true;
  }
  return false;
}

/// Whether the step writes a part of a concatenation, and more work costs it no further kernel. The
/// copy of a part that others read too would otherwise be removed.
bool takes_more_work(const Step& part, size_t index, const StepEditor& editor) {
  if (!part.as<Map>()) return false;
  return !part.epilogue.is_identity() || editor.sole_source(part.operands[0].storage, index);
}

/// The Map for just the elements of `whole` that are in `box`.
std::optional<Step> restricted_map(Step map, const View& whole, const View& box) {
  for (std::vector<View>* views : {&map.operands, &map.outputs}) {
    for (View& view : *views) {
      const std::optional<View> part = Relocation{whole, view}.moved(box);
      if (!part) return std::nullopt;
      view = *part;
    }
  }
  return map;
}

/// If the Map at `index` alone reads a concatenation, and else only constants, the writer of each
/// part takes over its share of the work.
void spread_over_parts(StepList& step_list, StepEditor& editor, size_t index,
                       const Backend& backend) {
  // Nested concatenations would take quadratic time.
  constexpr size_t kMostParts = 16;
  const std::vector<View>& operands = step_list.steps[index].operands;
  const auto is_computed = [&](const View& view) {
    return !step_list.storage[view.storage].constant;
  };
  if (std::ranges::count_if(operands, is_computed) != 1) return;
  const size_t link = std::ranges::find_if(operands, is_computed) - operands.begin();
  const View read = operands[link];
  const Storage& storage = step_list.storage[read.storage];
  const size_t part_count = editor.writers(read.storage).size();
  if (storage.kind != Storage::Kind::activation || is_byte(read.type) || part_count < 2 ||
      part_count > kMostParts || editor.readers(read.storage).size() > 1)
    return;
  const std::optional<Step> map = rearranged_step(step_list.steps[index], read, storage.whole);
  if (!map) return;

  std::map<size_t, Step> parts;
  for (const size_t writer : editor.writers(read.storage)) {
    const Step& part = step_list.steps[writer];
    if (!takes_more_work(part, writer, editor)) return;
    const std::optional<Step> share = restricted_map(*map, storage.whole, part.output());
    const std::optional<Step> merged = share ? merge(part, *share, link) : std::nullopt;
    if (!merged || !backend.accepts(*merged)) return;
    parts.emplace(writer, *merged);
  }
  editor.remove(index);
  for (auto& [writer, step] : parts) editor.replace(writer, std::move(step));
}

/// Whether the step is a little arithmetic on one computed tensor, which costs less than storing
/// and loading its result.
bool is_worth_repeating(const Step& step, const StepList& step_list) {
  constexpr size_t kMostRepeatedTerms = 5;
  const auto is_computed = [&](const View& view) {
    return !step_list.storage[view.storage].constant;
  };
  return step.as<Map>() && !step.outputs.empty() && !step.epilogue.is_identity() &&
         step.epilogue.terms.size() <= kMostRepeatedTerms && !is_byte(step.output().type) &&
         std::ranges::count_if(step.operands, is_computed) == 1;
}

/// If a few Maps alone read the Map at `index`, each takes over its work.
void repeat_in_readers(StepList& step_list, StepEditor& editor, size_t index,
                       const Backend& backend) {
  constexpr size_t kMostReaders = 3;
  const Step& source = step_list.steps[index];
  const StorageId result = source.output().storage;
  if (step_list.storage[result].kind != Storage::Kind::activation ||
      editor.writers(result).size() > 1 || editor.readers(result).size() > kMostReaders)
    return;

  std::map<size_t, Step> readers;
  for (const size_t reader : editor.readers(result)) {
    const Step& map = step_list.steps[reader];
    if (!map.as<Map>() || map.epilogue.is_identity()) return;
    const size_t link =
        std::ranges::find(map.operands, result, &View::storage) - map.operands.begin();
    const std::optional<Step> merged = merge(source, map, link);
    if (!merged || !backend.accepts(*merged)) return;
    readers.emplace(reader, *merged);
  }
  editor.remove(index);
  for (auto& [reader, step] : readers) editor.replace(reader, std::move(step));
}

}  // namespace

void fuse_epilogues(StepList& step_list, const Backend& backend) {
  StepEditor editor(step_list);
  for (size_t i = 0; i < step_list.steps.size(); ++i)
    if (step_list.steps[i].as<Map>()) spread_over_parts(step_list, editor, i, backend);
  // Where one of two results must go through memory, it had better be the one in 8 bits, so those
  // merge last.
  for (const bool through_bytes : {false, true}) {
    for (size_t i = 0; i < step_list.steps.size(); ++i) {
      while (step_list.steps[i].as<Map>()) {
        const bool has_merged = absorb_a_source(step_list, editor, i, backend, through_bytes);
        if (!has_merged) break;
      }
    }
  }
  for (size_t i = step_list.steps.size(); i-- > 0;)
    if (is_worth_repeating(step_list.steps[i], step_list))
      repeat_in_readers(step_list, editor, i, backend);
}

}  // namespace ingot
