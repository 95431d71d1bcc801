#pragma once

#include "backend/cuda/tactics/packing.h"

// Dense layers with one row for each sample, as thin_product.cuh multiplies them.
namespace ingot::cuda::dense {

/// What one multiprocessor gets of the weights' and the images' bytes. The rate is an H100's.
constexpr double kDenseBytesPerCycle = 50;

bool is_dense_layer(const Step& step);
PackedWeights pack_dense_layer(KernelResources& resources, const Step& step);

}  // namespace ingot::cuda::dense
