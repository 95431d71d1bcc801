#pragma once

#include <memory>

#include "device/backend.h"

namespace ingot {

/// An automatic choice says why it took the CPU; a GPU that was asked for and cannot be used is an
/// error. With `must_compile`, a GPU is of no use without NVRTC.
std::shared_ptr<Processor> open_processor(const Device& device, bool must_compile = false);

}  // namespace ingot
