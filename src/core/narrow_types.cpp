#include "core/narrow_types.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/types.h"

namespace ingot {
namespace {

using Specials = RealFormat::Specials;

constexpr int kPowerBias = 127;
constexpr uint8_t kPowerNan = 255;

uint32_t sign_bit(const RealFormat& format) {
  return 1U << (format.exponent_bits + format.mantissa_bits);
}

uint32_t largest_code(const RealFormat& format) {
  const uint32_t all_ones = sign_bit(format) - 1;
  if (format.specials == Specials::as_ieee) return all_ones - (1U << format.mantissa_bits);
  return format.specials == Specials::nan_is_all_ones ? all_ones - 1 : all_ones;
}

double decode_real(uint32_t code, const RealFormat& format) {
  const bool is_negative = (code & sign_bit(format)) != 0;
  const uint32_t magnitude = code & (sign_bit(format) - 1);
  if (format.specials == Specials::nan_is_minus_zero && is_negative && magnitude == 0) return NAN;
  const bool is_infinite =
      format.specials == Specials::as_ieee && magnitude == largest_code(format) + 1;
  if (is_infinite) return is_negative ? -INFINITY : INFINITY;
  if (magnitude > largest_code(format)) return NAN;

  // A subnormal number has the least normal exponent, and no leading one.
  const uint32_t exponent = std::max(magnitude >> format.mantissa_bits, 1U);
  const uint32_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  const int last_place = static_cast<int>(exponent) - format.bias - format.mantissa_bits;
  const double value = std::ldexp(significand, last_place);
  return is_negative ? -value : value;
}

/// The code of a finite magnitude, as if the exponent had no upper limit.
uint32_t nearest_code(double magnitude, const RealFormat& format) {
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias);
  const double significand = std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent));
  // A significand that rounds up to a power of two carries into the exponent.
  return ((exponent + format.bias - 1) << format.mantissa_bits) + static_cast<int>(significand);
}

uint32_t encode_real(double value, const RealFormat& format, bool saturates) {
  const bool has_minus_zero = format.specials != Specials::nan_is_minus_zero;
  const uint32_t sign = std::signbit(value) ? sign_bit(format) : 0;
  if (std::isnan(value)) {
    const bool is_all_ones = has_minus_zero && format.specials != Specials::none;
    return is_all_ones ? sign_bit(format) - 1 : sign_bit(format);
  }
  const uint32_t beyond = largest_code(format) + 1;
  const uint32_t code = std::isinf(value) ? beyond : nearest_code(std::abs(value), format);
  if (code == 0 && !has_minus_zero) return 0;
  if (code < beyond) return sign | code;
  // The code after the largest number's is infinity or NaN.
  return sign | (saturates ? largest_code(format) : beyond);
}

uint8_t encode_power(double value, Rounding rounding) {
  if (std::isnan(value)) return kPowerNan;
  const double least = std::ldexp(1.0, -kPowerBias);
  const double largest = std::ldexp(1.0, kPowerBias);
  const double magnitude = std::clamp(std::abs(value), least, largest);
  if (magnitude != std::abs(value) && !rounding.saturates) return kPowerNan;
  const int exponent = std::ilogb(magnitude);
  const double significand = std::ldexp(magnitude, -exponent);
  const bool rounds_up = (rounding.direction == Rounding::Direction::up && significand > 1) ||
                         (rounding.direction == Rounding::Direction::nearest && significand >= 1.5);
  return exponent + kPowerBias + (rounds_up ? 1 : 0);
}

double decode_byte(uint8_t code, DataType type) {
  if (type == DataType::float8_e8m0fnu)
    return code == kPowerNan ? NAN : std::ldexp(1.0, code - kPowerBias);
  if (is_floating(type)) return decode_real(code, format_of(type));
  const int count = 1 << bits_of(type);
  const int low_bits = code % count;
  return low_bits > range_of(type).most ? low_bits - count : low_bits;
}

