// Operators that only move elements. Most become views, and the rest copies that fusion or aliasing
// then removes.
#include <algorithm>
#include <numeric>

#include "core/half.h"
#include "core/shape.h"
#include "core/types.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

bool lower_reshape(StepBuilder& builder) {
  const View* original = builder.input_before_reshape(0);
  const bool undoes_copy = original && original->reshaped(builder.output().shape);
  builder.set_reshaped_output(undoes_copy ? *original : builder.input(0));
  return true;
}

bool lower_expand(StepBuilder& builder) {
  builder.set_output(builder.input(0).broadcast(builder.output().shape));
  return true;
}

bool lower_transpose(StepBuilder& builder) {
  const View x = builder.input(0);
  std::vector<int64_t> reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<size_t> order;
  for (const int64_t axis : builder.node().get<std::vector<int64_t>>("perm", reversed))
    order.push_back(resolve_axis(axis, x.rank()));
  builder.set_output(x.transposed(order));
  return true;
}

bool lower_slice(StepBuilder& builder) {
  View x = builder.input(0);
  const std::vector<Range> ranges = ranges_of(builder.node(), builder.inputs());
  for (size_t axis = 0; axis < ranges.size(); ++axis)
    x = x.sliced(axis, ranges[axis].start, ranges[axis].count, ranges[axis].step);
  builder.set_output(x);
  return true;
}

bool lower_split(StepBuilder& builder) {
  const View x = builder.input(0);
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", 0), x.rank());
  int64_t start = 0;
  for (size_t i = 0; i < builder.node().outputs.size(); ++i) {
    const int64_t count = builder.output(i).shape[axis];
    builder.set_output(x.sliced(axis, start, count), i);
    start += count;
  }
  return true;
}

bool lower_concat(StepBuilder& builder) {
  std::vector<View> parts;
  for (size_t i = 0; i < builder.inputs().size(); ++i)
    if (element_count(builder.inputs()[i].shape) > 0) parts.push_back(builder.input(i));
  const View& largest = *std::ranges::max_element(parts, {}, &View::size);
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis"), largest.rank());

  DataType type = builder.type_after(largest);
  for (const View& part : parts) {
    const Tensor& known = builder.step_list().storage[part.storage].constant;
    if (part.type != DataType::float32) continue;
    const bool fits_float16 = known && builder.derived().largest_magnitude(known) <= Half::kMax;
    if (!fits_float16) type = DataType::float32;
  }
  const View whole = builder.allocate_like(largest, type, builder.output().shape);
  int64_t start = 0;
  for (const View& part : parts) {
    builder.copy(part, whole.sliced(axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  builder.set_output(whole);
  return true;
}

/// DepthToSpace and SpaceToDepth are one copy between [N, C, H, b, W, b] views of the deep and the
/// wide image.
bool lower_block_shuffle(StepBuilder& builder) {
  const View x = builder.input(0);
  const View y = builder.allocate_channels_last(builder.type_after(x), builder.output().shape);
  const bool to_space = builder.node().op == "DepthToSpace";
  const View& deep = to_space ? x : y;
  const View& wide = to_space ? y : x;
  const int64_t block = builder.node().get<int64_t>("blocksize");
  const int64_t batch = x.shape[0];
  const int64_t channels = wide.shape[1];
  const int64_t height = deep.shape[2];
  const int64_t width = deep.shape[3];
  View blocks;
  if (builder.node().get<std::string>("mode", "DCR") == "DCR") {
    blocks = *deep.reshaped({batch, block, block, channels, height, width});
    blocks = blocks.transposed({0, 3, 4, 1, 5, 2});
  } else {
    blocks = *deep.reshaped({batch, channels, block, block, height, width});
    blocks = blocks.transposed({0, 1, 4, 2, 5, 3});
  }
  const View pixels = *wide.reshaped(blocks.shape);
  if (to_space)
    builder.copy(blocks, pixels);
  else
    builder.copy(pixels, blocks);
  builder.set_output(y);
  return true;
}

}  // namespace

void add_movement_rules(Rules& rules) {
  for (const char* op : {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
    rules[op] = lower_reshape;
  rules["Concat"] = lower_concat;
  rules["DepthToSpace"] = lower_block_shuffle;
  rules["SpaceToDepth"] = lower_block_shuffle;
  rules["Expand"] = lower_expand;
  rules["Slice"] = lower_slice;
  rules["Split"] = lower_split;
  rules["Transpose"] = lower_transpose;
}

}  // namespace ingot
