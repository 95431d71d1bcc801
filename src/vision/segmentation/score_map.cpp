#include "vision/segmentation/score_map.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "vision/pipeline/node_writer.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

const std::string kClasses = "ingot/classes";
/// The last value of 16 bits marks a position whose scores are not numbers.
constexpr int64_t kNoClass = 65535;

/// Whether the input, shrunk by one factor, has these sides. Strides round each on its own.
bool covers(Sides sides, Sides input) {
  const int64_t mismatch = std::abs(sides.width * input.height - sides.height * input.width);
  return mismatch <= std::max(input.width, input.height);
}

bool has_channels_last(const Shape& shape, Sides input, int64_t labels) {
  const Sides if_first{shape[3], shape[2]};
  const Sides if_last{shape[2], shape[1]};
  if (if_first == input || if_last == input) return if_first != input;
  if (covers(if_first, input) != covers(if_last, input)) return covers(if_last, input);
  return shape[3] == labels && shape[1] != labels;
}

/// One value a position is a class if all are whole numbers. Otherwise it is the probability of
/// class 1, or its logit.
void classes_from_values(std::span<const float> values, std::vector<uint16_t>& classes) {
  const auto is_class = [](float x) { return x >= 0 && x < kNoClass && x == std::floor(x); };
  const auto is_probability = [](float x) { return x >= 0 && x <= 1; };
  const bool are_classes = std::ranges::all_of(values, is_class);
  const float middle = std::ranges::all_of(values, is_probability) ? 0.5f : 0;
  for (const float value : values) {
    const uint16_t chosen = are_classes ? static_cast<uint16_t>(value) : value > middle;
    classes.push_back(std::isnan(value) ? kNoClass : chosen);
  }
}

/// For each pixel along one axis of the source, the cell under its centre.
std::vector<int64_t> cells_along(int64_t size, Extent extent, int64_t cells) {
  std::vector<int64_t> under;
  for (int64_t pixel = 0; pixel < size; ++pixel) {
    // This is the centre's position in the input, times twice the size.
    const int64_t position = (2 * pixel + 1) * extent.scaled - 2 * size * extent.first;
    under.push_back(position * cells / (2 * size * extent.kept));
  }
  return under;
}

}  // namespace

ScoreMap::ScoreMap(const Binding& output, Sides input, size_t labels)
    : output_(output), input_(input) {
  const Shape& shape = output.shape;
  if (shape.size() == 3) sides_ = {shape[2], shape[1]};
  if (shape.size() == 4) {
    is_channels_last_ = has_channels_last(shape, input, static_cast<int64_t>(labels));
    channels_ = shape[is_channels_last_ ? 3 : 1];
    sides_ = is_channels_last_ ? Sides{shape[2], shape[1]} : Sides{shape[3], shape[2]};
  }
  const bool has_positions = sides_.width > 0 && sides_.height > 0 && sides_ != Sides{1, 1};
  const bool is_table = shape.size() == 3 && !covers(sides_, input);
  if (!has_positions || is_table || channels_ < 1 || channels_ > kNoClass)
    fail("output '{}' is {}, which is not a class or scores for each position of the image",
         output.name, ingot::to_string(shape));
}

Tail ScoreMap::tail() const {
  if (channels_ == 1) return {.kept = {output_.name}};
  NodeWriter out;
  Shape one = output_.shape;
  one[0] = 1;
  Value scores = out.reshape(out.first_of(output_), one);
  if (is_channels_last_) scores = out.transpose(scores, {0, 3, 1, 2});
  if (sides_.width < input_.width)
    scores =
        out.add("Resize", {scores, {}, {}, out.ints({1, channels_, input_.height, input_.width})},
                {{"mode", "linear"}});
  const Value best = out.along(1, "ArgMax", {scores});
  const Value is_lost = out.add("IsNaN", {out.add("ReduceMax", {scores, out.ints({1})})});
  const Value classes = out.add("Where", {is_lost, out.ints({kNoClass}), best});
  out.set_output(out.cast(classes, DataType::int32), kClasses);
  return {std::move(out.network)};
}

ClassMap ScoreMap::read(const Tensors& results) const {
  ClassMap map{static_cast<int>(sides_.width), static_cast<int>(sides_.height)};
  if (channels_ == 1) {
    const Tensor values = results.at(output_.name).cast(DataType::float32);
    classes_from_values({values.data<float>(), static_cast<size_t>(map.width) * map.height},
                        map.classes);
  } else {
    const Tensor& best = results.at(kClasses);
    map = {static_cast<int>(best.shape()[3]), static_cast<int>(best.shape()[2])};
    map.classes.assign(best.data<int32_t>(), best.data<int32_t>() + best.size());
  }
  if (std::ranges::count(map.classes, kNoClass) > 0)
    fail("output '{}' holds NaN; the model may overflow at this precision", output_.name);
  return map;
}

ClassMap in_source(const ClassMap& over_input, const Fit& fit) {
  ClassMap map{static_cast<int>(fit.source.width), static_cast<int>(fit.source.height)};
  map.classes.resize(fit.source.width * fit.source.height);
  const std::vector<int64_t> columns = cells_along(map.width, fit.columns, over_input.width);
  uint16_t* to = map.classes.data();
  for (const int64_t row : cells_along(map.height, fit.rows, over_input.height)) {
    const uint16_t* from = &over_input.classes[row * over_input.width];
    for (const int64_t column : columns) *to++ = from[column];
  }
  return map;
}

}  // namespace ingot::vision
