// The anchors that map.cuh runs. Each reads N values from a row and column of the output on, of
// which `count` exist.
#pragma once

#include "functions.cuh"
#include "matrix.cuh"

struct NoSource {
  using Value = float;

  template <int N>
  static void read(const StepArguments&, const MapArguments&, Count, Index, int,
                   float (&values)[N]) {
    UNROLLED_FOR (float& value : values) value = 0;
  }
};

/// `Extent` and `Stride` are those of the axis that is gathered along.
template <class Data, class Indices, class Extent, class Stride>
struct GatherSource {
  using Element = typename Data::Type;
  using Value = decltype(widen(Element{}));
  static constexpr bool kHasOneIndexInRow = Indices::ColumnStride::is(0);

  template <int N>
  static void read(const StepArguments& step, const MapArguments& extra, Count row, Index column,
                   int count, Value (&values)[N]) {
    const Element* data =
        static_cast<const Element*>(step.inputs[0]) + Data::offset(step, row, column);
    const auto indices = Indices::template load<N>(step, step.inputs[1], row, column, count);
    const Index extent = Extent::value(step);
    const Index stride = Stride::value(step);
    auto position = [&](int i) -> long long {
      return indices[i] < 0 ? indices[i] + extent : indices[i];
    };
    auto is_inside = [&](int i) { return position(i) >= 0 && position(i) < extent; };
    UNROLLED_FOR (int i = 0; i < (kHasOneIndexInRow ? 1 : N); ++i)
      if (i < count && !is_inside(i) && extra.bad_index) *extra.bad_index = indices[i];

    if constexpr (kHasOneIndexInRow) {
      const auto packet =
          Data::template load_at<N>(step, data + position(0) * stride, is_inside(0) ? count : 0);
      UNROLLED_FOR (int i = 0; i < N; ++i) values[i] = packet[i];
    } else {
      const Index column_stride = Data::ColumnStride::value(step);
      UNROLLED_FOR (int i = 0; i < N; ++i)
        values[i] = i < count && is_inside(i)
                        ? widen(data[i * column_stride + position(i) * stride])
                        : Value{};
    }
  }
};

/// An entry of a Resample's table. An index below 0 stands for the fill value.
struct alignas(8) Tap {
  int index;
  float weight;
};

/// An output axis that has `kTapCount` taps for each position, from entry `AxisFirstTap` on. With
/// none it passes through.
template <class Size, class Stride, int kTapCount, class AxisFirstTap>
struct TappedAxis : Axis<Size, Stride> {
  using FirstTap = AxisFirstTap;
  static constexpr int kTaps = kTapCount;
};

/// The axes come innermost first. `Input` steps along the first of them, which has no taps if a
/// packet is wider than 1.
template <class Input, class Fill, class ColumnAxis, class... RowAxes>
struct ResampleSource {
  using Element = typename Input::Type;
  using Value = decltype(widen(Element{}));
  static constexpr bool kBlends = ColumnAxis::kTaps > 1 || ((RowAxes::kTaps > 1) || ...);

  template <int N>
  struct Sampler {
    const StepArguments& step;
    const Tap* table;
    int count;
    Value (&sums)[N];

    /// Adds what lies at `position` of one axis and at `rest` of the outer ones. Gives false for
    /// the fill value.
    template <class Here, class... Outer>
    bool visit(const Element* from, Count position, Count rest, float weight) const {
      UNROLLED_FOR (int t = 0; t < (Here::kTaps > 0 ? Here::kTaps : 1); ++t) {
        Tap tap{0, 1};
        if constexpr (Here::kTaps > 0)
          tap = table[Here::FirstTap::value(step) + position * Here::kTaps + t];
        if (tap.index < 0 && t == 0) return false;
        if (tap.index < 0) continue;
        const Index source = Here::kTaps > 0 ? tap.index : static_cast<Index>(position);
        const Element* next = from + source * Here::Stride::value(step);
        if constexpr (sizeof...(Outer) == 0)
          add(next, weight * tap.weight);
        else if (!descend<Outer...>(next, rest, weight * tap.weight))
          return false;
      }
      return true;
    }

    template <class Here, class... Outer>
    bool descend(const Element* from, Count rest, float weight) const {
      using Size = typename Here::Size;
      if constexpr (sizeof...(Outer) == 0)
        return visit<Here>(from, rest, 0, weight);
      else
        return visit<Here, Outer...>(from, Size::remainder(rest, step), Size::divide(rest, step),
                                     weight);
    }

    void add(const Element* from, float weight) const {
      const auto packet = Input::template load_at<N>(step, from, count);
      UNROLLED_FOR (int i = 0; i < N; ++i) {
        if constexpr (kBlends)
          sums[i] += packet[i] * weight;
        else
          sums[i] = packet[i];
      }
    }
  };

  template <int N>
  static void read(const StepArguments& step, const MapArguments& extra, Count row, Index column,
                   int count, Value (&values)[N]) {
    UNROLLED_FOR (Value& value : values) value = Value{};
    const Sampler<N> sampler{step, static_cast<const Tap*>(extra.taps), count, values};
    const auto* input = static_cast<const Element*>(step.inputs[0]);
    const bool is_inside = sampler.template visit<ColumnAxis, RowAxes...>(input, column, row, 1);
    if (is_inside) return;
    UNROLLED_FOR (Value& value : values) value = Fill::value();
  }
};

struct LocalResponseConfig {
  int channels;
  int size;
  float alpha;
  float beta;
  float bias;
};

/// LRN over the columns: x / (bias + alpha / size * sum of squares nearby) ^ beta.
template <LocalResponseConfig kConfig, class Input>
struct LocalResponseSource {
  using Element = typename Input::Type;
  using Value = float;
  static constexpr int kChannels = kConfig.channels;
  static constexpr int kSize = kConfig.size;
  static constexpr float kAlpha = kConfig.alpha;
  static constexpr float kBeta = kConfig.beta;
  static constexpr float kBias = kConfig.bias;

  template <int N>
  static void read(const StepArguments& step, const MapArguments&, Count row, Index column, int,
                   float (&values)[N]) {
    constexpr int kBefore = (kSize - 1) / 2;
    constexpr int kMargin = round_up(kSize / 2, N);
    float near[N + 2 * kMargin];
    UNROLLED_FOR (int first = 0; first < N + 2 * kMargin; first += N) {
      const Index channel = column + first - kMargin;
      Packet<Element, N> packet{};
      if (channel >= 0 && channel < kChannels)
        packet = Input::template load<N>(step, step.inputs[0], row, channel,
                                         columns_left<N, kChannels>(channel));
      UNROLLED_FOR (int i = 0; i < N; ++i) near[first + i] = packet[i];
    }
    UNROLLED_FOR (int i = 0; i < N; ++i) {
      const float* window = near + kMargin + i - kBefore;
      float squares = 0;
      UNROLLED_FOR (int j = 0; j < kSize; ++j) squares += window[j] * window[j];
      const float base = kBias + kAlpha / kSize * squares;
      const float factor =
          kSame<Element, half> ? fast::exp2(-kBeta * __log2f(base)) : powf(base, -kBeta);
      values[i] = near[kMargin + i] * factor;
    }
  }
};
