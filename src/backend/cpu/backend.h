#pragma once

#include <memory>

#include "device/backend.h"

namespace ingot::cpu {

std::shared_ptr<Processor> open_processor();

/// The instruction sets that there are kernels for and that this processor has, the best first.
std::vector<std::string> instruction_sets();

/// `threads` is 0 for one on each core that the process may use. Unless an instruction set is
/// named, here or in
/// `$INGOT_CPU_ISA`, the best is used.
std::unique_ptr<Backend> create_backend(int threads, std::string instruction_set = "");

}  // namespace ingot::cpu
