#include <cmath>

#include "core/types.h"
#include "import/caffe/layers.h"

namespace ingot::caffe {
namespace {

/// A parameter for the axes of `x` from `axis` on, shaped so that it broadcasts there.
Value aligned(Emitter& out, const Tensor& parameter, const Value& x, int64_t axis) {
  Shape shape = parameter.shape();
  if (!shape.empty()) shape.resize(x.rank() - axis, 1);
  return out.constant(parameter.reshaped(shape));
}

Values relu(Emitter& out, const Values& in) {
  const float slope = out.layer().relu_param().negative_slope();
  Value y = slope == 0 ? out.add("Relu", in) : out.add("LeakyRelu", in, {{"alpha", slope}});
  y.moments = rectified(y.moments);
  return {y};
}

Values relu6(Emitter& out, const Values& in) {
  if (out.layer().relu_param().negative_slope() != 0)
    fail("ReLU6 with a negative_slope is not supported");
  Value y = out.add("Clip", {in[0], out.scalar(0), out.scalar(6)});
  y.moments = rectified(y.moments);
  return {y};
}

Values prelu(Emitter& out, const Values& in) {
  const Shape shape =
      out.layer().prelu_param().channel_shared() ? Shape{} : Shape{in[0].shape[axis_of(in[0], 1)]};
  Value y = out.add("PRelu", {in[0], aligned(out, out.parameter(shape, {0.25, 1e-3}), in[0], 1)});
  y.moments = rectified(y.moments);
  return {y};
}

Values elu(Emitter& out, const Values& in) {
  return {out.add("Elu", in, {{"alpha", out.layer().elu_param().alpha()}})};
}

Values swish(Emitter& out, const Values& in) {
  return {out.add(
      "Mul",
      {in[0], out.add("Sigmoid", {out.affine(in[0], out.layer().swish_param().beta(), 0)})})};
}

Values clip(Emitter& out, const Values& in) {
  const ClipParam& param = out.layer().clip_param();
  return {out.add("Clip", {in[0], out.scalar(param.min()), out.scalar(param.max())})};
}

Values threshold(Emitter& out, const Values& in) {
  return {out.to_float(
      out.add("Greater", {in[0], out.scalar(out.layer().threshold_param().threshold())}))};
}

/// (shift + scale x) ^ power
Values power(Emitter& out, const Values& in) {
  const PowerParam& param = out.layer().power_param();
  const Value base = out.affine(in[0], param.scale(), param.shift());
  return {param.power() == 1 ? base : out.add("Pow", {base, out.scalar(param.power())})};
}

double log_of_base(const ExpParam& param) {
  if (param.base() == -1) return 1;
  if (!(param.base() > 0)) fail("base must be positive, or -1 for e, but is {}", param.base());
  return std::log(double{param.base()});
}

/// base ^ (shift + scale x)
Values exponential(Emitter& out, const Values& in) {
  const ExpParam& param = out.layer().exp_param();
  return {out.add("Exp", {out.affine(in[0], log_of_base(param) * param.scale(),
                                     log_of_base(param) * param.shift())})};
}

/// log_base(shift + scale x)
Values logarithm(Emitter& out, const Values& in) {
  const ExpParam& param = out.layer().log_param();
  return {out.affine(out.add("Log", {out.affine(in[0], param.scale(), param.shift())}),
                     1 / log_of_base(param), 0)};
}

Values dropout(Emitter& out, const Values& in) {
  const DropoutParam& param = out.layer().dropout_param();
  return {out.affine(in[0], param.scale_train() ? 1 : 1 - param.dropout_ratio(), 0)};
}

Values eltwise(Emitter& out, const Values& in) {
  const EltwiseParam& param = out.layer().eltwise_param();
  const bool is_sum = param.operation() == EltwiseParam::SUM;
  const bool is_product = param.operation() == EltwiseParam::PROD;
  if (!param.coeff().empty() && (is_product || param.coeff_size() != in.size()))
    fail("coeff is for a SUM, and needs a value for each of the {} bottoms", in.size());
  const auto term = [&](int i) {
    return is_sum && !param.coeff().empty() ? out.affine(in[i], param.coeff(i), 0) : in[i];
  };
  Value y = term(0);
  for (int i = 1; i < in.size(); ++i) {
    if (in[i].shape != y.shape)
      fail("its bottoms differ: {} and {}", to_string(y.shape), to_string(in[i].shape));
    y = out.add(is_sum ? "Add" : is_product ? "Mul" : "Max", {y, term(i)});
    if (is_sum)
      y.moments = {y.moments.mean + in[i].moments.mean,
                   y.moments.variance + in[i].moments.variance};
  }
  return {y};
}

/// The axes of the first bottom that the other operand of Scale or Bias spans: a second bottom, or
/// a learned blob.
struct CoveredAxes {
  int64_t axis;
  Shape shape;

