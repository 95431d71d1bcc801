// Which input elements make each output element of a Resize.
#include <cmath>

#include "ops/arrays.h"
#include "ops/resize.h"

namespace ingot::ops {
namespace {

/// Scales are float32, as in the frameworks that export models, so that sizes round the same way.
struct Axis {
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  /// The output's length before it is rounded.
  float length = 0;
  /// The part to crop, as fractions of the input.
  float start = 0;
  float end = 1;
  /// Whether the scale stands for the exact ratio of the two sizes.
  bool is_sized = false;
};

std::string mapping_of(const Call& call) {
  return call.text("coordinate_transformation_mode", "half_pixel");
}

std::vector<Axis> axes_of(const Call& call) {
  std::vector<Axis> axes;
  for (const ResizedAxis& resized : resized_axes(call)) {
    Axis axis{.input = resized.input.number(),
              .output = resized.output.number(),
              .is_sized = !resized.scale};
    if (resized.scale) {
      axis.scale = static_cast<float>(real_from_bits(resized.scale->bits().number()));
      axis.length = axis.scale * static_cast<float>(axis.input);
    } else {
      axis.length = static_cast<float>(axis.output);
      if (axis.input > 0) axis.scale = axis.length / static_cast<float>(axis.input);
    }
    axis.start = resized.start;
    axis.end = resized.end;
    axes.push_back(axis);
  }
  return axes;
}

/// Where in the input the output's element `index` lies.
float source_of(std::string_view mapping, const Axis& axis, int64_t index) {
  const auto x = static_cast<float>(index);
  const auto last = static_cast<float>(axis.input - 1);
  if (mapping == "asymmetric") return x / axis.scale;
  if (mapping == "align_corners") return axis.output == 1 ? 0 : x * last / (axis.length - 1);
  if (mapping == "pytorch_align_corners")
    return axis.output == 1 ? 0 : x * last / static_cast<float>(axis.output - 1);
  if (mapping == "tf_half_pixel_for_nn") return (x + 0.5f) / axis.scale;
  if (mapping == "tf_crop_and_resize") {
    if (axis.output == 1) return (axis.start + axis.end) / 2 * last;
    return axis.start * last +
           x * (axis.end - axis.start) * last / static_cast<float>(axis.output - 1);
  }
  if (mapping == "pytorch_half_pixel" && axis.output == 1) return 0;
  if (mapping != "half_pixel_symmetric") return (x + 0.5f) / axis.scale - 0.5f;
  const float shift = (last + 1) / 2 * (1 - static_cast<float>(axis.output) / axis.length);
  return static_cast<float>(shift + (x + 0.5) / axis.scale - 0.5);
}

/// The same for a sized axis, as one division of whole numbers, which keeps a tie exact.
double exact_source_of(std::string_view mapping, const Axis& axis, int64_t index) {
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  if (mapping == "asymmetric") return x * input / output;
  if (mapping == "tf_half_pixel_for_nn") return (2 * x + 1) * input / (2 * output);
  if (mapping.ends_with("align_corners")) return output == 1 ? 0 : x * (input - 1) / (output - 1);
  if (mapping == "pytorch_half_pixel" && output == 1) return 0;
  return ((2 * x + 1) * input - output) / (2 * output);
}

/// A scale such as 0.3 is not exact in float32, and so just misses the middle between two pixels.
double snapped_to_tie(double place) {
  constexpr double kReach = 1e-6;  // as in ONNX Runtime
  const double middle = std::floor(place) + 0.5;
  return std::abs(place - middle) <= kReach ? middle : place;
}

double rounded(std::string_view rounding, const Axis& axis, double place) {
  if (rounding == "ceil_if_shrinking") return axis.scale < 1 ? std::ceil(place) : std::floor(place);
  if (rounding == "floor") return std::floor(place);
  if (rounding == "ceil") return std::ceil(place);
  if (rounding == "round_prefer_ceil") return std::floor(place + 0.5);
  return std::ceil(place - 0.5);
}

int32_t nearest(std::string_view rounding, const Axis& axis, double place) {
  const auto last = static_cast<double>(axis.input - 1);
  return static_cast<int32_t>(std::clamp(rounded(rounding, axis, place), 0.0, last));
}

/// A tent, or Keys's cubic. To antialias, it is stretched over all the input that one output stands
/// for.
class Interpolator {
 public:
  Interpolator(const Call& call, const Axis& axis)
      : is_cubic_(call.text("mode", "") == "cubic"),
        excludes_outside_(call.flag("exclude_outside")),
        a_(call.real("cubic_coeff_a", -0.75f)),
        squeeze_(call.flag("antialias") ? std::min(axis.scale, 1.0f) : 1),
        reach_(static_cast<int64_t>(std::ceil((is_cubic_ ? 2 : 1) / squeeze_))),
        last_(axis.input - 1) {}

