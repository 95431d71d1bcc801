// All rounds of an LSTM, a GRU or an RNN in one launch, with the weights in registers. One block,
// or from sm_90 on a cluster, takes a few samples in one direction. Some neighbouring lanes share a
// unit: each has a part of every gate's weights.
//
// Blocks wait only for others of their cluster, which the GPU starts together, and all go through
// the same number of rounds whatever the data. So nothing can wait for ever.
#pragma once

#include "hopper.cuh"
#include "recurrence_problem.cuh"

struct ResidentConfig {
  /// In a cluster.
  int blocks;
  /// For a unit. With several blocks it is 8, so that a warp's four units are one word.
  int lanes;
  /// For a cluster. A lane follows the one that is its index modulo this.
  int samples;
};

/// Gives every thread of a cluster the values of all units. Two buffers take turns. None is written
/// again too early: whoever sends to it has first received from every warp that was reading it.
template <ResidentConfig kConfig, int kUnits>
class UnitExchange {
 public:
  using Values = float[kConfig.samples][kUnits];

  UnitExchange() {
    __shared__ __align__(16) Values buffers[2];
    buffers_ = buffers;
    if constexpr (kConfig.blocks > 1) {
      __shared__ unsigned long long barriers[2];
      barriers_ = shared_address(barriers);
      if (threadIdx.x == 0) {
        for (int buffer = 0; buffer < 2; ++buffer) barrier_of(buffer).init(1);
        publish_barriers();
      }
      sync_cluster();
    }
  }
  /// A block's shared memory must outlast what is on its way from it or to it.
  ~UnitExchange() {
    if constexpr (kConfig.blocks > 1) sync_cluster();
  }

  /// All threads call it, each with the value of its unit and sample.
  const Values& share(int unit, float value) {
    const int buffer = turn_ % 2;
    const int sample = threadIdx.x % kConfig.samples;
    if constexpr (kConfig.blocks == 1) {
      if (threadIdx.x % kConfig.lanes == sample) buffers_[buffer][sample][unit] = value;
      __syncthreads();
    } else {
      const Barrier barrier = barrier_of(buffer);
      if (threadIdx.x == 0) barrier.arrive_expecting(sizeof(Values));
      auto of_unit = [&](int i) {
        return __shfl_sync(~0u, __float_as_uint(value), i * kConfig.lanes + sample);
      };
      const uint4 word{of_unit(0), of_unit(1), of_unit(2), of_unit(3)};
      const int block = threadIdx.x % 32 / kConfig.samples;
      const unsigned place = shared_address(&buffers_[buffer][sample][unit / 4 * 4]);
      if (block < kConfig.blocks)
        send_word(in_block(place, block), word, in_block(barrier.address, block));
      barrier.await_cluster(turn_ / 2);
    }
    ++turn_;
    return buffers_[buffer];
  }

 private:
  Barrier barrier_of(int buffer) const { return {barriers_ + buffer * 8}; }

  Values* buffers_;
  unsigned barriers_;
  unsigned turn_ = 0;
};

template <ResidentConfig kConfig, class Problem, class Weight>
struct ResidentRecurrence {
  static constexpr int kLanes = kConfig.lanes;
  static constexpr int kSamples = kConfig.samples;
  static constexpr int kBlockUnits = Problem::kPaddedUnits / kConfig.blocks;
  static constexpr int kThreads = kBlockUnits * kLanes;
  static constexpr int kLeastBlocks = 1;
  /// A lane has four weights of every `4 * kLanes`.
  static constexpr int kPackets = Problem::kPaddedUnits / (4 * kLanes);

  using Exchange = UnitExchange<kConfig, Problem::kPaddedUnits>;
  using Unit = typename Problem::Unit;
  using HeldWeights = Packet<Weight, 4>[Problem::kGates][kPackets];

  static int depth_of(int packet) { return (packet * kLanes + threadIdx.x % kLanes) * 4; }

