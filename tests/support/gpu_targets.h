#pragma once

#include "backend/cuda/target.h"

namespace ingot::test {

/// A card of each generation: T4, Jetson AGX Orin, RTX 4090, H100 and RTX 5090.
inline constexpr cuda::Target kGpuTargets[] = {{75, 40, 64 * 1024},
                                               {87, 16, 163 * 1024},
                                               {89, 128, 99 * 1024},
                                               {90, 132, 227 * 1024},
                                               {120, 170, 99 * 1024}};

inline constexpr auto target_name = [](const auto& info) { return info.param.name(); };

}  // namespace ingot::test
