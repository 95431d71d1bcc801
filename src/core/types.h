#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "core/error.h"
#include "core/half.h"
#include "ingot/tensor.h"

namespace ingot {

inline constexpr DataType kLastDataType = DataType::uint2;

/// See `core/narrow_types.h`.
constexpr bool is_narrow(DataType type) { return type >= DataType::bfloat16; }

constexpr bool is_floating(DataType type) {
  if (is_narrow(type)) return type <= DataType::float4_e2m1fn;
  return type == DataType::float32 || type == DataType::float16 || type == DataType::float64;
}

constexpr bool is_byte(DataType type) { return type == DataType::int8 || type == DataType::uint8; }

/// Calls `visit` with a value of the C++ type that stands for `type`. A narrow type has none.
template <class Visitor>
decltype(auto) with_type(DataType type, Visitor&& visit) {
  switch (type) {
    case DataType::float32: return visit(float{});
    case DataType::float16: return visit(Half{});
    case DataType::float64: return visit(double{});
    case DataType::int8: return visit(int8_t{});
    case DataType::uint8: return visit(uint8_t{});
    case DataType::int16: return visit(int16_t{});
    case DataType::uint16: return visit(uint16_t{});
    case DataType::int32: return visit(int32_t{});
    case DataType::uint32: return visit(uint32_t{});
    case DataType::int64: return visit(int64_t{});
    case DataType::uint64: return visit(uint64_t{});
    case DataType::boolean: return visit(bool{});
    default: fail("there is no arithmetic in {}", to_string(type));
  }
}

template <class T>
constexpr DataType type_of() {
  if (std::is_same_v<T, float>) return DataType::float32;
  if (std::is_same_v<T, Half>) return DataType::float16;
  if (std::is_same_v<T, double>) return DataType::float64;
  if (std::is_same_v<T, bool>) return DataType::boolean;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (sizeof(T) == 1) return kSigned ? DataType::int8 : DataType::uint8;
  if (sizeof(T) == 2) return kSigned ? DataType::int16 : DataType::uint16;
  if (sizeof(T) == 4) return kSigned ? DataType::int32 : DataType::uint32;
  return kSigned ? DataType::int64 : DataType::uint64;
}

template <class T>
Tensor make_tensor(const Shape& shape, const std::vector<T>& values) {
  Tensor tensor(type_of<T>(), {static_cast<int64_t>(values.size())});
  std::copy(values.begin(), values.end(), tensor.data<T>());
  return tensor.reshaped(shape);
}

template <class T>
Tensor make_vector(const std::vector<T>& values) {
  return make_tensor({static_cast<int64_t>(values.size())}, values);
}

template <class T>
Tensor make_scalar(T value) {
  return make_tensor<T>({}, {value});
}

/// The elements, converted to `T`.
template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor converted = tensor.cast(type_of<T>());
  return std::vector<T>(converted.data<T>(), converted.data<T>() + converted.size());
}

/// The largest magnitude in a float32 or float16 tensor; NaN counts as beyond infinity.
float largest_magnitude(const Tensor& tensor);

}  // namespace ingot
