#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/operator.h"

namespace ingot {

/// Whether whole numbers of this type are taken to add and multiply as sizes do. That holds below
/// 2^31 in int32, and below 2^24 in float32; a model that computes larger sizes in those types gets
/// them wrong anyway.
bool holds_sizes(DataType type);

/// An elementwise node, applied to one element of each input.
class ScalarOperation {
 public:
  ScalarOperation(const ops::ShapeCall& call, DataType result_type);

  /// By the algebra of sizes where that has the operation, and else a symbol that stands for the
  /// reference kernel.
  Scalar operator()(const Scalars& operands) const;

 private:
  std::optional<Size> by_algebra(const Sizes& operands) const;
  Scalar by_kernel(const Scalars& operands) const;

  /// Symbols keep it for their formulas.
  std::shared_ptr<const Node> node_;
  std::vector<DataType> operand_types_;
  DataType result_type_;
  /// Tells this function from all others.
  std::string key_;
};

}  // namespace ingot
