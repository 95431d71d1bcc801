#pragma once

#include "backend/cuda/launch.h"

namespace ingot::cuda {

/// See `Backend::stopwatch`.
std::function<double()> make_stopwatch(Gpu& gpu, const GpuKernel& kernel, const Addresses& addresses);
/// See `Backend::program_stopwatch`.
std::function<double()> make_stopwatch(Gpu& gpu, std::vector<const GpuKernel*> kernels,
                                       const Predecessors& predecessors, const Addresses& addresses);

}  // namespace ingot::cuda
