// Reductions and norms whose sets are too few to fill the GPU, such as the channels of one large
// image. `Measure` spreads each set over several blocks, and `Merge` puts their summaries together.
// For a norm, `Apply` then goes through the input again.
#pragma once

#include "statistics.cuh"

struct SpreadConfig {
  ReduceKind kind;
  float epsilon;
  int threads;
  int merging_threads;
  /// So many neighbouring threads serve neighbouring packets of columns.
  int lanes;
  int vector;
  /// Whether a set spans all columns. If not it spans `group` of them.
  bool along_columns;
  int group;
};

/// The types are those of `Reduce`. The grid's second size is the number of parts of a set.
template <SpreadConfig kConfig, class Depth, class Columns, class Packets, class LaneGroups,
          class Input, class Epilogue>
struct SpreadReduce {
  static constexpr ReduceKind kKind = kConfig.kind;
  static constexpr int kVector = kConfig.vector;
  static constexpr int kLanes = kConfig.lanes;
  static constexpr int kTeam = kConfig.threads / kLanes;
  static constexpr bool kAlongColumns = kConfig.along_columns;
  static constexpr int kOwnSlots = kAlongColumns ? 1 : kVector;
  static constexpr bool kIsNorm = kKind >= ReduceKind::standardize;

  using Summary = Either<kIsNorm, Moments, Total<kKind>>;
  using InputPacket = Packet<typename Input::Type, kVector>;
  static constexpr int kAtOnce = sizeof(InputPacket) > 16 ? 2 : 4;

  struct Scaling {
    float centre;
    float factor;
  };

  /// A summary is of a slot: one column, or all if a set spans them.
  static Index slots(const StepArguments& step) { return kAlongColumns ? 1 : Columns::value(step); }

  // The workspace has a Scaling for each [outer][slot], then a Summary for each
  // [outer][slot][part].
  static Scaling* scalings(const StepArguments& step, Count outer) {
    return static_cast<Scaling*>(step.workspace) + outer * slots(step);
  }
  static Summary* summaries(const StepArguments& step, Count outer, Index slot, int parts) {
    auto* const all = reinterpret_cast<Summary*>(scalings(step, step.count));
    return all + (outer * slots(step) + slot) * parts;
  }

  /// A thread's share of the input. The blocks of a set take its rounds in turn.
  struct Walker {
    const StepArguments& step;
    Count outer = LaneGroups::divide(blockIdx.x, step);
    Index first_slot =
        (LaneGroups::remainder(blockIdx.x, step) * kLanes + threadIdx.x % kLanes) * kVector;
    Count items = Depth::value(step) * (kAlongColumns ? Packets::value(step) : 1);
    Count rounds = (items + kTeam * kAtOnce - 1) / (kTeam * kAtOnce);

    bool is_active() const { return first_slot < slots(step); }

    /// Calls `visit(i, row, column, count)` for the packets of a round.
    template <class Visitor>
    void each_item(Count round, Visitor visit) const {
      UNROLLED_FOR (int i = 0; i < kAtOnce; ++i) {
        const Count item = (round * kAtOnce + i) * kTeam + threadIdx.x / kLanes;
        const Index column = kAlongColumns ? Packets::remainder(item, step) * kVector : first_slot;
        const Count row =
            outer * Depth::value(step) + (kAlongColumns ? Packets::divide(item, step) : item);
        if (item < items) visit(i, row, column, columns_left<kVector, Columns>(step, column));
      }
    }

    /// Calls `visit(packet, row, column, count)`.
    template <bool kBackwards, class Visitor>
    void each_packet(Visitor visit) const {
#pragma unroll 1
      for (Count turn = blockIdx.y; turn < rounds; turn += gridDim.y) {
        const Count round = kBackwards ? rounds - 1 - turn : turn;
        InputPacket packets[kAtOnce] = {};
        each_item(round, [&](int i, Count row, Index column, int count) {
          packets[i] = Input::template load<kVector>(step, step.inputs[0], row, column, count);
        });
        issue_loads_now(step);
        each_item(round, [&](int i, Count row, Index column, int count) {
          visit(packets[i], row, column, count);
        });
      }
    }
  };

