#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/error.h"

namespace ingot {

/// Plans store these numbers: new types go at the end.
enum class DataType : uint8_t {
  float32,
  float16,
  float64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean,
  // The narrow types, which only store numbers. An element of under 8 bits is in the low bits of a
  // byte of its own.
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float4_e2m1fn,
  int4,
  uint4,
  int2,
  uint2
};

INGOT_API size_t size_of(DataType type);
INGOT_API std::string_view to_string(DataType type);

/// Sizes, outermost first. In a binding or a network's input, a size chosen at run time is `kFree`.
using Shape = std::vector<int64_t>;
inline constexpr int64_t kFree = -1;

/// Throws if a size is negative or the count is beyond what any memory holds.
INGOT_API int64_t element_count(const Shape& shape);
/// As in "1x3x224x224", with "?" for a free size and "scalar" for no sizes.
INGOT_API std::string to_string(const Shape& shape);

struct TensorType {
  DataType type = DataType::float32;
  Shape shape;
};

/// A dense row-major array in host memory. Copies share their elements.
class INGOT_API Tensor {
 public:
  /// No tensor at all: it converts to false.
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DataType type, Shape shape);
  /// Refers to `data` without copying it, and keeps `owner` alive.
  Tensor(DataType type, Shape shape, void* data,
         const std::shared_ptr<const void>& owner = nullptr);

  explicit operator bool() const { return size_ >= 0; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  size_t bytes() const { return size_ > 0 ? static_cast<size_t>(size_) * size_of(type_) : 0; }

  /// `T` must be the element type, or void.
  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  /// The same elements under another shape.
  Tensor reshaped(Shape shape) const;
  /// The elements converted to `type`; this tensor itself if it has that type.
  Tensor cast(DataType type) const;
  Tensor clone() const;

 private:
  DataType type_ = DataType::float32;
  Shape shape_;
  int64_t size_ = -1;
  std::shared_ptr<void> data_;
};

using Tensors = std::map<std::string, Tensor>;
using Shapes = std::map<std::string, Shape>;

}  // namespace ingot
