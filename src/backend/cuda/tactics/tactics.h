#pragma once

#include "backend/cuda/tactics/candidates.h"
#include "backend/cuda/tactics/views.h"

// Each family of kernels proposes its candidates for a step, if it has any.
namespace ingot::cuda {

void propose_accumulation(Candidates& candidates);
void propose_attention(Candidates& candidates);
void propose_bottleneck(Candidates& candidates);
void propose_chain(Candidates& candidates);
void propose_compact(Candidates& candidates);
void propose_dense(Candidates& candidates);
void propose_gate(Candidates& candidates);
void propose_gemm(Candidates& candidates);
void propose_map(Candidates& candidates);
void propose_patch(Candidates& candidates);
void propose_recurrence(Candidates& candidates);
void propose_reduce(Candidates& candidates);
void propose_resize_images(Candidates& candidates);
void propose_scatter(Candidates& candidates);
void propose_spread_reduce(Candidates& candidates);
void propose_stem(Candidates& candidates);
void propose_suppression(Candidates& candidates);
void propose_top_k(Candidates& candidates);
void propose_wgmma(Candidates& candidates);
void propose_wgmma_attention(Candidates& candidates);
void propose_window(Candidates& candidates);

bool can_fuse_attention(const Step& step, const Target& target);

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
