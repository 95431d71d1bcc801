// The anchors that map.cuh runs.
#pragma once

struct NoSource {
  using Value = float;

  template <int N>
  static void read(const StepArguments&, const MapArguments&, Count, Index, int,
                   float (&values)[N]) {
    UNROLLED_FOR (float& value : values) value = 0;
  }
};

template <class Data, class Indices, Index kExtent, Index kStride>
struct GatherSource {
  using Element = typename Data::Type;
  using Value = decltype(widen(Element{}));

  template <int N>
  static void read(const StepArguments& step, const MapArguments& extra, Count row, Index column,
                   int count, Value (&values)[N]) {
    const Element* data = static_cast<const Element*>(step.inputs[0]) + Data::offset(row, column);
    const auto indices = Indices::template load<N>(step.inputs[1], row, column, count);
    auto position = [&](int i) -> long long {
      return indices[i] < 0 ? indices[i] + kExtent : indices[i];
    };
    auto is_inside = [&](int i) { return position(i) >= 0 && position(i) < kExtent; };
    UNROLLED_FOR (int i = 0; i < (Indices::kColumnStride == 0 ? 1 : N); ++i)
      if (i < count && !is_inside(i) && extra.bad_index) *extra.bad_index = indices[i];
    if constexpr (Indices::kColumnStride == 0) {
      const auto packet =
          Data::template load_at<N>(data + position(0) * kStride, is_inside(0) ? count : 0);
      UNROLLED_FOR (int i = 0; i < N; ++i) values[i] = packet[i];
    } else {
      UNROLLED_FOR (int i = 0; i < N; ++i)
        values[i] = i < count && is_inside(i)
                        ? widen(data[i * Data::kColumnStride + position(i) * kStride])
                        : Value{};
    }
  }
};

/// An entry of a Resample's table. An index below 0 stands for the fill value.
struct alignas(8) Tap {
  int index;
  float weight;
};

/// An output axis that has `kTapCount` taps for each position from entry `kFirstTap` on, or passes
/// through if none.
template <Count kAxisSize, Index kAxisStride, int kTapCount, Index kFirstTap>
struct TappedAxis : Axis<kAxisSize, kAxisStride> {
  static constexpr int kTaps = kTapCount;
  static constexpr Index kTable = kFirstTap;
};

/// The axes come innermost first. `Input` steps along the first of them, which has no taps if a
/// packet is wider than 1.
template <class Input, class Fill, class ColumnAxis, class... RowAxes>
struct ResampleSource {
  using Element = typename Input::Type;
  using Value = decltype(widen(Element{}));
  static constexpr bool kBlends = ColumnAxis::kTaps > 1 || ((RowAxes::kTaps > 1) || ...);

  /// Adds what lies at `position` of one axis and at `rest` of the outer ones. Gives false for the
  /// fill value.
  template <int N, class Here, class... Outer>
  static bool visit(const Element* from, const Tap* table, Count position, Count rest, float weight,
                    int count, Value (&sums)[N]) {
    UNROLLED_FOR (int t = 0; t < (Here::kTaps > 0 ? Here::kTaps : 1); ++t) {
      Tap tap{0, 1};
      if constexpr (Here::kTaps > 0) tap = table[Here::kTable + position * Here::kTaps + t];
      if (tap.index < 0 && t == 0) return false;
      if (tap.index < 0) continue;
      const Element* next =
          from + (Here::kTaps > 0 ? tap.index : static_cast<Index>(position)) * Here::kStride;
      if constexpr (sizeof...(Outer) > 0) {
        if (!descend<N, Outer...>(next, table, rest, weight * tap.weight, count, sums))
          return false;
      } else {
        const auto packet = Input::template load_at<N>(next, count);
        UNROLLED_FOR (int i = 0; i < N; ++i) {
          if constexpr (kBlends)
            sums[i] += packet[i] * (weight * tap.weight);
          else
            sums[i] = packet[i];
        }
      }
    }
    return true;
  }

  template <int N, class Here, class... Outer>
  static bool descend(const Element* from, const Tap* table, Count rest, float weight, int count,
                      Value (&sums)[N]) {
    if constexpr (sizeof...(Outer) == 0)
      return visit<N, Here>(from, table, rest, 0, weight, count, sums);
    else
      return visit<N, Here, Outer...>(from, table, rest % Here::kSize, rest / Here::kSize, weight,
                                      count, sums);
  }

  template <int N>
  static void read(const StepArguments& step, const MapArguments& extra, Count row, Index column,
                   int count, Value (&values)[N]) {
    UNROLLED_FOR (Value& value : values) value = Value{};
    const auto* input = static_cast<const Element*>(step.inputs[0]);
    if (visit<N, ColumnAxis, RowAxes...>(input, static_cast<const Tap*>(extra.taps), column, row, 1,
                                         count, values))
      return;
    UNROLLED_FOR (Value& value : values) value = Fill::value();
  }
};

/// LRN over the columns: x / (bias + alpha / size * sum of squares nearby) ^ beta.
template <class Input, int kChannels, int kSize, class Parameters>
struct LocalResponseSource {
  using Value = float;

  template <int N>
  static void read(const StepArguments& step, const MapArguments&, Count row, Index column, int,
                   float (&values)[N]) {
    constexpr int kBefore = (kSize - 1) / 2, kMargin = ceil_div(kSize / 2, N) * N;
    float near[N + 2 * kMargin];
    UNROLLED_FOR (int first = 0; first < N + 2 * kMargin; first += N) {
      const Index channel = column + first - kMargin;
      Packet<typename Input::Type, N> packet{};
      if (channel >= 0 && channel < kChannels)
        packet = Input::template load<N>(step.inputs[0], row, channel,
                                         columns_left<N, kChannels>(channel));
      UNROLLED_FOR (int i = 0; i < N; ++i) near[first + i] = packet[i];
    }
    UNROLLED_FOR (int i = 0; i < N; ++i) {
      float squares = 0;
      UNROLLED_FOR (int j = kMargin + i - kBefore; j < kMargin + i - kBefore + kSize; ++j)
        squares += near[j] * near[j];
      const float base = Parameters::bias() + Parameters::alpha() / kSize * squares;
      values[i] = near[kMargin + i] * (kSame<typename Input::Type, half>
                                           ? fast::exp2(-Parameters::beta() * __log2f(base))
                                           : powf(base, -Parameters::beta()));
    }
  }
};
