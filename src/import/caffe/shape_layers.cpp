#include <algorithm>
#include <limits>

#include "import/caffe/layers.h"

namespace ingot::caffe {
namespace {

/// Replaces the axes [first, last) by `sizes`, in which 0 keeps the size at that place and -1 takes
/// what is left.
Value replace_axes(Emitter& out, const Value& x, int64_t first, int64_t last, Ints sizes) {
  sizes.insert(sizes.begin(), first, 0);
  if (last == x.rank()) return out.reshape(x, {out.ints(sizes)});
  return out.reshape(x, {out.ints(sizes), out.sizes(x, last, x.rank())});
}

Values reshape(Emitter& out, const Values& in) {
  const ReshapeParam& param = out.layer().reshape_param();
  const int64_t rank = in[0].rank();
  const int64_t first = param.axis() >= 0 ? param.axis() : rank + param.axis() + 1;
  const int64_t last = param.num_axes() == -1 ? rank : first + param.num_axes();
  if (first < 0 || last < first || last > rank)
    fail("axis {} and num_axes {} do not fit {}", param.axis(), param.num_axes(),
         to_string(in[0].shape));
  return {replace_axes(out, in[0], first, last,
                       {param.shape().dim().begin(), param.shape().dim().end()})};
}

Values flatten(Emitter& out, const Values& in) {
  const FlattenParam& param = out.layer().flatten_param();
  const int64_t first = axis_of(in[0], param.axis());
  const int64_t last = axis_of(in[0], param.end_axis()) + 1;
  if (last <= first) fail("end_axis ({}) comes before axis ({})", param.end_axis(), param.axis());
  return {first == 1 && last == in[0].rank() ? out.add("Flatten", in)
                                             : replace_axes(out, in[0], first, last, {-1})};
}

Values concat(Emitter& out, const Values& in) {
  const ConcatParam& param = out.layer().concat_param();
  const int64_t axis =
      axis_of(in[0], param.has_concat_dim() ? int64_t{param.concat_dim()} : param.axis());
  return {out.add("Concat", in, {{"axis", axis}})};
}

Values slice(Emitter& out, const Values& in) {
  const SliceParam& param = out.layer().slice_param();
  const int64_t axis =
      axis_of(in[0], param.has_slice_dim() ? int64_t{param.slice_dim()} : param.axis());
  const int64_t size = in[0].shape[axis];
  const int64_t parts = out.layer().top_size();
  if (param.slice_point().empty()) {
    if (size % parts != 0)
      fail("its {} tops do not divide axis {} of {}", parts, axis, to_string(in[0].shape));
    return out.add_many("Split", in, {{"axis", axis}, {"num_outputs", parts}}, parts);
  }
  Ints ends(param.slice_point().begin(), param.slice_point().end());
  ends.push_back(std::numeric_limits<int64_t>::max());
  Values tops;
  int64_t start = 0;
  for (const int64_t end : ends) {
    if (end <= start || start >= size)
      fail("each slice_point must exceed the one before and be less than {}", size);
    tops.push_back(out.add("Slice", {in[0], out.ints({start}), out.ints({end}), out.ints({axis})}));
    start = end;
  }
  return tops;
}

/// Cuts the first bottom to the sizes of the second, from `axis` on.
Values crop(Emitter& out, const Values& in) {
  const CropParam& param = out.layer().crop_param();
  const int64_t first = axis_of(in[0], param.axis());
  const int64_t rank = in[0].rank();
  Ints offsets(param.offset().begin(), param.offset().end());
  if (offsets.size() <= 1) offsets = Ints(rank - first, offsets.empty() ? 0 : offsets[0]);
  if (offsets.size() != rank - first)
    fail("it has {} offsets for {} axes", offsets.size(), rank - first);
  for (int64_t axis = first; axis < rank; ++axis)
    if (in[1].rank() != rank || offsets[axis - first] + in[1].shape[axis] > in[0].shape[axis])
      fail("{} at offset {} does not fit in {}", to_string(in[1].shape), offsets[axis - first],
           to_string(in[0].shape));
  const Value starts = out.ints(offsets);
  const Value ends = out.add("Add", {starts, out.sizes(in[1], first, rank)});
  return {out.add("Slice", {in[0], starts, ends, out.ints(axes_from(first, rank))})};
}

Values tile(Emitter& out, const Values& in) {
  const TileParam& param = out.layer().tile_param();
  if (param.tiles() < 1) fail("tiles must be positive");
  Ints repeats(in[0].rank(), 1);
  repeats[axis_of(in[0], param.axis())] = param.tiles();
  return {out.add("Tile", {in[0], out.ints(repeats)})};
}

/// The axes that `order` leaves out follow it.
Values permute(Emitter& out, const Values& in) {
  Ints order(out.layer().permute_param().order().begin(),
             out.layer().permute_param().order().end());
  for (const int64_t axis : axes_from(0, in[0].rank()))
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  return {out.add("Transpose", in, {{"perm", order}})};
}

Values transpose(Emitter& out, const Values& in) {
  const auto& order = out.layer().transpose_param().dim();
  return {out.add("Transpose", in, {{"perm", Ints(order.begin(), order.end())}})};
}

Values reverse(Emitter& out, const Values& in) {
  const Value axis = out.ints({axis_of(in[0], out.layer().reverse_param().axis())});
  const Value before_first = out.ints({std::numeric_limits<int64_t>::min()});
  return {out.add("Slice", {in[0], out.ints({-1}), before_first, axis, out.ints({-1})})};
}

/// YOLOv2's has the shape of SpaceToDepth. Darknet reads the bottom as if it were that many times
/// taller and wider, and had fewer channels.
Values reorg(Emitter& out, const Values& in) {
  const Value& x = in[0];
  require_image(x);
  const int64_t stride = out.layer().reorg_param().stride();
  if (stride < 1 || stride > x.shape[1] / stride || x.shape[1] % (stride * stride) != 0)
    fail("the square of its stride ({}) must divide its {} channels", stride, x.shape[1]);
  if (out.layer().reorg_param().reverse())
    return {out.add("DepthToSpace", in, {{"blocksize", stride}})};
  const Value pixels = out.sizes(x, 2, 4);
  const Value larger = out.add("Mul", {pixels, out.ints({stride})});
  const Value wide = out.reshape(x, {out.ints({0, x.shape[1] / (stride * stride)}), larger});
  const Value deep = out.add("SpaceToDepth", {wide}, {{"blocksize", stride}});
  const Value smaller = out.add("Div", {pixels, out.ints({stride})});
  return {out.reshape(deep, {out.ints({0, x.shape[1] * stride * stride}), smaller})};
}

Values shuffle_channel(Emitter& out, const Values& in) {
  require_image(in[0]);
  const int64_t groups = out.layer().shuffle_channel_param().group();
  const int64_t channels = in[0].shape[1];
  if (groups == 0 || channels % groups != 0)
    fail("group ({}) must divide its {} channels", groups, channels);
  const Value grouped = replace_axes(out, in[0], 1, 2, {groups, -1});
  return {replace_axes(out, out.add("Transpose", {grouped}, {{"perm", Ints{0, 2, 1, 3, 4}}}), 1, 3,
                       {-1})};
}

Values batch_reindex(Emitter& out, const Values& in) {
  return {out.add("Gather", {in[0], out.to_indices(in[1])})};
}

/// Keeps the samples for which the last bottom is not 0.
Values filter(Emitter& out, const Values& in) {
  const Value selector = out.reshape(in.back(), {out.ints({-1})});
  const Value kept = out.add("Not", {out.add("Equal", {selector, out.scalar(0)})});
  Values tops;
  for (const Value& x : std::span(in).first(in.size() - 1))
    tops.push_back(out.add_selection("Compress", {x, kept}, {{"axis", int64_t{0}}}));
  return tops;
}

Values parameter(Emitter& out, const Values&) {
  const auto& sizes = out.layer().parameter_param().shape().dim();
  return {out.constant(out.parameter({sizes.begin(), sizes.end()}, {}))};
}

constexpr LayerType kShapeLayers[] = {
    {"BatchReindex", batch_reindex, {2}},
    {"Concat", concat, kOneOrMore},
    {"Crop", crop, {2}},
    {"Filter", filter, {2, Count::kAny}, kOneOrMore},
    {"Flatten", flatten},
    {"Parameter", parameter, {0}},
    {"Permute", permute},
    {"Reorg", reorg},
    {"Reshape", reshape},
    {"Reverse", reverse},
    {"ShuffleChannel", shuffle_channel},
    {"Silence", [](Emitter&, const Values&) { return Values(); }, kOneOrMore, {0}},
    {"Slice", slice, {1}, kOneOrMore},
    {"Split",
     [](Emitter& out, const Values& in) { return Values(out.layer().top_size(), in[0]); },
     {1},
     kOneOrMore},
    {"Tile", tile},
    {"Transpose", transpose},
};

}  // namespace

std::span<const LayerType> shape_layers() { return kShapeLayers; }

}  // namespace ingot::caffe
