// The YOLO family: one table of candidates, and perhaps the prototypes of masks.
#include <algorithm>

#include "vision/detection/box_nodes.h"

namespace ingot::vision {
namespace {

/// The strides of the grids that a model may have.
const std::vector<Ints> kPyramids = {{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}};
constexpr int64_t kAnchorsPerCell = 3;

int64_t cells_along(int64_t size, int64_t stride) { return (size + stride - 1) / stride; }

/// The strides of the grids that have so many cells together; empty if there are none.
Ints pyramid_of(int64_t cells, Sides input) {
  for (const Ints& strides : kPyramids) {
    int64_t total = 0;
    for (const int64_t stride : strides)
      total += cells_along(input.width, stride) * cells_along(input.height, stride);
    if (total == cells) return strides;
  }
  return {};
}

bool is_one_per_cell(int64_t count, Sides input) { return !pyramid_of(count, input).empty(); }

bool is_one_per_anchor(int64_t count, Sides input) {
  return count % kAnchorsPerCell == 0 && is_one_per_cell(count / kAnchorsPerCell, input);
}

struct Table {
  Binding output;
  std::optional<Binding> prototypes;
  /// How many columns follow the classes.
  int64_t extras = 0;
};

std::optional<Table> table_of(const Evidence& model) {
  std::vector<Binding> outputs = model.outputs;
  // Some exports of YOLOv5 and YOLOv7 add the grids that the table was made of.
  std::erase_if(outputs, [](const Binding& output) { return output.shape.size() == 5; });
  std::ranges::stable_sort(outputs, {}, [](const Binding& output) { return output.shape.size(); });
  if (outputs.empty() || outputs.size() > 2 || model.exporter.is_rt_detr) return std::nullopt;
  if (!is_real(outputs[0]) || outputs[0].shape.size() != 3) return std::nullopt;

  Table table{outputs[0], {}, model.exporter.keypoints * model.exporter.keypoint_size};
  if (outputs.size() == 1) return table;
  if (!is_dense(outputs[1], 4)) return std::nullopt;
  table.prototypes = outputs[1];
  table.extras += outputs[1].shape[1];
  return table;
}

std::optional<Table> dense_table_of(const Evidence& model) {
  const std::optional<Table> table = table_of(model);
  const bool is_usable = table && is_dense(table->output, 3) && !model.exporter.selects_boxes;
  return is_usable ? table : std::nullopt;
}

/// The columns from `first` on; empty if there are none.
Value extras_of(NodeWriter& out, const Value& rows, int64_t first, const Table& table) {
  return table.extras > 0 ? out.slice(rows, 1, first, first + table.extras) : Value();
}

/// Boxes relative to their cells, with sizes as logarithms.
Value boxes_on_grid(NodeWriter& out, const Value& rows, const Ints& pyramid, Sides input) {
  Floats cells;
  Floats strides;
  for (const int64_t stride : pyramid) {
    for (int64_t y = 0; y < cells_along(input.height, stride); ++y) {
      for (int64_t x = 0; x < cells_along(input.width, stride); ++x) {
        cells.insert(cells.end(), {static_cast<float>(x), static_cast<float>(y)});
        strides.push_back(static_cast<float>(stride));
      }
    }
  }
  const int64_t count = std::ssize(strides);
  const Value centres = out.add("Add", {out.slice(rows, 1, 0, 2), out.floats(cells, {count, 2})});
  const Value sizes = out.add("Exp", {out.slice(rows, 1, 2, 4)});
  return out.add("Mul", {corners(out, centres, sizes), out.floats(strides, {count, 1})});
}

/// Rows of a box, how surely it holds an object, and a score for each class. Without a pyramid,
/// the boxes are in pixels.
std::optional<Head> with_objectness(const Table& table, const Ints& pyramid, Sides input) {
  const int64_t classes = table.output.shape[2] - 5 - table.extras;
  if (classes < 1) return std::nullopt;
  Head head{.classes = classes, .prototypes = table.prototypes};
  head.write_rows = [=](NodeWriter& out, Limits limits) {
    const Value rows = out.first_of(table.output);
    const Value boxes =
        pyramid.empty() ? corners(out, rows) : boxes_on_grid(out, rows, pyramid, input);
    BestClass best = best_class(out, out.slice(rows, 1, 5, 5 + classes));
    best.score = out.add("Mul", {best.score, out.slice(rows, 1, 4, 5)});
    const Value extras = extras_of(out, rows, 5 + classes, table);
    return suppressed(out, boxes, best, extras, classes, input, limits);
  };
  return head;
}

/// The exporter puts the candidates last, but many users transpose them.
bool has_candidates_last(const Table& table, const Evidence& model) {
  const Shape& shape = table.output.shape;
  if (model.labels > 0 && shape[1] == 4 + model.labels + table.extras) return true;
  if (model.labels > 0 && shape[2] == 4 + model.labels + table.extras) return false;
  if (is_one_per_cell(shape[2], model.input)) return true;
  return !is_one_per_cell(shape[1], model.input) && shape[1] <= shape[2];
}

}  // namespace

std::optional<Head> as_yolov5(const Evidence& model) {
  const std::optional<Table> table = dense_table_of(model);
  std::optional<Head> head = table ? with_objectness(*table, {}, model.input) : std::nullopt;
  if (!head) return head;
  const int64_t count = table->output.shape[1];
  const bool has_its_labels = model.labels == head->classes && head->classes > 1;
  head->is_likely = is_one_per_anchor(count, model.input) ||
                    (has_its_labels && !is_one_per_cell(count, model.input));
  return head;
}

std::optional<Head> as_yolox(const Evidence& model) {
  const std::optional<Table> table = dense_table_of(model);
  const Ints pyramid = table ? pyramid_of(table->output.shape[1], model.input) : Ints();
  if (pyramid.empty()) return std::nullopt;
  std::optional<Head> head = with_objectness(*table, pyramid, model.input);
  if (head) head->is_likely = model.letterbox == Letterbox::top_left;
  return head;
}

std::optional<Head> as_yolov8(const Evidence& model) {
  const std::optional<Table> table = dense_table_of(model);
  if (!table) return std::nullopt;
  const Shape& shape = table->output.shape;
  const bool is_transposed = has_candidates_last(*table, model);
  const int64_t classes = shape[is_transposed ? 1 : 2] - 4 - table->extras;
  if (classes < 1) return std::nullopt;

  const bool is_on_grid = is_one_per_cell(shape[is_transposed ? 2 : 1], model.input);
  const bool has_its_labels = model.labels == classes;
  Head head{.classes = classes, .prototypes = table->prototypes};
  head.is_likely = is_transposed ? is_on_grid || has_its_labels : is_on_grid && has_its_labels;
  head.write_rows = [=, table = *table, input = model.input](NodeWriter& out, Limits limits) {
    Value rows = out.first_of(table.output);
    if (is_transposed) rows = out.transpose(rows, {1, 0});
    const BestClass best = best_class(out, out.slice(rows, 1, 4, 4 + classes));
    const Value extras = extras_of(out, rows, 4 + classes, table);
    return suppressed(out, corners(out, rows), best, extras, classes, input, limits);
  };
  return head;
}

std::optional<Head> as_yolo_rows(const Evidence& model) {
  const std::optional<Table> table = table_of(model);
  if (!table || table->output.shape[2] != 6 + table->extras) return std::nullopt;
  const int64_t count = table->output.shape[1];
  const bool is_on_grid =
      is_one_per_cell(count, model.input) || is_one_per_anchor(count, model.input);
  Head head{.is_likely = model.exporter.selects_boxes || !is_on_grid,
            .prototypes = table->prototypes};
  head.read = [output = table->output](const Tensors& outputs) {
    return candidates_in(first_values(outputs.at(output.name), true), output.shape[2]);
  };
  return head;
}

/// Rows of an image's number, a box, its class and its score.
std::optional<Head> as_yolov7_rows(const Evidence& model) {
  if (model.outputs.size() != 1) return std::nullopt;
  const Binding& output = model.outputs[0];
  if (!is_real(output) || output.shape != Shape{kFree, 7}) return std::nullopt;
  Head head{.is_likely = true};
  head.read = [name = output.name](const Tensors& outputs) {
    const Floats rows = first_values(outputs.at(name), false);
    std::vector<Candidate> candidates;
    for (size_t start = 0; start < rows.size(); start += 7) {
      const float* row = &rows[start];
      if (row[0] == 0) candidates.push_back({{row[1], row[2], row[3], row[4]}, row[6], row[5]});
    }
    return candidates;
  };
  return head;
}

}  // namespace ingot::vision
