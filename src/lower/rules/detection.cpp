// Operators that turn scored boxes into each image's best ones.
#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/selection.h"

namespace ingot {
namespace {

struct BoxChoice {
  int64_t most_kept = 0;
  /// Of each class. All, if it is negative.
  int64_t candidates = -1;
  int64_t background = -1;
  float most_overlap = 0;
  float least_score = -HUGE_VALF;
};

/// Each is [images, most kept], the best first.
struct ChosenBoxes {
  /// 0 in a spare place.
  View scores;
  /// -1 in a spare place.
  View classes;
  /// A box's number among all the sets of its image. 0 in a spare place.
  View positions;
};

View without_class(StepBuilder& builder, const View& scores, int64_t label) {
  Formula f(builder, scores.shape);
  const Symbol labels = f.constant(multiples_of(1, scores.shape[1]).reshaped({scores.shape[1], 1}));
  const Symbol score = f.read(scores);
  return f.emit(select(equal(labels, static_cast<double>(label)), score.like(-HUGE_VAL), score));
}

/// `boxes` are corners, [images, sets, boxes, 4], and `scores` [images, classes, boxes].
ChosenBoxes emit_best_boxes(StepBuilder& builder, View boxes, View scores,
                            const BoxChoice& choice) {
  const int64_t images = scores.shape[0];
  const int64_t count = scores.shape[2];
  const bool has_a_set_for_each_class = boxes.shape[1] > 1;
  boxes = boxes.broadcast({images, scores.shape[1], count, 4});
  // The background has the most candidates by far, and mostly comes first.
  const int64_t first_class = choice.background == 0 && scores.shape[1] > 1 ? 1 : 0;
  const int64_t classes = scores.shape[1] - first_class;
  boxes = boxes.sliced(1, first_class, classes);
  scores = scores.sliced(1, first_class, classes);
  if (first_class == 0 && choice.background >= 0)
    scores = without_class(builder, scores, choice.background);

  const int64_t candidates = choice.candidates < 0 ? count : std::min(choice.candidates, count);
  const int64_t per_class =
      std::max(std::min(choice.most_kept, candidates), ceil_div(choice.most_kept, classes));
  const View most_overlap = builder.constant(make_scalar(choice.most_overlap));
  const View least_score = builder.constant(make_scalar(choice.least_score));
  const View kept = emit_suppression(builder, {false, candidates},
                                     {boxes, scores, most_overlap, least_score}, per_class)[0];

  Formula of_kept(builder, kept.shape);
  const Symbol gathered = of_kept.read(emit_gather_elements(builder, scores, 2, kept));
  const View kept_scores =
      of_kept.emit(select(of_kept.read(kept) < 0, gathered.like(-HUGE_VAL), gathered));
  const Shape one_list{images, classes * per_class};
  const Ranked best =
      emit_top_k(builder, builder.reshape(kept_scores, one_list), 1, choice.most_kept, true);
  const View box = emit_gather_elements(builder, *kept.reshaped(one_list), 1, best.positions);

  // Each of the three results is one formula of these.
  const auto emit = [&](double spare, const std::function<Symbol(Formula&, Symbol label)>& value) {
    Formula f(builder, box.shape);
    const Symbol line = f.read(best.positions) / static_cast<double>(per_class);
    const Symbol result = value(f, line + static_cast<double>(first_class));
    return f.emit(select(f.read(box) < 0, result.like(spare), result));
  };
  const auto set_size = static_cast<double>(has_a_set_for_each_class ? count : 0);
  return {emit(0, [&](Formula& f, Symbol) { return f.read(best.values); }),
          emit(-1, [](Formula&, Symbol label) { return label; }),
          emit(0, [&](Formula& f, Symbol label) { return label * set_size + f.read(box); })};
}

bool lower_best_boxes(StepBuilder& builder) {
  const Node& node = builder.node();
  if (element_count(builder.inputs()[1].shape) > INT32_MAX / 2) return false;
  const BoxChoice choice{.most_kept = builder.output().shape[1],
                         .candidates = node.get<int64_t>("candidates", -1),
                         .background = node.get<int64_t>("background", -1),
                         .most_overlap = node.get<float>("most_overlap", 0),
                         .least_score = node.get<float>("least_score", -HUGE_VALF)};
  const View boxes = as_computable(builder, builder.input(0));
  const View scores = as_computable(builder, builder.input(1));
  const ChosenBoxes chosen = emit_best_boxes(builder, boxes, scores, choice);
  builder.set_output(chosen.scores, 0);
  builder.set_output(chosen.classes, 1);
  builder.set_output(chosen.positions, 2);
  return true;
}

/// DetectionOutput's boxes, as [images, sets, priors, low or high, x or y].
View decode_from_priors(StepBuilder& builder, int64_t images, int64_t sets, int64_t priors) {
  const Node& node = builder.node();
  const View offsets =
      builder.reshape(builder.input(0), {images, priors, sets, 2, 2}).transposed({0, 2, 1, 3, 4});
  const View table = builder.reshape(builder.input(2).sliced(0, 0, 1), {2, priors, 2, 2});
  const View corners = table.sliced(0, 0, 1);
  const View variances = table.sliced(0, 1, 1);

  Formula f(builder, offsets.shape);
  const auto sides = [](const View& view, int64_t first, int64_t count) {
    return view.sliced(view.rank() - 2, first, count);
  };
  const auto shift = [&](int64_t first, int64_t count) {
    const Symbol offset = f.read(sides(offsets, first, count));
    if (node.get<int64_t>("variance_encoded_in_target", 0) != 0) return offset;
    return offset * f.read(sides(variances, first, count));
  };
  const std::string coding = node.get<std::string>("code_type", "corner");
  if (coding == "corner") return f.emit(f.read(corners) + shift(0, 2), DataType::float32);
  const Symbol low = f.read(sides(corners, 0, 1));
  const Symbol high = f.read(sides(corners, 1, 1));
  const Symbol size = high - low;
  if (coding == "corner_size")
    return f.emit(f.read(corners) + shift(0, 2) * size, DataType::float32);
  const Symbol centre = (low + high) / 2 + shift(0, 1) * size;
  const Symbol half = f.constant(make_tensor({2, 1}, std::vector{-0.5f, 0.5f}));
  return f.emit(centre + half * (exp(shift(1, 1)) * size), DataType::float32);
}

/// Caffe takes a box whose sides have crossed to be empty.
View uncrossed(StepBuilder& builder, const View& boxes) {
  Formula f(builder, boxes.shape);
  return f.emit(max(f.read(boxes), f.read(boxes.sliced(3, 0, 1))));
}

/// Rows of (image, label, score, box), by image and label, and then the spare ones.
View emit_detection_rows(StepBuilder& builder, const ChosenBoxes& chosen, const View& boxes,
                         int64_t classes) {
  const int64_t images = chosen.classes.shape[0];
  const int64_t places = chosen.classes.shape[1];
  const auto as_column = [&](const View& view) {
    return builder.reshape(view, {images, places, 1});
  };
  const View labels = as_column(chosen.classes);
  const Tensor image_numbers = multiples_of(1, images).reshaped({images, 1, 1});
  const View table = builder.allocate(DataType::float32, {images, places, 7});
  const auto fill = [&](int64_t first, int64_t count, double spare, const View& source) {
    Formula f(builder, {images, places, count});
    const Symbol value = f.read(source).cast(DataType::float32);
    const Symbol cell = select(f.read(labels) < 0, value.like(spare), value);
    builder.copy(f.emit(cell, DataType::float32), table.sliced(2, first, count));
  };
  const View positions = as_column(chosen.positions).broadcast({images, places, 4});
  fill(0, 1, -1, builder.constant(image_numbers));
  fill(1, 1, 0, labels);
  fill(2, 1, 0, as_column(chosen.scores));
  fill(3, 4, 0, emit_gather_elements(builder, boxes, 1, positions));

  Formula f(builder, labels.shape);
  const Symbol label = f.read(labels);
  const Symbol key = f.constant(image_numbers) * static_cast<double>(classes) + label;
  const Symbol last = label.like(static_cast<double>(images * classes));
  const View keys = f.emit(select(label < 0, last, key).cast(DataType::int32));
  const int64_t rows = images * places;
  const View order = emit_top_k(builder, builder.reshape(keys, {rows}), 0, rows, false).positions;
  return emit_gather(builder, *table.reshaped({rows, 7}), 0, order, DataType::float32);
}

bool lower_detection_output(StepBuilder& builder) {
  const Node& node = builder.node();
  const bool adapts_overlap = node.get<float>("eta", 1) < 1;
  const int64_t rows = builder.output().shape[2];
  const int64_t score_count = element_count(builder.inputs()[1].shape);
  if (adapts_overlap || !is_real(builder) || std::max(rows, score_count) > INT32_MAX / 2)
    return false;

  const int64_t images = builder.inputs()[0].shape[0];
  const int64_t priors = builder.inputs()[2].shape[2] / 4;
  const int64_t classes = node.get<int64_t>("num_classes");
  const int64_t sets = node.get<int64_t>("share_location", 1) != 0 ? 1 : classes;
  const View boxes = decode_from_priors(builder, images, sets, priors);
  const View scores =
      builder.reshape(as_computable(builder, builder.input(1)), {images, priors, classes});
  const BoxChoice choice{.most_kept = rows / images,
                         .candidates = node.get<int64_t>("top_k", -1),
                         .background = node.get<int64_t>("background_label_id", 0),
                         .most_overlap = node.get<float>("nms_threshold", 0.3f),
                         .least_score = node.get<float>("confidence_threshold", -HUGE_VALF)};
  const View judged = builder.reshape(uncrossed(builder, boxes), {images, sets, priors, 4});
  const ChosenBoxes chosen = emit_best_boxes(builder, judged, scores.transposed({0, 2, 1}), choice);
  const View all_boxes = builder.reshape(boxes, {images, sets * priors, 4});
  const View result = emit_detection_rows(builder, chosen, all_boxes, classes);
  builder.set_output(builder.reshape(result, builder.output().shape));
  return true;
}

}  // namespace

void add_detection_rules(Rules& rules) {
  rules["BestBoxes"] = lower_best_boxes;
  rules["DetectionOutput"] = lower_detection_output;
}

}  // namespace ingot
