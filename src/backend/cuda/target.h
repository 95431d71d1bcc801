#pragma once

#include <string>

namespace ingot::cuda {

/// The GPU that kernels are written for.
struct Target {
  /// The compute capability, as 90 for 9.0.
  int capability = 0;
  int multiprocessors = 0;
  /// The most that one block may have.
  int shared_bytes = 0;
  /// Whether to compile to PTX, which the driver then compiles for a newer GPU.
  bool is_virtual = false;
  /// That of a newer GPU that stands in for this one, or 0.
  int actual_capability = 0;

  bool has_wgmma() const { return capability == 90; }
  bool has_clusters() const { return capability >= 90; }
  /// Whether it is worth offering. The driver has the last word, when the kernel is made.
  bool may_fit_cluster(int blocks) const {
    return blocks == 1 || (has_clusters() && blocks <= multiprocessors);
  }
  bool overlaps_launches() const { return capability >= 90; }
  std::string name() const {
    if (actual_capability > 0)
      return "compute_" + std::to_string(capability) + " on sm_" +
             std::to_string(actual_capability);
    return (is_virtual ? "compute_" : "sm_") + std::to_string(capability) +
           (has_wgmma() ? "a" : "");
  }
};

}  // namespace ingot::cuda
