// Reductions, softmax and the norms. A team of threads shares each set of elements that is reduced
// together.
#pragma once

#include "reduce_problem.cuh"

struct ReduceConfig {
  ReduceKind kind;
  float epsilon;
  int threads;
  int team;
  /// So many neighbouring threads serve neighbouring packets of sets.
  int lanes;
  int vector;
  /// Whether a set spans all columns. If not it spans one, and a thread serves a packet of sets.
  bool along_columns;
};

/// The input is a matrix of `Columns`, in which each set spans `Depth` neighbouring rows. `Packets`
/// counts the packets of a row, and `LaneGroups` the groups of lanes that serve one. `step.count`
/// is the number of rows over the depth. `Weighing` is the ComputedInput of an expectation.
template <ReduceConfig kConfig, class Depth, class Columns, class Packets, class LaneGroups,
          class Input, class Epilogue, class Weighing = void>
struct Reduce {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;
  static constexpr ReduceKind kKind = kConfig.kind;
  static constexpr float kEpsilon = kConfig.epsilon;
  static constexpr int kTeam = kConfig.team;
  static constexpr int kLanes = kConfig.lanes;
  static constexpr int kVector = kConfig.vector;
  static constexpr bool kAlongColumns = kConfig.along_columns;
  static constexpr int kSets = kAlongColumns ? 1 : kVector;

  // An item is a packet in a team's charge. The count is 0 where it is not known when compiling.
  static constexpr long long kKnownItems =
      Depth::value_or(0) * (kAlongColumns ? Packets::value_or(0) : 1);
  static constexpr int kKnownRounds = (kKnownItems + kTeam - 1) / kTeam;
  static constexpr bool kKeepsInput = kKnownRounds > 0 && kKnownRounds* kVector <= 64;
  static constexpr int kAtOnce = kKeepsInput ? kKnownRounds : (kKnownItems > 0 ? 8 : 4);
  static constexpr bool kHasWholeRounds = kKnownItems > 0 && kKnownItems % (kTeam * kAtOnce) == 0;
  static constexpr bool kMayApproximate = kIsHalfWidth<typename Epilogue::Type>;

  using Operands = typename Epilogue::template Operands<kVector>;

  /// One thread's part in its team.
  struct Member {
    const StepArguments& step;
    Count outer;
    Index own_column;
    int rank;
    bool is_active;
    Packet<typename Input::Type, kVector> packets[kAtOnce] = {};

    explicit Member(const StepArguments& step) : step(step) {
      constexpr int kGroupThreads = kTeam * kLanes;
      const Count group =
          static_cast<Count>(blockIdx.x) * (kThreads / kGroupThreads) + threadIdx.x / kGroupThreads;
      outer = LaneGroups::divide(group, step);
      own_column = (LaneGroups::remainder(group, step) * kLanes + threadIdx.x % kLanes) * kVector;
      rank = threadIdx.x / kLanes % kTeam;
      is_active = outer < static_cast<Count>(step.count) && own_column < Columns::value(step);
    }

    Count items() const { return Depth::value(step) * (kAlongColumns ? Packets::value(step) : 1); }

    /// Calls `visit(i, row, column, count)` for this thread's packets in kAtOnce rounds from
    /// `first` on.
    template <class Visitor>
    void each_item(int first, Visitor visit) const {
      UNROLLED_FOR (int i = 0; i < kAtOnce; ++i) {
        const Count item = static_cast<Count>(first + i) * kTeam + rank;
        const Index column = kAlongColumns ? Packets::remainder(item, step) * kVector : own_column;
        const Count row =
            outer * Depth::value(step) + (kAlongColumns ? Packets::divide(item, step) : item);
        if (is_active && (kHasWholeRounds || item < items()))
          visit(i, row, column, columns_left<kVector, Columns>(step, column));
      }
    }

    void load(int first) {
      each_item(first, [&](int i, Count row, Index column, int count) {
        packets[i] = Input::template load<kVector>(step, step.inputs[0], row, column, count);
      });
    }

