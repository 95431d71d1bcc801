#pragma once

#include <string_view>

#include "ingot/tensor.h"

namespace ingot {

/// How a layer computes. A number format is a row below, and the instructions that a backend has
/// for it.
struct Arithmetic {
  /// Tuning records store it.
  std::string_view name;
  /// How real results are stored, where their range allows.
  DataType storage;
  /// What weights are packed as, and inputs may be rounded to, before they are multiplied.
  DataType factor;
  /// What the products are added up in.
  DataType sum;
  /// The bits of a factor's fraction that take part in a product.
  int mantissa_bits;
  /// Whether the sums are integers, which become real numbers by a scale for each output channel.
  bool is_scaled;

  bool operator==(const Arithmetic&) const = default;
};

inline constexpr Arithmetic kFloat32{.name = "float32",
                                     .storage = DataType::float32,
                                     .factor = DataType::float32,
                                     .sum = DataType::float32,
                                     .mantissa_bits = 23,
                                     .is_scaled = false};

inline constexpr Arithmetic kFloat16{.name = "float16",
                                     .storage = DataType::float16,
                                     .factor = DataType::float16,
                                     .sum = DataType::float32,
                                     .mantissa_bits = 10,
                                     .is_scaled = false};

/// TF32: float32's range, with float16's fraction.
inline constexpr Arithmetic kTensorFloat32{.name = "tfloat32",
                                           .storage = DataType::float32,
                                           .factor = DataType::float32,
                                           .sum = DataType::float32,
                                           .mantissa_bits = 10,
                                           .is_scaled = false};

/// The inputs may be uint8 too. A layer gets it from the Q/DQ nodes around it.
inline constexpr Arithmetic kInt8{.name = "int8",
                                  .storage = DataType::float32,
                                  .factor = DataType::int8,
                                  .sum = DataType::int32,
                                  .mantissa_bits = 7,
                                  .is_scaled = true};

/// Those that lowering can be asked for, from the narrowest.
inline constexpr Arithmetic kRealArithmetics[] = {kFloat16, kTensorFloat32, kFloat32};

}  // namespace ingot
