// DetectNet: for each class a grid of coverage, and the corners of a box relative to each cell.
#include "vision/detection/box_nodes.h"

namespace ingot::vision {
namespace {

/// TAO's DetectNet_v2 gives distances from half a pixel inside the cell, in units of 35 pixels.
constexpr float kTaoUnit = 35;
constexpr float kTaoOffset = 0.5f;

/// For each cell, its top left in the input's pixels, twice.
Value cell_origins(NodeWriter& out, Sides grid, Sides input, float offset) {
  // Pooling rounds the grid's size, so the stride is the nearest whole number.
  const int64_t stride = (input.width + grid.width / 2) / grid.width;
  Floats origins;
  for (int64_t y = 0; y < grid.height; ++y)
    for (int64_t x = 0; x < grid.width; ++x)
      for (const int64_t cell : {x, y, x, y})
        origins.push_back(static_cast<float>(cell * stride) + offset);
  return out.floats(origins, {grid.width * grid.height, 4});
}

}  // namespace

std::optional<Head> as_detectnet(const Evidence& model) {
  if (model.outputs.size() != 2) return std::nullopt;
  Binding coverage = model.outputs[0];
  Binding boxes = model.outputs[1];
  if (!is_dense(coverage, 4) || !is_dense(boxes, 4)) return std::nullopt;
  if (is_named(coverage, {"box"}) ||
      (!is_named(boxes, {"box"}) && coverage.shape[1] > boxes.shape[1]))
    std::swap(coverage, boxes);
  const int64_t classes = coverage.shape[1];
  const Sides grid{coverage.shape[3], coverage.shape[2]};
  const bool has_boxes = boxes.shape[1] == 4 || boxes.shape[1] == 4 * classes;
  if (!has_boxes || grid != Sides{boxes.shape[3], boxes.shape[2]}) return std::nullopt;

  Head head{.is_likely = is_named(coverage, {"cov", "cvg"}), .classes = classes};
  head.write_rows = [=, input = model.input](NodeWriter& out, Limits limits) {
    const int64_t cells = grid.width * grid.height;
    const bool is_tao = boxes.name.starts_with("output_bbox");
    Value offsets = out.transpose(out.reshape(out.first_of(boxes), {-1, 4, cells}), {0, 2, 1});
    if (is_tao)
      offsets = out.add("Mul", {offsets, out.floats({-kTaoUnit, -kTaoUnit, kTaoUnit, kTaoUnit})});
    const Value origins = cell_origins(out, grid, input, is_tao ? kTaoOffset : 0);
    const Value corners = out.add("Add", {offsets, origins});

    // Each class of each cell is a candidate.
    const Value each = out.add("Expand", {corners, out.ints({classes, cells, 4})});
    Ints indices;
    for (int64_t i = 0; i < classes * cells; ++i) indices.push_back(i / cells);
    const BestClass scores{out.reshape(out.first_of(coverage), {-1, 1}),
                           out.reshape(out.ints(indices), {-1, 1})};
    return suppressed(out, out.reshape(each, {-1, 4}), scores, {}, classes, input, limits);
  };
  return head;
}

}  // namespace ingot::vision
