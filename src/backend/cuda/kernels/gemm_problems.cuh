// Convolutions and matrix products as one problem: for each slice, Left [rows, depth] times Right
// [columns, depth] transposed. A slice is a group of a convolution, or one product of a batch.
//
// A factor gives a Cursor for a row, and then the Run of elements at a depth that is a multiple of
// the packet width. One that is not `kIsPacked` is asked for single elements.
#pragma once

#include "epilogue.cuh"
#include "geometry.cuh"

template <class T>
struct Run {
  const T* first;
  /// Those past the count are zero.
  int count;
};

/// The input pixels under each output pixel's window. Each tap takes `kTapDepth` of the depth, of
/// which the first `kChannels` are real.
template <class T, class Window, int kChannels, int kTapDepth, class ChannelPitch, bool kPacked>
struct Patches {
  using Type = T;
  static constexpr bool kIsPacked = kPacked;
  static constexpr bool kIsConstant = false;

  struct Cursor {
    Index corner;
    int top;
    int left;
  };

  static Cursor at(const StepArguments& step, const Weights&, int group, int pixel) {
    constexpr int kFarOutside = -(1 << 30);
    const auto [image, top, left] = Window::corner_of(step, pixel);
    const Index corner =
        Window::offset(step, image, top, left) + group * kChannels * ChannelPitch::value(step);
    return {corner, pixel < step.count ? top : kFarOutside, left};
  }

  template <int N>
  static Run<T> run(const StepArguments& step, const Cursor& cursor, unsigned depth) {
    const int tap = depth / kTapDepth;
    const int channel = depth % kTapDepth;
    const int dy = Window::tap_down(tap);
    const int dx = Window::tap_across(tap);
    const bool is_real =
        tap < Window::kTaps && Window::contains(step, cursor.top + dy, cursor.left + dx);
    const Index in_window = Window::offset(step, 0, dy, dx) + channel * ChannelPitch::value(step);
    return {static_cast<const T*>(step.inputs[0]) + (cursor.corner + in_window),
            is_real ? columns_left<N, kChannels>(channel) : 0};
  }
};

/// The same for a pointwise convolution, whose pixels lie `kPitch` apart in whole packets.
template <class T, int kChannels, Index kPitch>
struct Pixels {
  using Type = T;
  using Cursor = Index;
  static constexpr bool kIsPacked = true;
  static constexpr bool kIsConstant = false;

  static Cursor at(const StepArguments& step, const Weights&, int group, int pixel) {
    return min(pixel, static_cast<int>(step.count) - 1) * kPitch + group * kChannels;
  }
  template <int N>
  static Run<T> run(const StepArguments& step, Cursor cursor, int depth) {
    return {static_cast<const T*>(step.inputs[0]) + depth + cursor,
            depth < kChannels ? columns_left<N, kChannels>(depth) : 0};
  }
};

/// Weights as [group][column][kPitch], padded with zeros.
template <class T, int kColumns, int kPitch>
struct PackedFilter {
  using Type = T;
  using Cursor = const T*;
  static constexpr bool kIsPacked = true;
  static constexpr bool kIsConstant = true;

  static Cursor at(const StepArguments&, const Weights& weights, int group, int column) {
    const long long line = group * kColumns + min(column, kColumns - 1);
    return static_cast<const T*>(weights.values) + line * kPitch;
  }
  template <int N>
  static Run<T> run(const StepArguments&, Cursor cursor, unsigned depth) {
    return {cursor + depth, depth < kPitch ? N : 0};
  }
};

/// Input `kInput` of a matrix product, as a Matrix with `Rows` rows a slice.
template <class View, int kInput, class Rows, class Depth, bool kPacked>
struct StridedFactor {
  using Type = typename View::Type;
  using Cursor = const Type*;
  static constexpr bool kIsPacked = kPacked;
  static constexpr bool kIsConstant = false;

  static Cursor at(const StepArguments& step, const Weights&, int slice, int row) {
    const int rows = Rows::value(step);
    const Count line = static_cast<Count>(slice) * rows + min(row, rows - 1);
    return static_cast<const Type*>(step.inputs[kInput]) + View::offset(step, line, 0);
  }
  template <int N>
  static Run<Type> run(const StepArguments& step, Cursor cursor, unsigned depth) {
    return {cursor + static_cast<Index>(depth) * View::ColumnStride::value(step),
            depth < Depth::value(step) ? columns_left<N, Depth>(step, depth) : 0};
  }
};

/// N elements of a factor from `depth` on, as `To`.
template <class Factor, class To, int N>
inline Packet<To, N> fetch(const StepArguments& step, const typename Factor::Cursor& cursor,
                           int depth) {
  Packet<To, N> packet{};
  if constexpr (Factor::kIsPacked) {
    const auto [first, count] = Factor::template run<N>(step, cursor, depth);
    if (count == N) return Packet<To, N>::load(first);
    UNROLLED_FOR (int i = 0; i < N - 1; ++i)
      if (i < count) packet.at[i] = first[i];
  } else {
    UNROLLED_FOR (int i = 0; i < N; ++i) {
      const auto [first, count] = Factor::template run<1>(step, cursor, depth + i);
      if (count > 0) packet.at[i] = convert<To>(*first);
    }
  }
  return packet;
}

/// `step.count` is the number of output pixels.
template <int kGroups, int kColumns, bool kScales>
struct ConvolutionResult {
  using Columns = Fixed<kColumns>;

  static int rows(const StepArguments& step) { return step.count; }
  static int slices(const StepArguments&) { return kGroups; }
  static Count output_row(const StepArguments&, int, int row) { return row; }
  static Index output_column(int group, int column) { return group * kColumns + column; }

  template <int N>
  using Terms = ChannelTerms<N, kScales>;
};

/// `step.count` is the number of products.
template <class Rows, class ProductColumns>
struct ProductResult {
  using Columns = ProductColumns;

  static int rows(const StepArguments& step) { return Rows::value(step); }
  static int slices(const StepArguments& step) { return step.count; }
  static Count output_row(const StepArguments& step, int slice, int row) {
    return static_cast<Count>(slice) * rows(step) + row;
  }
  static Index output_column(int, int column) { return column; }

  template <int N>
  struct Terms {
    static Terms load(const Weights&, Index) { return {}; }
    float applied(float sum, int) const { return sum; }
  };
};
