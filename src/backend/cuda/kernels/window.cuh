// Pooling and depthwise convolution. A thread makes a patch of output pixels for one packet of
// channels, and loads each input pixel under the patch once.
#pragma once

#include "epilogue.cuh"
#include "geometry.cuh"

enum class WindowKind { max, average, padded_average, depthwise };

struct WindowConfig {
  WindowKind kind;
  int threads;
  int channels;
  int vector;
  /// Along a dilated axis, a patch's pixels lie as far apart as the taps. It is one pixel there,
  /// unless the stride is 1.
  int patch_rows;
  int patch_columns;
  /// What the input reads as outside the image, except for a maximum of real numbers.
  int padding;
};

/// `Patches` is the Grid of patches, and `step.count` the number of images.
template <WindowConfig kConfig, class Window, class Patches, class Input, class Weight,
          class Epilogue>
struct SlidingWindow {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 1;
  static constexpr WindowKind kKind = kConfig.kind;
  static constexpr int kChannels = kConfig.channels;
  static constexpr int kVector = kConfig.vector;
  static constexpr int kPatchRows = kConfig.patch_rows;
  static constexpr int kPatchColumns = kConfig.patch_columns;
  static constexpr int kPadding = kConfig.padding;

  using Element = typename Input::Type;
  using Pixel = Packet<Element, kVector>;
  using TapWeights = Packet<Weight, kVector>;
  using Floats = Packet<float, kVector>;

  static constexpr int kPackets = ceil_div(kChannels, kVector);
  static constexpr int kGapDown = Window::kDilationDown;
  static constexpr int kGapAcross = Window::kDilationAcross;
  /// How many of the input's rows and columns a patch reads. They lie a gap apart.
  static constexpr int kSpanRows = (kPatchRows - 1) * Window::kStrideDown + Window::kRows;
  static constexpr int kSpanColumns =
      (kPatchColumns - 1) * Window::kStrideAcross + Window::kColumns;
  // Along a long axis a patch is one pixel, which needs no unrolling to stay in registers.
  static constexpr bool kIsSmall = Window::kTaps <= 49;
  static constexpr int kUnrollDown = kIsSmall ? kSpanRows : 1;
  static constexpr int kUnrollAcross = Window::kColumns <= 49 ? kSpanColumns : 8;
  static constexpr bool kHasWeights = kKind == WindowKind::depthwise;
  // If registers allow, all the loads are under way before the first is needed.
  static constexpr bool kHoldsWeights =
      kHasWeights && kIsSmall && Window::kTaps * sizeof(TapWeights) <= 256;
  static constexpr bool kHoldsPixels = kIsSmall && kSpanRows * kSpanColumns * sizeof(Pixel) <= 320;
  static constexpr bool kStaysNarrow = kKind == WindowKind::max && kSame<Element, half>;

  static Pixel padding() {
    constexpr bool kIsLowest = kKind == WindowKind::max && sizeof(Element) > 1;
    return Pixel::filled_with(convert<Element>(kIsLowest ? -infinity() : kPadding));
  }

  /// How many of a window's taps from `first` on count in an average.
  template <class Axis, int kTaps, int kDilation>
  static int counted_taps(const StepArguments& step, int first) {
    constexpr bool kCountsPadding = kKind == WindowKind::padded_average;
    const int low = kCountsPadding ? -Axis::PadBefore::value(step) : 0;
    const int high = Axis::Extent::value(step) + (kCountsPadding ? Axis::PadAfter::value(step) : 0);
    const int skipped = first < low ? ceil_div(low - first, kDilation) : 0;
    return max(min(ceil_div(high - first, kDilation), kTaps) - skipped, 0);
  }
  static float divisor(const StepArguments& step, int top, int left) {
    return counted_taps<typename Window::Down, Window::kRows, Window::kDilationDown>(step, top) *
           counted_taps<typename Window::Across, Window::kColumns, Window::kDilationAcross>(step,
                                                                                            left);
  }

  /// Patches with gaps interleave.
  template <int kPixels, int kGap>
  static int first_of_patch(int patch) {
    return patch / kGap * kGap * kPixels + patch % kGap;
  }

