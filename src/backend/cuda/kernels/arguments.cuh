// Kernel parameters and choices. The host includes this file too.
#pragma once

namespace ingot::cuda {

constexpr int kMostInputs = 4;
constexpr int kMostOperands = 8;

enum class WindowKind { max, average, padded_average, depthwise };
enum class ReduceKind { sum, mean, max, min, product, softmax, log_softmax, standardize, rms };

/// The first elements of a step's views.
struct StepArguments {
  const void* inputs[kMostInputs];
  const void* operands[kMostOperands];
  void* output;
  void* workspace;
  /// The size that grows with the batch, such as the rows of a matrix. It is left out of the source, so that one
  /// kernel serves every batch size.
  long long count;
};

/// Tensor cores leave a lane with pairs of columns that lie 8 apart. If place p of the right factor holds this column,
/// the lane's pairs are 8 neighbours in each 32, which it stores as one packet.
constexpr int column_at(int place) { return place / 32 * 32 + place % 8 / 2 * 8 + place % 32 / 8 * 2 + place % 2; }

/// What a tactic packed when it was made.
struct Weights {
  const void* values;
  const float* bias;
};

/// Describes a tensor to Hopper's copy engine (TMA).
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

}  // namespace ingot::cuda
