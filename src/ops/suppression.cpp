// Greedy suppression of boxes that overlap a better one of their class.
#include "ops/arrays.h"
#include "ops/boxes.h"

namespace ingot::ops {
namespace {

enum SuppressionInput : size_t { kBoxes, kBoxScores, kMostKept, kMostOverlap, kLeastScore };

/// For each class of each image, the boxes that are kept, the best first.
std::vector<Ints> kept_boxes(const Call& call) {
  const int64_t classes = call.shape(kBoxScores)[1];
  const int64_t count = call.shape(kBoxScores)[2];
  const int64_t box_sets = call.rank(kBoxes) == 4 ? call.shape(kBoxes)[1] : 1;
  const int64_t most = call.integer(kMostKept);
  const auto most_candidates = static_cast<size_t>(call.integer("candidates", count));
  const auto most_overlap = static_cast<float>(call.real(kMostOverlap));
  const auto least_score = static_cast<float>(call.real(kLeastScore, -HUGE_VAL));
  const bool has_centres = call.flag("center_point_box");
  const Tensor boxes = call.value(kBoxes).cast(DataType::float32);
  const Tensor all_scores = call.value(kBoxScores).cast(DataType::float32);

  std::vector<Ints> lines(call.shape(kBoxScores)[0] * classes);
  for (int64_t line = 0; line < std::ssize(lines); ++line) {
    const std::span<float> scores = row<float>(all_scores, line);
    Ints candidates;
    for (int64_t i = 0; i < count; ++i)
      if (scores[i] > least_score) candidates.push_back(i);
    std::ranges::stable_sort(candidates, std::greater(), [&](int64_t i) { return scores[i]; });
    if (candidates.size() > most_candidates) candidates.resize(most_candidates);

    const int64_t box_set = line / classes * box_sets + line % box_sets;
    std::vector<Box> kept;
    for (const int64_t i : candidates) {
      if (std::ssize(kept) >= most) break;
      const std::span<float> numbers = row<float>(boxes, box_set * count + i);
      const Box box({numbers[0], numbers[1], numbers[2], numbers[3]}, has_centres);
      const auto hides = [&](const Box& other) { return box.overlap(other) > most_overlap; };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(box);
      lines[line].push_back(i);
    }
  }
  return lines;
}

/// A row is (image, class, box).
Types non_max_suppression_types(const ShapeCall& call) {
  return {{DataType::int64, {call.unknown_size(), 3}}};
}

Results non_max_suppression(const Call& call) {
  call.expect_shape(kBoxes, {kFree, kFree, 4});
  call.expect_shape(kBoxScores, {call.shape(kBoxes)[0], kFree, call.shape(kBoxes)[1]});
  const int64_t classes = call.shape(kBoxScores)[1];
  const std::vector<Ints> lines = kept_boxes(call);
  Ints selected;
  for (int64_t line = 0; line < std::ssize(lines); ++line)
    for (const int64_t box : lines[line])
      selected.insert(selected.end(), {line / classes, line % classes, box});
  return {make_tensor({std::ssize(selected) / 3, 3}, selected)};
}

void check_box_sets(const ShapeCall& call) {
  call.expect_rank(kBoxScores, 3);
  const Sizes& scores = call.sizes(kBoxScores);
  if (call.rank(kBoxes) == 4)
    call.expect_shape(kBoxes, {scores[0], kFree, scores[2], 4});
  else
    call.expect_shape(kBoxes, {scores[0], scores[2], 4});
  const Size box_sets = call.rank(kBoxes) == 4 ? call.sizes(kBoxes)[1] : 1;
  if (surely_differ(box_sets, 1) && surely_differ(box_sets, scores[1]))
    call.reject(kBoxes, "have one set of boxes, or one for each class");
}

Types suppress_types(const ShapeCall& call) {
  check_box_sets(call);
  const Sizes& scores = call.sizes(kBoxScores);
  const Size most = min(max(call.listed_size(kMostKept), 0), scores[2]);
  return {{DataType::int64, {scores[0], scores[1], most}},
          {DataType::int64, {scores[0], scores[1]}}};
}

/// For each class of each image, the boxes that are kept, followed by -1; and how many they are.
Results suppress(const Call& call) {
  Ints padded;
  Ints counts;
  for (Ints& kept : kept_boxes(call)) {
    counts.push_back(std::ssize(kept));
    kept.resize(call.output_shape().back(), -1);
    padded.insert(padded.end(), kept.begin(), kept.end());
  }
  return {make_vector(padded), make_vector(counts)};
}

Types best_boxes_types(const ShapeCall& call) {
  call.expect_rank(kBoxes, 4);
  check_box_sets(call);
  const Sizes places{call.sizes(kBoxScores)[0], call.count("most_kept")};
  return {{call.type(kBoxScores), places}, {DataType::int64, places}, {DataType::int64, places}};
}

/// What Suppress keeps of all the classes of each image, the best first: its score, its class, and
/// its position among all the image's boxes. A spare place has the class -1, and zeros.
Results best_boxes(const Call& call) {
  struct Found {
    float score = 0;
    int64_t label = -1;
    int64_t position = 0;
  };
  const int64_t most_kept = call.count("most_kept");
  const int64_t classes = call.shape(kBoxScores)[1];
  const int64_t count = call.shape(kBoxScores)[2];
  const int64_t set_size = call.shape(kBoxes)[1] > 1 ? count : 0;
  const Tensor all_scores = call.value(kBoxScores).cast(DataType::float32);
  const Tensor kept = compute("Suppress",
                              {call.value(kBoxes), all_scores, make_vector(Ints{most_kept}),
                               make_scalar(call.real("most_overlap", 0)),
                               make_scalar(call.real("least_score", -HUGE_VALF))},
                              {{"candidates", call.integer("candidates", -1)}});

  std::vector<float> scores;
  Ints labels;
  Ints positions;
  for (int64_t image = 0; image < call.shape(kBoxScores)[0]; ++image) {
    std::vector<Found> found;
    for (int64_t label = 0; label < classes && count > 0; ++label) {
      if (label == call.integer("background", -1)) continue;
      const int64_t line = image * classes + label;
      for (const int64_t box : row<int64_t>(kept, line))
        if (box >= 0)
          found.push_back({row<float>(all_scores, line)[box], label, label * set_size + box});
    }
    std::ranges::stable_sort(found, std::greater(), &Found::score);
    found.resize(most_kept);
    for (const Found& each : found) {
      scores.push_back(each.score);
      labels.push_back(each.label);
      positions.push_back(each.position);
    }
  }
  return {make_vector(scores), make_vector(labels), make_vector(positions)};
}

}  // namespace

std::vector<Operator> suppression_operators() {
  return {
      {"NonMaxSuppression",
       "boxes:real scores:real max_output_boxes_per_class?:index iou_threshold?:real "
       "score_threshold?:real",
       "selected_indices", "center_point_box:flag", non_max_suppression_types, non_max_suppression,
       Dependence::shapes_from_data},
      {"Suppress", "boxes:real scores:real most_kept!:index most_overlap?:real least_score?:real",
       "kept counts?", "center_point_box:flag candidates:int", suppress_types, suppress},
      {"BestBoxes", "boxes:real scores:real", "best_scores classes positions",
       "most_kept:int candidates:int background:int most_overlap:float least_score:float",
       best_boxes_types, best_boxes},
  };
}

}  // namespace ingot::ops
