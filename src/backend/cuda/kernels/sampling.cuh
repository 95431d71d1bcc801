// Sources for map.cuh that read an image at places that a run decides. A row of the output is a
// place, and the columns are the channels.
#pragma once

#include "functions.cuh"
#include "matrix.cuh"

enum class SamplingMode { nearest, linear, cubic };
enum class SamplingPadding { zeros, border, reflection };
enum class SamplingUnits { pixels, to_edges, to_centres };

struct SamplingConfig {
  SamplingMode mode;
  SamplingPadding padding;
  SamplingUnits units;
};

/// The pixels along one axis that make up a value.
template <SamplingConfig kConfig>
struct AxisTaps {
  static constexpr int kCount = kConfig.mode == SamplingMode::nearest  ? 1
                                : kConfig.mode == SamplingMode::linear ? 2
                                                                       : 4;
  static constexpr float kMargin = kConfig.units == SamplingUnits::to_edges ? 0.5f : 0;

  /// Negative outside the image.
  int pixels[kCount];
  float weights[kCount];

  AxisTaps() = default;
  AxisTaps(float place, int size) {
    const float last = size - 1;
    const bool is_in_pixels = kConfig.units == SamplingUnits::pixels;
    const float x = is_in_pixels ? place : (place + 1) / 2 * (last + 2 * kMargin) - kMargin;
    UNROLLED_FOR (int i = 0; i < kCount; ++i) {
      const float unpadded = floorf(x) + (i + 1 - kCount / 2);
      const float pixel = kCount == 1 ? rintf(padded(x, last)) : padded(unpadded, last);
      pixels[i] = pixel >= 0 && pixel <= last ? static_cast<int>(pixel) : -1;
      weights[i] = weight_at(fabsf(unpadded - x));
    }
  }

  /// A NaN stays one, and so is outside.
  static float padded(float x, float last) {
    if (kConfig.padding == SamplingPadding::zeros) return x;
    const float span = last + 2 * kMargin;
    if (kConfig.padding == SamplingPadding::reflection && span > 0)
      x = span - fabsf(fmodf(fabsf(x + kMargin), 2 * span) - span) - kMargin;
    return exact::min(exact::max(x, 0.0f), last);
  }

  static float weight_at(float distance) {
    constexpr float kSharpness = -0.75f;
    if (kCount == 1) return 1;
    if (kCount == 2) return 1 - distance;
    if (distance <= 1)
      return ((kSharpness + 2) * distance - (kSharpness + 3)) * distance * distance + 1;
    return kSharpness * (((distance - 5) * distance + 8) * distance - 4);
  }
};

/// `Pixels` is a Matrix whose columns are the channels. The `Axes` are spatial, outermost first.
template <class Pixels, class Stride, class... Axes>
struct SampledImages {
  using Element = typename Pixels::Type;
  static constexpr int kRank = sizeof...(Axes);

  static int size(const StepArguments& step, int axis) {
    const Index sizes[] = {Axes::Size::value(step)...};
    return sizes[axis];
  }
  static const Element* first(const StepArguments& step, Index image, Index channel) {
    return static_cast<const Element*>(step.inputs[0]) + image * Stride::value(step) +
           channel * Pixels::ColumnStride::value(step);
  }

  /// Calls `use(i, term)` with each tap's weighted value for each channel; zero outside the image.
  template <int N, class Taps, class Use>
  static void each_term(const StepArguments& step, const Element* from, int count,
                        const Taps (&taps)[kRank], Use use) {
    constexpr int kEach = Taps::kCount;
    constexpr int kAll = kEach * (kRank > 1 ? kEach : 1) * (kRank > 2 ? kEach : 1);
    const Index strides[] = {Axes::Stride::value(step)...};
    UNROLLED_FOR (int tap = 0; tap < kAll; ++tap) {
      Index offset = 0;
      float weight = 1;
      bool is_inside = true;
      UNROLLED_FOR (int axis = 0, rest = tap; axis < kRank; ++axis, rest /= kEach) {
        const int pixel = taps[axis].pixels[rest % kEach];
        is_inside &= pixel >= 0;
        offset += max(pixel, 0) * strides[axis];
        weight *= taps[axis].weights[rest % kEach];
      }
      const auto packet = Pixels::template load_at<N>(step, from + offset, count);
      UNROLLED_FOR (int i = 0; i < N; ++i) use(i, is_inside ? packet[i] * weight : 0.0f);
    }
  }
};

/// `Places` has the output's rows, and `Points` of them belong to each image.
template <SamplingConfig kConfig, class Images, class Places, class Points>
struct SamplingSource {
  using Value = float;