  int64_t count() const { return 2 * reach_; }

  void append(Taps& taps, float source) const {
    const int64_t first = static_cast<int64_t>(std::floor(source)) - reach_ + 1;
    double total = 0;
    for (int64_t i = first; i < first + count(); ++i) total += weight(i, source);
    for (int64_t i = first; i < first + count(); ++i) {
      taps.indices.push_back(static_cast<int32_t>(std::clamp<int64_t>(i, 0, last_)));
      taps.weights.push_back(static_cast<float>(weight(i, source) / total));
    }
  }

 private:
  double weight(int64_t index, double source) const {
    if (excludes_outside_ && (index < 0 || index > last_)) return 0;
    const double x = std::abs(static_cast<double>(index) - source) * squeeze_;
    return is_cubic_ ? cubic_weight(x, a_) : std::max(1 - x, 0.0);
  }

  bool is_cubic_;
  bool excludes_outside_;
  double a_;
  double squeeze_;
  int64_t reach_;
  int64_t last_;
};

bool keeps_its_pixels(const Axis& axis) {
  return axis.output == axis.input && axis.start == 0 && axis.end == 1;
}

Taps taps_along(const Call& call, const Axis& axis) {
  if (axis.scale == 1 && keeps_its_pixels(axis)) return {};
  if (axis.output == 0) return {.count = 1};
  const std::string mapping = mapping_of(call);
  const std::string rounding = call.text("nearest_mode", "round_prefer_floor");
  const bool is_nearest = call.text("mode", "nearest") == "nearest";
  const bool is_exact = axis.is_sized && mapping != "tf_crop_and_resize";
  const auto last = static_cast<float>(axis.input - 1);
  const Interpolator interpolator(call, axis);
  Taps taps{.count = is_nearest ? 1 : interpolator.count()};
  for (int64_t i = 0; i < axis.output; ++i) {
    const float source = source_of(mapping, axis, i);
    const bool is_outside = mapping == "tf_crop_and_resize" && !(source >= 0 && source <= last);
    const float inside = is_outside ? 0 : source;
    if (is_nearest) {
      const double place = is_exact ? exact_source_of(mapping, axis, i) : snapped_to_tie(inside);
      taps.indices.push_back(nearest(rounding, axis, place));
    } else {
      interpolator.append(taps, inside);
    }
    if (is_outside) taps.indices[i * taps.count] = Taps::kOutside;
  }
  return taps;
}

}  // namespace

double cubic_weight(double distance, double a) {
  const double x = distance;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

std::vector<Taps> resize_taps(const Call& call) {
  const std::vector<Axis> axes = axes_of(call);
  // PyTorch and ONNX Runtime copy an image that keeps its shape, also under a scale just above 1.
  if (std::ranges::all_of(axes, keeps_its_pixels)) return std::vector<Taps>(axes.size());
  std::vector<Taps> taps;
  for (const Axis& axis : axes) taps.push_back(taps_along(call, axis));
  return taps;
}

}  // namespace ingot::ops
