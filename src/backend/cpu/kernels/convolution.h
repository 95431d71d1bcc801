#pragma once

#include "backend/cpu/kernels/image.h"

// The ways to convolve, and what they share.
namespace ingot::cpu {

/// A tactic, and a rough guess of the cycles that it takes on one core.
struct Candidate {
  Tactic tactic;
  double cycles = 0;
  /// If so, the tuner's made-up data would not tell its time.
  bool depends_on_data = false;
};

/// The most pieces that a window is read in, which bounds the table of pointers that
/// `gemm_candidates` keep on the stack.
inline constexpr int64_t kMostWindowPieces = 1024;

/// Any convolution, as a product of its windows and its weights.
std::vector<Candidate> gemm_candidates(const SharedMachine& machine, const Step& step);
/// None unless the window is dense, at stride 1, and there is a multiplier that gathers.
std::vector<Candidate> padded_candidates(const SharedMachine& machine, const Step& step);
/// None unless the window is dense, with sizes and strides that there are transforms for.
std::vector<Candidate> winograd_candidates(const SharedMachine& machine, const Step& step);
std::vector<Candidate> integer_winograd_candidates(const SharedMachine& machine, const Step& step);
/// Nothing unless a group has too few outputs to fill a vector.
std::optional<Candidate> dot_candidate(const SharedMachine& machine, const Step& step);
/// Nothing unless several groups fit in a vector, each with as many outputs as inputs.
std::optional<Candidate> narrow_groups_candidate(const SharedMachine& machine, const Step& step);

inline bool is_integer(const Step& step) { return step.as<Convolution>()->arithmetic == kInt8; }

/// The one that every convolution of the step's kind of input can have.
inline const Multiplier& plain_multiplier(const Routines& routines, const Step& step) {
  return is_integer(step) ? routines.bytes : routines.floats;
}

/// A layer with fewer inputs or outputs would not gain from paired products, and has too few
/// weights to show that they are dense.
inline constexpr int64_t kFewestPairedChannels = 32;

/// All that suit the step, the plain one first.
std::vector<const Multiplier*> multipliers_for(const Routines& routines, const Step& step);

/// How many rows of floats take as long as so many in this multiplier. One that pads the depth pads
/// the rows too.
inline double float_rows(const Routines& routines, const Multiplier& multiplier, int64_t rows) {
  const int64_t padded = multiplier.depth_grain > 1 ? round_up(rows, multiplier.tile_rows) : rows;
  return static_cast<double>(padded) * multiplier.cycles / routines.floats.cycles;
}

/// Whether each output channel comes from the same input channel alone.
bool is_depthwise(const Convolution& convolution, int64_t input_channels);
bool is_depthwise(const Step& step);
Tactic depthwise_tactic(const SharedMachine& machine, const Step& step);

/// A rough cost of bringing a float from the shared cache into a core's own.
inline constexpr double kCyclesPerCachedFloat = 0.1;

/// How many threads the step has enough work for.
int64_t useful_threads(const Machine& machine, const Step& step);

/// Into how many slabs the threads should cut the output channels. With more, each fetches fewer
/// weights, but more of the input. The result divides the threads, and is 1 only for one.
int64_t balanced_slabs(int64_t threads, int64_t weight_bytes, int64_t input_bytes);

/// The output channels that fill a cache line, which two threads should not both write.
inline int64_t line_channels(const Step& step) {
  return kLineFloats * sizeof(float) / size_of(step.output().type);
}

/// How a product is cut up. A thread starts on some blocks of rows, in one slab of the channels.
struct Cuts {
  int64_t threads = 1;
  int64_t slabs = 1;
  int64_t blocks = 1;

  /// At least `fewest` blocks, and so many that the threads of a slab have equal numbers.
  static int64_t even_blocks(int64_t fewest, int64_t threads, int64_t slabs) {
    return round_up(fewest, ceil_div(threads, slabs));
  }
};

/// The cycles, summed over the threads, to multiply `rows` by packed weights, or if that is longer
/// to fetch those from memory, as each thread does for its slab. Idle threads count too.
double product_cycles(const Machine& machine, double rows, int64_t weights, const Cuts& cuts);

/// Writes output channels [first, first + count) as [row][column][input channel][output channel],
/// where the last axis is padded with zeros to `pitch`.
void pack_filter_panel(const Convolution& convolution, int64_t inputs, int64_t first, int64_t count,
                       int64_t pitch, float* panel);

/// A value for each output channel, with each group's padded with zeros to `pitch`.
std::vector<float> padded_per_channel(const Tensor& values, int64_t groups, int64_t pitch);

}  // namespace ingot::cpu
