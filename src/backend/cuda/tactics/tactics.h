#pragma once

#include "backend/cuda/tactics/candidates.h"
#include "backend/cuda/tactics/views.h"

// Each family of kernels has a namespace, and proposes its candidates for a step if it has any.
namespace ingot::cuda {

namespace attention {
bool can_fuse(const Step& step, const Target& target);
void propose(Candidates& candidates);
}  // namespace attention
namespace attention_wgmma {
void propose(Candidates& candidates);
}
namespace bottleneck {
void propose(Candidates& candidates);
}
namespace chain {
void propose(Candidates& candidates);
}
namespace dense {
void propose(Candidates& candidates);
}
namespace gate {
void propose(Candidates& candidates);
}
namespace gemm {
void propose(Candidates& candidates);
}
namespace map {
void propose(Candidates& candidates);
}
namespace patch {
void propose(Candidates& candidates);
}
namespace recurrence {
void propose(Candidates& candidates);
}
namespace reduce {
void propose(Candidates& candidates);
}
namespace reduce_spread {
void propose(Candidates& candidates);
}
namespace resize_images {
void propose(Candidates& candidates);
}
namespace selection {
void propose_accumulation(Candidates& candidates);
void propose_compact(Candidates& candidates);
void propose_scatter(Candidates& candidates);
void propose_suppression(Candidates& candidates);
}  // namespace selection
namespace stem {
void propose(Candidates& candidates);
}
namespace top_k {
/// For a Resample step.
void propose_after_resampling(Candidates& candidates);
void propose(Candidates& candidates);
}  // namespace top_k
namespace wgmma {
void propose(Candidates& candidates);
}
namespace window {
void propose(Candidates& candidates);
}

inline bool is_depthwise(const Convolution& convolution, const View& input) {
  return convolution.groups > 1 && convolution.groups == input.shape[1] &&
         convolution.groups == convolution.bias.size();
}

/// So few channels that a channels-last copy would be mostly padding.
inline bool is_stem(const Convolution& convolution, const View& input) {
  return convolution.groups == 1 && input.shape[1] <= 4 && !convolution.arithmetic.is_scaled;
}

/// That of a Convolution step.
inline std::optional<TensorCore> tensor_core(const Step& step) {
  return tensor_core(step.as<Convolution>()->arithmetic, step.inputs[0].type);
}

}  // namespace ingot::cuda
