// Reductions, softmax and the norms. A team of threads shares each set of elements that is reduced
// together.
//
// The input is a matrix in which each set spans kDepth neighbouring rows, and either all columns
// (kAlongColumns) or one. In the second case a thread serves a packet of sets, and kLanes
// neighbouring threads serve neighbouring packets.
//
// Given: kThreads, kTeam, kLanes, kVector, kColumns, kDepth, kAlongColumns, kKind, epsilon(),
// Input, Epilogue. `step.count` is the number of rows over kDepth.
#pragma once

constexpr Count kPackets = (kColumns + kVector - 1) / kVector;
constexpr Count kItems = kAlongColumns ? kDepth * kPackets : kDepth;  // packets in a team's charge
constexpr int kRounds = (kItems + kTeam - 1) / kTeam;
constexpr int kSets = kAlongColumns ? 1 : kVector;
constexpr float kSetSize = kAlongColumns ? static_cast<float>(kDepth) * kColumns : kDepth;
constexpr bool kNormalizes = kKind >= ReduceKind::softmax;
constexpr bool kKeepsInput = kRounds * kVector <= 64;
constexpr int kAtOnce = kKeepsInput ? kRounds : 8;

struct Team {
  Count outer;
  Index own_column;
  int member;
  bool is_active;
  Packet<Input::Type, kVector> packets[kAtOnce] = {};

  explicit Team(const StepArguments& step) {
    constexpr Count kLaneGroups = kAlongColumns ? 1 : (kPackets + kLanes - 1) / kLanes;
    const Count group = static_cast<Count>(blockIdx.x) * (kThreads / (kTeam * kLanes)) +
                        threadIdx.x / (kTeam * kLanes);
    outer = group / kLaneGroups;
    own_column = (group % kLaneGroups * kLanes + threadIdx.x % kLanes) * kVector;
    member = threadIdx.x / kLanes % kTeam;
    is_active = outer < static_cast<Count>(step.count) && own_column < kColumns;
  }

  /// Calls `visit(i, row, column, count)` for this thread's packets in kAtOnce rounds from `first`
  /// on.
  template <class Visitor>
  void each_item(int first, Visitor visit) const {
    UNROLLED_FOR (int i = 0; i < kAtOnce; ++i) {
      const Count item = static_cast<Count>(first + i) * kTeam + member;
      const Index column = kAlongColumns ? item % kPackets * kVector : own_column;
      if (is_active && (kItems % (kTeam * kAtOnce) == 0 || item < kItems))
        visit(i, outer * kDepth + (kAlongColumns ? item / kPackets : item), column,
              columns_left<kVector, kColumns>(column));
    }
  }

  void load(const StepArguments& step, int first) {
    each_item(first, [&](int i, Count row, Index column, int count) {
      packets[i] = Input::load<kVector>(step.inputs[0], row, column, count);
    });
  }

  /// Visits all of this thread's items, each with its input in `packets[i]`. A kept input must be
  /// loaded already.
  template <class Visitor>
  void each_packet(const StepArguments& step, Visitor visit) {
#pragma unroll 1
    for (int first = 0; first < kRounds; first += kAtOnce) {
      if (!kKeepsInput) load(step, first);
      issue_loads_now(step);
      each_item(first, visit);
    }
  }

  /// Leaves in every member, for each set, `combine` over `transform(element, set)`.
  template <class Transform, class Combine>
  void reduce(const StepArguments& step, float neutral, Transform transform, Combine combine,
              float (&totals)[kSets]) {
    UNROLLED_FOR (float& total : totals) total = neutral;
    each_packet(step, [&](int round, Count, Index, int count) {
      const auto values = packets[round];
      UNROLLED_FOR (int i = 0; i < kVector; ++i)
        if (i < count)
          totals[i % kSets] = combine(totals[i % kSets], transform(values[i], i % kSets));
    });
    UNROLLED_FOR (int distance = kLanes; distance < lesser(kLanes * kTeam, 32); distance *= 2)
      UNROLLED_FOR (float& total : totals)
        total = combine(total, __shfl_xor_sync(~0u, total, distance));

    if constexpr (constexpr int kWarps = kLanes * kTeam / 32; kWarps > 1) {
      __shared__ float partial[kThreads / 32][kSets][kLanes];
      const int warp = threadIdx.x / 32, lane = threadIdx.x % kLanes;
      if (threadIdx.x % 32 < kLanes)
        UNROLLED_FOR (int set = 0; set < kSets; ++set) partial[warp][set][lane] = totals[set];
      __syncthreads();
      UNROLLED_FOR (int set = 0; set < kSets; ++set) {
        totals[set] = neutral;
        UNROLLED_FOR (int other = 0; other < kWarps; ++other)
          totals[set] = combine(totals[set], partial[warp / kWarps * kWarps + other][set][lane]);
      }
    }
  }
};

