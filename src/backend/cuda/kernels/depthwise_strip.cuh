// Depthwise convolution with a large window at stride 1. A thread keeps all the weights of a few
// channels in registers, and walks down a strip of a few columns. Each row of input adds to the
// sums of all the rows whose windows it lies under, so nearly every instruction is a multiply-add.
#pragma once

#include "epilogue.cuh"
#include "geometry.cuh"

struct StripConfig {
  int threads;
  int channels;
  int vector;
  int strip_columns;
};

/// `Strips` is the Grid of strips, each of `StripRows` rows, and `step.count` the number of images.
/// The window has less padding above than rows.
template <StripConfig kConfig, class Window, class Strips, class StripRows, class Input,
          class Epilogue>
struct DepthwiseStrip {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 1;
  static constexpr int kChannels = kConfig.channels;
  static constexpr int kVector = kConfig.vector;
  static constexpr int kColumns = kConfig.strip_columns;
  static constexpr int kPackets = ceil_div(kChannels, kVector);
  static constexpr int kSpan = Window::template kSpanAcross<kColumns>;
  static constexpr int kLastTapRow = Window::kRows - 1;

  using Element = typename Input::Type;
  using Pixel = Packet<Element, kVector>;
  using Floats = Packet<float, kVector>;
  using Filter = Floats[Window::kRows][Window::kColumns];
  /// Entry r is for the output row to which the newest input row was tap row r.
  using Sums = float[Window::kRows][kColumns][kVector];

  /// Makes room for the output row that begins with the next input row.
  static void advance(Sums& sums, const Floats& bias) {
    UNROLLED_FOR (int row = kLastTapRow; row >= 0; --row)
      UNROLLED_FOR (int x = 0; x < kColumns; ++x)
        UNROLLED_FOR (int i = 0; i < kVector; ++i)
          sums[row][x][i] = row > 0 ? sums[row - 1][x][i] : bias[i];
  }

  static void add_row(Sums& sums, const Pixel (&pixels)[kSpan], const Filter& filter) {
    // The oldest sums go first, so that each takes over the registers of those before.
    UNROLLED_FOR (int tap = 0; tap < Window::kColumns; ++tap)
      UNROLLED_FOR (int row = kLastTapRow; row >= 0; --row)
        UNROLLED_FOR (int x = 0; x < kColumns; ++x)
          UNROLLED_FOR (int i = 0; i < kVector; ++i)
            sums[row][x][i] += pixels[x + tap][i] * filter[row][tap][i];
  }

  static void run(const StepArguments& step, const Weights& weights) {
    // This thread's strip and channels
    const Count item = static_cast<Count>(block_index(step)) * kThreads + threadIdx.x;
    const int channel = item % kPackets * kVector;
    const int count = columns_left<kVector, kChannels>(channel);
    const auto strip = Strips::place_of(step, item / kPackets);
    using Output = typename Window::Output;
    const int first_row = strip.row * StripRows::value(step);
    const int end_row = min(first_row + StripRows::value(step), Output::Rows::value(step));
    const int first_column = strip.column * kColumns;
    const int left = Window::left_of(step, first_column);

    // The weights lie as [tap][channel], with the channels padded to a multiple of 8.
    Filter filter;
    const float* own_weights = static_cast<const float*>(weights.values) + channel;
    UNROLLED_FOR (int tap = 0; tap < Window::kTaps; ++tap)
      filter[tap / Window::kColumns][tap % Window::kColumns] =
          Floats::load(own_weights + tap * round_up(kChannels, 8));
    const Floats bias = Floats::load(weights.bias + channel);
    Sums sums;
    UNROLLED_FOR (int row = 0; row < Window::kRows; ++row) advance(sums, bias);
    await_earlier_kernels();
    if (strip.image >= static_cast<Count>(step.count)) return;

    const Element* corner = static_cast<const Element*>(step.inputs[0]) +
                            Window::offset(step, strip.image, 0, left) + channel;
    Pixel next[kSpan];
    const auto load_row = [&](int y) {
      const Element* row = corner + Window::offset(step, 0, y, 0);
      UNROLLED_FOR (int x = 0; x < kSpan; ++x) {
        next[x] = Pixel::filled_with(Element{});
        if (Window::contains(step, y, left + x))
          next[x] =
              Input::template load_at<kVector>(step, row + Window::offset(step, 0, 0, x), count);
      }
    };
    const auto finish_oldest = [&](int y) {
      const int row = y - kLastTapRow + Window::Down::PadBefore::value(step);
      if (row < first_row) return;
      const Count first = Output::index_of(step, strip.image, row, first_column);
      UNROLLED_FOR (int x = 0; x < kColumns; ++x)
        if (Output::Columns::is_multiple_of(kColumns) ||
            first_column + x < Output::Columns::value(step))
          Epilogue::finish(step, first + x, channel, count, sums[kLastTapRow][x]);
    };

    // Rows of padding add nothing.
    int y = max(Window::top_of(step, first_row), 0);
    const int end = Window::top_of(step, end_row) + kLastTapRow;
    const int end_in_image = min(end, static_cast<int>(Window::Down::Extent::value(step)));
    load_row(y);
#pragma unroll 1
    for (; y < end_in_image; ++y) {
      Pixel pixels[kSpan];
      UNROLLED_FOR (int x = 0; x < kSpan; ++x) pixels[x] = next[x];
      load_row(y + 1);
      advance(sums, bias);
      add_row(sums, pixels, filter);
      finish_oldest(y);
    }
#pragma unroll 1
    for (; y < end; ++y) {
      advance(sums, bias);
      finish_oldest(y);
    }
  }
};
