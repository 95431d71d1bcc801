#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/cuda/launch.h"
#include "backend/cuda/module_store.h"
#include "device/weight_cache.h"

namespace ingot::cuda {

/// What tactics are made with.
struct KernelResources {
  Gpu* gpu;
  Target target;
  ModuleStore modules;
  WeightCache weights;
};

/// A tactic, as a family of kernels proposes it.
struct Candidate {
  std::string name;
  /// A rough time in cycles. It only ranks the candidates, and those far behind are not timed.
  double estimate = 0;
  std::function<std::string()> source;
  std::function<Launches(const Module&)> prepare;
  size_t covers = 1;
  size_t workspace_bytes = 0;
  /// Candidates of one family differ so little that the second best of them is less worth timing
  /// than its estimate says.
  std::string family;
};

/// Collects the candidates for one step.
class Candidates {
 public:
  Candidates(KernelResources& resources, const StepList& step_list, size_t first)
      : resources_(resources), step_list_(step_list), first_(first) {}

  KernelResources& resources() const { return resources_; }
  const Target& target() const { return resources_.target; }
  const Step& step() const { return step_list_.steps[first_]; }
  /// The step after the one that is `ahead` places on, if it alone reads that one's result.
  const Step* sole_reader(size_t ahead = 0) const;

  /// Whether a step of the step list should walk its rows backwards: it goes against the
  /// convolution before it.
  bool walks_backwards(const Step& last) const;

  bool is_empty() const { return candidates_.empty(); }
  /// A second candidate of the same name is dropped.
  void add(Candidate candidate);
  /// The best estimate first.
  std::vector<Tactic> take();

 private:
  KernelResources& resources_;
  const StepList& step_list_;
  size_t first_;
  std::vector<Candidate> candidates_;
};

void propose_attention(Candidates& candidates);
void propose_dense(Candidates& candidates);
void propose_gate(Candidates& candidates);
void propose_gemm(Candidates& candidates);
void propose_map(Candidates& candidates);
void propose_patch(Candidates& candidates);
void propose_reduce(Candidates& candidates);
void propose_resize_images(Candidates& candidates);
void propose_stem(Candidates& candidates);
void propose_wgmma(Candidates& candidates);
void propose_window(Candidates& candidates);

bool can_fuse_attention(const Step& step);

inline bool is_depthwise(const Convolution& convolution, const View& input) {
  return convolution.groups > 1 && convolution.groups == input.shape[1] &&
         convolution.groups == convolution.bias.size();
}

/// So few channels that a channels-last copy would be mostly padding.
inline bool is_stem(const Convolution& convolution, const View& input) {
  return convolution.groups == 1 && input.shape[1] <= 4 && convolution.arithmetic != kInt8;
}

/// Whether each pixel of a channels-last image starts at a multiple of 16 bytes.
inline bool has_aligned_pixels(const View& image) {
  const auto packet = static_cast<int64_t>(16 / size_of(image.type));
  return image.offset % packet == 0 && image.pixel_pitch() % packet == 0;
}

}  // namespace ingot::cuda
