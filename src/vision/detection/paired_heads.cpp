// Models with one output of boxes, as fractions of the input, and one of scores for each class.
#include <algorithm>

#include "vision/detection/box_nodes.h"

namespace ingot::vision {
namespace {

/// The DETRs with a class for "no object" have up to 200 queries, and the others 300 or more.
constexpr int64_t kManyQueries = 300;

struct Pair {
  Binding boxes;
  Binding scores;

  int64_t count() const { return scores.shape[1]; }
  int64_t columns() const { return scores.shape[2]; }
  bool has_logits() const { return is_named(scores, {"logits"}); }
};

std::optional<Pair> pair_of(const Evidence& model) {
  std::vector<Binding> outputs = model.outputs;
  std::erase_if(outputs, [](const Binding& output) { return is_named(output, {"hidden_state"}); });
  if (outputs.size() != 2 || !is_dense(outputs[0], 3) || !is_dense(outputs[1], 3))
    return std::nullopt;
  Pair pair{outputs[0], outputs[1]};
  // With four classes, only the names tell the two apart.
  if (pair.columns() == 4 && (pair.boxes.shape[2] != 4 || !is_named(pair.boxes, {"box", "dets"})))
    std::swap(pair.boxes, pair.scores);
  const bool is_told_apart = pair.columns() != 4 || is_named(pair.boxes, {"box", "dets"});
  if (pair.boxes.shape[2] != 4 || pair.boxes.shape[1] != pair.count() || !is_told_apart)
    return std::nullopt;
  return pair;
}

}  // namespace

/// Corners, and probabilities of which the first is the background's.
std::optional<Head> as_ssd_anchors(const Evidence& model) {
  const std::optional<Pair> pair = pair_of(model);
  if (!pair || pair->columns() < 2) return std::nullopt;
  Head head{.classes = pair->columns(), .has_background = true};
  head.write_rows = [pair = *pair, input = model.input](NodeWriter& out, Limits limits) {
    const Value boxes = in_pixels(out, out.first_of(pair.boxes), input);
    BestClass best = best_class(out, out.slice(out.first_of(pair.scores), 1, 1, pair.columns()));
    best.index = out.add("Add", {best.index, out.ints({1})});
    return suppressed(out, boxes, best, {}, pair.columns(), input, limits);
  };
  return head;
}

/// Centres and sizes, and logits of which the last stands for no object.
std::optional<Head> as_detr(const Evidence& model) {
  const std::optional<Pair> pair = pair_of(model);
  if (!pair || pair->columns() < 2) return std::nullopt;
  Head head{.classes = pair->columns() - 1};
  head.is_likely = pair->has_logits() &&
                   (model.labels > 0 ? model.labels == head.classes : pair->count() < kManyQueries);
  head.write_rows = [pair = *pair, input = model.input](NodeWriter& out, Limits) {
    const Value boxes = in_pixels(out, corners(out, out.first_of(pair.boxes)), input);
    const Value scores = out.along(1, "Softmax", {out.first_of(pair.scores)});
    return rows_of(out, boxes, best_class(out, out.slice(scores, 1, 0, pair.columns() - 1)));
  };
  return head;
}

/// Centres and sizes, and a logit of its own for each class, so a box may have several.
std::optional<Head> as_rt_detr(const Evidence& model) {
  const std::optional<Pair> pair = pair_of(model);
  if (!pair) return std::nullopt;
  Head head{.classes = pair->columns()};
  head.is_likely =
      pair->has_logits() && model.labels == head.classes && pair->count() >= kManyQueries;
  head.write_rows = [pair = *pair, input = model.input](NodeWriter& out, Limits) {
    const Value logits = out.reshape(out.first_of(pair.scores), {-1});
    const Value best = "ingot/best";
    const Value positions = "ingot/positions";
    out.network.add_layer({"TopK", best, {logits, out.ints({pair.count()})}, {best, positions}});
    const Value classes = out.ints({pair.columns()});
    const Value queries = out.add("Div", {positions, classes});
    const Value index = out.add("Sub", {positions, out.add("Mul", {queries, classes})});
    const Value chosen = out.add("Gather", {out.first_of(pair.boxes), queries});
    return rows_of(out, in_pixels(out, corners(out, chosen), input),
                   {out.reshape(out.add("Sigmoid", {best}), {-1, 1}), out.reshape(index, {-1, 1})});
  };
  return head;
}

/// Ultralytics joins the two. After the box comes a score for each class, or else, in its newer
/// releases, one score and a class.
std::optional<Head> as_rt_detr_rows(const Evidence& model) {
  if (model.outputs.size() != 1 || !model.exporter.is_rt_detr) return std::nullopt;
  const Binding& output = model.outputs[0];
  if (!is_dense(output, 3) || output.shape[2] < 5) return std::nullopt;
  const int64_t width = output.shape[2];
  Head head{.is_likely = true, .classes = width == 6 ? 0 : width - 4};
  head.write_rows = [=, input = model.input](NodeWriter& out, Limits) {
    const Value rows = out.first_of(output);
    const Value boxes = in_pixels(out, corners(out, rows), input);
    const Value rest = out.slice(rows, 1, 4, width);
    return width == 6 ? out.along(1, "Concat", {boxes, rest})
                      : rows_of(out, boxes, best_class(out, rest));
  };
  return head;
}

}  // namespace ingot::vision
