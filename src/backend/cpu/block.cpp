#include "backend/cpu/block.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/transpose.h"
#include "core/convert.h"
#include "core/types.h"

namespace ingot::cpu {
namespace {

/// For an axis to be worth a loop of its own.
constexpr int64_t kLongEnough = 8;

/// Converts through a type that holds every value of the source, which takes 48 loops and not 144.
template <class Wide>
void convert_row(const Block& from, const Block& to, int64_t count) {
  constexpr int64_t kChunk = 256;
  Wide wide[kChunk];
  for (int64_t first = 0; first < count; first += kChunk) {
    const int64_t length = std::min(kChunk, count - first);
    with_type(from.type, [&]<class From>(From) {
      const From* source = static_cast<const From*>(from.data) + first * from.stride;
      if constexpr (std::is_integral_v<From> == std::is_integral_v<Wide>)
        for (int64_t i = 0; i < length; ++i) wide[i] = static_cast<Wide>(source[i * from.stride]);
    });
    with_type(to.type, [&]<class To>(To) {
      To* target = static_cast<To*>(to.data) + first * to.stride;
      for (int64_t i = 0; i < length; ++i) target[i * to.stride] = convert<To>(wide[i]);
    });
  }
}

/// Elements are moved by memcpy, as they are not really of the type `Bits`.
template <class Bits>
void move_elements(const Block from, const Block to, int64_t rows, int64_t columns) {
  constexpr int64_t kBytes = sizeof(Bits);
  constexpr int64_t kGroup = 4;
  if (std::min(rows, columns) >= Transposer<Bits>::kSide && from.stride != to.stride) {
    if (from.pitch == 1 && to.stride == 1 && from.stride != 0)
      return Transposer<Bits>::copy(from, to, rows, columns);
    if (from.stride == 1 && to.pitch == 1 && from.pitch != 0)
      return Transposer<Bits>::copy(from.transposed(), to.transposed(), columns, rows);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const char* source = static_cast<const char*>(from.data) + row * from.pitch * kBytes;
    char* target = static_cast<char*>(to.data) + row * to.pitch * kBytes;
    if (from.stride == 1 && to.stride == 1) {
      std::memcpy(target, source, columns * kBytes);
      continue;
    }
    int64_t i = 0;
    if (from.stride == 0 && to.stride == 1) {
      Bits value;
      std::memcpy(&value, source, kBytes);
      const Bits group[kGroup] = {value, value, value, value};
      for (; i + kGroup <= columns; i += kGroup)
        std::memcpy(target + i * kBytes, group, sizeof(group));
    }
    // Every second element, as a channel shuffle takes. The last group would read one too far.
    if (from.stride == 2 && to.stride == 1)
      for (; i + kGroup < columns; i += kGroup) {
        using Group [[gnu::vector_size(kGroup * kBytes)]] = Bits;
        Group low;
        Group high;
        std::memcpy(&low, source + 2 * i * kBytes, sizeof(Group));
        std::memcpy(&high, source + (2 * i + kGroup) * kBytes, sizeof(Group));
        const Group even = {low[0], low[2], high[0], high[2]};
        std::memcpy(target + i * kBytes, &even, sizeof(Group));
      }
#pragma GCC unroll 4
    for (; i < columns; ++i)
      std::memcpy(target + i * to.stride * kBytes, source + i * from.stride * kBytes, kBytes);
  }
}

/// Most conversions are from or to float32, and those take one pass.
template <class From, class To>
void convert_directly(const Block& from, const Block& to, int64_t count) {
  const From* const source = static_cast<const From*>(from.data);
  To* const target = static_cast<To*>(to.data);
  const int64_t from_stride = from.stride;
  const int64_t to_stride = to.stride;
  if (from_stride == 1 && to_stride == 1)
    std::transform(source, source + count, target, [](From x) { return convert<To>(x); });
  else
    for (int64_t i = 0; i < count; ++i)
      target[i * to_stride] = convert<To>(source[i * from_stride]);
}

using RowConverter = void (*)(const Block& from, const Block& to, int64_t count);

RowConverter row_converter(DataType from, DataType to) {
  if (from == DataType::float32)
    return with_type(to, []<class To>(To) { return &convert_directly<float, To>; });
  if (to == DataType::float32)
    return with_type(from, []<class From>(From) { return &convert_directly<From, float>; });
  if (is_floating(from)) return convert_row<double>;
  if (from == DataType::uint64) return convert_row<uint64_t>;
  return convert_row<int64_t>;
}

/// The inner loop should be long, and if it can, write contiguously.
bool is_better_transposed(const Block& to, int64_t rows, int64_t columns) {
  constexpr int64_t kShort = 8;
  if (columns < kShort) return rows > columns;
  return rows >= kShort && to.pitch == 1 && to.stride != 1;
}

}  // namespace

void copy_block(const Block& from, const Block& to, int64_t rows, int64_t columns) {
  if (is_better_transposed(to, rows, columns))
    return copy_block(from.transposed(), to.transposed(), columns, rows);
  if (from.type == to.type)
    return with_bits_of(from.type,
                        [&]<class Bits>(Bits) { move_elements<Bits>(from, to, rows, columns); });
  const RowConverter convert = row_converter(from.type, to.type);
  for (int64_t row = 0; row < rows; ++row) convert(from.at(row, 0), to.at(row, 0), columns);
}

Rows as_float_rows(const Routines& routines, const Block& block, int64_t rows, int64_t columns,
                   float* spare) {
  if (block.has_float_rows()) return block.rows();
  if (block.has_byte_rows())
    routines.widen(block.byte_rows(), rows, columns, spare, columns);
  else
    copy_block(block, Block::of(spare, columns), rows, columns);
  return {spare, columns};
}

Matrix::Matrix(const View& view)
    : view_(view),
      columns_(view.shape.back()),
      stride_(columns_ == 1 ? 1 : view.strides.back()),
      element_bytes_(static_cast<int64_t>(size_of(view.type))) {
  view_.shape.pop_back();
  view_.strides.pop_back();
  view_ = merged({view_}).front();
  rows_ = view_.size();
}

std::vector<View> transposed(std::vector<View> views, const std::vector<size_t>& order) {
  for (View& view : views) view = view.transposed(order);
  return views;
}

std::vector<View> merged(std::vector<View> views) {
  views = merge_axes(std::move(views));
  for (View& view : views)
    if (view.rank() > 1 && view.shape[0] == 1) {
      view.shape.erase(view.shape.begin());
      view.strides.erase(view.strides.begin());
    }
  return views;
}

size_t column_axis(const Shape& shape) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis)
    if (shape[axis] >= kLongEnough) return axis;
  const auto innermost_longest = std::max_element(shape.rbegin(), shape.rend());
  return shape.rend() - innermost_longest - 1;
}

std::vector<View> in_memory_order(std::vector<View> views) {
  views = merged(transposed(views, views.front().axis_order()));
  std::vector<size_t> order(views.front().rank());
  std::iota(order.begin(), order.end(), 0);
  const auto column = order.begin() + static_cast<int64_t>(column_axis(views.front().shape));
  std::rotate(column, column + 1, order.end());

  // A view that runs across the columns is cheap to transpose if it runs along a block's rows.
  for (const View& view : views) {
    if (std::abs(view.strides[order.back()]) <= 1) continue;
    const auto is_along = [&](size_t axis) {
      return view.strides[axis] == 1 && view.shape[axis] >= kLongEnough;
    };
    const auto along = std::ranges::find_if(order, is_along);
    if (along == order.end()) continue;
    std::rotate(along, along + 1, order.end() - 1);
    break;
  }
  return transposed(std::move(views), order);
}

}  // namespace ingot::cpu
