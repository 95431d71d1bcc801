// A softmax and then a layer with one output give the expected value of a distribution, such as a
// box's side or a disparity. As a product and a sum, that layer can join the softmax's kernel.
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {

bool weighs_a_softmax(StepBuilder& builder, const View& x, size_t axis, const Tensor& weights) {
  const std::vector<Step>& steps = builder.step_list().steps;
  if (!builder.backend().prefers_wide_steps() || steps.empty()) return false;
  const auto* softmax = steps.back().as<Normalization>();
  return softmax && softmax->kind == Normalization::Kind::softmax && steps.back().output() == x &&
         softmax->axes == std::vector{axis} && weights.size() == x.shape[axis];
}

View emit_expectation(StepBuilder& builder, const View& x, size_t axis, const Tensor& weights,
                      const Tensor& bias) {
  Shape along_axis(x.rank(), 1);
  along_axis[axis] = weights.size();
  Formula weighing(builder, x.shape);
  const View terms = weighing.emit(
      weighing.read(x) * weighing.constant(weights.reshaped(along_axis)), DataType::float32);

  Shape shape = x.shape;
  shape[axis] = 1;
  const View sums = builder.emit(Reduction{Reduction::Kind::sum, {axis}}, {terms},
                                 builder.allocate(DataType::float32, shape));
  if (!bias) return sums;
  Formula f(builder, shape);
  return f.emit(f.read(sums) + f.constant(bias));
}

}  // namespace ingot