    /// Visits all of this thread's items, each with its input in `packets[i]`. A kept input must be
    /// loaded already.
    template <class Visitor>
    void each_packet(Visitor visit) {
      const int rounds = (items() + kTeam - 1) / kTeam;
#pragma unroll 1
      for (int first = 0; first < rounds; first += kAtOnce) {
        if (!kKeepsInput) load(first);
        issue_loads_now(step);
        each_item(first, visit);
      }
    }

    /// Leaves in every member, for each set, `combine` over `transform(element, set)`.
    template <class Transform, class Combine>
    void reduce(float neutral, Transform transform, Combine combine, float (&totals)[kSets]) {
      UNROLLED_FOR (float& total : totals) total = neutral;
      each_packet([&](int round, Count, Index, int count) {
        const auto values = packets[round];
        UNROLLED_FOR (int i = 0; i < kVector; ++i) {
          const int set = i % kSets;
          if (i < count) totals[set] = combine(totals[set], transform(values[i], set));
        }
      });
      merge_in_team<Transform>(neutral, combine, totals);
    }

    /// Each `Use` has shared memory of its own.
    template <class Use, class Combine>
    void merge_in_team(float neutral, Combine combine, float (&totals)[kSets]) {
      // Within the warp
      UNROLLED_FOR (int distance = kLanes; distance < lesser(kLanes * kTeam, 32); distance *= 2)
        UNROLLED_FOR (float& total : totals)
          total = combine(total, __shfl_xor_sync(~0u, total, distance));

      // Between the team's warps
      constexpr int kWarps = kLanes * kTeam / 32;
      if constexpr (kWarps > 1) {
        __shared__ float partial[kThreads / 32][kSets][kLanes];
        const int warp = threadIdx.x / 32;
        const int lane = threadIdx.x % kLanes;
        const int first_warp = warp / kWarps * kWarps;
        if (threadIdx.x % 32 < kLanes)
          UNROLLED_FOR (int set = 0; set < kSets; ++set) partial[warp][set][lane] = totals[set];
        __syncthreads();
        // In a kernel for any length, the compiler would load all partial results first, and spill.
        constexpr int kWarpsAtOnce = kKnownItems > 0 ? kWarps : 4;
        UNROLLED_FOR (int set = 0; set < kSets; ++set) {
          totals[set] = neutral;
#pragma unroll kWarpsAtOnce
          for (int other = 0; other < kWarps; ++other)
            totals[set] = combine(totals[set], partial[first_warp + other][set][lane]);
        }
      }
    }
  };

  static float exponential(float x) { return kMayApproximate ? fast::exp(x) : expf(x); }
  static float inverse_root(float x) { return kMayApproximate ? rsqrtf(x) : 1 / sqrtf(x); }
  static float mean_of(const StepArguments& step, float sum) {
    const float set_size =
        static_cast<float>(Depth::value(step)) * (kAlongColumns ? Columns::value(step) : 1);
    return kMayApproximate ? sum * (1 / set_size) : sum / set_size;
  }

  struct Itself {
    float operator()(float x, int) const { return x; }
  };
  struct Add {
    float operator()(float x, float y) const { return x + y; }
  };
  struct Larger {
    float operator()(float x, float y) const { return exact::max(x, y); }
  };

  /// Each set's largest element, and the sum of the exponentials about that.
  static void measure_softmax(Member& member, float (&largest)[kSets], float (&sums)[kSets]) {
    member.reduce(-infinity(), Itself{}, Larger{}, largest);
    member.reduce(0, [&](float x, int set) { return exponential(x - largest[set]); }, Add{}, sums);
  }

