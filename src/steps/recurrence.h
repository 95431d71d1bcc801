#pragma once

#include <optional>

#include "ingot/tensor.h"
#include "steps/arithmetic.h"
#include "steps/expression.h"

namespace ingot {

/// The part of an LSTM, a GRU or an RNN that must go through time in order. Each of H units has a
/// state, which all units see, a cell, and G gates. A round takes each sequence one position on:
///
/// 1. The first `early_gates` multiply the states by their weights.
/// 2. `next_cell` gives the new cells.
/// 3. The other gates multiply the new cells by their weights. Only a GRU has such gates.
/// 4. `next_state` gives the new states, which are also the output at that position.
///
/// The input at `kGivenGates` is [T, N, D, G * H] and the output at `kSequence` [T, N, D, H], for T
/// positions, N samples and D directions; they are real, and their last axes contiguous. The
/// lengths are N dense int32 or int64. All other views are dense float32 [D, N, H]. It takes no
/// epilogue.
struct Recurrence {
  /// `kGivenGates` is what the layer's own input adds to each gate.
  enum Input : size_t { kGivenGates, kFirstState, kFirstCell, kLengths };
  /// `kSequence` is 0 beyond a sample's length. `kSpareState` is only for the kernel's own use.
  enum Output : size_t { kSequence, kLastState, kLastCell, kSpareState };

  static constexpr int kMostGates = 4;
  static constexpr int kUnitWeights = 3;
  /// The operands of the two formulas, for one unit of one sample. The first three are followed by
  /// others of their kind. To `next_state`, `kCell` is the new cell.
  enum Operand : int {
    kGiven = 0,
    kProduct = kGiven + kMostGates,
    kUnitWeight = kProduct + kMostGates,
    kState = kUnitWeight + kUnitWeights,
    kCell,
    kOperands
  };

  int64_t gates = 1;
  int64_t early_gates = 1;
  Expression next_cell;
  Expression next_state;
  /// Float32 [D, G * H, H].
  Tensor weights;
  /// Float32 [D, kUnitWeights, H], such as peepholes.
  Tensor unit_weights;
  /// The weights may be rounded to its factors.
  Arithmetic arithmetic = kFloat32;
  /// Whether the first direction goes backwards. A second one always does.
  bool is_reverse = false;
  /// A length outside 0..T is clamped, and stored in this entry of `Addresses::bad_indices`.
  std::optional<size_t> check;

  int64_t directions() const { return weights.shape()[0]; }
  int64_t units() const { return weights.shape()[2]; }
  bool has_late_gates() const { return early_gates < gates; }
};

struct Step;
/// Whether the views of a Recurrence step lie as it asks.
bool has_recurrence_layout(const Step& step);

}  // namespace ingot
