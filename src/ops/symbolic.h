#pragma once

#include <span>
#include <vector>

#include "core/sizes.h"
#include "ops/evaluate.h"

// What the analysis of free shapes asks of operators.
namespace ingot {

class SymbolTable;

/// One element of a tensor that may depend on free sizes.
class Scalar {
 public:
  /// An integer, a boolean, or a real number that is whole.
  Scalar(Size whole = 0) : size_(whole) {}
  static Scalar of_real(double value);
  /// Any real number, as the bits of a double.
  static Scalar of_bits(Size bits);

  bool is_whole() const { return is_whole_; }
  bool is_number() const { return size_.is_number(); }
  /// Rounded towards zero.
  Size whole() const;
  /// Of the nearest double.
  Size bits() const;

 private:
  Size size_;
  bool is_whole_ = true;
};

using Scalars = std::vector<Scalar>;

double real_from_bits(int64_t bits);
Scalars scalars_of(const Tensor& tensor);
/// New symbols, for elements that data decides.
Scalars unknown_scalars(SymbolTable& symbols, DataType type, int64_t count);
/// For scalars that are all numbers.
Tensor tensor_of(DataType type, const Shape& shape, const Scalars& scalars);

struct SymbolicType {
  DataType type = DataType::float32;
  Sizes sizes;
};

/// What is known of a tensor for all the shapes that the graph's inputs may have.
struct SymbolicOperand : SymbolicType {
  /// Its elements, if no input changes them.
  Tensor value;
  /// Else those of a small tensor that is computed from sizes. Empty if they are not followed.
  Scalars scalars;
};

SymbolicOperand to_symbolic(const Operand& operand);

/// As `infer_outputs`, by the same shape rule, for a built-in operator without bodies. A size that
/// data decides is a new symbol. Throws `NotANumber` if the rule cannot do without a size or a
/// value, as where a rank depends on one.
std::vector<SymbolicType> infer_symbolic_outputs(const Node& node,
                                                 std::span<const SymbolicOperand> inputs,
                                                 SymbolTable& symbols);

}  // namespace ingot
