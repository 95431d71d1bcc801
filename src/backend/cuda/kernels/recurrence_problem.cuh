// What the kernels for LSTM, GRU and RNN share. steps/recurrence.h says what a round is.
#pragma once

#include "functions.cuh"
#include "recurrence_arguments.cuh"

struct RecurrenceConfig {
  int units;
  int gates;
  int early_gates;
};

/// `NextCell` and `NextState` are formulas. The other types are those of the step's views.
template <RecurrenceConfig kConfig, class NextCell, class NextState, class Given, class Length,
          class Output>
struct RecurrenceProblem {
  static constexpr int kUnits = kConfig.units;
  static constexpr int kPaddedUnits = round_up(kUnits, kUnitAlignment);
  static constexpr int kGates = kConfig.gates;
  static constexpr int kEarlyGates = kConfig.early_gates;
  static constexpr bool kHasLateGates = kEarlyGates < kGates;

  /// The weights by which one gate of a unit multiplies all units.
  template <class Weight>
  static const Weight* weights_of(const RecurrenceArguments& layer, int direction, int gate,
                                  int unit) {
    const long long line = static_cast<long long>(direction * kGates + gate) * kPaddedUnits + unit;
    return static_cast<const Weight*>(layer.weights) + line * kPaddedUnits;
  }

  /// Where a sample begins in the arrays of states and cells.
  static long long state_offset(const RecurrenceArguments& layer, int direction, int sample) {
    return (static_cast<long long>(direction) * layer.samples + sample) * kUnits;
  }

  /// The operands of the formulas.
  struct Unit {
    float given[4] = {};
    float products[4] = {};
    float weights[3];
    float state;
    float cell;

    Unit(const RecurrenceArguments& layer, int direction, int unit) {
      UNROLLED_FOR (int i = 0; i < 3; ++i)
        weights[i] = layer.unit_weights[(direction * 3 + i) * kUnits + unit];
    }

    float next_cell() const { return value_of<NextCell>(); }
    float next_state() const { return value_of<NextState>(); }

    template <class Formula>
    float value_of() const {
      return Formula::value(0.0f, given[0], given[1], given[2], given[3], products[0], products[1],
                            products[2], products[3], weights[0], weights[1], weights[2], state,
                            cell);
    }
  };

  /// As it is stored, so that a load need not be waited for at once.
  struct GivenGates {
    Given values[kGates];

    void give_to(Unit& unit) const {
      UNROLLED_FOR (int gate = 0; gate < kGates; ++gate) unit.given[gate] = widen(values[gate]);
    }
  };

  /// One unit's way through one sample. The rounds after its end write the zeros that follow it.
  class Sequence {
   public:
    Sequence(const StepArguments& step, const RecurrenceArguments& layer, int direction, int sample,
             int unit)
        : layer_(layer), is_reverse_(direction == 1 || layer.is_reverse) {
      auto start = [&](const SequenceStrides& strides) {
        return sample * strides.sample + direction * strides.direction + unit;
      };
      given_ = static_cast<const Given*>(step.inputs[0]) + start(layer.given);
      output_ = static_cast<Output*>(step.output) + start(layer.output);
      const long long length = static_cast<const Length*>(step.inputs[3])[sample];
      length_ = length < 0 ? 0 : length > layer.positions ? layer.positions : length;
      if (length != length_ && layer.bad_length) *layer.bad_length = length;
    }

    bool has_ended(int round) const { return round >= length_; }

    GivenGates read(int round) const {
      const Given* first = given_ + position(round) * layer_.given.position;
      GivenGates gates;
      UNROLLED_FOR (int gate = 0; gate < kGates; ++gate) gates.values[gate] = first[gate * kUnits];
      return gates;
    }
    void write(int round, float state) const {
      const float value = has_ended(round) ? 0.0f : state;
      output_[position(round) * layer_.output.position] = convert<Output>(value);
    }

   private:
    int position(int round) const {
      return is_reverse_ && !has_ended(round) ? length_ - 1 - round : round;
    }

    const RecurrenceArguments& layer_;
    bool is_reverse_;
    const Given* given_;
    Output* output_;
    int length_;
  };
};

/// `sums` has a part for each of some samples in each of `kLanes` neighbouring lanes. Gives the
/// total for the sample that is this lane's index modulo `kSamples`.
template <int kLanes, int kSamples>
inline float total_of_own_sample(const float (&sums)[kSamples]) {
  float parts[kSamples];
  UNROLLED_FOR (int i = 0; i < kSamples; ++i) parts[i] = sums[i];
  // Two lanes swap the halves that the other one keeps.
  UNROLLED_FOR (int kept_count = kSamples / 2; kept_count > 0; kept_count /= 2) {
    const bool keeps_upper = (threadIdx.x & kept_count) != 0;
    UNROLLED_FOR (int i = 0; i < kept_count; ++i) {
      const float kept = keeps_upper ? parts[i + kept_count] : parts[i];
      const float sent = keeps_upper ? parts[i] : parts[i + kept_count];
      parts[i] = kept + __shfl_xor_sync(~0u, sent, kept_count);
    }
  }
  UNROLLED_FOR (int distance = kSamples; distance < kLanes; distance *= 2)
    parts[0] += __shfl_xor_sync(~0u, parts[0], distance);
  return parts[0];
}