  static void find_expectation(const StepArguments& step, Member& member, float (&totals)[kSets]) {
    float largest[kSets];
    float factors[kSets];
    measure_softmax(member, largest, factors);
    UNROLLED_FOR (float& sum : factors) sum = 1 / sum;
    UNROLLED_FOR (float& total : totals) total = 0;
    member.each_packet([&](int round, Count row, Index column, int count) {
      const auto packet = member.packets[round];
      Packet<float, kVector> shares;
      UNROLLED_FOR (int i = 0; i < kVector; ++i)
        shares.at[i] = exponential(packet[i] - largest[i % kSets]) * factors[i % kSets];
      const auto terms = Weighing::applied_to(shares, step, row, column, count);
      UNROLLED_FOR (int i = 0; i < kVector; ++i)
        if (i < count) totals[i % kSets] += terms[i];
    });
    member.template merge_in_team<Weighing>(0, Add{}, totals);
  }

  static void store_totals(const StepArguments& step, Member& member) {
    float totals[kSets];
    if constexpr (kKind == ReduceKind::expectation)
      find_expectation(step, member, totals);
    else if constexpr (kKind == ReduceKind::max)
      member.reduce(-infinity(), Itself{}, Larger{}, totals);
    else if constexpr (kKind == ReduceKind::min)
      member.reduce(
          infinity(), Itself{}, [](float x, float y) { return exact::min(x, y); }, totals);
    else if constexpr (kKind == ReduceKind::product)
      member.reduce(1, Itself{}, [](float x, float y) { return x * y; }, totals);
    else
      member.reduce(0, Itself{}, Add{}, totals);
    if (kKind == ReduceKind::mean)
      UNROLLED_FOR (float& total : totals) total = mean_of(step, total);
    if (!member.is_active || member.rank != 0) return;
    const int count = columns_left<kSets, Columns>(step, member.own_column);
    Epilogue::finish(step, member.outer, member.own_column, count, totals);
  }

  static void normalize(const StepArguments& step, Member& member) {
    // The operands are asked for with the input, so that their latency hides behind the statistics.
    constexpr bool kKeepsOperands = kKeepsInput && kAtOnce * sizeof(Operands) <= 320;
    Operands operands[kKeepsOperands ? kAtOnce : 1];
    if (kKeepsOperands)
      member.each_item(0, [&](int round, Count row, Index column, int count) {
        operands[round] = Epilogue::template load<kVector>(step, row, column, count);
      });

    // Each set's statistics
    constexpr bool kIsSoftmax = kKind == ReduceKind::softmax || kKind == ReduceKind::log_softmax;
    float centre[kSets] = {};
    float spread[kSets];
    if constexpr (kIsSoftmax) {
      measure_softmax(member, centre, spread);
      UNROLLED_FOR (float& sum : spread) sum = kKind == ReduceKind::softmax ? 1 / sum : logf(sum);
    } else {
      if (kKind == ReduceKind::standardize) member.reduce(0, Itself{}, Add{}, centre);
      UNROLLED_FOR (float& sum : centre) sum = mean_of(step, sum);
      member.reduce(
          0, [&](float x, int set) { return (x - centre[set]) * (x - centre[set]); }, Add{},
          spread);
      UNROLLED_FOR (float& sum : spread) sum = inverse_root(mean_of(step, sum) + kEpsilon);
    }

    // The results
    member.each_packet([&](int round, Count row, Index column, int count) {
      const auto packet = member.packets[round];
      float values[kVector];
      UNROLLED_FOR (int i = 0; i < kVector; ++i) {
        const float centred = packet[i] - centre[i % kSets];
        const float factor = spread[i % kSets];
        if constexpr (kKind == ReduceKind::log_softmax)
          values[i] = centred - factor;
        else
          values[i] = (kIsSoftmax ? exponential(centred) : centred) * factor;
      }
      if constexpr (kKeepsOperands)
        Epilogue::finish(step, row, column, count, values, operands[round]);
      else
        Epilogue::finish(step, row, column, count, values);
    });
  }

  static void run(const StepArguments& step) {
    Member member(step);
    compute_now(member.outer + member.own_column + member.rank);
    await_earlier_kernels();
    if (kKeepsInput) member.load(0);
    if constexpr (kKind >= ReduceKind::softmax && kKind != ReduceKind::expectation)
      normalize(step, member);
    else
      store_totals(step, member);
  }
};
