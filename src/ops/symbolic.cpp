#include "ops/symbolic.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/convert.h"
#include "core/symbols.h"
#include "core/types.h"

namespace ingot {

double real_from_bits(int64_t bits) { return std::bit_cast<double>(bits); }

Scalar Scalar::of_real(double value) {
  const bool is_negative_zero = value == 0 && std::signbit(value);
  const bool is_whole = std::abs(value) < 0x1p53 && value == std::floor(value) && !is_negative_zero;
  if (is_whole) return Size(static_cast<int64_t>(value));
  return of_bits(std::bit_cast<int64_t>(value));
}

Scalar Scalar::of_bits(Size bits) {
  Scalar scalar(bits);
  scalar.is_whole_ = false;
  return scalar;
}

Size Scalar::whole() const {
  if (is_whole_) return size_;
  return derive("whole part", std::array{size_}, Sign::any, [](std::span<const int64_t> bits) {
    return convert<int64_t>(real_from_bits(bits[0]));
  });
}

Size Scalar::bits() const {
  if (!is_whole_) return size_;
  return derive("real bits", std::array{size_}, Sign::any, [](std::span<const int64_t> whole) {
    return std::bit_cast<int64_t>(static_cast<double>(whole[0]));
  });
}

Scalars scalars_of(const Tensor& tensor) {
  Scalars scalars;
  scalars.reserve(tensor.size());
  if (is_floating(tensor.type())) {
    for (const double value : to_vector<double>(tensor)) scalars.push_back(Scalar::of_real(value));
  } else {
    for (const int64_t value : to_vector<int64_t>(tensor)) scalars.emplace_back(value);
  }
  return scalars;
}

Scalars unknown_scalars(SymbolTable& symbols, DataType type, int64_t count) {
  Scalars scalars;
  for (int64_t i = 0; i < count; ++i) {
    const Size unknown = symbols.unknown(Sign::any);
    scalars.push_back(is_floating(type) ? Scalar::of_bits(unknown) : Scalar(unknown));
  }
  return scalars;
}

Tensor tensor_of(DataType type, const Shape& shape, const Scalars& scalars) {
  if (is_floating(type)) {
    std::vector<double> reals;
    for (const Scalar& scalar : scalars) reals.push_back(real_from_bits(scalar.bits().number()));
    return make_tensor(shape, reals).cast(type);
  }
  std::vector<int64_t> integers;
  for (const Scalar& scalar : scalars) integers.push_back(scalar.whole().number());
  return make_tensor(shape, integers).cast(type);
}

SymbolicOperand to_symbolic(const Operand& operand) {
  return {{operand.type, to_sizes(operand.shape)}, operand.value};
}

}  // namespace ingot
