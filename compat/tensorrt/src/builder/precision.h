#pragma once

#include "config.h"
#include "network/translation.h"

namespace ingot::trt {

/// Sets the precision of real numbers and the layers that stay in float32: by the flags and the
/// layers' constraints, or by the types of a strongly typed network.
void choose_precision(const Translation& translation, const Config& config, Options& options);

}  // namespace ingot::trt