template <class Wide>
Tensor decode_bytes(const Tensor& tensor) {
  std::array<Wide, 256> values{};
  for (size_t code = 0; code < values.size(); ++code)
    values[code] = static_cast<Wide>(decode_byte(code, tensor.type()));
  const Tensor wide(type_of<Wide>(), tensor.shape());
  for (int64_t i = 0; i < wide.size(); ++i)
    wide.data<Wide>()[i] = values[tensor.data<uint8_t>()[i]];
  return wide;
}

template <class Code, class Encoder>
Tensor encode_all(const Tensor& tensor, DataType type, Encoder encode) {
  const Tensor values = tensor.cast(DataType::float64);
  const Tensor narrow(type, tensor.shape());
  for (int64_t i = 0; i < narrow.size(); ++i)
    narrow.data<Code>()[i] = encode(values.data<double>()[i]);
  return narrow;
}

}  // namespace

DataType widened(DataType type) {
  if (!is_narrow(type)) return type;
  if (is_floating(type)) return DataType::float32;
  return range_of(type).least < 0 ? DataType::int8 : DataType::uint8;
}

int bits_of(DataType type) {
  using enum DataType;
  if (type == int2 || type == uint2) return 2;
  if (type == int4 || type == uint4 || type == float4_e2m1fn) return 4;
  return 8 * static_cast<int>(size_of(type));
}

IntegerRange range_of(DataType type) {
  const int count = 1 << bits_of(type);
  const bool is_signed = type == DataType::int4 || type == DataType::int2;
  return is_signed ? IntegerRange{-count / 2, count / 2 - 1} : IntegerRange{0, count - 1};
}

double RealFormat::largest() const { return decode_real(largest_code(*this), *this); }

double RealFormat::least_normal() const { return std::ldexp(1.0, 1 - bias); }

RealFormat format_of(DataType type) {
  switch (type) {
    case DataType::bfloat16: return {8, 7, 127, Specials::as_ieee};
    case DataType::float8_e4m3fn: return {4, 3, 7, Specials::nan_is_all_ones};
    case DataType::float8_e4m3fnuz: return {4, 3, 8, Specials::nan_is_minus_zero};
    case DataType::float8_e5m2: return {5, 2, 15, Specials::as_ieee};
    case DataType::float8_e5m2fnuz: return {5, 2, 16, Specials::nan_is_minus_zero};
    case DataType::float4_e2m1fn: return {2, 1, 1, Specials::none};
    default: fail("{} is no narrow real type with a sign and a mantissa", to_string(type));
  }
}

bool Rounding::saturates_in(DataType type) const {
  return type == DataType::float4_e2m1fn || (saturates && type != DataType::bfloat16);
}

Tensor from_narrow(const Tensor& tensor) {
  if (tensor.type() == DataType::bfloat16) {
    // It is the upper half of a float32.
    const Tensor wide(DataType::float32, tensor.shape());
    for (int64_t i = 0; i < wide.size(); ++i)
      wide.data<float>()[i] = std::bit_cast<float>(uint32_t{tensor.data<uint16_t>()[i]} << 16);
    return wide;
  }
  if (is_floating(tensor.type())) return decode_bytes<float>(tensor);
  return decode_bytes<int8_t>(tensor).cast(widened(tensor.type()));
}

Tensor to_narrow(const Tensor& tensor, DataType type, Rounding rounding) {
  if (!is_floating(type)) {
    const Tensor values = tensor.cast(DataType::int64);
    const Tensor narrow(type, tensor.shape());
    const int mask = (1 << bits_of(type)) - 1;
    for (int64_t i = 0; i < narrow.size(); ++i)
      narrow.data<uint8_t>()[i] = values.data<int64_t>()[i] & mask;
    return narrow;
  }
  if (type == DataType::float8_e8m0fnu)
    return encode_all<uint8_t>(tensor, type, [&](double x) { return encode_power(x, rounding); });
  const RealFormat format = format_of(type);
  const bool saturates = rounding.saturates_in(type);
  const auto encode = [&](double x) { return encode_real(x, format, saturates); };
  if (type == DataType::bfloat16) return encode_all<uint16_t>(tensor, type, encode);
  return encode_all<uint8_t>(tensor, type, encode);
}

}  // namespace ingot
