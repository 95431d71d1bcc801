// The layers of Caffe's SSD fork that ONNX has no operator for. Boxes are (left, top, right,
// bottom), as fractions of the image.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

using Floats = std::vector<float>;
using Corners = std::array<float, 4>;

/// The width and height, in pixels, of each box that is placed on every cell.
std::vector<std::array<float, 2>> prior_sizes(const Node& node) {
  const Floats& least = node.get<Floats>("min_sizes");
  const Floats most = node.get<Floats>("max_sizes", {});
  const Floats ratios = node.get<Floats>("aspect_ratios", {});
  if (least.empty() || (!most.empty() && most.size() != least.size()))
    fail("it has {} min_sizes and {} max_sizes, but needs one or more, and as many or none",
         least.size(), most.size());
  for (const Floats* values : {&least, &most, &ratios})
    if (values->size() > 256 ||
        !std::ranges::all_of(*values, [](float value) { return value > 0; }))
      fail("sizes and aspect ratios must be positive, and at most 256 of each");
  std::vector<std::array<float, 2>> sizes;
  for (size_t i = 0; i < least.size(); ++i) {
    sizes.push_back({least[i], least[i]});
    if (!most.empty())
      sizes.push_back({std::sqrt(least[i] * most[i]), std::sqrt(least[i] * most[i])});
    for (const float ratio : ratios)
      sizes.push_back({least[i] * std::sqrt(ratio), least[i] / std::sqrt(ratio)});
  }
  return sizes;
}

/// From the height and width of a feature map and of the image, to a row of boxes and a row of
/// their variances.
Types prior_box_types(const ShapeCall& call) {
  for (const size_t input : {0, 1}) {
    call.expect_shape(input, {2});
    for (const Size side : call.listed_sizes(input))
      if (surely_less(side, 1)) call.reject(input, "hold a positive height and width");
  }
  if (call.node.get<Floats>("variances").size() != 4) fail("it needs 4 variances");
  if (call.node.get<Floats>("steps", {0, 0}).size() != 2) fail("it needs 2 steps");
  const Sizes cells = call.listed_sizes(0);
  const int64_t boxes_per_cell = std::ssize(prior_sizes(call.node));
  return {{DataType::float32, {1, 2, count_of({cells[0], cells[1], boxes_per_cell, 4})}}};
}

Results prior_box(const Call& call) {
  const Ints cells = call.ints(0);
  const Floats image = to_vector<float>(call.value(1));
  const Floats& variances = call.node.get<Floats>("variances");
  Floats steps = call.node.get<Floats>("steps", {0, 0});
  if (steps[0] == 0 || steps[1] == 0) steps = {image[0] / cells[0], image[1] / cells[1]};
  const float offset = call.real("offset", 0.5f);
  const auto sizes = prior_sizes(call.node);

  Floats values;
  for (int64_t cell = 0; cell < cells[0] * cells[1]; ++cell) {
    const int64_t row = cell / cells[1];
    const int64_t column = cell % cells[1];
    const float y = (row + offset) * steps[0];
    const float x = (column + offset) * steps[1];
    for (const auto [width, height] : sizes)
      values.insert(values.end(), {(x - width / 2) / image[1], (y - height / 2) / image[0],
                                   (x + width / 2) / image[1], (y + height / 2) / image[0]});
  }
  if (call.flag("clip"))
    for (float& value : values) value = std::clamp(value, 0.0f, 1.0f);
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(variances[i % 4]);
  return {make_vector(values)};
}

struct Detection {
  int64_t label;
  float score;
  Corners box;
};

