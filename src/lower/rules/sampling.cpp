// Operators that read an image at places that their inputs give.
#include <numeric>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/selection.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

/// From so many on, the channels of a pixel are worth reading together.
constexpr int64_t kManyChannels = 8;

/// Laid out for sampling.
View sampled_images(StepBuilder& builder) {
  const View x = builder.input(0);
  if (x.shape[1] < kManyChannels || x.strides[1] == 1) return as_computable(builder, x);
  return builder.copy(x, allocate_channels_last(builder, builder.type_after(x), x.shape));
}

View allocate_samples(StepBuilder& builder, const View& images, const Shape& shape) {
  const DataType type = builder.type_after(images);
  if (shape[1] < kManyChannels) return builder.allocate(type, shape);
  return allocate_channels_last(builder, type, shape);
}

bool lower_grid_sample(StepBuilder& builder) {
  const Node& node = builder.node();
  const int64_t rank = std::ssize(builder.inputs()[0].shape) - 2;
  const std::string mode = node.get<std::string>("mode", "linear");
  const std::string padding = node.get<std::string>("padding_mode", "zeros");
  if (!is_real(builder) || rank > (mode == "cubic" ? 2 : 3)) return false;

  Sampling sampling;
  if (mode == "nearest") sampling.mode = Sampling::Mode::nearest;
  if (mode == "cubic") sampling.mode = Sampling::Mode::cubic;
  if (padding == "border") sampling.padding = Sampling::Padding::border;
  if (padding == "reflection") sampling.padding = Sampling::Padding::reflection;
  const bool aligns_corners = node.get<int64_t>("align_corners", 0) != 0;
  sampling.units = aligns_corners ? Sampling::Units::to_centres : Sampling::Units::to_edges;

  const View images = sampled_images(builder);
  const View grid = as_computable(builder, builder.input(1));
  const View places = grid.sliced(grid.rank() - 1, rank - 1, rank, -1);  // x comes first in a grid
  const View y = allocate_samples(builder, images, builder.output().shape);
  builder.set_output(builder.emit(sampling, {images, places}, y));
  return true;
}

bool lower_roi_align(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const Node& node = builder.node();
  std::vector<IndexCheck>& checks = builder.step_list().index_checks;
  const std::string transformation =
      node.get<std::string>("coordinate_transformation_mode", "half_pixel");
  const RegionPooling pooling{
      .scale = node.get<float>("spatial_scale", 1),
      .samples = std::max<int64_t>(node.get<int64_t>("sampling_ratio", 0), 0),
      .is_centred = transformation == "half_pixel",
      .averages = node.get<std::string>("mode", "avg") == "avg",
      .check = checks.size()};
  const Shape& shape = builder.output().shape;
  checks.push_back(
      {node.title(), builder.inputs()[0].shape[0], "a region is in image {}, but there are {}"});
  checks.push_back(
      {node.title(), shape[0], "region {} of {} has a corner that is no number, or far too large"});

  const View images = sampled_images(builder);
  const View corners = as_computable(builder, builder.input(1));
  const View owners = *builder.dense(builder.input(2), DataType::int64).reshaped({shape[0], 1});
  const View y = allocate_samples(builder, images, shape);
  builder.set_output(builder.emit(pooling, {images, corners, owners}, y));
  return true;
}

/// Samples each tap into channels of its own, which leaves a pointwise convolution.
class DeformedConvolution {
 public:
  explicit DeformedConvolution(StepBuilder& builder)
      : builder_(builder), window_(window_of(builder.node(), builder.inputs())) {}

  void emit() {
    const View images = sampled_images(builder_);
    const View places = emit_places();
    const int64_t group_channels = channels_ / offset_groups_;
    const View columns = builder_.allocate_channels_last(
        builder_.real_type(), {batch_, channels_ * taps_, height_, width_});
    for (int64_t group = 0; group < offset_groups_; ++group) {
      const int64_t first = group * group_channels;
      const View target = by_channel_and_tap(columns).sliced(1, first, group_channels);
      const View own_places =
          *places.sliced(1, group, 1).reshaped({batch_, taps_, height_, width_, 2});
      const View samples = builder_.allocate_like(target, target.type, target.shape);
      builder_.emit(Sampling(), {images.sliced(1, first, group_channels), own_places}, samples);
      builder_.copy(masked(samples, group), target);
    }
    const Convolution pointwise{.groups = groups_, .filter = filter_of(weights()), .bias = bias()};
    builder_.set_output(emit_convolution(builder_, pointwise, columns, builder_.output().shape));
  }

