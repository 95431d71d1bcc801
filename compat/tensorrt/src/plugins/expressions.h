#pragma once

#include <deque>

#include "prototype.h"

namespace ingot::trt {

/// The sizes of a plugin's outputs, as a formula of its inputs' that can be saved.
struct ShapeFormula {
  /// Three numbers for each step: what it does, and to which two things.
  Shape steps;
  /// For each output its rank, and then the step that gives each size.
  Shape outputs;

  /// A size that the plugin writes as it runs is at its bound.
  std::vector<Shape> evaluate(const TensorTypes& inputs) const;
  /// For each size of each output: the output that the plugin writes it to, or -1.
  std::vector<Shape> size_tensors() const;
};

/// Records a plugin's arithmetic on sizes, and folds what is constant.
class Expressions final : public nv::IExprBuilder {
 public:
  const nv::IDimensionExpr* constant(nv::detail::Extent value) noexcept override;
  const nv::IDimensionExpr* operation(nv::DimensionOperation op, const nv::IDimensionExpr& first,
                                      const nv::IDimensionExpr& second) noexcept override;
  const nv::IDimensionExpr* declareSizeTensor(int32_t output, const nv::IDimensionExpr& usual,
                                              const nv::IDimensionExpr& most) noexcept override;

  /// Leaves out the first `skipped` sizes.
  nv::DimsExprs of_input(size_t input, const Shape& shape, size_t skipped = 0);
  ShapeFormula formula_of(const std::vector<nv::DimsExprs>& outputs) const;

 private:
  struct Step final : nv::IDimensionExpr {
    Step(int64_t index, int64_t code, int64_t first, int64_t second)
        : index(index), code(code), first(first), second(second) {}
    bool isConstant() const noexcept override;
    nv::detail::Extent getConstantValue() const noexcept override;
    bool isSizeTensor() const noexcept override;

    int64_t index;
    int64_t code;
    int64_t first;
    int64_t second;
  };

  const Step* append(int64_t code, int64_t first, int64_t second);

  std::deque<Step> steps_;
  bool computes_on_size_tensor_ = false;
};

}  // namespace ingot::trt
