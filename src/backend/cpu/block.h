#pragma once

#include <vector>

#include "backend/cpu/simd/routines.h"
#include "core/types.h"
#include "device/backend.h"

// CPU kernels see each tensor as a matrix: one of its axes gives the columns, and all the others
// number the rows.
namespace ingot::cpu {

/// A rectangle of such a matrix.
struct Region {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

/// The most elements of a region that kernels keep on the stack. It is most of a first-level cache.
inline constexpr int64_t kRegionElements = 6144;

/// Where a rectangle is in memory: element (r, c) is `r * pitch + c * stride` elements on from
/// `data`.
struct Block {
  void* data = nullptr;
  DataType type = DataType::float32;
  int64_t pitch = 0;
  int64_t stride = 1;

  static Block of(float* data, int64_t pitch, int64_t stride = 1) {
    return {data, DataType::float32, pitch, stride};
  }

  float* floats() const { return static_cast<float*>(data); }
  /// Whether the routines can work on it in place.
  bool has_float_rows() const { return type == DataType::float32 && stride == 1; }
  Rows rows() const { return {floats(), pitch}; }
  bool has_byte_rows() const { return is_byte(type) && stride == 1; }
  ByteRows byte_rows() const {
    return {static_cast<const uint8_t*>(data), pitch, type == DataType::int8 ? 0x80 : 0};
  }
  template <class T>
  T& element(int64_t row, int64_t column) const {
    return static_cast<T*>(data)[row * pitch + column * stride];
  }
  Block transposed() const { return {data, type, stride, pitch}; }
  Block at(int64_t row, int64_t column) const {
    const int64_t elements = row * pitch + column * stride;
    const int64_t bytes = elements * static_cast<int64_t>(size_of(type));
    return {static_cast<char*>(data) + bytes, type, pitch, stride};
  }
};

/// Converts the elements as `Tensor::cast` does.
void copy_block(const Block& from, const Block& to, int64_t rows, int64_t columns);

/// The block in place if it has rows of floats, else a dense copy of it in `spare`.
Rows as_float_rows(const Routines& routines, const Block& block, int64_t rows, int64_t columns,
                   float* spare);

/// Calls `visit` with an unsigned integer as large as an element of `type`.
template <class Visitor>
void with_bits_of(DataType type, Visitor&& visit) {
  switch (size_of(type)) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

/// A view as a matrix, whose columns are its last axis.
class Matrix {
 public:
  explicit Matrix(const View& view);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  bool has_float_rows() const { return view_.type == DataType::float32 && stride_ == 1; }
  /// How many rows from `row` on are evenly spaced, and so can be in one block.
  int64_t even_rows_from(int64_t row) const {
    return view_.rank() == 1 ? rows_ - row : view_.shape.back() - row % view_.shape.back();
  }

  Block at(const Addresses& addresses, int64_t row, int64_t column) const {
    int64_t offset = view_.offset + column * stride_;
    for (size_t axis = view_.rank() - 1; axis > 0; --axis) {
      offset += row % view_.shape[axis] * view_.strides[axis];
      row /= view_.shape[axis];
    }
    offset += row * view_.strides[0];
    void* const base = addresses.storage[view_.storage];
    return {static_cast<char*>(base) + offset * element_bytes_, view_.type, view_.strides.back(),
            stride_};
  }

 private:
  /// The axes that number the rows, merged.
  View view_;
  int64_t rows_;
  int64_t columns_;
  int64_t stride_;
  int64_t element_bytes_;
};

/// Views of one shape with their axes in another order.
std::vector<View> transposed(std::vector<View> views, const std::vector<size_t>& order);

/// As `merge_axes`, but a first axis of size 1 is dropped too.
std::vector<View> merged(std::vector<View> views);

/// The axis to take as columns, of a shape whose axes are in memory order: the innermost that fills
/// a vector.
size_t column_axis(const Shape& shape);

/// Views of one shape, arranged so that going through them as matrices follows the memory of the
/// first.
std::vector<View> in_memory_order(std::vector<View> views);

/// The order of axes that makes an N x C x H x W image a matrix of pixels by channels.
inline const std::vector<size_t>& pixels_by_channels() {
  static const std::vector<size_t> order = {0, 2, 3, 1};
  return order;
}

}  // namespace ingot::cpu
