// Kernel parameters. The host includes this file too.
#pragma once

namespace ingot::cuda {

constexpr int kMostInputs = 4;
constexpr int kMostOperands = 8;

/// The pointers are to the first elements of a step's views. What every kernel reads shares a line
/// of the constant cache.
struct StepArguments {
  /// The size that grows with the batch, such as the rows of a matrix. It is left out of the
  /// source, so that one kernel serves every batch size.
  long long count;
  /// Whether to begin with the last pixels. The layer before ended there, so they are still in the
  /// L2 cache.
  bool backwards;
  void* output;
  const void* inputs[kMostInputs];
  const void* operands[kMostOperands];
  void* workspace;
};

/// A size that a kernel's general form is given at launch. Below 2^31, n / value is
/// (n + the high word of n * multiplier) >> shift.
struct PassedSize {
  long long value;
  unsigned multiplier;
  unsigned shift;
};

template <int kCount>
struct ArgumentsWithSizes : StepArguments {
  PassedSize sizes[kCount];
};

/// Tensor cores leave a lane with pairs of columns that lie 8 apart. If each place of the right
/// factor holds this column, the lane's pairs are `vector` neighbours in each block of four times
/// as many, and it stores them as a packet.
constexpr int column_at(int place, int vector = 8) {
  const int within = place % (4 * vector);
  return place - within + within % 8 / 2 * vector + within / 8 * 2 + within % 2;
}

/// What a tactic packed when it was made.
struct Weights {
  const void* values;
  const float* bias;
  const float* scales;
};

struct ChainWeights {
  Weights first;
  Weights shortcut;
  Weights second;
};

struct BottleneckWeights {
  Weights expansion;
  Weights depthwise;
  Weights projection;
};

/// What the anchors of map.cuh need besides their views.
struct MapArguments {
  const void* taps;
  /// Where a Gather stores an index that is out of range, unless it is null.
  long long* bad_index;
};

struct AttentionArguments {
  /// The fifth input, if there is one.
  const void* by_column;
};

/// Describes a tensor to Hopper's copy engine (TMA).
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

}  // namespace ingot::cuda