  static void run(const StepArguments& step, const Weights& weights) {
    // This thread's patch and channels
    const Count item = static_cast<Count>(block_index(step)) * kThreads + threadIdx.x;
    const int channel = item % kPackets * kVector;
    const int count = columns_left<kVector, kChannels>(channel);
    const auto patch = Patches::place_of(step, item / kPackets);
    const int first_row = first_of_patch<kPatchRows, kGapDown>(patch.row);
    const int first_column = first_of_patch<kPatchColumns, kGapAcross>(patch.column);
    const int top = Window::top_of(step, first_row);
    const int left = Window::left_of(step, first_column);

    // The weights lie as [tap][channel], with the channels padded to a multiple of 8.
    auto load_weights = [&](int tap) {
      return TapWeights::load(static_cast<const Weight*>(weights.values) +
                              tap * round_up(kChannels, 8) + channel);
    };
    TapWeights held_weights[kHoldsWeights ? Window::kTaps : 1];
    if (kHoldsWeights)
      UNROLLED_FOR (int tap = 0; tap < Window::kTaps; ++tap) held_weights[tap] = load_weights(tap);
    const float nothing = kKind == WindowKind::max ? -infinity() : 0;
    const Floats bias =
        kHasWeights ? Floats::load(weights.bias + channel) : Floats::filled_with(nothing);
    float sums[kPatchRows][kPatchColumns][kVector];
    UNROLLED_FOR (auto& row : sums)
      UNROLLED_FOR (auto& pixel : row)
        UNROLLED_FOR (int i = 0; i < kVector; ++i) pixel[i] = bias[i];
    if (patch.image >= static_cast<Count>(step.count)) return;
    const Index start = Window::offset(step, patch.image, top, left) + channel;
    compute_now(start);
    await_earlier_kernels();

    // The pixels
    const auto* corner = static_cast<const Element*>(step.inputs[0]) + start;
    auto load_pixel = [&](int row, int column) {
      const int dy = row * kGapDown;
      const int dx = column * kGapAcross;
      Pixel packet = padding();
      if (Window::contains(step, top + dy, left + dx))
        packet =
            Input::template load_at<kVector>(step, corner + Window::offset(step, 0, dy, dx), count);
      return packet;
    };
    Pixel held_pixels[kHoldsPixels ? kSpanRows : 1][kHoldsPixels ? kSpanColumns : 1];
    if (kHoldsPixels)
      UNROLLED_FOR (int row = 0; row < kSpanRows; ++row)
        UNROLLED_FOR (int column = 0; column < kSpanColumns; ++column)
          held_pixels[row][column] = load_pixel(row, column);
    issue_loads_now(step);

    // Each pixel goes to every window of the patch that it lies under.
    Pixel largest[kPatchRows][kPatchColumns];
    UNROLLED_FOR (auto& row : largest)
      UNROLLED_FOR (Pixel& pixel : row) pixel = padding();
#pragma unroll kUnrollDown
    for (int row = 0; row < kSpanRows; ++row) {
#pragma unroll kUnrollAcross
      for (int column = 0; column < kSpanColumns; ++column) {
        const Pixel packet = kHoldsPixels ? held_pixels[row][column] : load_pixel(row, column);
        float pixel[kVector];
        UNROLLED_FOR (int i = 0; i < kVector; ++i) pixel[i] = convert<float>(packet[i]);
        UNROLLED_FOR (int y = 0; y < kPatchRows; ++y)
          UNROLLED_FOR (int x = 0; x < kPatchColumns; ++x) {
            const int tap_y = row - y * Window::kStrideDown;
            const int tap_x = column - x * Window::kStrideAcross;
            if (tap_y < 0 || tap_y >= Window::kRows || tap_x < 0 || tap_x >= Window::kColumns)
              continue;
            float(&sum)[kVector] = sums[y][x];
            if constexpr (kHasWeights) {
              const int tap = tap_y * Window::kColumns + tap_x;
              const TapWeights weight = kHoldsWeights ? held_weights[tap] : load_weights(tap);
              UNROLLED_FOR (int i = 0; i < kVector; ++i) sum[i] += pixel[i] * weight[i];
            } else if constexpr (kStaysNarrow) {
              raise(largest[y][x], packet);
            } else if constexpr (kKind == WindowKind::max) {
              UNROLLED_FOR (int i = 0; i < kVector; ++i) sum[i] = exact::max(sum[i], pixel[i]);
            } else {
              UNROLLED_FOR (int i = 0; i < kVector; ++i) sum[i] += pixel[i];
            }
          }
      }
    }

    // The results
    using Output = typename Window::Output;
    UNROLLED_FOR (int y = 0; y < kPatchRows; ++y)
      UNROLLED_FOR (int x = 0; x < kPatchColumns; ++x) {
        const int row = first_row + y * kGapDown;
        const int column = first_column + x * kGapAcross;
        if (!Output::contains(step, row, column)) continue;
        if (kStaysNarrow)
          UNROLLED_FOR (int i = 0; i < kVector; ++i) sums[y][x][i] = largest[y][x][i];
        if (kKind == WindowKind::average || kKind == WindowKind::padded_average) {
          const float scale =
              1 / divisor(step, Window::top_of(step, row), Window::left_of(step, column));
          UNROLLED_FOR (float& sum : sums[y][x]) sum *= scale;
        }
        const Count pixel = Output::index_of(step, patch.image, row, column);
        Epilogue::finish(step, pixel, channel, count, sums[y][x]);
      }
  }
};
