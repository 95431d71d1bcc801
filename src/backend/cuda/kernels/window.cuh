// Pooling and depthwise convolution. A thread makes a patch of output pixels for one packet of
// channels, and loads each input pixel under the patch once.
//
// Given: kThreads, kVector, kChannels, kPatchRows, kPatchColumns, kKind, padding(), Window, Input,
// Weight, Epilogue. A patch is one pixel along an axis that is dilated. `step.count` is the number
// of images.
#pragma once

constexpr int kPackets = ceil_div(kChannels, kVector);
constexpr int kPatchesDown = ceil_div(Window::kOutputRows, kPatchRows);
constexpr int kPatchesAcross = ceil_div(Window::kOutputColumns, kPatchColumns);
constexpr int kSpanRows =
    (kPatchRows - 1) * Window::kStrideDown + (Window::kRows - 1) * Window::kDilationDown + 1;
constexpr int kSpanColumns = (kPatchColumns - 1) * Window::kStrideAcross +
                             (Window::kColumns - 1) * Window::kDilationAcross + 1;
constexpr int kTaps = Window::kRows * Window::kColumns;
// Large windows have patches of one pixel, which need no unrolling to stay in registers.
constexpr int kUnrollDown = kTaps <= 49 ? kSpanRows : 1,
              kUnrollAcross = Window::kColumns <= 49 ? kSpanColumns : 8;

using Pixel = Packet<Input::Type, kVector>;

/// How many of a window's taps from `first` on lie in [low, high).
template <int kSize, int kDilation>
inline int taps_within(int first, int low, int high) {
  const int skipped = first < low ? ceil_div(low - first, kDilation) : 0;
  return max(min(ceil_div(high - first, kDilation), kSize) - skipped, 0);
}

inline float divisor(int top, int left) {
  using W = Window;
  if (kKind == WindowKind::average)
    return taps_within<W::kRows, W::kDilationDown>(top, 0, W::kInputRows) *
           taps_within<W::kColumns, W::kDilationAcross>(left, 0, W::kInputColumns);
  return taps_within<W::kRows, W::kDilationDown>(top, -W::kPadTop, W::kInputRows + W::kPadBottom) *
         taps_within<W::kColumns, W::kDilationAcross>(left, -W::kPadLeft,
                                                      W::kInputColumns + W::kPadRight);
}

