#include "vision/detection/box_nodes.h"

#include <algorithm>
#include <cmath>

namespace ingot::vision {
namespace {

constexpr int64_t kMostBoxes = 300;

/// Moves each class to a place of its own, so that one suppression serves them all. The places
/// form a square, as float32 would round the boxes at the far end of a line.
Value moved_apart(NodeWriter& out, const Value& boxes, const Value& index, int64_t classes,
                  Sides input) {
  const int64_t spacing = 4 * std::max(input.width, input.height);
  const auto per_row = static_cast<int64_t>(std::ceil(std::sqrt(classes)));
  Floats places;
  for (int64_t i = 0; i < classes; ++i) {
    const int64_t x = i % per_row * spacing;
    const int64_t y = i / per_row * spacing;
    for (const int64_t shift : {x, y, x, y}) places.push_back(static_cast<float>(shift));
  }
  const Value shifts =
      out.add("Gather", {out.floats(places, {classes, 4}), out.reshape(index, {-1})});
  return out.add("Add", {boxes, shifts});
}

}  // namespace

Value corners(NodeWriter& out, const Value& centres, const Value& sizes) {
  const Value signed_halves =
      out.add("Mul", {out.reshape(sizes, {-1, 1, 2}), out.floats({-0.5f, 0.5f}, {2, 1})});
  return out.reshape(out.add("Add", {out.reshape(centres, {-1, 1, 2}), signed_halves}), {-1, 4});
}

Value corners(NodeWriter& out, const Value& rows) {
  return corners(out, out.slice(rows, 1, 0, 2), out.slice(rows, 1, 2, 4));
}

Value in_pixels(NodeWriter& out, const Value& corners, Sides input) {
  const auto width = static_cast<float>(input.width);
  const auto height = static_cast<float>(input.height);
  return out.add("Mul", {corners, out.floats({width, height, width, height})});
}

BestClass best_class(NodeWriter& out, const Value& scores) {
  const Value best = out.add("ReduceMax", {scores, out.ints({1})});
  const Value score = out.add("Where", {out.add("IsNaN", {best}), out.floats({HUGE_VALF}), best});
  return {score, out.along(1, "ArgMax", {scores})};
}

Value rows_of(NodeWriter& out, const Value& boxes, const BestClass& best, const Value& extras) {
  std::vector<Value> columns{boxes, best.score, out.cast(best.index, DataType::float32)};
  if (!extras.empty()) columns.push_back(extras);
  return out.along(1, "Concat", columns);
}

Value suppressed(NodeWriter& out, const Value& boxes, const BestClass& best, const Value& extras,
                 int64_t classes, Sides input, Limits limits) {
  const Value apart = moved_apart(out, boxes, best.index, classes, input);
  const Value selected =
      out.add("NonMaxSuppression",
              {out.reshape(apart, {1, -1, 4}), out.reshape(best.score, {1, 1, -1}),
               out.ints({kMostBoxes}), out.floats({limits.iou}), out.floats({limits.threshold})});
  const Value box_column = out.reshape(out.ints({2}), {});
  const Value positions = out.along(1, "Gather", {selected, box_column});
  return out.add("Gather", {rows_of(out, boxes, best, extras), positions});
}

}  // namespace ingot::vision
