// The loads and stores around a step's formula.
#pragma once

#include "functions.cuh"
#include "matrix.cuh"

/// A packet of each of the views.
template <int N, class... Views>
struct OperandPackets {
  void load(const StepArguments&, int, Count, Index, int) {}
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
  void load(const StepArguments& step, int position, Count row, Index column, int count) {
    first = View::template load<N>(step, step.operands[position], row, column, count);
    rest.load(step, position + 1, row, column, count);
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

  /// Apart from `finish`, so that a kernel can ask for its operands long before it needs them.
  template <int N>
  static Operands<N> load(const StepArguments& step, Count row, Index column, int count) {
    Operands<N> operands;
    operands.load(step, 0, row, column, count);
    return operands;
  }

  template <class Anchor, int N>
  static Packet<Type, N> compute(const Anchor (&anchor)[N], const Operands<N>& operands) {
    decltype(operands.template apply<Formula>(0, anchor[0])) values[N];
    UNROLLED_FOR (int i = 0; i < N; ++i) values[i] = operands.template apply<Formula>(i, anchor[i]);
    return Packet<Type, N>::from(values);
  }

  template <class Anchor, int N>
  static void finish(const StepArguments& step, Count row, Index column, int count,
                     const Anchor (&anchor)[N], const Operands<N>& operands) {
    OutputView::store(step, step.output, row, column, count, compute(anchor, operands));
  }
  template <class Anchor, int N>
  static void finish(const StepArguments& step, Count row, Index column, int count,
                     const Anchor (&anchor)[N]) {
    finish(step, row, column, count, anchor, load<N>(step, row, column, count));
  }
};
