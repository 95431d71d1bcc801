#include "ingot/tensor.h"

#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "core/convert.h"
#include "core/memory.h"
#include "core/narrow_types.h"
#include "core/types.h"

namespace ingot {
namespace {

/// Magnitudes order as their bits do. Separate lanes let the compiler use vectors.
template <class Real, class Bits>
float largest_magnitude_as(const Tensor& tensor) {
  constexpr int64_t kLanes = 16;
  std::array<Bits, kLanes> largest{};
  const Real* values = tensor.data<Real>();
  auto raise = [&](int64_t lane, Real value) {
    const Bits magnitude = std::bit_cast<Bits>(value) & std::numeric_limits<Bits>::max();
    largest[lane] = std::max(largest[lane], magnitude);
  };
  int64_t i = 0;
  for (; i + kLanes <= tensor.size(); i += kLanes)
    for (int64_t lane = 0; lane < kLanes; ++lane) raise(lane, values[i + lane]);
  for (; i < tensor.size(); ++i) raise(0, values[i]);
  return std::bit_cast<Real>(std::ranges::max(largest));
}

}  // namespace

size_t size_of(DataType type) {
  if (is_narrow(type)) return type == DataType::bfloat16 ? 2 : 1;
  return with_type(type, [](auto value) { return sizeof(value); });
}

std::string_view to_string(DataType type) {
  constexpr std::array kNames = {"float32",
                                 "float16",
                                 "float64",
                                 "int8",
                                 "uint8",
                                 "int16",
                                 "uint16",
                                 "int32",
                                 "uint32",
                                 "int64",
                                 "uint64",
                                 "bool",
                                 "bfloat16",
                                 "float8_e4m3fn",
                                 "float8_e4m3fnuz",
                                 "float8_e5m2",
                                 "float8_e5m2fnuz",
                                 "float8_e8m0fnu",
                                 "float4_e2m1fn",
                                 "int4",
                                 "uint4",
                                 "int2",
                                 "uint2"};
  return kNames.at(static_cast<size_t>(type));
}

Tensor::Tensor(DataType type, Shape shape)
    : type_(type),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(allocate_host(bytes())) {
  std::memset(data(), 0, bytes());
}

Tensor::Tensor(DataType type, Shape shape, void* data, const std::shared_ptr<const void>& owner)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)), data_(owner, data) {}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_)
    fail("cannot reshape {} to {}", to_string(shape_), to_string(shape));
  return {type_, std::move(shape), data(), data_};
}

Tensor Tensor::cast(DataType type) const {
  if (!*this) fail("a tensor is missing");
  if (type == type_) return *this;
  if (is_narrow(type_)) return from_narrow(*this).cast(type);
  if (is_narrow(type)) return to_narrow(*this, type);
  Tensor result(type, shape_);
  with_type(type_, [&]<class From>(From) {
    with_type(type, [&]<class To>(To) {
      std::transform(data<From>(), data<From>() + size_, result.data<To>(),
                     [](From x) { return convert<To>(x); });
    });
  });
  return result;
}

Tensor Tensor::clone() const {
  if (!*this) return {};
  Tensor copy(type_, shape_);
  if (size_ > 0) std::memcpy(copy.data(), data(), bytes());
  return copy;
}

float largest_magnitude(const Tensor& tensor) {
  if (tensor.type() == DataType::float16) return largest_magnitude_as<Half, int16_t>(tensor);
  return largest_magnitude_as<float, int32_t>(tensor);
}

}  // namespace ingot
