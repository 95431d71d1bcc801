#include "shapes/free_sizes.h"

#include "core/types.h"

namespace ingot {
namespace {

/// A size that most strides divide.
constexpr int64_t kRoundSize = 64;

int64_t usual_size(const GraphInput& input, size_t axis) {
  const int64_t declared = input.default_shape.empty() ? kFree : input.default_shape[axis];
  if (axis == 0) return std::max<int64_t>(declared, 1);
  return declared == kFree ? kRoundSize : declared;
}

}  // namespace

Sizes FreeSizes::add_input(const GraphInput& input) {
  Sizes sizes = to_sizes(input.shape);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (input.shape[axis] != kFree) continue;
    // Each axis grows by its own amount, so that ratios change too. Inputs of one shape keep one
    // shape.
    const int64_t growth = axis == 0 ? 1 : kRoundSize * static_cast<int64_t>(axis);
    const Size usual = usual_size(input, axis);
    sizes[axis] = add(usual.number(), (usual + growth).number());
  }
  return sizes;
}

Size FreeSizes::add(int64_t usual, int64_t larger) {
  const Size size = symbols_.unknown();
  usual_.assign(size, usual);
  larger_.assign(size, larger);
  return size;
}

Sizes FreeSizes::unknown_sizes(size_t rank) {
  Sizes sizes;
  while (sizes.size() < rank) sizes.push_back(symbols_.unknown());
  return sizes;
}

int64_t FreeSizes::sampled(Size size, Sample sample) {
  const std::optional<int64_t> value = (sample == Sample::usual ? usual_ : larger_).value_of(size);
  if (!value) fail("a size cannot be computed at the default shapes");
  return *value;
}

Operand FreeSizes::sampled(const SymbolicOperand& operand, Sample sample) {
  Operand result{{operand.type, {}}, operand.value};
  for (const Size size : operand.sizes) result.shape.push_back(sampled(size, sample));
  if (operand.scalars.empty()) return result;

  Scalars numbers;
  for (const Scalar& scalar : operand.scalars) {
    const int64_t number = sampled(scalar.is_whole() ? scalar.whole() : scalar.bits(), sample);
    numbers.push_back(scalar.is_whole() ? Scalar(number) : Scalar::of_bits(number));
  }
  result.value = tensor_of(operand.type, result.shape, numbers);
  return result;
}

}  // namespace ingot
