#include <algorithm>
#include <limits>

#include "core/types.h"
#include "import/caffe/layers.h"

namespace ingot::caffe {
namespace {

Value mean_square(Emitter& out, const Value& x, const Value& axes) {
  return out.add("ReduceMean", {out.add("Mul", {x, x}), axes});
}

Value centred(Emitter& out, const Value& x, const Value& axes) {
  return out.add("Sub", {x, out.add("ReduceMean", {x, axes})});
}

/// By the mean and the variance of each channel in this batch.
Value batch_standardized(Emitter& out, const Value& x, double epsilon) {
  Ints others = axes_from(0, x.rank());
  std::erase(others, 1);
  const Value axes = out.ints(others);
  const Value y = centred(out, x, axes);
  return out.add("Div", {y, out.add("Sqrt", {out.affine(mean_square(out, y, axes), 1, epsilon)})});
}

/// The layer's next two blobs: a scale and a shift for each channel.
struct ChannelAffine {
  Tensor scale;
  Tensor shift;

  static ChannelAffine learned(Emitter& out, int64_t channels) {
    return {out.parameter({channels}, {1, 3e-3}), out.bias({channels})};
  }

  Value apply(Emitter& out, const Value& x) const {
    Shape shape(x.rank() - 1, 1);
    shape[0] = scale.size();
    const Value scaled = out.add("Mul", {x, out.constant(scale.reshaped(shape))});
    return out.add("Add", {scaled, out.constant(shift.reshaped(shape))});
  }
};

Values batch_norm(Emitter& out, const Values& in) {
  const BatchNormParam& param = out.layer().batch_norm_param();
  const Value& x = in[0];
  const int64_t channels = x.shape[axis_of(x, 1)];
  const Tensor mean = out.parameter({channels}, {0, 1e-3});
  const Tensor variance = out.parameter({channels}, {1, 1e-2});
  const float count = *out.parameter({1}, {1, 0}).data<float>();
  // NVIDIA's fork may have the Scale layer's blobs here too, and keeps averages and not sums.
  const bool has_affine = param.scale_bias() || out.stored_count() == 5;
  const auto filled = [&](float value) { return make_vector(std::vector<float>(channels, value)); };
  const ChannelAffine affine =
      has_affine ? ChannelAffine::learned(out, channels) : ChannelAffine{filled(1), filled(0)};

  if (!param.use_global_stats()) {
    const Value y = batch_standardized(out, x, param.eps());
    return {has_affine ? affine.apply(out, y) : y};
  }
  // The blobs hold running sums, and the third their weight.
  const auto average = [&](const Tensor& sums) {
    if (has_affine) return out.constant(sums);
    std::vector<float> values = to_vector<float>(sums);
    for (float& value : values) value = count == 0 ? 0 : value / count;
    return out.constant(make_vector(values));
  };
  return {out.add(
      "BatchNormalization",
      {x, out.constant(affine.scale), out.constant(affine.shift), average(mean), average(variance)},
      {{"epsilon", param.eps()}})};
}

/// Two forks have a layer of this name. PSPNet's stores its statistics. SegNet's takes them from
/// the batch, until a script has folded them into the scale and the shift.
Values bn(Emitter& out, const Values& in) {
  constexpr double kSegNetEpsilon = 1e-9;
  const BnParam& param = out.layer().bn_param();
  const Value& x = in[0];
  const int64_t channels = x.shape[axis_of(x, 1)];
  const ChannelAffine affine = ChannelAffine::learned(out, channels);
  if (out.stored_count() == 4 || param.has_frozen() || param.has_momentum()) {
    const Tensor mean = out.parameter({channels}, {0, 1e-3});
    const Tensor variance = out.parameter({channels}, {1, 1e-2});
    return {out.add("BatchNormalization",
                    {x, out.constant(affine.scale), out.constant(affine.shift), out.constant(mean),
                     out.constant(variance)},
                    {{"epsilon", param.eps()}})};
  }
  const bool is_folded = param.bn_mode() == BnParam::INFERENCE;
  return {affine.apply(out, is_folded ? x : batch_standardized(out, x, kSegNetEpsilon))};
}

Values lrn(Emitter& out, const Values& in) {
  const LrnParam& param = out.layer().lrn_param();
  const int64_t size = param.local_size();
  require_image(in[0]);
  if (size % 2 == 0) fail("local_size must be odd, but is {}", size);
  if (param.norm_region() == LrnParam::ACROSS_CHANNELS)
    return {out.add(
        "LRN", in,
        {{"size", size}, {"alpha", param.alpha()}, {"beta", param.beta()}, {"bias", param.k()}})};
  // Within a channel, Caffe adds 1 whatever k is.
  const Value energy = out.add("AveragePool", {out.add("Mul", {in[0], in[0]})},
                               {{"kernel_shape", Ints(2, size)},
                                {"pads", Ints(4, size / 2)},
                                {"count_include_pad", int64_t{1}}});
  return {out.add("Mul", {in[0], out.add("Pow", {out.affine(energy, param.alpha(), 1),
                                                 out.scalar(-param.beta())})})};
}

/// Unlike other norms, it adds eps to the deviation, not to the variance.
Values mvn(Emitter& out, const Values& in) {
  const MvnParam& param = out.layer().mvn_param();
  const Value axes =
      out.ints(axes_from(axis_of(in[0], param.across_channels() ? 1 : 2), in[0].rank()));
  const Value y = centred(out, in[0], axes);
  if (!param.normalize_variance()) return {y};
  return {out.add("Div",
                  {y, out.affine(out.add("Sqrt", {mean_square(out, y, axes)}), 1, param.eps())})};
}

/// SSD's: scales each position's channels, or each sample, to unit length, and then by a learned
/// factor.
Values normalize(Emitter& out, const Values& in) {
  const NormalizeParam& param = out.layer().norm_param();
  const Value& x = in[0];
  Shape shape = {param.channel_shared() ? 1 : x.shape[axis_of(x, 1)]};
  const Tensor scale = out.parameter(shape, {1, 3e-3});
  shape.resize(x.rank() - axis_of(x, 1), 1);
  const Value sum = out.add("ReduceSumSquare",
                            {x, out.ints(axes_from(1, param.across_spatial() ? x.rank() : 2))});
  const Value unit = out.add("Div", {x, out.add("Sqrt", {out.affine(sum, 1, param.eps())})});
  return {out.add("Mul", {unit, out.constant(scale.reshaped(shape))})};
}

Values softmax(Emitter& out, const Values& in) {
  return {out.add("Softmax", in, {{"axis", axis_of(in[0], out.layer().softmax_param().axis())}})};
}

Values reduction(Emitter& out, const Values& in) {
  const ReductionParam& param = out.layer().reduction_param();
  constexpr const char* kOperators[] = {"ReduceSum", "ReduceL1", "ReduceSumSquare", "ReduceMean"};
  const Value axes = out.ints(axes_from(axis_of(in[0], param.axis()), in[0].rank()));
  const Value y = out.add(kOperators[param.operation() - ReductionParam::SUM], {in[0], axes},
                          {{"keepdims", int64_t{0}}});
  return {out.affine(y, param.coeff(), 0)};
}

/// The `count` largest values along an axis and their places. Among equals Caffe takes the last
/// first.
Values largest(Emitter& out, const Value& x, int64_t axis, int64_t count) {
  if (count == 1)
    return {out.add("ReduceMax", {x, out.ints({axis})}),
            out.add("ArgMax", {x}, {{"axis", axis}, {"select_last_index", int64_t{1}}})};
  const Value reversed =
      out.add("Slice", {x, out.ints({-1}), out.ints({std::numeric_limits<int64_t>::min()}),
                        out.ints({axis}), out.ints({-1})});
  const Values best = out.add_many("TopK", {reversed, out.ints({count})}, {{"axis", axis}}, 2);
  const Value last = out.add("Sub", {out.sizes(x, axis, axis + 1), out.ints({1})});
  return {best[0], out.add("Sub", {last, best[1]})};
}

Values argmax(Emitter& out, const Values& in) {
  const ArgMaxParam& param = out.layer().argmax_param();
  if (param.top_k() == 0) fail("top_k must be positive");
  if (param.has_axis()) {
    const Values best = largest(out, in[0], axis_of(in[0], param.axis()), param.top_k());
    return {param.out_max_val() ? best[0] : out.to_float(best[1])};
  }
  // Each sample is taken whole, and gives a row of places, then perhaps a row of values.
  const Values best = largest(out, out.reshape(in[0], {out.ints({0, 1, -1})}), 2, param.top_k());
  Value y = out.to_float(best[1]);
  if (param.out_max_val()) y = out.add("Concat", {y, best[0]}, {{"axis", int64_t{1}}});
  return {out.extend(y, in[0].rank())};
}

constexpr LayerType kReductionLayers[] = {
    {"ArgMax", argmax},
    {"BatchNorm", batch_norm},
    {"BN", bn},
    {"LRN", lrn},
    {"MVN", mvn},
    {"Normalize", normalize},
    {"Reduction", reduction},
    {"Softmax", softmax},
};

}  // namespace

std::span<const LayerType> reduction_layers() { return kReductionLayers; }

}  // namespace ingot::caffe
