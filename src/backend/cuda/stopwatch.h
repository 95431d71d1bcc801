#pragma once

#include "backend/cuda/launch.h"

namespace ingot::cuda {

/// See `Backend::stopwatch`.
Stopwatch make_stopwatch(Gpu& gpu, const GpuKernel& kernel, const Addresses& addresses,
                         StreamHandle stream);
/// See `Backend::program_stopwatch`.
Stopwatch make_stopwatch(Gpu& gpu, std::vector<const GpuKernel*> kernels,
                         const Predecessors& predecessors, const Addresses& addresses,
                         StreamHandle stream);

}  // namespace ingot::cuda
