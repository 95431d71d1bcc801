#include "ops/arrays.h"
#include "ops/resize.h"

namespace ingot {
namespace ops {
namespace {

/// What is added before and after an axis; a negative amount is cut off.
struct Margins {
  Size before;
  Size after;
};

std::vector<Margins> margins_of(const ShapeCall& call) {
  const auto axes =
      call.has(3) ? resolve_axes(call.ints(3), call.rank(0)) : axis_range(0, call.rank(0));
  call.expect_shape(1, {2 * std::ssize(axes)});
  const Sizes pads = call.listed_sizes(1);
  for (const Size pad : pads)
    if (surely_less(pad, -kLongestResampledAxis) || surely_less(kLongestResampledAxis, pad))
      fail("a pad of {} is too large", pad.number());
  std::vector<Margins> margins(call.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) margins[axes[i]] = {pads[i], pads[axes.size() + i]};
  return margins;
}

/// How much of an axis is left once negative margins are cut off.
Size kept_size(Size size, const Margins& margins) {
  return size + min(margins.before, 0) + min(margins.after, 0);
}

Types checked_resampling(const ShapeCall& call, const Sizes& sizes) {
  const Sizes& input = call.sizes(0);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    if (surely_differ(sizes[axis], input[axis]) &&
        surely_less(kLongestResampledAxis, max(sizes[axis], input[axis])))
      fail("axis {} is too long to go from {} to {}", axis, to_string(input), to_string(sizes));
  return {{call.type(0), sizes}};
}

Types pad_types(const ShapeCall& call) {
  if (call.has(2) && !count_of(call.sizes(2)).is(0)) call.expect_one_element(2);
  if (call.varies(3)) return {{call.type(0), call.unknown_sizes(call.rank(0))}};
  const std::vector<Margins> margins = margins_of(call);
  const bool copies_pixels = call.text("mode", "constant") != "constant";
  Sizes sizes = call.sizes(0);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto [before, after] = margins[axis];
    const Size padded = sizes[axis] + before + after;
    const bool grows = surely_less(0, before) || surely_less(0, after);
    const bool lacks_pixels =
        copies_pixels && grows && surely_less(kept_size(sizes[axis], margins[axis]), 1);
    if (surely_less(padded, 0) || lacks_pixels)
      fail("cannot pad axis {} of {} by {} and {}", axis, to_string(call.sizes(0)), before.factor(),
           after.factor());
    sizes[axis] = padded;
  }
  return checked_resampling(call, sizes);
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
  const int64_t before = margins.before.number();
  const int64_t after = margins.after.number();
  if (before == 0 && after == 0) return {};
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = kept_size(size, margins).number();
  Taps taps{.count = 1};
  for (int64_t i = -before; i < size + after; ++i) {
    const bool is_inside = i >= 0 && i < size;
    taps.indices.push_back(is_inside            ? i
                           : mode == "constant" ? Taps::kOutside
                                                : first + stand_in(mode, i - first, kept));
  }
  return taps;
}

Types tile_types(const ShapeCall& call) {
  call.expect_shape(1, {std::ssize(call.sizes(0))});
  const Sizes repeats = call.listed_sizes(1);
  Sizes sizes = call.sizes(0);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = count_of({repeats[axis], sizes[axis]});
  return checked_resampling(call, sizes);
}

Types resize_types(const ShapeCall& call) { return {{call.type(0), resized_sizes(call)}}; }

Tensor interpolated(const Tensor& x, size_t axis, const Taps& taps) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(taps.indices) / taps.count;
  const Tensor from = to_rows(x.cast(DataType::float64), {axis});
  const Tensor to(DataType::float64, {from.shape()[0], shape[axis]});
  for (int64_t line = 0; line < to.shape()[0]; ++line) {
    const std::span<double> source = row<double>(from, line);
    size_t tap = 0;
    for (double& sum : row<double>(to, line))
      for (int64_t i = 0; i < taps.count; ++i, ++tap)
        if (taps.indices[tap] != Taps::kOutside)
          sum += taps.weights[tap] * source[taps.indices[tap]];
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
Results resize(const Call& call) {
  return resample(call, make_scalar(call.real("extrapolation_value", 0)));
}

Types center_crop_pad_types(const ShapeCall& call) {
  const auto axes = call.node.has("axes") ? resolve_axes(call.ints("axes"), call.rank(0))
                                          : axis_range(0, call.rank(0));
  call.expect_shape(1, {std::ssize(axes)});
  const Sizes wanted = call.listed_sizes(1);
  Sizes sizes = call.sizes(0);
  for (size_t i = 0; i < axes.size(); ++i) sizes[axes[i]] = wanted[i];
  return checked_resampling(call, sizes);
}

Results center_crop_pad(const Call& call) {
  Ints before;
  Ints after;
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
       "antialias:flag axes:ints "
       "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
       "align_corners|pytorch_align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
       "cubic_coeff_a:float exclude_outside:flag "
       "extrapolation_value:float keep_aspect_ratio_policy:stretch|not_larger|not_smaller "
       "mode:nearest|linear|cubic "
       "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil|ceil_if_shrinking",
       resize_types, resize},
      {"Pad", "data:any pads!:index constant_value?:any axes?!:index", "output",
       "mode:constant|reflect|edge|wrap", pad_types, pad},
      {"Tile", "input:any repeats!:index", "output", "", tile_types, tile},
      {"CenterCropPad", "input:any shape!:index", "output", "axes:ints", center_crop_pad_types,
       center_crop_pad},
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
      taps.push_back(
          ops::padding_taps("wrap", shape[axis], {0, (repeats[axis] - 1) * shape[axis]}));
  } else if (node.op == "CenterCropPad") {
    const Shape wanted = infer_outputs(node, inputs).front().shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t growth = wanted[axis] - shape[axis];
      taps.push_back(ops::padding_taps("constant", shape[axis], {growth / 2, growth - growth / 2}));
    }
  } else {
    const std::vector<ops::Margins> margins = ops::margins_of(call);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      taps.push_back(ops::padding_taps(call.text("mode", "constant"), shape[axis], margins[axis]));
  }
  return taps;
}

}  // namespace ingot
