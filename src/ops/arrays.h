#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "ops/operator.h"

// What reference kernels are made of. Data moves by element size, and arithmetic happens in a few
// wide types.
namespace ingot::ops {

template <class T>
std::span<T> elements(const Tensor& tensor) {
  return {tensor.data<T>(), static_cast<size_t>(tensor.size())};
}

/// Calls `visit` with a double, an int64_t or a uint64_t: whichever holds every value of `type`.
template <class Visitor>
decltype(auto) with_wide_type(DataType type, Visitor&& visit) {
  if (is_floating(type)) return visit(double{});
  return type == DataType::uint64 ? visit(uint64_t{}) : visit(int64_t{});
}

/// Integers become unsigned, so that sums and products wrap around instead of being undefined.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

/// Steps a row-major position on. After the last one it returns false, and the position is all
/// zeros again.
bool advance(Shape& position, const Shape& shape);

/// The first `count` sizes, and all but the first `count`.
Shape head(const Shape& shape, size_t count);
Shape tail(const Shape& shape, size_t count);
Shape joined(Shape first, const Shape& second);
Sizes head(const Sizes& sizes, size_t count);
Sizes tail(const Sizes& sizes, size_t count);
Sizes joined(Sizes first, const Sizes& second);

/// The elements at `offset` plus multiples of `strides`.
Tensor strided_copy(const Tensor& tensor, const Shape& shape, const Shape& strides,
                    int64_t offset = 0);
Tensor broadcast_to(const Tensor& tensor, const Shape& shape);
Tensor transposed(const Tensor& tensor, const std::vector<size_t>& order);
Tensor sliced(const Tensor& tensor, size_t axis, int64_t start, int64_t count);
Tensor concatenated(const std::vector<Tensor>& parts, size_t axis);
/// The given slices along `axis`. A negative index gives a slice of `fill`, which is one element of
/// the same type.
Tensor taken(const Tensor& tensor, size_t axis, const Ints& indices, const Tensor& fill = {});

/// A matrix with a row for each position outside `axes`, which holds the elements along them.
Tensor to_rows(const Tensor& tensor, const std::vector<size_t>& axes);
/// Undoes `to_rows`, for a result of the given shape.
Tensor from_rows(const Tensor& rows, const Shape& shape, const std::vector<size_t>& axes);
/// The axes in [first, last).
std::vector<size_t> axis_range(size_t first, size_t last);

template <class T>
std::span<T> row(const Tensor& matrix, int64_t index) {
  return elements<T>(matrix).subspan(index * matrix.shape().back(), matrix.shape().back());
}

/// The first result of another operator's reference kernel.
Tensor compute(const std::string& op, const std::vector<Tensor>& inputs,
               Attributes attributes = {});

}  // namespace ingot::ops
