#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"
#include "core/types.h"
#include "ops/symbolic.h"

namespace ingot::ops {

using Ints = std::vector<int64_t>;
using Types = std::vector<SymbolicType>;
using Results = std::vector<Tensor>;

/// A node and its inputs, as a shape rule sees them. They already fit the operator's signature.
/// A rule runs on symbols to find the free sizes of a graph, and on numbers before anything is
/// computed.
struct ShapeCall {
  const Node& node;
  std::span<const SymbolicOperand> operands;
  /// Null if all sizes are numbers, and the values that decide shapes are known.
  SymbolTable* symbols = nullptr;

  size_t input_count() const { return operands.size(); }
  bool has(size_t input) const { return node.has_input(input); }
  DataType type(size_t input) const { return operands[input].type; }
  const Sizes& sizes(size_t input) const { return operands[input].sizes; }
  size_t rank(size_t input) const { return sizes(input).size(); }
  /// Its number of elements, and 0 if it is left out. Throws `NotANumber` if that is free.
  int64_t length(size_t input) const;

  // A shape rule may ask only for the values of inputs that are marked as deciding shapes.

  /// The elements, or none if the input is left out. Those that data decides are new symbols, each
  /// time anew.
  Scalars scalars(size_t input) const;
  /// The same, as whole numbers.
  Sizes listed_sizes(size_t input) const;
  /// The same, for an input that must have one element.
  Size listed_size(size_t input) const;
  /// A new symbol, for a size that data decides.
  Size unknown_size() const;
  Sizes unknown_sizes(size_t rank) const;

  /// Whether only a run tells the input's elements. The four functions below then throw
  /// `NotANumber`.
  bool varies(size_t input) const { return symbols && has(input) && !operands[input].value; }
  const Tensor& value(size_t input) const;
  /// The elements, or none if the input is left out.
  Ints ints(size_t input) const;
  /// The only element, or `fallback` if the input is left out.
  int64_t integer(size_t input, int64_t fallback = 0) const;
  double real(size_t input, double fallback = 0) const;

  int64_t integer(std::string_view attribute, int64_t fallback) const;
  float real(std::string_view attribute, float fallback) const;
  bool flag(std::string_view attribute, bool fallback = false) const;
  Ints ints(std::string_view attribute, const Ints& fallback = {}) const;
  std::string text(std::string_view attribute, std::string_view fallback) const;
  /// An attribute that counts something, and so lies in [1, 2^31). Without a fallback it is
  /// required.
  int64_t count(std::string_view attribute, int64_t fallback = 0) const;
  /// The attribute "axis", resolved against the first input.
  size_t axis(int64_t fallback) const;

  // These pass if the input is left out, or if its free sizes may yet fit.
  void expect_rank(size_t input, size_t rank) const;
  void expect_least_rank(size_t input, size_t rank) const;
  /// `kFree` stands for any size.
  void expect_shape(size_t input, const Sizes& sizes) const;
  void expect_one_element(size_t input) const;
  void expect_broadcast_to(size_t input, const Sizes& sizes) const;
  /// Throws "input 'x' is 2x3, but must <requirement>".
  [[noreturn]] void reject(size_t input, std::string_view requirement) const;
};

/// The same as a kernel sees them, with numbers for all sizes.
class Call : public ShapeCall {
 public:
  Call(const Node& node, std::span<const Operand> inputs);
  Call(const Call&) = delete;

  const Shape& shape(size_t input) const { return inputs[input].shape; }
  const Shape& output_shape() const { return outputs.front().shape; }
  /// The value as float64.
  Tensor doubles(size_t input) const;

  std::span<const Operand> inputs;
  /// What the shape rule gave.
  std::span<const TensorType> outputs;
  /// The tensors that the node's bodies capture.
  const Tensors* outer = nullptr;

 private:
  std::vector<SymbolicOperand> as_symbolic_;
};

/// What an operator's values and shapes follow from.
enum class Dependence {
  ordinary,
  /// The kernel looks only at the shapes of its inputs.
  values_from_shapes,
  /// Only the kernel tells some sizes, for which the shape rule gives new symbols.
  shapes_from_data,
};

/// All that Ingot knows of an operator. The three signatures are lists of words, which are checked
/// for every node.
struct Operator {
  std::string_view name;
  /// `name[marks][:types]`. The marks are ? (optional), * (any number) and ! (its value decides a
  /// shape). The types are the name of an earlier input, or alternatives as in `real|int8`: a type,
  /// `real`, `integer`, `number`, `narrow` or `index`.
  std::string_view inputs;
  /// `name[marks]`.
  std::string_view outputs;
  /// `name:kind`, the kind being int, flag, float, string, ints, floats, strings, tensor, graph, or
  /// alternatives.
  std::string_view attributes;
  /// Checks whatever the signatures cannot say. Null for control flow, whose bodies tell its
  /// outputs' shapes.
  std::function<Types(const ShapeCall&)> infer;
  /// Its results are then cast and reshaped to what `infer` gave, so it may compute in a wide type
  /// on flat arrays. It is not called if those are all empty.
  std::function<Results(const Call&)> run;
  Dependence dependence = Dependence::ordinary;

  /// Whether only running a node tells its outputs' shapes.
  bool is_data_dependent() const { return !infer || dependence == Dependence::shapes_from_data; }
};

/// The shape rule of an operator whose one output is like its first input.
Types like_input(const ShapeCall& call);
/// The kernel of an operator that changes only the type or the shape.
Results pass_through(const Call& call);

/// Resolves negative axes, keeping the order. Throws if one comes twice.
std::vector<size_t> resolve_axes(const Ints& axes, size_t rank);

struct Family {
  std::string_view title;
  std::vector<Operator> operators;
};

/// The one table of built-in operators.
const std::vector<Family>& operator_table();
/// Null if there is none.
const Operator* find_operator(std::string_view name);

std::vector<Operator> unary_operators();
std::vector<Operator> binary_operators();
std::vector<Operator> convolution_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> matrix_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> shape_operators();
std::vector<Operator> movement_operators();
std::vector<Operator> resampling_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> generator_operators();
std::vector<Operator> random_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> einsum_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> sampling_operators();
std::vector<Operator> selection_operators();
std::vector<Operator> suppression_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> control_flow_operators();
std::vector<Operator> roi_pool_operators();
std::vector<Operator> ssd_operators();
std::vector<Operator> image_operators();

}  // namespace ingot::ops
