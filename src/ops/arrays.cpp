#include "ops/arrays.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace ingot::ops {
namespace {

/// Calls `visit` with an array of bytes as large as an element.
template <class Visitor>
void with_element_size(DataType type, Visitor&& visit) {
  switch (size_of(type)) {
    case 1: return visit(std::array<char, 1>{});
    case 2: return visit(std::array<char, 2>{});
    case 4: return visit(std::array<char, 4>{});
    default: return visit(std::array<char, 8>{});
  }
}

/// The other axes, then `axes`.
std::vector<size_t> order_ending_in(const std::vector<size_t>& axes, size_t rank) {
  std::vector<size_t> order = axis_range(0, rank);
  std::erase_if(order, [&](size_t axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

Shape permuted(const Shape& shape, const std::vector<size_t>& order) {
  Shape result;
  for (const size_t axis : order) result.push_back(shape[axis]);
  return result;
}

}  // namespace

bool advance(Shape& position, const Shape& shape) {
  for (size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

Shape head(const Shape& shape, size_t count) { return {shape.begin(), shape.begin() + count}; }
Shape tail(const Shape& shape, size_t count) { return {shape.begin() + count, shape.end()}; }

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Sizes head(const Sizes& sizes, size_t count) { return {sizes.begin(), sizes.begin() + count}; }
Sizes tail(const Sizes& sizes, size_t count) { return {sizes.begin() + count, sizes.end()}; }

Sizes joined(Sizes first, const Sizes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensor strided_copy(const Tensor& tensor, const Shape& shape, const Shape& strides,
                    int64_t offset) {
  Tensor result(tensor.type(), shape);
  if (result.size() == 0) return result;
  // The innermost axes that lie evenly spaced make one run.
  int64_t run = 1;
  int64_t step = 0;
  size_t outer = shape.size();
  for (; outer > 0 && (run == 1 || shape[outer - 1] == 1 || strides[outer - 1] == run * step);
       --outer) {
    if (run == 1) step = strides[outer - 1];
    run *= shape[outer - 1];
  }
  with_element_size(tensor.type(), [&]<class T>(T) {
    T* to = result.data<T>();
    Shape position(outer);
    do {
      const T* from = tensor.data<T>() +
                      std::inner_product(position.begin(), position.end(), strides.begin(), offset);
      for (int64_t i = 0; i < run; ++i) *to++ = from[i * step];
    } while (advance(position, shape));
  });
  return result;
}

Tensor broadcast_to(const Tensor& tensor, const Shape& shape) {
  if (tensor.size() == element_count(shape)) return tensor.reshaped(shape);
  const Shape padded = joined(Shape(shape.size() - tensor.shape().size(), 1), tensor.shape());
  Shape strides = dense_strides(padded);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (padded[axis] == 1) strides[axis] = 0;
  return strided_copy(tensor, shape, strides);
}

Tensor transposed(const Tensor& tensor, const std::vector<size_t>& order) {
  if (std::ranges::is_sorted(order)) return tensor;
  return strided_copy(tensor, permuted(tensor.shape(), order),
                      permuted(dense_strides(tensor.shape()), order));
}

Tensor sliced(const Tensor& tensor, size_t axis, int64_t start, int64_t count) {
  Shape shape = tensor.shape();
  const Shape strides = dense_strides(shape);
  shape[axis] = count;
  return strided_copy(tensor, shape, strides, start * strides[axis]);
}

Tensor concatenated(const std::vector<Tensor>& parts, size_t axis) {
  Shape shape = parts.front().shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) shape[axis] += part.shape()[axis];
  Tensor result(parts.front().type(), shape);
  if (result.size() == 0) return result;
  const size_t outer = element_count(shape, 0, axis);
  const size_t pitch = result.bytes() / outer;
  char* to = result.data<char>();
  for (const Tensor& part : parts) {
    const size_t bytes = part.bytes() / outer;
    for (size_t i = 0; i < outer; ++i)
      std::copy_n(part.data<char>() + i * bytes, bytes, to + i * pitch);
    to += bytes;
  }
  return result;
}

Tensor taken(const Tensor& tensor, size_t axis, const Ints& indices, const Tensor& fill) {
  Shape shape = tensor.shape();
  const int64_t extent = std::exchange(shape[axis], std::ssize(indices));
  Tensor result(tensor.type(), shape);
  if (result.size() == 0) return result;
  const int64_t outer = element_count(shape, 0, axis);
  const int64_t inner = element_count(shape, axis + 1, shape.size());
  with_element_size(tensor.type(), [&]<class T>(T) {
    T* to = result.data<T>();
    for (int64_t i = 0; i < outer; ++i)
      for (const int64_t index : indices)
        to = index < 0 ? std::fill_n(to, inner, *fill.data<T>())
                       : std::copy_n(tensor.data<T>() + (i * extent + index) * inner, inner, to);
  });
  return result;
}

Tensor to_rows(const Tensor& tensor, const std::vector<size_t>& axes) {
  const size_t rank = tensor.shape().size();
  const size_t kept = rank - axes.size();
  const Tensor moved = transposed(tensor, order_ending_in(axes, rank));
  return moved.reshaped(
      {element_count(moved.shape(), 0, kept), element_count(moved.shape(), kept, rank)});
}

Tensor from_rows(const Tensor& rows, const Shape& shape, const std::vector<size_t>& axes) {
  const std::vector<size_t> order = order_ending_in(axes, shape.size());
  std::vector<size_t> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return transposed(rows.reshaped(permuted(shape, order)), inverse);
}

std::vector<size_t> axis_range(size_t first, size_t last) {
  std::vector<size_t> axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Tensor compute(const std::string& op, const std::vector<Tensor>& inputs, Attributes attributes) {
  Node node{{op, "", {}, {"part"}, std::move(attributes)}};
  for (const Tensor& input : inputs)
    node.inputs.push_back(input ? std::to_string(node.inputs.size()) : "");
  return evaluate(node, inputs).front();
}

}  // namespace ingot::ops