  CoveredAxes(const ScaleParam& param, const Values& in) {
    const Value& x = in[0];
    int64_t count = in.size() > 1 ? in[1].rank() : param.num_axes();
    axis = count == 0 ? 0 : axis_of(x, param.axis());
    if (count == -1) count = x.rank() - axis;
    if (count < 0 || axis + count > x.rank())
      fail("{} has no {} axes from axis {}", to_string(x.shape), count, axis);
    shape.assign(x.shape.begin() + axis, x.shape.begin() + axis + count);
    if (in.size() > 1 && in[1].shape != shape)
      fail("its second bottom must be {}, but is {}", to_string(shape), to_string(in[1].shape));
  }

  Value second(Emitter& out, const Values& in, Moments random) const {
    if (in.size() == 1) return aligned(out, out.parameter(shape, random), in[0], axis);
    return shape.empty() ? in[1] : out.extend(in[1], in[0].rank() - axis);
  }
};

Values scale(Emitter& out, const Values& in) {
  const CoveredAxes covered(out.layer().scale_param(), in);
  const Value y = out.add("Mul", {in[0], covered.second(out, in, {1, 3e-3})});
  if (!out.layer().scale_param().bias_term()) return {y};
  return {out.add("Add", {y, aligned(out, out.bias(covered.shape), y, covered.axis)})};
}

Values bias(Emitter& out, const Values& in) {
  return {out.add("Add",
                  {in[0], CoveredAxes(out.layer().bias_param(), in).second(out, in, {0, 1e-3})})};
}

/// a x + y, where a has a value for each sample and channel.
Values axpy(Emitter& out, const Values& in) {
  Value y = out.add("Add", {out.add("Mul", {in[1], out.extend(in[0], in[1].rank())}), in[2]});
  y.moments = {in[2].moments.mean,
               in[2].moments.variance + in[1].moments.variance / 4};  // a is a sigmoid's, near 1/2
  return {y};
}

constexpr LayerType kElementwiseLayers[] = {
    {"AbsVal", [](Emitter& out, const Values& in) { return Values{out.add("Abs", in)}; }},
    {"Axpy", axpy, {3}},
    {"Bias", bias, {1, 2}},
    {"BNLL", [](Emitter& out, const Values& in) { return Values{out.add("Softplus", in)}; }},
    {"Clip", clip},
    {"Dropout", dropout},
    {"Eltwise", eltwise, {2, Count::kAny}},
    {"ELU", elu},
    {"Exp", exponential},
    {"Log", logarithm},
    {"Mish", [](Emitter& out, const Values& in) { return Values{out.add("Mish", in)}; }},
    {"Power", power},
    {"PReLU", prelu},
    {"ReLU", relu},
    {"ReLU6", relu6},
    {"Scale", scale, {1, 2}},
    {"Sigmoid", [](Emitter& out, const Values& in) { return Values{out.add("Sigmoid", in)}; }},
    {"Swish", swish},
    {"TanH", [](Emitter& out, const Values& in) { return Values{out.add("Tanh", in)}; }},
    {"Threshold", threshold},
};

}  // namespace

std::span<const LayerType> elementwise_layers() { return kElementwiseLayers; }

}  // namespace ingot::caffe