  template <int N>
  static void read(const StepArguments& step, const MapArguments&, Count row, Index column,
                   int count, float (&values)[N]) {
    const auto* places = static_cast<const typename Places::Type*>(step.inputs[1]);
    AxisTaps<kConfig> taps[Images::kRank];
    UNROLLED_FOR (int axis = 0; axis < Images::kRank; ++axis)
      taps[axis] = {widen(places[Places::offset(step, row, axis)]), Images::size(step, axis)};
    UNROLLED_FOR (float& value : values) value = 0;
    const auto* first = Images::first(step, Points::divide(row, step), column);
    Images::template each_term<N>(step, first, count, taps,
                                  [&](int i, float term) { values[i] += term; });
  }
};

struct RegionConfig {
  int height;
  int width;
  float scale;
  int samples;
  bool is_centred;
  bool averages;
  float farthest_corner;
};

/// RoiAlign. `Corners` and `Owners` have a row for each region.
template <RegionConfig kConfig, class Images, class ImageCount, class Corners, class Owners>
struct RegionSource {
  using Value = float;
  using Taps = AxisTaps<SamplingConfig{SamplingMode::linear, SamplingPadding::zeros}>;

  /// The samples of one bin along one axis. Products are rounded as in the reference, where a size
  /// that is a hair over a whole number takes another sample.
  struct Bin {
    float start;
    float width;
    int samples;

    Bin(float first, float last, int bin, int bins) {
      constexpr float kShift = kConfig.is_centred ? 0.5f : 0;
      const float origin = __fmul_rn(first, kConfig.scale) - kShift;
      const float length = __fmul_rn(last, kConfig.scale) - kShift - origin;
      width = (kConfig.is_centred ? length : fmaxf(length, 1)) / bins;
      start = origin + width * bin;
      samples = kConfig.samples > 0 ? kConfig.samples : max(static_cast<int>(ceilf(width)), 0);
    }

    /// False if it is more than a pixel outside.
    bool find_taps(int sample, int size, Taps& taps) const {
      const float x = start + width * (sample + 0.5f) / samples;
      taps = {fminf(fmaxf(x, 0), size - 1), size};
      return x >= -1 && x <= size;
    }
  };

  template <int N>
  static void read(const StepArguments& step, const MapArguments& extra, Count row, Index column,
                   int count, float (&values)[N]) {
    const Count region = row / (kConfig.height * kConfig.width);
    const auto corners = Corners::template load<4>(step, step.inputs[1], region, 0, 4);
    const long long image = Owners::template load<1>(step, step.inputs[2], region, 0, 1)[0];
    UNROLLED_FOR (float& value : values) value = 0;

    const bool has_image = image >= 0 && image < ImageCount::value(step);
    bool is_near = true;
    UNROLLED_FOR (int i = 0; i < 4; ++i)
      is_near &= fabsf(corners[i] * kConfig.scale) < kConfig.farthest_corner;
    if (!has_image && extra.bad_index) extra.bad_index[0] = image;
    if (!is_near && extra.bad_index) extra.bad_index[1] = region + 1;
    if (!has_image || !is_near) return;

    const Bin down(corners[1], corners[3], row / kConfig.width % kConfig.height, kConfig.height);
    const Bin across(corners[0], corners[2], row % kConfig.width, kConfig.width);
    if (down.samples > 0 && across.samples > 0)
      pool(step, Images::first(step, image, column), count, down, across, values);
  }

  template <int N>
  static void pool(const StepArguments& step, const typename Images::Element* first, int count,
                   const Bin& down, const Bin& across, float (&values)[N]) {
    const float samples = static_cast<float>(down.samples) * across.samples;
    UNROLLED_FOR (float& value : values) value = kConfig.averages ? 0 : -infinity();
    auto use = [&](int i, float term) {
      values[i] = kConfig.averages ? values[i] + term : fmaxf(values[i], term);
    };
    bool has_left_image = false;
    Taps taps[2];
    for (int y = 0; y < down.samples; ++y) {
      const bool has_row = down.find_taps(y, Images::size(step, 0), taps[0]);
      has_left_image |= !has_row;
      for (int x = 0; has_row && x < across.samples; ++x) {
        const bool has_column = across.find_taps(x, Images::size(step, 1), taps[1]);
        has_left_image |= !has_column;
        if (has_column) Images::template each_term<N>(step, first, count, taps, use);
      }
    }
    UNROLLED_FOR (int i = 0; i < N; ++i) {
      if (has_left_image) use(i, 0);
      if (kConfig.averages) values[i] /= samples;
    }
  }
};
