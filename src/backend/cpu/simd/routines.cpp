// Highway includes this file once for each target, and so the -inl.h files too; they need no
// include guards.
#include "backend/cpu/simd/routines.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "backend/cpu/simd/extensions.h"
#include "core/half.h"

// Every target costs build time, so there are just the baseline (NEON on Arm, else scalar), AVX2
// and AVX-512.
#define HWY_BROKEN_EMU128 1
#if defined(__aarch64__)
#define HWY_BASELINE_TARGETS HWY_NEON
#define HWY_COMPILE_ONLY_STATIC
#else
#define HWY_BASELINE_TARGETS HWY_SCALAR
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_AVX2 | HWY_AVX3))
#endif

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
#include "backend/cpu/simd/vectors-inl.h"
#include "backend/cpu/simd/arithmetic-inl.h"
#include "backend/cpu/simd/bytes-inl.h"
#include "backend/cpu/simd/math-inl.h"
#include "backend/cpu/simd/elementwise-inl.h"
#include "backend/cpu/simd/multiply-inl.h"
#include "backend/cpu/simd/gathered-inl.h"
#include "backend/cpu/simd/matrix_units-inl.h"
#include "backend/cpu/simd/paired-inl.h"
#include "backend/cpu/simd/tame_rows-inl.h"
#include "backend/cpu/simd/dots-inl.h"
#include "backend/cpu/simd/ranking-inl.h"
#include "backend/cpu/simd/shuffles-inl.h"
#include "backend/cpu/simd/statistics-inl.h"
#include "backend/cpu/simd/windows-inl.h"
#include "backend/cpu/simd/winograd-inl.h"
#include "backend/cpu/simd/integer_winograd-inl.h"
// clang-format on

namespace ingot::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
constexpr IntegerWinograd kWinograd = integer_winograd<ShortArithmetic<false>>(0.75);
#endif
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr IntegerWinograd kVnniWinograd = integer_winograd<ShortArithmetic<true>>(0.5);
#endif

constexpr Routines kRoutines{
    .name = HWY_TARGET == HWY_AVX3   ? "avx512"
            : HWY_TARGET == HWY_AVX2 ? "avx2"
            : HWY_TARGET == HWY_NEON ? "neon"
                                     : "scalar",
    .lanes = kLanes,
    .panel_width = kTileVectors * kLanes,
    .multiply = multiply<FloatArithmetic>,
    .floats = multiplier_in_place<FloatArithmetic>(0.5),
    .bytes = multiplier_in_place<IntegerArithmetic>(1.5),
#if HWY_TARGET != HWY_SCALAR
    .integer_winograd = &kWinograd,
#endif
    .widen = widen,
    .quantize = quantize,
    .round_to_grid = round_to_grid,
    .look_up = look_up,
    .depthwise = depthwise,
    .window_dots = window_dots,
    .input_transform = input_transform,
    .output_transform = output_transform,
    .max_pool = max_pool,
    .average_pool = average_pool,
    .local_response = local_response,
    .transpose = transpose,
    .interleave = interleave,
    .elementwise = elementwise,
    .weighted_sum = weighted_sum,
    .sum_rows = sum_rows,
    .blend_rows = blend_rows,
    .fold = fold,
    .rescale = rescale,
    .mask_scores = mask_scores,
    .exponentiate = exponentiate,
    .smallest = {best_of_columns<false>, count_no_better<false>},
    .largest = {best_of_columns<true>, count_no_better<true>},
};

#if HWY_TARGET != HWY_SCALAR
constexpr Routines with_dot_products(std::string_view name,
                                     const Multiplier* faster_bytes = nullptr,
                                     const Multiplier* brain_floats = nullptr) {
  Routines routines = kRoutines;
  routines.name = name;
  routines.bytes = multiplier_in_place<QuadArithmetic>(0.5);
  routines.faster_bytes = faster_bytes;
  routines.brain_floats = brain_floats;
#if HWY_TARGET == HWY_NEON
  routines.multiplies_signed_bytes = true;
  routines.integer_winograd = nullptr;
#else
  routines.integer_winograd = &kVnniWinograd;
#endif
  return routines;
}
#endif

/// Those of this target, the best first.
std::vector<Routines> find_supported() {
  [[maybe_unused]] const Extensions& has = extensions();
  std::vector<Routines> supported;
#if HWY_TARGET == HWY_AVX3
  if (has.amx) supported.push_back(with_dot_products("avx512-amx", &kAmxBytes, &kAmxBrainFloats));
  if (has.avx512_bf16) supported.push_back(with_dot_products("avx512-bf16", nullptr, &kBrainPairs));
  if (has.avx512_vnni) supported.push_back(with_dot_products("avx512-vnni"));
  supported.push_back(kRoutines);
  for (Routines& routines : supported)
    if (has.separate_adders) routines.paired_floats = &kPairedDots;
#elif HWY_TARGET == HWY_AVX2
  static constexpr Multiplier kTame = multiplier_in_place<TameArithmetic>(1.05, "tame gemm");
  if (has.avx_vnni) supported.push_back(with_dot_products("avx2-vnni"));
  supported.push_back(kRoutines);
  supported.back().faster_bytes = &kTame;
  supported.back().small_bytes = &kTameRows;
#elif HWY_TARGET == HWY_NEON
  if (has.i8mm) supported.push_back(with_dot_products("neon-i8mm", &kByteMatrices));
  if (has.dot_product) supported.push_back(with_dot_products("neon-dot"));
  for (Routines& routines : supported)
    if (has.half_arithmetic) routines.halves = &kHalves;
  supported.push_back(kRoutines);
#else
  supported.push_back(kRoutines);
#endif
  return supported;
}

void add_supported(std::vector<const Routines*>& supported) {
  // Never destroyed, so that they outlive static engines.
  static const auto* all = new std::vector(find_supported());
  for (const Routines& routines : *all) supported.push_back(&routines);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

std::vector<const Routines*> supported_routines() {
  std::vector<const Routines*> supported;
#if HWY_TARGETS & HWY_AVX3
  if (hwy::SupportedTargets() & HWY_AVX3) N_AVX3::add_supported(supported);
#endif
#if HWY_TARGETS & HWY_AVX2
  if (hwy::SupportedTargets() & HWY_AVX2) N_AVX2::add_supported(supported);
#endif
  HWY_STATIC_DISPATCH(add_supported)(supported);
  return supported;
}

}  // namespace ingot::cpu
#endif
