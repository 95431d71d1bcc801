#pragma once

#include <memory>

#include "device/backend.h"

namespace ingot::cpu {

/// `Precision::bf16` on a processor that multiplies bfloat16. All else is faster in float32.
inline constexpr Arithmetic kBrainFloat16Factors{.name = "bfloat16 factors",
                                                 .storage = DataType::float32,
                                                 .factor = DataType::bfloat16,
                                                 .sum = DataType::float32,
                                                 .mantissa_bits = 7,
                                                 .is_scaled = false};

/// `Precision::fp16` on a processor that multiplies float16.
inline constexpr Arithmetic kFloat16Factors{.name = "float16 factors",
                                            .storage = DataType::float32,
                                            .factor = DataType::float16,
                                            .sum = DataType::float32,
                                            .mantissa_bits = 10,
                                            .is_scaled = false};

std::shared_ptr<Processor> open_processor();

/// The instruction sets that there are kernels for and that this processor has, the best first.
std::vector<std::string> instruction_sets();

/// `threads` is 0 for one on each core that the process may use. Unless an instruction set is
/// named, here or in
/// `$INGOT_CPU_ISA`, the best is used.
std::unique_ptr<Backend> create_backend(int threads, std::string instruction_set = "");

}  // namespace ingot::cpu