  /// Sets the unit's products for the gates in [kFirst, kEnd).
  template <int kFirst, int kEnd>
  static void multiply(HeldWeights& weights, const typename Exchange::Values& factors, Unit& unit) {
    float sums[kEnd][kSamples] = {};
    UNROLLED_FOR (int packet = 0; packet < kPackets; ++packet) {
      // Else the compiler widens float16 weights once, before the rounds, and runs out of
      // registers.
      UNROLLED_FOR (int gate = kFirst; gate < kEnd; ++gate) pin(weights[gate][packet].registers);
      UNROLLED_FOR (int sample = 0; sample < kSamples; ++sample) {
        const auto four = Packet<float, 4>::load(&factors[sample][depth_of(packet)]);
        UNROLLED_FOR (int i = 0; i < 4; ++i)
          UNROLLED_FOR (int gate = kFirst; gate < kEnd; ++gate)
            sums[gate][sample] += weights[gate][packet][i] * four[i];
      }
    }
    UNROLLED_FOR (int gate = kFirst; gate < kEnd; ++gate)
      unit.products[gate] = total_of_own_sample<kLanes>(sums[gate]);
  }

  static void run(const StepArguments& step, const RecurrenceArguments& layer) {
    const int cluster = blockIdx.x / kConfig.blocks;
    const int direction = cluster % layer.directions;
    const int padded_unit = blockIdx.x % kConfig.blocks * kBlockUnits + threadIdx.x / kLanes;
    const int padded_sample = cluster / layer.directions * kSamples + threadIdx.x % kSamples;
    // A thread beyond the last unit or sample reads that one's inputs, and writes nothing.
    const int own_unit = min(padded_unit, Problem::kUnits - 1);
    const int sample = min(padded_sample, layer.samples - 1);
    const bool is_unit = padded_unit == own_unit;
    const bool writes = is_unit && padded_sample == sample && threadIdx.x % kLanes < kSamples;

    // The weights
    HeldWeights weights;
    UNROLLED_FOR (int gate = 0; gate < Problem::kGates; ++gate) {
      const auto* line = Problem::template weights_of<Weight>(layer, direction, gate, padded_unit);
      UNROLLED_FOR (int packet = 0; packet < kPackets; ++packet)
        weights[gate][packet] = Packet<Weight, 4>::load(line + depth_of(packet));
    }
    Unit unit(layer, direction, own_unit);
    Exchange exchange;
    await_earlier_kernels();

    // The rounds. Each fetches what the next is given.
    const typename Problem::Sequence sequence(step, layer, direction, sample, own_unit);
    const long long own = Problem::state_offset(layer, direction, sample) + own_unit;
    unit.state = static_cast<const float*>(step.inputs[1])[own];
    unit.cell = static_cast<const float*>(step.inputs[2])[own];
    auto upcoming = sequence.read(0);
    auto shared = [&](float value) -> decltype(auto) {
      return exchange.share(padded_unit, is_unit ? value : 0.0f);
    };
#pragma unroll 1
    for (int round = 0; round < layer.positions; ++round) {
      const auto& states = shared(unit.state);
      upcoming.give_to(unit);
      upcoming = sequence.read(min(round + 1, layer.positions - 1));
      const bool has_ended = sequence.has_ended(round);

      multiply<0, Problem::kEarlyGates>(weights, states, unit);
      const float cell = unit.next_cell();
      if (!has_ended) unit.cell = cell;
      if constexpr (Problem::kHasLateGates)
        multiply<Problem::kEarlyGates, Problem::kGates>(weights, shared(unit.cell), unit);
      const float state = unit.next_state();
      if (!has_ended) unit.state = state;
      if (writes) sequence.write(round, state);
    }

    if (writes) {
      layer.last_state[own] = unit.state;
      layer.last_cell[own] = unit.cell;
    }
  }
};