  struct Measure {
    static constexpr int kThreads = kConfig.threads;
    static constexpr int kLeastBlocks = 1;

    static void run(const StepArguments& step, int parts) {
      const Walker walker{step};
      typename Summary::Tally tallies[kOwnSlots];
      UNROLLED_FOR (auto& tally : tallies) tally = tally.of_nothing();
      await_earlier_kernels();
      if (walker.is_active())
        walker.template each_packet<false>([&](const InputPacket& packet, Count, Index, int count) {
          // A column beyond the last has a tally of its own, which is dropped.
          UNROLLED_FOR (int i = 0; i < kVector; ++i)
            if (!kAlongColumns || i < count) tallies[i % kOwnSlots].add(packet[i]);
        });

      Summary own[kOwnSlots];
      UNROLLED_FOR (int i = 0; i < kOwnSlots; ++i) own[i] = tallies[i].summary();
      merge_in_block<kThreads, kLanes>(own);
      UNROLLED_FOR (int i = 0; i < kOwnSlots; ++i) {
        const Index slot = walker.first_slot + i;
        if (threadIdx.x < kLanes && slot < slots(step))
          summaries(step, walker.outer, slot, parts)[blockIdx.y] = own[i];
      }
    }
  };

  /// It has a block for each set.
  struct Merge {
    static constexpr int kThreads = kConfig.merging_threads;
    static constexpr int kLeastBlocks = 1;

    static Scaling scaling_of(const Moments& moments) {
      const float variance = moments.squares / moments.count;
      if (kKind == ReduceKind::rms)
        return {0, 1 / sqrtf(variance + moments.mean * moments.mean + kConfig.epsilon)};
      return {moments.mean, 1 / sqrtf(variance + kConfig.epsilon)};
    }

    static void run(const StepArguments& step, int parts) {
      const unsigned sets = slots(step) / kConfig.group;
      const Count outer = blockIdx.x / sets;
      const Index first_slot = blockIdx.x % sets * kConfig.group;
      const Summary* const of_parts = summaries(step, outer, first_slot, parts);
      Summary whole[1] = {Summary::of_nothing()};
      await_earlier_kernels();
#pragma unroll 4
      for (int i = threadIdx.x; i < kConfig.group * parts; i += kThreads)
        whole[0].merge(of_parts[i]);
      merge_in_block<kThreads, 1>(whole);
      if (threadIdx.x > 0) return;

      if constexpr (kIsNorm) {
        const Scaling scaling = scaling_of(whole[0]);
        for (int i = 0; i < kConfig.group; ++i) scalings(step, outer)[first_slot + i] = scaling;
      } else {
        const float size =
            static_cast<float>(Depth::value(step)) * (kAlongColumns ? Columns::value(step) : 1);
        const float result[1] = {whole[0].value / (kKind == ReduceKind::mean ? size : 1)};
        Epilogue::finish(step, outer, first_slot, 1, result);
      }
    }
  };

  struct Apply {
    static constexpr int kThreads = kConfig.threads;
    static constexpr int kLeastBlocks = 1;

    static void run(const StepArguments& step, int) {
      const Walker walker{step};
      await_earlier_kernels();
      if (!walker.is_active()) return;
      Scaling own[kOwnSlots];
      UNROLLED_FOR (int i = 0; i < kOwnSlots; ++i)
        own[i] = scalings(step, walker.outer)[min(walker.first_slot + i, slots(step) - 1)];
      // It begins with what `Measure` has left in the L2 cache.
      walker.template each_packet<true>(
          [&](const InputPacket& packet, Count row, Index column, int count) {
            float values[kVector];
            UNROLLED_FOR (int i = 0; i < kVector; ++i)
              values[i] = (packet[i] - own[i % kOwnSlots].centre) * own[i % kOwnSlots].factor;
            Epilogue::finish(step, row, column, count, values);
          });
    }
  };
};
