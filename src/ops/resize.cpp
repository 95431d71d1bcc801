// The sizes of a Resize. Scales are float32, as in the frameworks that export models, so that sizes
// round alike.
#include "ops/resize.h"

#include <array>
#include <bit>
#include <cmath>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

using Numbers = std::span<const int64_t>;

enum ResizeInput : size_t { kImage, kRoi, kScales, kSizes };

bool is_given(const ShapeCall& call, size_t input) { return call.length(input) > 0; }

int64_t scaled_number(int64_t size, int64_t scale_bits, bool rounds_to_nearest) {
  const auto scale = static_cast<float>(real_from_bits(scale_bits));
  const float length = scale * static_cast<float>(size);
  if (!(scale > 0) || !(length < kLongestResampledAxis)) fail("cannot scale {} by {}", size, scale);
  return static_cast<int64_t>(rounds_to_nearest ? length + 0.5f : length);
}

Size scaled_size(Size size, Scalar scale, bool rounds_to_nearest) {
  const Size operands[] = {size, scale.bits(), rounds_to_nearest};
  const Size scaled = derive("scaled", operands, Sign::never_negative,
                             [](Numbers x) { return scaled_number(x[0], x[1], x[2] != 0); });
  // A whole scale multiplies exactly, so that its product can cancel later.
  const bool is_whole = scale.is_whole() && surely_less(0, scale.whole());
  return is_whole ? size * scale.whole() : scaled;
}

void check_resizable(Size input, Size output) {
  const bool is_outside_limits =
      surely_less(output, 0) || surely_less(kLongestResampledAxis, output);
  if (is_outside_limits || (input.is(0) && surely_less(0, output)))
    fail("cannot resize {} to {}", to_string(Sizes{input}), output.number());
}

/// From the input's and the output's size of each axis in turn, the bits of the least or the
/// largest scale.
template <bool kIsLeast>
int64_t extreme_scale(Numbers sizes) {
  std::vector<float> scales;
  for (size_t i = 0; i < sizes.size(); i += 2)
    scales.push_back(sizes[i] > 0 ? static_cast<float>(sizes[i + 1]) / static_cast<float>(sizes[i])
                                  : 1);
  const double scale = kIsLeast ? std::ranges::min(scales) : std::ranges::max(scales);
  return std::bit_cast<int64_t>(scale);
}

/// Gives all the named axes one scale, with which none is larger, or none smaller, than was asked.
void keep_aspect_ratio(const std::string& policy, const std::vector<size_t>& named,
                       std::vector<ResizedAxis>& axes) {
  Sizes sizes;
  for (const size_t axis : named) sizes.insert(sizes.end(), {axes[axis].input, axes[axis].output});
  const SizeFormula formula = policy == "not_larger" ? extreme_scale<true> : extreme_scale<false>;
  const Scalar scale = Scalar::of_bits(derive(policy, sizes, Sign::any, formula));
  for (const size_t axis : named) {
    axes[axis].scale = scale;
    axes[axis].output = scaled_size(axes[axis].input, scale, true);
  }
}

void read_region(const ShapeCall& call, const std::vector<size_t>& named,
                 std::vector<ResizedAxis>& axes) {
  const bool crops = call.text("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  if (!crops || call.varies(kRoi) || !is_given(call, kRoi)) return;
  call.expect_shape(kRoi, {2 * std::ssize(named)});
  const std::vector<float> region = to_vector<float>(call.value(kRoi));
  if (!std::ranges::all_of(region, [](float x) { return std::isfinite(x); }))
    fail("the region is not finite");
  for (size_t i = 0; i < named.size(); ++i) {
    axes[named[i]].start = region[i];
    axes[named[i]].end = region[named.size() + i];
  }
}

}  // namespace

std::vector<ResizedAxis> resized_axes(const ShapeCall& call) {
  std::vector<ResizedAxis> axes;
  for (const Size size : call.sizes(kImage)) {
    check_resizable(size, size);
    axes.push_back({size, size});
  }
  const auto named = call.node.has("axes") ? resolve_axes(call.ints("axes"), axes.size())
                                           : axis_range(0, axes.size());
  if (is_given(call, kScales) == is_given(call, kSizes)) fail("it needs either scales or sizes");
  read_region(call, named, axes);

  if (is_given(call, kScales)) {
    call.expect_shape(kScales, {std::ssize(named)});
    const Scalars scales = call.scalars(kScales);
    for (size_t i = 0; i < named.size(); ++i) {
      ResizedAxis& axis = axes[named[i]];
      axis.scale = scales[i];
      axis.output = scaled_size(axis.input, scales[i], false);
    }
    return axes;
  }

  call.expect_shape(kSizes, {std::ssize(named)});
  const Sizes sizes = call.listed_sizes(kSizes);
  for (size_t i = 0; i < named.size(); ++i) {
    ResizedAxis& axis = axes[named[i]];
    check_resizable(axis.input, sizes[i]);
    axis.output = sizes[i];
  }
  const std::string policy = call.text("keep_aspect_ratio_policy", "stretch");
  if (policy != "stretch") keep_aspect_ratio(policy, named, axes);
  return axes;
}

Sizes resized_sizes(const ShapeCall& call) {
  if (call.type(kImage) == DataType::boolean && call.text("mode", "nearest") != "nearest")
    fail("booleans cannot be interpolated");
  Sizes sizes;
  for (const ResizedAxis& axis : resized_axes(call)) sizes.push_back(axis.output);
  return sizes;
}

}  // namespace ingot::ops
