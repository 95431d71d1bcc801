// The primitives that a step's generated formula calls.
#pragma once

#include "packet.cuh"

namespace exact {

// clang-format off
template <class T> inline T neg(T x) { return -x; }
template <class T> inline T abs(T x) { return x < T{} ? -x : x; }
template <class T> inline T add(T x, T y) { return x + y; }
template <class T> inline T sub(T x, T y) { return x - y; }
template <class T> inline T mul(T x, T y) { return x * y; }
template <class T> inline T div(T x, T y) { return y == T{} ? T{} : x / y; }
template <class T> inline T min(T x, T y) { return x < y || x != x ? x : y; }
template <class T> inline T max(T x, T y) { return x > y || x != x ? x : y; }
template <class T> inline bool less(T x, T y) { return x < y; }
template <class T> inline bool less_equal(T x, T y) { return x <= y; }
template <class T> inline bool equal(T x, T y) { return x == y; }
template <class T> inline T select(bool condition, T x, T y) { return condition ? x : y; }
// clang-format on

#if CAPABILITY >= 80
inline float min(float x, float y) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}
inline float max(float x, float y) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}
#endif

template <class T>
inline Unclamped<T> saturate(float x) {
  return {__float2int_rn(x)};
}

/// To an integer of 8 or 16 bits. A plain cast would saturate at 32 bits, and then wrap around.
template <class T, class Real>
inline T truncate(Real x) {
  constexpr int kCount = 1 << 8 * sizeof(T);
  constexpr int kLeast = static_cast<T>(-1) < 0 ? -kCount / 2 : 0;
  const int whole = static_cast<int>(widen(x));
  return static_cast<T>(min(max(whole, kLeast), kLeast + kCount - 1));
}

inline float abs(float x) { return fabsf(x); }
inline float div(float x, float y) { return x / y; }
inline float floor(float x) { return floorf(x); }
inline float ceil(float x) { return ceilf(x); }
inline float round(float x) { return rintf(x); }
inline float sqrt(float x) { return sqrtf(x); }
inline float exp(float x) { return expf(x); }
inline float log(float x) { return logf(x); }
inline float erf(float x) { return erff(x); }
inline float tanh(float x) { return tanhf(x); }
inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }
inline float softplus(float x) { return fmaxf(x, 0) + log1pf(expf(-fabsf(x))) + (x != x ? x : 0); }
inline float sin(float x) { return sinf(x); }
inline float cos(float x) { return cosf(x); }
inline float pow(float x, float y) { return powf(x, y); }

}  // namespace exact

// For results that are stored in 16 bits or fewer. Each errs by a small part of float16's last
// place.
namespace fast {

inline float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
inline float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

constexpr float kLog2E = 1.44269504f;

inline float exp(float x) { return exp2(x * kLog2E); }
inline float sigmoid(float x) { return reciprocal(1 + exp2(x * -kLog2E)); }

/// 1 - erf(x) is 2 to the power of a polynomial, fitted here to an absolute error of 7e-7. Near
/// zero that would be a large relative one, so the series takes over.
inline float erf(float x) {
  const float t = fabsf(x);
  const float exponent =
      t * (-1.62789986f +
           t * (-0.918453124f + t * (-0.148760658f + t * (0.0296536842f + t * -0.00295866894f))));
  return t < 0x1p-6f ? x * 1.12837917f : copysignf(1 - exp2(exponent), x);
}

}  // namespace fast

// For the gate of an activation, x times something between 0 and 1, whose result is stored in 16
// bits or fewer. A gate's error counts against 1, and not against its own size. These err by a
// small part of float16's last place there, and halve the work of the special function unit.
namespace gate {

inline float tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
inline float sigmoid(float x) { return fmaf(0.5f, tanh(0.5f * x), 0.5f); }

/// The polynomial is fitted here, to an absolute error of 4e-5. It turns back beyond the limit.
inline float erf(float x) {
  const float square = fminf(x * x, 25);
  return tanh(x * (1.12814338f + square * (0.104081186f + square * -0.00178647462f)));
}

}  // namespace gate

/// Makes each element the larger of itself and the other packet's.
template <class T, int N>
inline void raise(Packet<T, N>& packet, const Packet<T, N>& other) {
#if CAPABILITY >= 80
  if constexpr (kSame<T, half> && N > 1) {
    UNROLLED_FOR (int i = 0; i < N / 2; ++i)
      asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(packet.registers[i]) : "r"(other.registers[i]));
    return;
  }
#endif
  UNROLLED_FOR (int i = 0; i < N; ++i) packet.at[i] = convert<T>(exact::max(packet[i], other[i]));
}
