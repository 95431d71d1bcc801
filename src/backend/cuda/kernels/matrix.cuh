// A step's view, as a kernel sees it.
#pragma once

#include "packet.cuh"
#include "sizes.cuh"

template <class AxisSize, class AxisStride>
struct Axis {
  using Size = AxisSize;
  using Stride = AxisStride;
};

/// The axes come innermost first. The size of the last is not used.
template <class First, class... Rest>
inline Index offset_along(const StepArguments& step, Count position) {
  const Index stride = First::Stride::value(step);
  if constexpr (sizeof...(Rest) == 0) {
    return static_cast<Index>(position) * stride;
  } else {
    const auto inner = static_cast<Index>(First::Size::remainder(position, step));
    return inner * stride + offset_along<Rest...>(step, First::Size::divide(position, step));
  }
}

/// Stands for an alignment that depends on a passed size. Each address is then tested.
constexpr int kAnyAlignment = 0;

/// A view with one axis as its columns and all others as its rows. Each row starts at a multiple of
/// `kAlignment` elements.
template <class T, class Stride, int kAlignment, class... RowAxes>
struct Matrix {
  using Type = T;
  using ColumnStride = Stride;
  static constexpr int kRowAlignment = kAlignment;
  template <int N>
  static constexpr int kWordBytes = sizeof(typename Packet<T, N>::Word);
  /// Whether every packet of N is moved in whole words.
  template <int N>
  static constexpr bool kIsPacked = Stride::is(1) && kAlignment * sizeof(T) >= kWordBytes<N>;
  /// Whether it is moved in narrower ones, which are still whole registers.
  template <int N>
  static constexpr bool kIsPackedInParts =
      Stride::is(1) && !kIsPacked<N> && kAlignment * sizeof(T) >= 4 && kAlignment > 1;

  static constexpr bool kIsSameInAllRows = (RowAxes::Stride::is(0) && ...);

  static Index offset(const StepArguments& step, Count row, Index column) {
    return offset_along<RowAxes...>(step, row) + column * Stride::value(step);
  }
  static void prefetch_element(const StepArguments& step, const void* base, Count row,
                               Index column) {
    if constexpr (Stride::is(1) && !kIsSameInAllRows)
      prefetch(static_cast<const T*>(base) + offset(step, row, column));
  }

  template <int N>
  static bool is_packed_at(const T* first) {
    if constexpr (Stride::is(1) && kAlignment == kAnyAlignment)
      return reinterpret_cast<unsigned long long>(first) % kWordBytes<N> == 0;
    else
      return kIsPacked<N>;
  }

  /// The first `count` elements from `first` on; the rest are zero.
  template <int N>
  static Packet<T, N> load_at(const StepArguments& step, const T* first, int count) {
    if (is_packed_at<N>(first) && count == N) return Packet<T, N>::load(first);
    if constexpr (kIsPackedInParts<N>) {
      if (count == N) return Packet<T, N>::template load_in_parts<kAlignment>(first);
    }
    return Packet<T, N>::gather(first, Stride::value(step), count);
  }
  template <int N>
  static Packet<T, N> load(const StepArguments& step, const void* base, Count row, Index column,
                           int count) {
    return load_at<N>(step, static_cast<const T*>(base) + offset(step, row, column), count);
  }

  template <int N>
  static void store(const StepArguments& step, void* base, Count row, Index column, int count,
                    const Packet<T, N>& packet) {
    T* first = static_cast<T*>(base) + offset(step, row, column);
    if (is_packed_at<N>(first) && count == N) return packet.store(first);
    if constexpr (kIsPackedInParts<N>) {
      if (count == N) return packet.template store_in_parts<kAlignment>(first);
    }
    UNROLLED_FOR (int i = 0; i < N; ++i)
      if (i < count) first[i * Stride::value(step)] = packet.at[i];
  }
};
