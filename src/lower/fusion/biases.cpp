#include <algorithm>

#include "lower/fusion/fusion.h"

namespace ingot {

void fold_biases(StepList& step_list) {
  for (Step& step : step_list.steps) {
    auto* convolution = std::get_if<Convolution>(&step.anchor);
    const std::optional<size_t> added = convolution ? operand_added_to_anchor(step) : std::nullopt;
    if (!added) continue;
    const View& view = step.operands[*added];
    const Tensor& values = step_list.storage[view.storage].constant;
    auto is_uniform = [&](size_t axis) { return view.shape[axis] == 1 || view.strides[axis] == 0; };
    if (!values || view.type != DataType::float32 || !is_uniform(0) || !is_uniform(2) ||
        !is_uniform(3))
      continue;

    convolution->bias = convolution->bias.clone();
    for (int64_t channel = 0; channel < view.shape[1]; ++channel)
      convolution->bias.data<float>()[channel] +=
          values.data<float>()[view.offset + channel * view.strides[1]];
    drop_added_operand(step);
  }
}

}  // namespace ingot
