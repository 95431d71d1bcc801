// What every kernel starts from.
#pragma once

#include "arguments.cuh"

using namespace ingot::cuda;

// The kernels of older cards can be compiled for a newer one, to test and time them there.
#ifndef CAPABILITY
#define CAPABILITY (__CUDA_ARCH__ / 10)
#endif

// Offsets, and their unsigned twins. 32 bits are faster where all of a step's tensors allow them.
#ifdef WIDE_INDEX
using Index = long long;
using Count = unsigned long long;
#else
using Index = int;
using Count = unsigned;
#endif

#define UNROLLED_FOR(...) _Pragma("unroll") for (__VA_ARGS__)
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define PARAMETER const __grid_constant__

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <bool kCondition, class Yes, class No>
struct Choice {
  using Type = Yes;
};
template <class Yes, class No>
struct Choice<false, Yes, No> {
  using Type = No;
};
template <bool kCondition, class Yes, class No>
using Either = typename Choice<kCondition, Yes, No>::Type;

constexpr int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }
constexpr int round_up(int value, int multiple) { return ceil_div(value, multiple) * multiple; }
constexpr int lesser(int a, int b) { return a < b ? a : b; }

/// From sm_90 on, a kernel starts while those before it still run. It may read its weights at once,
/// but must wait before it reads an activation or writes anything. Every kernel waits, so that
/// completion stays transitive.
///
/// Only then may the next kernel start. If kernels ran further ahead they would fill the GPU, and
/// each one's blocks would pile up on the few multiprocessors that came free.
inline void await_earlier_kernels() {
#if CAPABILITY >= 90
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// ptxas moves arithmetic behind a wait, where it delays the first load, unless a branch depends on
/// it. So this tests an offset or a sum of coordinates, which is never the lowest number that there
/// is.
inline void compute_now(Index value) {
  if (value == static_cast<Index>(Count{1} << (8 * sizeof(Count) - 1))) __trap();
}

/// It also puts off loads until it needs their results, one after another, unless a branch lies
/// between.
inline void issue_loads_now(const StepArguments& step) {
  if (step.output == nullptr) __trap();
}

inline float infinity() { return __int_as_float(0x7F800000); }

/// The block's index, counted from the end if the step walks backwards.
inline unsigned block_index(const StepArguments& step) {
  return step.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
}

inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// The launch's shared memory, which is aligned for the copy engine's widest swizzle.
template <class T>
inline T* dynamic_shared_memory() {
  extern __shared__ __align__(1024) char bytes[];
  return reinterpret_cast<T*>(bytes);
}

/// What a tensor core multiplies, and adds up in. Factors of other real types are converted.
template <class LeftType, class RightType, class SumType>
struct ProductTypes {
  using Left = LeftType;
  using Right = RightType;
  using Sum = SumType;
  /// Sums of 8-bit factors get a scale for each output channel.
  static constexpr bool kIsScaled = sizeof(Right) == 1;
};
