#include "ops/arrays.h"
#include "ops/resize.h"

namespace ingot {
namespace ops {
namespace {

/// What is added before and after an axis; a negative amount is cut off.
struct Margins {
  int64_t before = 0, after = 0;
};

std::vector<Margins> margins_of(const Call& call) {
  const auto axes = call.has(3) ? resolve_axes(call.ints(3), call.rank(0)) : axis_range(0, call.rank(0));
  call.expect_shape(1, {2 * std::ssize(axes)});
  const Ints pads = call.ints(1);
  for (const int64_t pad : pads)
    if (pad < -kLongestResampledAxis || pad > kLongestResampledAxis) fail("a pad of {} is too large", pad);
  std::vector<Margins> margins(call.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) margins[axes[i]] = {pads[i], pads[axes.size() + i]};
  return margins;
}

/// How much of an axis is left once negative margins are cut off.
int64_t kept_size(int64_t size, const Margins& margins) {
  return size + std::min<int64_t>(margins.before, 0) + std::min<int64_t>(margins.after, 0);
}

Types checked_resampling(const Call& call, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != call.shape(0)[axis] && std::max(shape[axis], call.shape(0)[axis]) > kLongestResampledAxis)
      fail("axis {} is too long to go from {} to {}", axis, to_string(call.shape(0)), to_string(shape));
  return {{call.type(0), shape}};
}

Types pad_types(const Call& call) {
  if (call.has(2) && element_count(call.shape(2)) > 0) call.expect_one_element(2);
  const std::vector<Margins> margins = margins_of(call);
  Shape shape = call.shape(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = margins[axis];
    const bool copies = call.text("mode", "constant") != "constant" && (before > 0 || after > 0);
    if (shape[axis] + before + after < 0 || (copies && kept_size(shape[axis], margins[axis]) < 1))
      fail("cannot pad axis {} of {} by {} and {}", axis, to_string(call.shape(0)), before, after);
    shape[axis] += before + after;
  }
  return checked_resampling(call, shape);
}

int64_t modulo(int64_t value, int64_t period) { return (value % period + period) % period; }

/// The element of [0, size) that stands in for `index`, which is outside.
int64_t stand_in(std::string_view mode, int64_t index, int64_t size) {
  if (mode == "wrap") return modulo(index, size);
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t phase = modulo(index, 2 * (size - 1));
  return phase < size ? phase : 2 * (size - 1) - phase;
}

Taps padding_taps(std::string_view mode, int64_t size, const Margins& margins) {
  if (margins.before == 0 && margins.after == 0) return {};
  const int64_t first = std::max<int64_t>(-margins.before, 0), kept = kept_size(size, margins);
  Taps taps{.count = 1};
  for (int64_t i = -margins.before; i < size + margins.after; ++i) {
    const bool is_inside = i >= 0 && i < size;
    taps.indices.push_back(is_inside            ? i
                           : mode == "constant" ? Taps::kOutside
                                                : first + stand_in(mode, i - first, kept));
  }
  return taps;
}

Types tile_types(const Call& call) {
  call.expect_shape(1, {std::ssize(call.shape(0))});
  Shape shape = call.ints(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = element_count({shape[axis], call.shape(0)[axis]});
  return checked_resampling(call, shape);
}

Types resize_types(const Call& call) { return {{call.type(0), resized_shape(call)}}; }

Tensor interpolated(const Tensor& x, size_t axis, const Taps& taps) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(taps.indices) / taps.count;
  const Tensor from = to_rows(x.cast(DataType::float64), {axis}), to(DataType::float64, {from.shape()[0], shape[axis]});
  for (int64_t line = 0; line < to.shape()[0]; ++line) {
    const std::span<double> source = row<double>(from, line);
    size_t tap = 0;
    for (double& sum : row<double>(to, line))
      for (int64_t i = 0; i < taps.count; ++i, ++tap)
        if (taps.indices[tap] != Taps::kOutside) sum += taps.weights[tap] * source[taps.indices[tap]];
  }
  return from_rows(to, shape, {axis});
}

Results resample(const Call& call, const Tensor& fill) {
  const std::vector<Taps> axes = taps_of(call.node, call.inputs);
  Tensor x = call.value(0);
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (axes[axis].count > 1) x = interpolated(x, axis, axes[axis]);
  if (is_floating(x.type()) && !is_floating(call.type(0))) x = compute("Round", {x});
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Taps& taps = axes[axis];
    if (taps.count == 0) continue;
    Ints indices;
    for (int64_t i = 0; i < call.output_shape()[axis]; ++i) {
      const int32_t first = taps.indices[i * taps.count];
      indices.push_back(taps.count == 1 || first == Taps::kOutside ? first : i);
    }
    x = taken(x, axis, indices, fill.cast(x.type()));
  }
  return {x};
}

Results pad(const Call& call) {
  return resample(call, call.has(2) && call.value(2).size() > 0 ? call.value(2) : make_scalar(0));
}
Results tile(const Call& call) { return resample(call, make_scalar(0)); }
Results resize(const Call& call) { return resample(call, make_scalar(call.real("extrapolation_value", 0))); }

Types center_crop_pad_types(const Call& call) {
  const auto axes = call.node.has("axes") ? resolve_axes(call.ints("axes"), call.rank(0)) : axis_range(0, call.rank(0));
  call.expect_shape(1, {std::ssize(axes)});
  const Ints sizes = call.ints(1);
  Shape shape = call.shape(0);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  return checked_resampling(call, shape);
}

Results center_crop_pad(const Call& call) {
  Ints before, after;
  for (size_t axis = 0; axis < call.rank(0); ++axis) {
    const int64_t growth = call.output_shape()[axis] - call.shape(0)[axis];
    before.push_back(growth / 2);
    after.push_back(growth - growth / 2);
  }
  return {compute("Pad", {call.value(0), make_vector(joined(before, after))})};
}

}  // namespace

std::vector<Operator> resampling_operators() {
  return {
      {"Resize", "X:any roi?!:real scales?!:real sizes?!:index", "Y",
       "antialias:flag axes:ints coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
       "align_corners|pytorch_align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
       "cubic_coeff_a:float exclude_outside:flag "
       "extrapolation_value:float keep_aspect_ratio_policy:stretch|not_larger|not_smaller mode:nearest|linear|cubic "
       "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil|ceil_if_shrinking",
       resize_types, resize},
      {"Pad", "data:any pads!:index constant_value?:any axes?!:index", "output", "mode:constant|reflect|edge|wrap",
       pad_types, pad},
      {"Tile", "input:any repeats!:index", "output", "", tile_types, tile},
      {"CenterCropPad", "input:any shape!:index", "output", "axes:ints", center_crop_pad_types, center_crop_pad},
  };
}

}  // namespace ops

std::vector<Taps> taps_of(const Node& node, std::span<const Operand> inputs) {
  const ops::Call call{node, inputs};
  if (node.op == "Resize") return ops::resize_taps(call);
  const Shape& shape = call.shape(0);
  std::vector<Taps> taps;
  if (node.op == "Tile") {
    const ops::Ints repeats = call.ints(1);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      taps.push_back(ops::padding_taps("wrap", shape[axis], {0, (repeats[axis] - 1) * shape[axis]}));
  } else {
    const std::vector<ops::Margins> margins = ops::margins_of(call);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      taps.push_back(ops::padding_taps(call.text("mode", "constant"), shape[axis], margins[axis]));
  }
  return taps;
}

}  // namespace ingot
