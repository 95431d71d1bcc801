#include "expressions.h"

#include <limits>

namespace ingot::trt {
namespace {

// The other codes are those of DimensionOperation, whose operands are earlier steps.
constexpr int64_t kConstantStep = -1;    // the value
constexpr int64_t kInputStep = -2;       // the input and its axis
constexpr int64_t kSizeTensorStep = -3;  // the output, and the step that gives its bound

int64_t floor_quotient(int64_t a, int64_t b) {
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - was_rounded_up;
}

/// -1, which is no size, where it is not defined.
int64_t apply_operation(int64_t code, int64_t a, int64_t b) {
  using enum nv::DimensionOperation;
  switch (static_cast<nv::DimensionOperation>(code)) {
    case kSUM: return a + b;
    case kPROD: return a * b;
    case kMAX: return std::max(a, b);
    case kMIN: return std::min(a, b);
    case kSUB: return a - b;
    case kEQUAL: return a == b;
    case kLESS: return a < b;
    case kFLOOR_DIV: return b == 0 ? -1 : floor_quotient(a, b);
    case kCEIL_DIV: return b == 0 ? -1 : -floor_quotient(-a, b);
  }
  return -1;
}

std::vector<Shape> by_output(const Shape& outputs, const Shape& of_each_step) {
  std::vector<Shape> shapes;
  int64_t position = 0;
  const auto next = [&] { return element(outputs, position++, "saved size"); };
  while (position < std::ssize(outputs)) {
    Shape& shape = shapes.emplace_back();
    for (int64_t left = next(); left > 0; --left)
      shape.push_back(element(of_each_step, next(), "saved step"));
  }
  return shapes;
}

}  // namespace

std::vector<Shape> ShapeFormula::evaluate(const TensorTypes& inputs) const {
  Shape values;
  for (size_t i = 0; i + 2 < steps.size(); i += 3) {
    const int64_t first = steps[i + 1];
    const int64_t second = steps[i + 2];
    if (steps[i] == kConstantStep)
      values.push_back(first);
    else if (steps[i] == kInputStep)
      values.push_back(element(element(inputs, first, "input").shape, second, "axis"));
    else if (steps[i] == kSizeTensorStep)
      values.push_back(element(values, second, "saved step"));
    else
      values.push_back(apply_operation(steps[i], element(values, first, "saved step"),
                                       element(values, second, "saved step")));
  }
  return by_output(outputs, values);
}

std::vector<Shape> ShapeFormula::size_tensors() const {
  Shape sources;
  for (size_t i = 0; i + 2 < steps.size(); i += 3)
    sources.push_back(steps[i] == kSizeTensorStep ? steps[i + 1] : -1);
  return by_output(outputs, sources);
}

bool Expressions::Step::isConstant() const noexcept { return code == kConstantStep; }
bool Expressions::Step::isSizeTensor() const noexcept { return code == kSizeTensorStep; }

nv::detail::Extent Expressions::Step::getConstantValue() const noexcept {
  return isConstant() ? static_cast<nv::detail::Extent>(first)
                      : std::numeric_limits<nv::detail::Extent>::min();
}

const Expressions::Step* Expressions::append(int64_t code, int64_t first, int64_t second) {
  return &steps_.emplace_back(std::ssize(steps_), code, first, second);
}

const nv::IDimensionExpr* Expressions::constant(nv::detail::Extent value) noexcept {
  return append(kConstantStep, value, 0);
}

const nv::IDimensionExpr* Expressions::operation(nv::DimensionOperation op,
                                                 const nv::IDimensionExpr& first,
                                                 const nv::IDimensionExpr& second) noexcept {
  const auto& a = static_cast<const Step&>(first);
  const auto& b = static_cast<const Step&>(second);
  const auto code = static_cast<int64_t>(op);
  if (a.isSizeTensor() || b.isSizeTensor()) computes_on_size_tensor_ = true;
  if (a.isConstant() && b.isConstant())
    return append(kConstantStep, apply_operation(code, a.first, b.first), 0);
  return append(code, a.index, b.index);
}

const nv::IDimensionExpr* Expressions::declareSizeTensor(int32_t output, const nv::IDimensionExpr&,
                                                         const nv::IDimensionExpr& most) noexcept {
  return append(kSizeTensorStep, output, static_cast<const Step&>(most).index);
}

nv::DimsExprs Expressions::of_input(size_t input, const Shape& shape, size_t skipped) {
  nv::DimsExprs sizes{dims_of(shape, skipped).nbDims};
  for (size_t axis = skipped; axis < shape.size(); ++axis)
    sizes.d[axis - skipped] = shape[axis] == kFree ? append(kInputStep, static_cast<int64_t>(input),
                                                            static_cast<int64_t>(axis))
                                                   : append(kConstantStep, shape[axis], 0);
  return sizes;
}

ShapeFormula Expressions::formula_of(const std::vector<nv::DimsExprs>& outputs) const {
  if (computes_on_size_tensor_)
    fail("the plugin computes with a size tensor, which may only be a size itself");
  ShapeFormula formula;
  for (const Step& step : steps_)
    formula.steps.insert(formula.steps.end(), {step.code, step.first, step.second});
  for (const nv::DimsExprs& output : outputs) {
    formula.outputs.push_back(std::ssize(shape_of({output.nbDims})));
    for (int32_t i = 0; i < output.nbDims; ++i) {
      if (!output.d[i]) fail("the plugin gave no size for axis {} of an output", i);
      formula.outputs.push_back(static_cast<const Step*>(output.d[i])->index);
    }
  }
  return formula;
}

}  // namespace ingot::trt
