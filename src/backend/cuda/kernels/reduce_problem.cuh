// What the kernels that reduce share.
#pragma once

#include "epilogue.cuh"

enum class ReduceKind {
  sum,
  mean,
  max,
  min,
  product,
  softmax,
  log_softmax,
  standardize,
  rms,
  /// The sum of a formula of a softmax.
  expectation,
};

/// An input that is a formula of other views, such as the squares under a norm. It stands where a
/// Matrix would, and its views are the step's operands from `kFirstOperand` on.
template <int kFirstOperand, class Formula, class... Views>
struct ComputedInput {
  using Type = float;

  template <int N>
  static Packet<float, N> load(const StepArguments& step, const void*, Count row, Index column,
                               int count) {
    return applied_to(Packet<float, N>{}, step, row, column, count);
  }

  /// For a formula that has an anchor.
  template <int N>
  static Packet<float, N> applied_to(Packet<float, N> values, const StepArguments& step, Count row,
                                     Index column, int count) {
    OperandPackets<N, Views...> operands;
    operands.template load<WhichOperands::all>(step, kFirstOperand, row, column, count);
    UNROLLED_FOR (int i = 0; i < N; ++i)
      values.at[i] = operands.template apply<Formula>(i, values.at[i]);
    return values;
  }
};
