// An LSTM, a GRU or an RNN of any size, with a launch for each round, or two if it has late gates.
// A warp takes one unit of a few samples. The states and the cells stay in the step's outputs.
#pragma once

#include "recurrence_problem.cuh"

struct RoundsConfig {
  int warps;
  /// For a warp. A lane follows the one that is its index modulo this.
  int samples;
  bool makes_cells;
  bool makes_states;
};

template <RoundsConfig kConfig, class Problem, class Weight>
struct RecurrenceRound {
  static constexpr int kThreads = kConfig.warps * 32;
  static constexpr int kLeastBlocks = 0;
  static constexpr int kSamples = kConfig.samples;
  static constexpr int kUnits = Problem::kUnits;
  static constexpr unsigned kUnitBlocks = ceil_div(kUnits, kConfig.warps);

  using Unit = typename Problem::Unit;

  struct Place {
    int direction;
    int first_sample;
    int unit;
  };

  /// Sets the unit's products for the gates in [kFirst, kEnd). `factors` is [D, N, H].
  template <int kFirst, int kEnd>
  static void multiply(const RecurrenceArguments& layer, const Place& place, const float* factors,
                       Unit& unit) {
    constexpr int kPackets = ceil_div(kUnits, 4 * 32);
    float sums[kEnd][kSamples] = {};
#pragma unroll 4
    for (int packet = 0; packet < kPackets; ++packet) {
      const int depth = (packet * 32 + threadIdx.x % 32) * 4;
      const bool is_inside = depth < kUnits;
      Packet<Weight, 4> weights[kEnd] = {};
      UNROLLED_FOR (int gate = kFirst; gate < kEnd; ++gate) {
        const auto* line =
            Problem::template weights_of<Weight>(layer, place.direction, gate, place.unit);
        if (is_inside) weights[gate] = Packet<Weight, 4>::load(line + depth);
      }
      UNROLLED_FOR (int i = 0; i < kSamples; ++i) {
        const int sample = min(place.first_sample + i, layer.samples - 1);
        const float* row = factors + Problem::state_offset(layer, place.direction, sample);
        const auto four = Packet<float, 4>::gather(row + depth, 1, kUnits - depth);
        UNROLLED_FOR (int j = 0; j < 4; ++j)
          UNROLLED_FOR (int gate = kFirst; gate < kEnd; ++gate)
            sums[gate][i] += weights[gate][j] * four[j];
      }
    }
    UNROLLED_FOR (int gate = kFirst; gate < kEnd; ++gate)
      unit.products[gate] = total_of_own_sample<32>(sums[gate]);
  }

  /// The states take turns in two outputs, and end in the right one.
  static float* states_after(const RecurrenceArguments& layer, int round) {
    const int rounds_left = layer.positions - 1 - round;
    return rounds_left % 2 == 0 ? layer.last_state : layer.spare_state;
  }

  static void run(const StepArguments& step, const RecurrenceArguments& layer) {
    const int group = blockIdx.x / kUnitBlocks;
    const Place place{
        .direction = group % layer.directions,
        .first_sample = group / layer.directions * kSamples,
        .unit = static_cast<int>(blockIdx.x % kUnitBlocks * kConfig.warps + threadIdx.x / 32)};
    await_earlier_kernels();
    if (place.unit >= kUnits) return;

    // A lane beyond the last sample reads that one's inputs, and writes nothing.
    const int lane = threadIdx.x % 32;
    const int sample = min(place.first_sample + lane % kSamples, layer.samples - 1);
    const bool writes = place.first_sample + lane == sample;
    const int round = layer.round;
    const bool has_first_cells = round == 0 && kConfig.makes_cells;
    const auto* states =
        round == 0 ? static_cast<const float*>(step.inputs[1]) : states_after(layer, round - 1);
    const auto* cells =
        has_first_cells ? static_cast<const float*>(step.inputs[2]) : layer.last_cell;
    const long long own = Problem::state_offset(layer, place.direction, sample) + place.unit;
    const typename Problem::Sequence sequence(step, layer, place.direction, sample, place.unit);
    Unit unit(layer, place.direction, place.unit);
    unit.state = states[own];
    unit.cell = cells[own];
    const auto given = sequence.read(round);

    multiply<0, Problem::kEarlyGates>(layer, place, states, unit);
    if constexpr (!kConfig.makes_cells)
      multiply<Problem::kEarlyGates, Problem::kGates>(layer, place, cells, unit);
    if (!writes) return;

    given.give_to(unit);
    const bool has_ended = sequence.has_ended(round);
    if constexpr (kConfig.makes_cells) {
      if (!has_ended) unit.cell = unit.next_cell();
      layer.last_cell[own] = unit.cell;
    }
    if constexpr (kConfig.makes_states) {
      if (!has_ended) unit.state = unit.next_state();
      states_after(layer, round)[own] = unit.state;
      sequence.write(round, unit.state);
    }
  }
};
