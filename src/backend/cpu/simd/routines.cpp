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
#include "backend/cpu/simd/dots-inl.h"
#include "backend/cpu/simd/ranking-inl.h"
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
    .elementwise = elementwise,
    .weighted_sum = weighted_sum,
    .sum_rows = sum_rows,
    .blend_rows = blend_rows,
    .fold = fold,
    .rescale = rescale,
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

/// Adds those of this target, the best first.
void add_supported(std::vector<const Routines*>& supported) {
  [[maybe_unused]] const Extensions& has = extensions();
#if HWY_TARGET == HWY_AVX3
  static constexpr Routines kAmx = with_dot_products("avx512-amx", &kAmxBytes, &kAmxBrainFloats);
  static constexpr Routines kBrain = with_dot_products("avx512-bf16", nullptr, &kBrainPairs);
  static constexpr Routines kVnni = with_dot_products("avx512-vnni");
  if (has.amx) supported.push_back(&kAmx);
  if (has.avx512_bf16) supported.push_back(&kBrain);
  if (has.avx512_vnni) supported.push_back(&kVnni);
  supported.push_back(&kRoutines);
#elif HWY_TARGET == HWY_AVX2
  static constexpr Routines kVnni = with_dot_products("avx2-vnni");
  static constexpr Multiplier kTame = multiplier_in_place<TameArithmetic>(1.05, "tame gemm");
  static constexpr Routines kPlain = [] {
    Routines routines = kRoutines;
    routines.faster_bytes = &kTame;
    return routines;
  }();
  if (has.avx_vnni) supported.push_back(&kVnni);
  supported.push_back(&kPlain);
#elif HWY_TARGET == HWY_NEON
  static constexpr Routines kMatrices = with_dot_products("neon-i8mm", &kByteMatrices);
  static constexpr Routines kDots = with_dot_products("neon-dot");
  if (has.i8mm) supported.push_back(&kMatrices);
  if (has.dot_product) supported.push_back(&kDots);
  supported.push_back(&kRoutines);
#else
  supported.push_back(&kRoutines);
#endif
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
