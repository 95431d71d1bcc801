// The loads and stores around a step's formula.
#pragma once

#include "functions.cuh"
#include "matrix.cuh"

/// Operands that are the same in all rows, such as a scale for each channel, need loading only once
/// for a tile.
enum class WhichOperands { all, by_element, by_column };

/// A packet of each of the views.
template <int N, class... Views>
struct OperandPackets {
  template <WhichOperands>
  void load(const StepArguments&, int, Count, Index, int) {}
  OperandPackets by_column_of_lane(int) const { return {}; }
  void take_by_column(const OperandPackets&) {}
  template <class Formula, class... Earlier>
  auto apply(int, Earlier... earlier) const {
    return Formula::value(earlier...);
  }
};

template <int N, class View, class... Rest>
struct OperandPackets<N, View, Rest...> {
  Packet<typename View::Type, N> first;
  OperandPackets<N, Rest...> rest;

  /// `View` is that of the operand at `position`.
  template <WhichOperands kWhich>
  void load(const StepArguments& step, int position, Count row, Index column, int count) {
    constexpr auto kOwn =
        View::kIsSameInAllRows ? WhichOperands::by_column : WhichOperands::by_element;
    if constexpr (kWhich == WhichOperands::all || kWhich == kOwn)
      first = View::template load<N>(step, step.operands[position], row, column, count);
    rest.template load<kWhich>(step, position + 1, row, column, count);
  }
  /// The whole warp calls it.
  OperandPackets by_column_of_lane(int lane) const {
    OperandPackets other;
    if constexpr (View::kIsSameInAllRows) other.first = first.of_lane(lane);
    other.rest = rest.by_column_of_lane(lane);
    return other;
  }
  void take_by_column(const OperandPackets& other) {
    if constexpr (View::kIsSameInAllRows) first = other.first;
    rest.take_by_column(other.rest);
  }
  template <class Formula, class... Earlier>
  auto apply(int i, Earlier... earlier) const {
    return rest.template apply<Formula>(i, earlier..., first[i]);
  }
};

/// Finishes `count` neighbouring columns of a row: `Formula::value(anchor, operands...)` goes to
/// `OutputView`.
template <class Formula, class OutputView, class... OperandViews>
struct EpilogueOf {
  using Type = typename OutputView::Type;
  template <int N>
  using Operands = OperandPackets<N, OperandViews...>;
  /// Of the operands that differ between rows.
  static constexpr int kBytesByElement =
      (0 + ... + (OperandViews::kIsSameInAllRows ? 0 : sizeof(typename OperandViews::Type)));

  /// Apart from `finish`, so that a kernel can ask for its operands long before it needs them.
  template <int N, WhichOperands kWhich = WhichOperands::all>
  static Operands<N> load(const StepArguments& step, Count row, Index column, int count) {
    Operands<N> operands;
    operands.template load<kWhich>(step, 0, row, column, count);
    return operands;
  }

  /// Asks for the line of the L2 cache that holds this element of each operand.
  static void prefetch_operands(const StepArguments& step, Count row, Index column) {
    int position = 0;
    (OperandViews::prefetch_element(step, step.operands[position++], row, column), ...);
  }

  template <class Anchor, int N>
  static Packet<Type, N> compute(const Anchor (&anchor)[N], const Operands<N>& operands) {
    decltype(operands.template apply<Formula>(0, anchor[0])) values[N];
    UNROLLED_FOR (int i = 0; i < N; ++i) values[i] = operands.template apply<Formula>(i, anchor[i]);
    return Packet<Type, N>::from(values);
  }

  template <int N>
  static void store(const StepArguments& step, Count row, Index column, int count,
                    const Packet<Type, N>& results) {
    OutputView::store(step, step.output, row, column, count, results);
  }

  template <class Anchor, int N>
  static void finish(const StepArguments& step, Count row, Index column, int count,
                     const Anchor (&anchor)[N], const Operands<N>& operands) {
    store(step, row, column, count, compute(anchor, operands));
  }
  template <class Anchor, int N>
  static void finish(const StepArguments& step, Count row, Index column, int count,
                     const Anchor (&anchor)[N]) {
    finish(step, row, column, count, anchor, load<N>(step, row, column, count));
  }
};

/// What makes the sums of N neighbouring columns a convolution's results.
template <int N, bool kScales>
struct ChannelTerms {
  Packet<float, N> bias;
  Packet<float, N> scales;

  /// Both are padded, so a packet may reach past the last column.
  static ChannelTerms load(const Weights& weights, Index channel) {
    ChannelTerms terms{Packet<float, N>::load(weights.bias + channel)};
    if constexpr (kScales) terms.scales = Packet<float, N>::load(weights.scales + channel);
    return terms;
  }
  float applied(float sum, int i) const { return (kScales ? sum * scales[i] : sum) + bias[i]; }
};