constexpr bool kMayApproximate = kSame<Epilogue::Type, half>;
inline float exponential(float x) { return kMayApproximate ? fast::exp(x) : expf(x); }
inline float mean_of(float sum) { return kMayApproximate ? sum * (1 / kSetSize) : sum / kSetSize; }
inline float inverse_root(float x) { return kMayApproximate ? rsqrtf(x) : 1 / sqrtf(x); }

KERNEL(kThreads) run(PARAMETER StepArguments step) {
  Team team(step);
  const float infinity = __int_as_float(0x7F800000);
  auto itself = [](float x, int) { return x; };
  auto add = [](float x, float y) { return x + y; };
  auto larger = [](float x, float y) { return exact::max(x, y); };
  compute_now(team.outer + team.own_column + team.member);
  await_earlier_kernels();
  if (kKeepsInput) team.load(step, 0);

  if constexpr (!kNormalizes) {
    float totals[kSets];
    if (kKind == ReduceKind::max)
      team.reduce(step, -infinity, itself, larger, totals);
    else if (kKind == ReduceKind::min)
      team.reduce(
          step, infinity, itself, [](float x, float y) { return exact::min(x, y); }, totals);
    else if (kKind == ReduceKind::product)
      team.reduce(step, 1, itself, [](float x, float y) { return x * y; }, totals);
    else
      team.reduce(step, 0, itself, add, totals);
    if (kKind == ReduceKind::mean)
      UNROLLED_FOR (float& total : totals) total = mean_of(total);
    if (team.is_active && team.member == 0)
      Epilogue::finish(step, team.outer, team.own_column,
                       columns_left<kSets, kColumns>(team.own_column), totals);
  } else {
    // The operands are asked for with the input, so that their latency hides behind the statistics.
    constexpr bool kKeepsOperands =
        kKeepsInput && kRounds * sizeof(Epilogue::Operands<kVector>) <= 320;
    Epilogue::Operands<kVector> operands[kKeepsOperands ? kRounds : 1];
    if (kKeepsOperands)
      team.each_item(0, [&](int round, Count row, Index column, int count) {
        operands[round] = Epilogue::load<kVector>(step, row, column, count);
      });

    constexpr bool kIsSoftmax = kKind == ReduceKind::softmax || kKind == ReduceKind::log_softmax;
    float centre[kSets] = {}, spread[kSets];
    if (kIsSoftmax) {
      team.reduce(step, -infinity, itself, larger, centre);
      team.reduce(
          step, 0, [&](float x, int set) { return exponential(x - centre[set]); }, add, spread);
      UNROLLED_FOR (float& sum : spread) sum = kKind == ReduceKind::softmax ? 1 / sum : logf(sum);
    } else {
      if (kKind == ReduceKind::standardize) team.reduce(step, 0, itself, add, centre);
      UNROLLED_FOR (float& sum : centre) sum = mean_of(sum);
      team.reduce(
          step, 0, [&](float x, int set) { return (x - centre[set]) * (x - centre[set]); }, add,
          spread);
      UNROLLED_FOR (float& sum : spread) sum = inverse_root(mean_of(sum) + epsilon());
    }

    team.each_packet(step, [&](int round, Count row, Index column, int count) {
      const auto packet = team.packets[round];
      float values[kVector];
      UNROLLED_FOR (int i = 0; i < kVector; ++i) {
        const float centred = packet[i] - centre[i % kSets], factor = spread[i % kSets];
        values[i] = kKind == ReduceKind::log_softmax
                        ? centred - factor
                        : (kIsSoftmax ? exponential(centred) : centred) * factor;
      }
      Epilogue::finish(
          step, row, column, count, values,
          kKeepsOperands ? operands[round] : Epilogue::load<kVector>(step, row, column, count));
    });
  }
}
