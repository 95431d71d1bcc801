// Convolutions and matrix products as one problem: for each slice, Left [rows, depth] times Right
// [columns, depth] transposed. A slice is a group of a convolution, or one product of a batch.
//
// A factor gives a Cursor for a row, and then the Run of elements at a depth that is a multiple of
// the packet width. One that is not `kIsPacked` is asked for single elements.
#pragma once

#include "geometry.cuh"

template <class T>
struct Run {
  const T* first;
  /// Those past the count are zero.
  int count;
};

/// The input pixels under each output pixel's window. Each tap takes `kTapDepth` of the depth, of
/// which the first `kChannels` are real.
template <class T, class Window, int kChannels, int kTapDepth, Index kChannelPitch, bool kPacked>
struct Patches {
  using Type = T;
  static constexpr bool kIsPacked = kPacked, kIsConstant = false;

  struct Cursor {
    const T* corner;
    int top, left;
  };

  static Cursor at(const StepArguments& step, const Weights&, int group, int pixel) {
    const auto [image, top, left] = Window::corner_of(pixel);
    const T* corner = static_cast<const T*>(step.inputs[0]) + Window::offset(image, top, left) +
                      group * kChannels * kChannelPitch;
    return {corner, pixel < step.count ? top : -(1 << 30), left};
  }

  template <int N>
  static Run<T> run(const Cursor& cursor, unsigned depth) {
    const int tap = depth / kTapDepth, channel = depth % kTapDepth;
    const int dy = tap / Window::kColumns * Window::kDilationDown,
              dx = tap % Window::kColumns * Window::kDilationAcross;
    const bool is_real = tap < Window::kRows * Window::kColumns &&
                         Window::contains(cursor.top + dy, cursor.left + dx);
    return {cursor.corner + Window::offset(0, dy, dx) + channel * kChannelPitch,
            is_real ? columns_left<N, kChannels>(channel) : 0};
  }
};

/// Weights as [group][column][kPitch], padded with zeros.
template <class T, int kColumns, int kPitch>
struct PackedFilter {
  using Type = T;
  using Cursor = const T*;
  static constexpr bool kIsPacked = true, kIsConstant = true;

  static Cursor at(const StepArguments&, const Weights& weights, int group, int column) {
    return static_cast<const T*>(weights.values) +
           static_cast<long long>(group * kColumns + min(column, kColumns - 1)) * kPitch;
  }
  template <int N>
  static Run<T> run(Cursor cursor, unsigned depth) {
    return {cursor + depth, depth < kPitch ? N : 0};
  }
};

/// Input `kInput` of a matrix product, as a Matrix with `kRows` rows a slice.
template <class View, int kInput, int kRows, int kDepth, bool kPacked>
struct StridedFactor {
  using Type = typename View::Type;
  using Cursor = const Type*;
  static constexpr bool kIsPacked = kPacked, kIsConstant = false;

  static Cursor at(const StepArguments& step, const Weights&, int slice, int row) {
    return static_cast<const Type*>(step.inputs[kInput]) +
           View::offset(static_cast<Count>(slice) * kRows + min(row, kRows - 1), 0);
  }
  template <int N>
  static Run<Type> run(Cursor cursor, unsigned depth) {
    return {cursor + static_cast<Index>(depth) * View::kColumnStride,
            depth < kDepth ? columns_left<N, kDepth>(depth) : 0};
  }
};

/// N elements of a factor from `depth` on, as `To`.
template <class Factor, class To, int N>
inline Packet<To, N> fetch(const typename Factor::Cursor& cursor, int depth) {
  Packet<To, N> packet{};
  if constexpr (Factor::kIsPacked) {
    const auto [first, count] = Factor::template run<N>(cursor, depth);
    if (count == N) return Packet<To, N>::load(first);
    UNROLLED_FOR (int i = 0; i < N - 1; ++i)
      if (i < count) packet.at[i] = first[i];
  } else {
    UNROLLED_FOR (int i = 0; i < N; ++i) {
      const auto [first, count] = Factor::template run<1>(cursor, depth + i);
      if (count > 0) packet.at[i] = convert<To>(*first);
    }
  }
  return packet;
}

/// `step.count` is the number of output pixels.
template <int kGroups, int kGroupColumns, bool kScales>
struct ConvolutionResult {
  static constexpr int kColumns = kGroupColumns;

  static int rows(const StepArguments& step) { return step.count; }
  static int slices(const StepArguments&) { return kGroups; }
  static Count output_row(int, int row) { return row; }
  static Index output_column(int group, int column) { return group * kColumns + column; }
  /// The bias is padded, so a packet may reach past the last column.
  static float value(const Weights& weights, int group, int column, float sum) {
    return (kScales ? sum * weights.scales[group * kColumns + column] : sum) +
           weights.bias[group * kColumns + column];
  }
};

/// `step.count` is the number of products.
template <int kRows, int kProductColumns>
struct ProductResult {
  static constexpr int kColumns = kProductColumns;

  static int rows(const StepArguments&) { return kRows; }
  static int slices(const StepArguments& step) { return step.count; }
  static Count output_row(int slice, int row) { return static_cast<Count>(slice) * kRows + row; }
  static Index output_column(int, int column) { return column; }
  static float value(const Weights&, int, int, float sum) { return sum; }
};
