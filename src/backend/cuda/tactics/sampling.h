#pragma once

#include "backend/cuda/tactics/source_writer.h"

// The sources of sampling.cuh, which map.cpp runs.
namespace ingot::cuda {

/// The step with the channels last in its images, its output and its operands.
Step with_channels_last(const Step& step);
/// For a step that is arranged so.
std::string sampling_source(SourceWriter& writer, const Step& step);

}  // namespace ingot::cuda