 private:
  enum Input : size_t { kWeights = 1, kOffsets, kBias, kMask };

  /// A tap's channels are neighbours, unless the groups need a channel's taps to be.
  View by_channel_and_tap(const View& columns) const {
    if (groups_ > 1) return *columns.reshaped({batch_, channels_, taps_, height_, width_});
    return columns.reshaped({batch_, taps_, channels_, height_, width_})
        ->transposed({0, 2, 1, 3, 4});
  }

  Tensor weights() const {
    const Tensor& given = builder_.inputs()[kWeights].value;
    return builder_.derived().get({given}, fmt::format("pointwise in {}", groups_), [&] {
      const Tensor ordered = groups_ > 1 ? given : ops::transposed(given, {0, 2, 3, 1});
      return ordered.reshaped({given.shape()[0], given.shape()[1] * taps_, 1, 1});
    });
  }

  Tensor bias() const {
    const Tensor& given = builder_.inputs()[kWeights].value;
    if (!builder_.node().has_input(kBias))
      return builder_.derived().zeros_for(given, given.shape()[0]);
    return builder_.derived().cast(builder_.inputs()[kBias].value, DataType::float32);
  }

  /// The part of the undeformed places that changes along an axis: [taps, 2, height or 1, ...].
  Tensor regular_places(size_t axis) const {
    const int64_t count = window_.output[axis];
    std::vector<float> places(taps_ * 2 * count);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t along = axis == 0 ? tap / window_.size[1] : tap % window_.size[1];
      const int64_t first = along * window_.dilation[axis] - window_.pad_before[axis];
      for (int64_t i = 0; i < count; ++i)
        places[(tap * 2 + axis) * count + i] = static_cast<float>(first + i * window_.stride[axis]);
    }
    return make_tensor({taps_, 2, axis == 0 ? count : 1, axis == 0 ? 1 : count}, places);
  }

  /// [N, offset groups, taps, height, width, 2], in float32.
  View emit_places() const {
    const Shape shape{batch_, offset_groups_, taps_, 2, height_, width_};
    const View offsets = builder_.reshape(builder_.input(kOffsets), shape);
    Formula f(builder_, shape);
    const Symbol rows = f.constant(regular_places(0));
    const Symbol regular = rows + f.constant(regular_places(1));
    return f.emit(regular + f.read(offsets), DataType::float32).transposed({0, 1, 2, 4, 5, 3});
  }

  View masked(const View& samples, int64_t group) const {
    if (!builder_.node().has_input(kMask)) return samples;
    const View own_mask = builder_.input(kMask).sliced(1, group * taps_, taps_);
    Formula f(builder_, samples.shape);
    const Symbol sample = f.read(samples);
    return f.emit(sample * f.read(*own_mask.reshaped({batch_, 1, taps_, height_, width_})));
  }

  StepBuilder& builder_;
  Window window_;
  int64_t batch_ = builder_.inputs()[0].shape[0];
  int64_t channels_ = builder_.inputs()[0].shape[1];
  int64_t groups_ = builder_.node().get<int64_t>("group", 1);
  int64_t offset_groups_ = builder_.node().get<int64_t>("offset_group", 1);
  int64_t taps_ = element_count(window_.size);
  int64_t height_ = window_.output[0];
  int64_t width_ = window_.output[1];
};

bool lower_deform_conv(StepBuilder& builder) {
  const std::vector<Operand>& inputs = builder.inputs();
  const bool has_known_bias = !builder.node().has_input(3) || inputs[3].value;
  if (!is_real(builder) || inputs[0].shape.size() != 4 || !inputs[1].value || !has_known_bias)
    return false;
  DeformedConvolution(builder).emit();
  return true;
}

}  // namespace

void add_sampling_rules(Rules& rules) {
  rules["DeformConv"] = lower_deform_conv;
  rules["GridSample"] = lower_grid_sample;
  rules["RoiAlign"] = lower_roi_align;
}

}  // namespace ingot
