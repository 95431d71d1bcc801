#include "lower/fusion/fusion.h"

namespace ingot {
namespace {

bool varies_only_by_channel(const View& view) {
  auto is_uniform = [&](size_t axis) { return view.shape[axis] == 1 || view.strides[axis] == 0; };
  return is_uniform(0) && is_uniform(2) && is_uniform(3);
}

/// `view` is of `values`.
Tensor bias_plus(const Tensor& bias, const Tensor& values, const View& view) {
  const Tensor sum = bias.clone();
  for (int64_t channel = 0; channel < view.shape[1]; ++channel)
    sum.data<float>()[channel] += values.data<float>()[view.offset + channel * view.strides[1]];
  return sum;
}

}  // namespace

void fold_biases(StepList& step_list, DerivedConstants& derived) {
  for (Step& step : step_list.steps) {
    auto* convolution = std::get_if<Convolution>(&step.anchor);
    if (!convolution) continue;
    const std::optional<size_t> added = operand_added_to_anchor(step);
    if (!added) continue;
    const View& view = step.operands[*added];
    const Tensor& values = step_list.storage[view.storage].constant;
    if (!values || view.type != DataType::float32 || !varies_only_by_channel(view)) continue;

    const Tensor bias = convolution->bias;
    const std::string recipe = fmt::format("plus from {} by {}", view.offset, view.strides[1]);
    convolution->bias =
        derived.get({bias, values}, recipe, [&] { return bias_plus(bias, values, view); });
    drop_added_operand(step);
  }
}

}  // namespace ingot
