#include "ops/slice.h"

#include "core/limits.h"
#include "ops/arrays.h"
#include "ops/geometry.h"

namespace ingot {
namespace ops {
namespace {

enum SliceInput : size_t { kData, kStarts, kEnds, kAxes, kSteps };

/// A `Range` whose ends may be symbolic.
struct Cut {
  Size start;
  int64_t step = 1;
  Size count;
};

/// Counts a negative index from the end, and brings it into [lowest, highest].
Size clamped_index(Size index, Size size, Size lowest, Size highest) {
  // Exporters write the extremes of int64 for "to the end".
  if (surely_less(kMostElements, index)) return highest;
  if (surely_less(index, -kMostElements)) return min(lowest, highest);
  const Size from_start = index + select(is_less(index, 0), size, 0);
  return min(max(from_start, lowest), highest);
}

Cut cut_along(Size size, Size start, Size end, int64_t step) {
  if (step == 0) fail("a step is 0");
  step = std::clamp(step, -kMostElements, kMostElements);
  if (step > 0) {
    const Size first = clamped_index(start, size, 0, size);
    const Size stop = clamped_index(end, size, 0, size);
    return {first, step, ceil_div(max(stop - first, 0), step)};
  }
  const Size first = clamped_index(start, size, 0, size - 1);
  const Size stop = clamped_index(end, size, -1, size - 1);
  return {first, step, ceil_div(max(first - stop, 0), -step)};
}

/// An entry for every axis.
std::vector<Cut> cuts_of(const ShapeCall& call) {
  const int64_t count = call.length(kStarts);
  for (size_t input = kStarts; input < call.input_count(); ++input)
    call.expect_shape(input, {count});
  call.expect_least_rank(kData, count);

  std::vector<Cut> cuts;
  for (const Size size : call.sizes(kData))
    cuts.push_back({.count = call.varies(kAxes) ? call.unknown_size() : size});
  if (call.varies(kAxes)) return cuts;

  const auto axes =
      call.has(kAxes) ? resolve_axes(call.ints(kAxes), call.rank(kData)) : axis_range(0, count);
  const Sizes starts = call.listed_sizes(kStarts);
  const Sizes ends = call.listed_sizes(kEnds);
  const Sizes steps = call.has(kSteps) ? call.listed_sizes(kSteps) : Sizes(count, 1);
  for (int64_t i = 0; i < count; ++i) {
    Cut& cut = cuts[axes[i]];
    if (steps[i].is_number())
      cut = cut_along(cut.count, starts[i], ends[i], steps[i].number());
    else
      cut.count = call.unknown_size();
  }
  return cuts;
}

}  // namespace

Types slice_types(const ShapeCall& call) {
  Sizes sizes;
  for (const Cut& cut : cuts_of(call)) sizes.push_back(cut.count);
  return {{call.type(kData), sizes}};
}

Results slice(const Call& call) {
  const std::vector<Range> ranges = ranges_of(call.node, call.inputs);
  Shape strides = dense_strides(call.shape(kData));
  int64_t offset = 0;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    offset += ranges[axis].start * strides[axis];
    strides[axis] *= ranges[axis].step;
  }
  return {strided_copy(call.value(kData), call.output_shape(), strides, offset)};
}

}  // namespace ops

std::vector<Range> ranges_of(const Node& node, std::span<const Operand> inputs) {
  std::vector<Range> ranges;
  for (const ops::Cut& cut : ops::cuts_of(ops::Call(node, inputs))) {
    const int64_t count = cut.count.number();
    ranges.push_back({count > 0 ? cut.start.number() : 0, count > 1 ? cut.step : 1, count});
  }
  return ranges;
}

}  // namespace ingot
