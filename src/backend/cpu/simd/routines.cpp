// Highway includes this file once for each target, and so the -inl.h files too; they need no
// include guards.
#include "backend/cpu/simd/routines.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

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
#include "backend/cpu/simd/dots-inl.h"
#include "backend/cpu/simd/ranking-inl.h"
#include "backend/cpu/simd/statistics-inl.h"
#include "backend/cpu/simd/windows-inl.h"
#include "backend/cpu/simd/winograd-inl.h"
// clang-format on

namespace ingot::cpu::HWY_NAMESPACE {

constexpr Routines kRoutines{
    .name = HWY_TARGET == HWY_AVX3   ? "avx512"
            : HWY_TARGET == HWY_AVX2 ? "avx2"
            : HWY_TARGET == HWY_NEON ? "neon"
                                     : "scalar",
    .lanes = kLanes,
    .panel_width = kTileVectors * kLanes,
    .multiply = multiply<FloatArithmetic>,
    .multiply_integers = multiply<IntegerArithmetic>,
    .integer_parts = IntegerArithmetic::kParts,
    .widen = widen,
    .quantize = quantize,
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

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr Routines kVnniRoutines = [] {
  Routines routines = kRoutines;
  routines.name = HWY_TARGET == HWY_AVX3 ? "avx512-vnni" : "avx2-vnni";
  routines.multiply_integers = multiply<QuadArithmetic>;
  routines.integer_parts = QuadArithmetic::kParts;
  return routines;
}();
#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

std::vector<const Routines*> supported_routines() {
  std::vector<const Routines*> supported;
#if HWY_TARGETS & HWY_AVX3
  if (hwy::SupportedTargets() & HWY_AVX3) {
    if (__builtin_cpu_supports("avx512vnni")) supported.push_back(&N_AVX3::kVnniRoutines);
    supported.push_back(&N_AVX3::kRoutines);
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (hwy::SupportedTargets() & HWY_AVX2) {
    if (__builtin_cpu_supports("avxvnni")) supported.push_back(&N_AVX2::kVnniRoutines);
    supported.push_back(&N_AVX2::kRoutines);
  }
#endif
  supported.push_back(&HWY_STATIC_DISPATCH(kRoutines));
  return supported;
}

}  // namespace ingot::cpu
#endif