float overlap(const Corners& a, const Corners& b) {
  const auto area = [](const Corners& box) {
    return std::max(box[2] - box[0], 0.0f) * std::max(box[3] - box[1], 0.0f);
  };
  const float shared = area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/// Sorts by falling score, and keeps the first `count`, or all if that is negative.
void keep_best(std::vector<Detection>& detections, int64_t count) {
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  if (count >= 0 && count < std::ssize(detections)) detections.resize(count);
}

/// How many sets of offsets each prior box has.
int64_t box_set_count(const ShapeCall& call) {
  return call.flag("share_location", true) ? 1 : call.count("num_classes");
}

/// A row is (image, label, score, box). There is room for the most that can be found; spare rows
/// have the image -1.
Types detection_types(const ShapeCall& call) {
  const int64_t classes = call.count("num_classes");
  const int64_t box_sets = box_set_count(call);
  for (const size_t input : {0, 1, 2}) call.expect_least_rank(input, input == 2 ? 3 : 1);
  const std::string coding = call.text("code_type", "corner");
  if (coding != "corner" && coding != "center_size" && coding != "corner_size")
    fail("code_type is '{}', but must be corner, center_size or corner_size", coding);

  const Size images = call.sizes(0)[0];
  const Size priors = call.sizes(2)[2] / 4;
  if (call.sizes(2)[0].is(0) || surely_differ(count_of(tail(call.sizes(2), 1)), 2 * 4 * priors))
    call.reject(2, "be a row of boxes and a row of variances");
  if (surely_differ(count_of(call.sizes(0)), count_of({images, priors, box_sets, 4})))
    call.reject(0, fmt::format("hold {} offsets for each of {} priors", 4 * box_sets,
                               to_string(Sizes{priors})));
  if (surely_differ(count_of(call.sizes(1)), count_of({images, priors, classes})))
    call.reject(
        1, fmt::format("hold {} scores for each of {} priors", classes, to_string(Sizes{priors})));

  const int64_t top_k = call.integer("top_k", -1);
  const int64_t keep_top_k = call.integer("keep_top_k", -1);
  const Size per_class = top_k >= 0 ? min(top_k, priors) : priors;
  const Size per_image = keep_top_k >= 0 ? keep_top_k : classes * per_class;
  return {{call.type(0), {1, 1, count_of({images, per_image}), 7}}};
}

/// Turns offsets from prior boxes, and a score for each box and class, into each image's best
/// boxes.
class Detector {
 public:
  explicit Detector(const Call& call)
      : call_(call),
        classes_(call.count("num_classes")),
        box_sets_(box_set_count(call)),
        images_(call.shape(0)[0]),
        priors_(call.shape(2)[2] / 4),
        coding_(call.text("code_type", "corner")),
        variance_is_applied_(call.flag("variance_encoded_in_target")) {}

  Results run() {
    offsets_ = to_vector<float>(call_.value(0));
    scores_ = to_vector<float>(call_.value(1));
    prior_boxes_ = to_vector<float>(call_.value(2));
    Floats rows;
    for (int64_t image = 0; image < images_; ++image) {
      std::vector<Detection> found;
      for (int64_t label = 0; label < classes_; ++label)
        if (label != call_.integer("background_label_id", 0))
          suppress(candidates(image, label), found);
      keep_best(found, call_.integer("keep_top_k", -1));
      std::ranges::stable_sort(found, std::less(), &Detection::label);
      for (const auto& [label, score, box] : found)
        rows.insert(rows.end(), {static_cast<float>(image), static_cast<float>(label), score,
                                 box[0], box[1], box[2], box[3]});
    }
    while (std::ssize(rows) < element_count(call_.output_shape()))
      rows.insert(rows.end(), {-1, 0, 0, 0, 0, 0, 0});
    return {make_vector(rows)};
  }

 private:
  std::vector<Detection> candidates(int64_t image, int64_t label) const {
    const float threshold =
        call_.real("confidence_threshold", -std::numeric_limits<float>::infinity());
    std::vector<Detection> list;
    for (int64_t prior = 0; prior < priors_; ++prior) {
      const int64_t place = image * priors_ + prior;
      if (const float score = scores_[place * classes_ + label]; score > threshold)
        list.push_back(
            {label, score, decode(prior, &offsets_[(place * box_sets_ + label % box_sets_) * 4])});
    }
    keep_best(list, call_.integer("top_k", -1));
    return list;
  }

  Corners decode(int64_t prior, const float* offset) const {
    const float* corners = &prior_boxes_[4 * prior];
    const float* variances = corners + 4 * priors_;
    const auto shift = [&](int i) {
      return variance_is_applied_ ? offset[i] : offset[i] * variances[i];
    };
    Corners box{};
    for (const int low : {0, 1}) {
      const int high = low + 2;
      const float size = corners[high] - corners[low];
      if (coding_ == "center_size") {
        const float centre = (corners[low] + corners[high]) / 2 + shift(low) * size;
        box[low] = centre - std::exp(shift(high)) * size / 2;
        box[high] = centre + std::exp(shift(high)) * size / 2;
      } else {
        for (const int i : {low, high})
          box[i] = corners[i] + shift(i) * (coding_ == "corner_size" ? size : 1);
      }
    }
    return box;
  }

  /// Appends to `found` each candidate that does not overlap a better one too much.
  void suppress(const std::vector<Detection>& candidates, std::vector<Detection>& found) const {
    const size_t first = found.size();
    const float eta = call_.real("eta", 1);
    float limit = call_.real("nms_threshold", 0.3f);
    for (const Detection& candidate : candidates) {
      const auto hides = [&](const Detection& kept) {
        return overlap(kept.box, candidate.box) > limit;
      };
      if (std::ranges::any_of(std::span(found).subspan(first), hides)) continue;
      found.push_back(candidate);
      if (eta < 1 && limit > 0.5f) limit *= eta;
    }
  }

  const Call& call_;
  int64_t classes_;
  int64_t box_sets_;
  int64_t images_;
  int64_t priors_;
  std::string coding_;
  bool variance_is_applied_;
  Floats offsets_;
  Floats scores_;
  Floats prior_boxes_;
};

}  // namespace

std::vector<Operator> ssd_operators() {
  return {
      {"PriorBox", "feature_size!:int64 image_size!:int64", "priors",
       "min_sizes:floats max_sizes:floats aspect_ratios:floats variances:floats steps:floats "
       "offset:float clip:flag",
       prior_box_types, prior_box},
      {"DetectionOutput", "offsets:real scores:real priors:real", "detections",
       "num_classes:int share_location:flag background_label_id:int code_type:string "
       "variance_encoded_in_target:flag "
       "confidence_threshold:float nms_threshold:float eta:float top_k:int keep_top_k:int",
       detection_types, [](const Call& call) { return Detector(call).run(); }},
  };
}

}  // namespace ingot::ops
