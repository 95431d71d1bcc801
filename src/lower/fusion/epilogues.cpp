#include <algorithm>

#include "core/types.h"
#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

// Beyond these a kernel runs short of registers, and compiles slowly.
constexpr size_t kMostTerms = 64;
constexpr size_t kMostOperands = 8;
// Copies add no terms, and merging a chain of them would carry an ever longer list of names along.
constexpr size_t kMostLayers = 256;

/// The Map, counting its elements as `to` does where it now counts them as `from` does.
std::optional<Step> rearranged_map(Step map, const View& from, const View& to) {
  for (std::vector<View>* views : {&map.operands, &map.outputs}) {
    for (View& view : *views) {
      const std::optional<View> changed = rearranged(view, from, to);
      if (!changed) return std::nullopt;
      view = *changed;
    }
  }
  return map;
}

/// Has the two steps count their elements alike, if strides can do that.
bool align(Step& source, Step& map, size_t link) {
  const View read = map.operands[link];
  const View written = source.output();
  std::optional<Step> aligned = rearranged_map(map, read, written);
  if (aligned) {
    map = std::move(*aligned);
    return true;
  }
  if (!source.as<Map>()) return false;
  aligned = rearranged_map(source, written, read);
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
  std::vector<int> new_positions;
  for (Term term : map.epilogue.terms) {
    for (int a = 0; a < argument_count(term.function); ++a)
      term.arguments[a] = new_positions[term.arguments[a]];
    if (term.function != Function::operand)
      new_positions.push_back(source.epilogue.add(term));
    else if (term.operand == link)
      new_positions.push_back(linked_value);
    else
      new_positions.push_back(source.read_operand(map.operands[term.operand]));
  }
  source.set_result(new_positions.back());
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

}  // namespace

void fuse_epilogues(StepList& step_list, const Backend& backend) {
  StepEditor editor(step_list);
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
}

}  // namespace ingot