KERNEL(kThreads, 1) run(PARAMETER StepArguments step, PARAMETER Weights weights) {
  const Count item = static_cast<Count>(step.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x) *
                         kThreads +
                     threadIdx.x,
              patch = item / kPackets;
  const int channel = item % kPackets * kVector, count = columns_left<kVector, kChannels>(channel);
  const int first_column = patch % kPatchesAcross * kPatchColumns,
            first_row = patch / kPatchesAcross % kPatchesDown * kPatchRows;
  const Count image = patch / (kPatchesAcross * kPatchesDown);
  const int top = first_row * Window::kStrideDown - Window::kPadTop,
            left = first_column * Window::kStrideAcross - Window::kPadLeft;

  // The weights are [tap][channel], with the channels padded to a multiple of 8.
  constexpr bool kHasWeights = kKind == WindowKind::depthwise,
                 kPreloads = kHasWeights && kTaps * kVector * sizeof(Weight) <= 256;
  auto load_weights = [&](int tap) {
    return Packet<Weight, kVector>::load(static_cast<const Weight*>(weights.values) +
                                         tap * ceil_div(kChannels, 8) * 8 + channel);
  };
  Packet<Weight, kVector> preloaded[kPreloads ? kTaps : 1];
  if (kPreloads) {
    UNROLLED_FOR (int tap = 0; tap < kTaps; ++tap) preloaded[tap] = load_weights(tap);
  }
  const float nothing = kKind == WindowKind::max ? -__int_as_float(0x7F800000) : 0;
  float sums[kPatchRows][kPatchColumns][kVector];
  using Floats = Packet<float, kVector>;
  const Floats bias =
      kHasWeights ? Floats::load(weights.bias + channel) : Floats::filled_with(nothing);
  UNROLLED_FOR (auto& row : sums)
    UNROLLED_FOR (auto& pixel : row)
      UNROLLED_FOR (int i = 0; i < kVector; ++i) pixel[i] = bias[i];
  if (image >= static_cast<Count>(step.count)) return;
  const Index start = Window::offset(image, top, left) + channel;
  compute_now(start);
  await_earlier_kernels();

  const auto* corner = static_cast<const Input::Type*>(step.inputs[0]) + start;
  auto load_pixel = [&](int dy, int dx) {
    Pixel packet = Pixel::filled_with(convert<Input::Type>(padding()));
    if (Window::contains(top + dy, left + dx))
      packet = Input::load_at<kVector>(corner + Window::offset(0, dy, dx), count);
    return packet;
  };
  // If registers allow, all the loads are under way before the first is needed.
  constexpr bool kLoadsAtOnce = kTaps <= 49 && kSpanRows * kSpanColumns * sizeof(Pixel) <= 320;
  Pixel loaded[kLoadsAtOnce ? kSpanRows : 1][kLoadsAtOnce ? kSpanColumns : 1];
  if (kLoadsAtOnce)
    UNROLLED_FOR (int dy = 0; dy < kSpanRows; dy += Window::kDilationDown)
      UNROLLED_FOR (int dx = 0; dx < kSpanColumns; dx += Window::kDilationAcross)
        loaded[dy][dx] = load_pixel(dy, dx);
  issue_loads_now(step);

  constexpr bool kStaysNarrow = kKind == WindowKind::max && kSame<Input::Type, half>;
  Pixel largest[kPatchRows][kPatchColumns];
  UNROLLED_FOR (auto& row : largest)
    UNROLLED_FOR (Pixel& pixel : row) pixel = Pixel::filled_with(convert<Input::Type>(padding()));
#pragma unroll kUnrollDown
  for (int dy = 0; dy < kSpanRows; dy += Window::kDilationDown) {
#pragma unroll kUnrollAcross
    for (int dx = 0; dx < kSpanColumns; dx += Window::kDilationAcross) {
      const Pixel packet = kLoadsAtOnce ? loaded[dy][dx] : load_pixel(dy, dx);
      float pixel[kVector];
      UNROLLED_FOR (int i = 0; i < kVector; ++i) pixel[i] = convert<float>(packet[i]);
      UNROLLED_FOR (int y = 0; y < kPatchRows; ++y)
        UNROLLED_FOR (int x = 0; x < kPatchColumns; ++x) {
          const int tap_y = (dy - y * Window::kStrideDown) / Window::kDilationDown,
                    tap_x = (dx - x * Window::kStrideAcross) / Window::kDilationAcross;
          if (tap_y < 0 || tap_y >= Window::kRows || tap_x < 0 || tap_x >= Window::kColumns)
            continue;
          float(&sum)[kVector] = sums[y][x];
          if constexpr (kHasWeights) {
            const int tap = tap_y * Window::kColumns + tap_x;
            const auto weight = kPreloads ? preloaded[tap] : load_weights(tap);
            UNROLLED_FOR (int i = 0; i < kVector; ++i) sum[i] += pixel[i] * weight[i];
          } else if constexpr (kStaysNarrow) {
            raise(largest[y][x], packet);
          } else {
            UNROLLED_FOR (int i = 0; i < kVector; ++i)
              sum[i] = kKind == WindowKind::max ? exact::max(sum[i], pixel[i]) : sum[i] + pixel[i];
          }
        }
    }
  }

  UNROLLED_FOR (int y = 0; y < kPatchRows; ++y)
    UNROLLED_FOR (int x = 0; x < kPatchColumns; ++x) {
      if (first_row + y >= Window::kOutputRows || first_column + x >= Window::kOutputColumns)
        continue;
      if (kStaysNarrow)
        UNROLLED_FOR (int i = 0; i < kVector; ++i) sums[y][x][i] = largest[y][x][i];
      if (kKind == WindowKind::average || kKind == WindowKind::padded_average) {
        const float scale =
            1 / divisor(top + y * Window::kStrideDown, left + x * Window::kStrideAcross);
        UNROLLED_FOR (float& sum : sums[y][x]) sum *= scale;
      }
      Epilogue::finish(step, Window::output_pixel(image, first_row + y, first_column + x), channel,
                       count, sums[y][x]);
    }
}
