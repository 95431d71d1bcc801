#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"
#include "core/types.h"
#include "ops/evaluate.h"

namespace ingot::ops {

using Ints = std::vector<int64_t>;
using Types = std::vector<TensorType>;
using Results = std::vector<Tensor>;

/// A node and its inputs, as a shape rule or a kernel sees them. They already fit the operator's signature.
struct Call {
  const Node& node;
  std::span<const Operand> inputs;
  /// For a kernel: what the shape rule gave.
  std::span<const TensorType> outputs = {};
  /// For a kernel: the tensors that the node's bodies capture.
  const Tensors* outer = nullptr;

  bool has(size_t input) const { return node.has_input(input); }
  DataType type(size_t input) const { return inputs[input].type; }
  const Shape& shape(size_t input) const { return inputs[input].shape; }
  size_t rank(size_t input) const { return shape(input).size(); }
  const Shape& output_shape() const { return outputs.front().shape; }

  /// A shape rule may ask only for the values of inputs that are marked as deciding shapes.
  const Tensor& value(size_t input) const;
  /// The value as float64.
  Tensor doubles(size_t input) const;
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
  /// An attribute that counts something, and so lies in [1, 2^31). Without a fallback it is required.
  int64_t count(std::string_view attribute, int64_t fallback = 0) const;
  /// The attribute "axis", resolved against the first input.
  size_t axis(int64_t fallback) const;

  // These pass if the input is left out.
  void expect_rank(size_t input, size_t rank) const;
  void expect_least_rank(size_t input, size_t rank) const;
  /// `kFree` stands for any size.
  void expect_shape(size_t input, const Shape& shape) const;
  void expect_one_element(size_t input) const;
  void expect_broadcast_to(size_t input, const Shape& shape) const;
  /// Throws "input 'x' is 2x3, but must <requirement>".
  [[noreturn]] void reject(size_t input, std::string_view requirement) const;
};

/// All that Ingot knows of an operator. The three signatures are lists of words, which are checked for every node.
struct Operator {
  std::string_view name;
  /// `name[marks][:types]`. The marks are ? (optional), * (any number) and ! (its value decides a shape). The types are
  /// the name of an earlier input, or alternatives as in `real|int8`: a type, `real`, `integer`, `number` or `index`.
  std::string_view inputs;
  /// `name[marks]`.
  std::string_view outputs;
  /// `name:kind`, the kind being int, flag, float, string, ints, floats, strings, tensor, graph, or alternatives.
  std::string_view attributes;
  /// Checks whatever the signatures cannot say. Null if only running the node tells its outputs' shapes.
  std::function<Types(const Call&)> infer;
  /// Its results are then cast and reshaped to what `infer` gave, so it may compute in a wide type on flat arrays.
  /// It is not called if those are all empty.
  std::function<Results(const Call&)> run;
  /// The kernel looks only at the shapes of its inputs.
  bool reads_shapes_only = false;
};

/// The shape rule of an operator whose one output is like its first input.
Types like_input(const Call& call);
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
std::vector<Operator> einsum_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> sampling_operators();
std::vector<Operator> selection_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> control_flow_operators();
std::vector<Operator> roi_pool_operators();
std::vector<Operator> ssd_operators();
std::vector<Operator> image_operators();

}  // namespace ingot::ops
