// A size is a type, so that one kernel text has two forms. In the fixed form all are compiled in.
// In the general form those that follow from the input's shape are passed at launch.
#pragma once

#include "prelude.cuh"

template <long long kValue>
struct Fixed {
  /// These three tell only what is known when compiling.
  static constexpr bool is(long long number) { return kValue == number; }
  static constexpr bool is_multiple_of(long long number) { return kValue % number == 0; }
  static constexpr long long value_or(long long) { return kValue; }

  static Index value(const StepArguments&) { return kValue; }
  template <class Unsigned>
  static Unsigned divide(Unsigned n, const StepArguments&) {
    return n / static_cast<Unsigned>(kValue);
  }
  template <class Unsigned>
  static Unsigned remainder(Unsigned n, const StepArguments&) {
    return n % static_cast<Unsigned>(kValue);
  }
};

template <int kSlot>
struct Passed {
  static constexpr bool is(long long) { return false; }
  static constexpr bool is_multiple_of(long long number) { return number == 1; }
  static constexpr long long value_or(long long fallback) { return fallback; }

  static Index value(const StepArguments& step) { return passed(step).value; }
  template <class Unsigned>
  static Unsigned divide(Unsigned n, const StepArguments& step) {
    if constexpr (sizeof(Unsigned) == 8)
      return n / passed(step).value;
    else
      return (n + __umulhi(n, passed(step).multiplier)) >> passed(step).shift;
  }
  template <class Unsigned>
  static Unsigned remainder(Unsigned n, const StepArguments& step) {
    return n - divide(n, step) * static_cast<Unsigned>(value(step));
  }

 private:
  static const PassedSize& passed(const StepArguments& step) {
    return static_cast<const ArgumentsWithSizes<kSlot + 1>&>(step).sizes[kSlot];
  }
};

/// How many of the N columns from `column` on exist. It is a constant where it can be, which
/// removes the tail code.
template <int N, Index kColumns>
inline int columns_left(Index column) {
  return kColumns % N == 0 || column + N <= kColumns ? N : kColumns - column;
}

template <int N, class Columns>
inline int columns_left(const StepArguments& step, Index column) {
  const Index columns = Columns::value(step);
  return Columns::is_multiple_of(N) || column + N <= columns ? N : columns - column;
}

/// Pixels or tiles, counted row by row through a batch of images. `Area` is the product of the two.
template <class RowsSize, class ColumnsSize, class Area>
struct Grid {
  using Rows = RowsSize;
  using Columns = ColumnsSize;

  template <class Unsigned>
  struct Place {
    Unsigned image;
    int row;
    int column;
  };

  static Index area(const StepArguments& step) { return Area::value(step); }

  template <class Unsigned>
  static Place<Unsigned> place_of(const StepArguments& step, Unsigned index) {
    return {Area::divide(index, step),
            static_cast<int>(Rows::remainder(Columns::divide(index, step), step)),
            static_cast<int>(Columns::remainder(index, step))};
  }
  static Count index_of(const StepArguments& step, Count image, int row, int column) {
    return image * area(step) + row * Columns::value(step) + column;
  }
  static bool contains(const StepArguments& step, Count row, Count column) {
    return row < Rows::value(step) && column < Columns::value(step);
  }
};
