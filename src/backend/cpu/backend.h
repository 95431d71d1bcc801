#pragma once

#include <memory>

#include "lower/backend.h"

namespace ingot::cpu {

std::shared_ptr<Processor> open_processor();

/// `threads` is 0 for one on each core that the process may use.
std::unique_ptr<Backend> create_backend(int threads);

}  // namespace ingot::cpu
