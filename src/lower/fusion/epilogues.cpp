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

/// Has a Map count its elements as `to` does, where it now counts them as `from` does.
bool rearrange(Step& map, const View from, const View& to) {
  for (std::vector<View>* views : {&map.operands, &map.outputs})
    for (View& view : *views) {
      const std::optional<View> changed = rearranged(view, from, to);
      if (!changed) return false;
      view = *changed;
    }
  return true;
}

/// One step that does the work of `source` and then of `map`, which reads its result as operand
/// `link`.
std::optional<Step> merge(Step source, Step map, size_t link) {
  const View read = map.operands[link], written = source.output();
  if (source.layers.size() >= kMostLayers) return std::nullopt;
  if (std::ranges::count(map.operands, read.storage, &View::storage) != 1) return std::nullopt;
  if (Step changed = map; rearrange(changed, read, written))
    map = std::move(changed);
  else if (!source.as<Map>() || !rearrange(source, written, read))
    return std::nullopt;

  // Storing would have converted the value. Only the rounding of a real number may be left out.
  int value = static_cast<int>(source.epilogue.terms.size()) - 1;
  if (const DataType stored = computed_as(written.type);
      source.epilogue.terms[value].type != stored)
    value = source.epilogue.add({Function::cast, stored, {value}});

  std::vector<int> moved;
  for (Term term : map.epilogue.terms) {
    for (int a = 0; a < argument_count(term.function); ++a)
      term.arguments[a] = moved[term.arguments[a]];
    if (term.function != Function::operand)
      moved.push_back(source.epilogue.add(term));
    else
      moved.push_back(term.operand == link ? value
                                           : source.read_operand(map.operands[term.operand]));
  }
  source.set_result(moved.back());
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
    size_t source, link;
    auto operator<=>(const Candidate&) const = default;
  };
  std::vector<Candidate> candidates;
  for (size_t link = 0; link < map.operands.size(); ++link)
    if (const auto source = editor.sole_source(map.operands[link].storage, index);
        source && !step_list.steps[*source].as<Opaque>() &&
        (through_bytes || !is_byte(map.operands[link].type)))
      candidates.push_back({step_list.steps[*source].as<Map>() != nullptr, *source, link});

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
  for (const bool through_bytes : {false, true})
    for (size_t i = 0; i < step_list.steps.size(); ++i)
      while (step_list.steps[i].as<Map>() &&
             absorb_a_source(step_list, editor, i, backend, through_bytes)) {
      }
}

}  // namespace ingot
