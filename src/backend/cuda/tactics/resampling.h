#pragma once

#include "backend/cuda/tactics/tactics.h"

// A Resample step in the terms of map_sources.cuh.
namespace ingot::cuda {

/// A step of one input with all its views transposed, and its taps too if it is a Resample.
Step with_axis_order(const Step& step, const std::vector<size_t>& order);

/// The Tap entries of all axes, innermost first.
Memory upload_taps(Gpu& gpu, const Resample& resample);

/// A ResampleSource.
std::string resample_source(SourceWriter& writer, const Step& step, const Resample& resample);

}  // namespace ingot::cuda
