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
  /// Whether the factors have 8 bits, so that the sums need a scale for each output channel.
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

/// float32's range in 16 bits.
inline constexpr Arithmetic kBrainFloat16{.name = "bfloat16",
                                          .storage = DataType::bfloat16,
                                          .factor = DataType::bfloat16,
                                          .sum = DataType::float32,
                                          .mantissa_bits = 7,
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

/// E4M3. A layer gets it as it does int8.
inline constexpr Arithmetic kFloat8{.name = "float8",
                                    .storage = DataType::float16,
                                    .factor = DataType::float8_e4m3fn,
                                    .sum = DataType::float32,
                                    .mantissa_bits = 3,
                                    .is_scaled = true};

constexpr bool is_half_width(DataType type) {
  return type == DataType::float16 || type == DataType::bfloat16;
}

/// Those that lowering can be asked for, from the narrowest.
inline constexpr Arithmetic kRealArithmetics[] = {kFloat16, kBrainFloat16, kTensorFloat32,
                                                  kFloat32};

}  // namespace ingot
