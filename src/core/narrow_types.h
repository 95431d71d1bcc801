#pragma once

#include "ingot/tensor.h"

// The types from bfloat16 on. They only store numbers: arithmetic is done in a wider type.
namespace ingot {

/// float32, int8 or uint8, which holds every value of a narrow type. Any other type stays.
DataType widened(DataType type);
/// How many bits of an element count. Files pack those of under 8.
int bits_of(DataType type);

struct IntegerRange {
  int least = 0;
  int most = 0;
};
/// Of a narrow integer type.
IntegerRange range_of(DataType type);

/// A sign, an exponent and a mantissa.
struct RealFormat {
  /// Which codes are no finite numbers.
  enum class Specials { as_ieee, nan_is_all_ones, nan_is_minus_zero, none };

  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::as_ieee;

  double largest() const;
  double least_normal() const;
};
/// Of a narrow real type other than float8_e8m0fnu, which is an exponent alone.
RealFormat format_of(DataType type);

struct Rounding {
  enum class Direction { up, down, nearest };

  /// Whether a float8 stops at its largest number. A float4 always does, and a bfloat16 never.
  bool saturates = true;
  /// For float8_e8m0fnu. The other reals round to nearest, ties to even.
  Direction direction = Direction::up;

  bool saturates_in(DataType type) const;
};

/// A narrow tensor in its widened type.
Tensor from_narrow(const Tensor& tensor);
/// Integers wrap around.
Tensor to_narrow(const Tensor& tensor, DataType type, Rounding rounding = {});

}  // namespace ingot
