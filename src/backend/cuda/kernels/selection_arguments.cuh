// The second parameters of top_k.cuh and compact.cuh. The host includes this file too.
#pragma once

namespace ingot::cuda {

/// The input is [slabs, length, stride] and the outputs are [slabs, k, stride], all dense.
struct TopKArguments {
  /// The second output.
  long long* positions;
  long long slabs, length, stride, k;
};

struct CompactArguments {
  /// The second output.
  long long* count;
  /// Of the mask, and of the first output.
  long long size;
};

}  // namespace ingot::cuda
