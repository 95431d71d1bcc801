// The second parameters of the kernels that select. The host includes this file too.
#pragma once

namespace ingot::cuda {

/// Lines that are too long for one block are sorted in segments of so many, which are then merged.
constexpr int kSortedSegment = 4096;

struct TopKArguments {
  /// The second output.
  long long* positions;
  int length, k;
  int segments;
  /// How many of each segment's best are kept.
  int run_length;
};

struct CompactArguments {
  /// The second output.
  long long* count;
  /// Of the mask, and of the first output.
  long long size;
};

struct SuppressionArguments {
  /// The second output.
  long long* counts;
  int boxes, most_kept, candidates;
};

/// `StepArguments::count` is the number of the data's elements.
struct ScatterArguments {
  long long width;
  int updates;
  int segments;
};

}  // namespace ingot::cuda
