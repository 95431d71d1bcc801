// What every kernel starts from. The generated source defines Index and Count (its unsigned twin)
// before this.
#pragma once

#include "arguments.cuh"

using namespace ingot::cuda;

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
constexpr int lesser(int a, int b) { return a < b ? a : b; }

/// From sm_90 on, a kernel starts while those before it still run. It may read its weights at once,
/// but must wait before it reads an activation or writes anything. Every kernel waits, so that
/// completion stays transitive.
///
/// Only then may the next kernel start. If kernels ran further ahead they would fill the GPU, and
/// each one's blocks would pile up on the few multiprocessors that came free.
inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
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

inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// For storage only: arithmetic is in float.
struct half {
  unsigned short bits;
};

template <class T>
inline T widen(T value) {
  return value;
}
inline float widen(half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

inline float widen_part(unsigned pair, bool is_high) {
  float low, high;
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(low), "=f"(high)
      : "r"(pair));
  return is_high ? high : low;
}

template <class T>
inline unsigned bits_of(T value) {
  return static_cast<unsigned>(value) & ((1u << 8 * sizeof(T)) - 1);
}
inline unsigned bits_of(half value) { return value.bits; }

/// A number that is rounded, and still to be clamped to the 8-bit type T. Storing does that for
/// four at a time.
template <class T>
struct Unclamped {
  int value;
  operator T() const { return T(-1) < 0 ? max(min(value, 127), -128) : max(min(value, 255), 0); }
};

template <class T>
inline unsigned pack_bytes(const Unclamped<T>* four) {
  unsigned packed = 0;
  UNROLLED_FOR (int i = 2; i >= 0; i -= 2) {
    if (T(-1) < 0)
      asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %0;"
          : "+r"(packed)
          : "r"(four[i + 1].value), "r"(four[i].value));
    else
      asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
          : "+r"(packed)
          : "r"(four[i + 1].value), "r"(four[i].value));
  }
  return packed;
}

template <class To, class From>
inline To convert(From value) {
  if constexpr (kSame<To, From>) {
    return value;
  } else if constexpr (kSame<To, float> &&
                       (kSame<From, unsigned char> || kSame<From, signed char>)) {
    // The conversion unit is slow. Floats from 2^23 on count in ones, so a byte can go straight
    // into the mantissa.
    constexpr unsigned kShift = kSame<From, signed char> ? 128 : 0;
    return __uint_as_float((0x4B000000 | kShift) ^ static_cast<unsigned char>(value)) -
           (0x1p23f + kShift);
  } else if constexpr (kSame<To, half>) {
    half narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(static_cast<float>(value)));
    return narrow;
  } else {
    return static_cast<To>(widen(value));
  }
}

inline unsigned pack_halves(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return convert<half>(low).bits | static_cast<unsigned>(convert<half>(high).bits) << 16;
#endif
}

// clang-format off
template <int kBytes> struct WordOf { using Type = uint4; };
template <> struct WordOf<8> { using Type = uint2; };
template <> struct WordOf<4> { using Type = unsigned; };
template <> struct WordOf<2> { using Type = unsigned short; };
template <> struct WordOf<1> { using Type = unsigned char; };
// clang-format on

/// N neighbouring elements in registers, moved in the widest words that there are. N is a power of
/// two.
template <class T, int N>
struct Packet {
  using Word = typename WordOf<sizeof(T) * N>::Type;
  static constexpr int kWords = sizeof(T) * N / sizeof(Word);
  static constexpr bool kSharesRegisters = sizeof(T) < 4 && sizeof(T) * N >= 4 && !kSame<T, bool>;

  union {
    Word words[kWords];
    T at[N];
    unsigned registers[ceil_div(sizeof(T) * N, 4)];
  };

  static Packet load(const T* from) {
    Packet packet;
    UNROLLED_FOR (int i = 0; i < kWords; ++i)
      packet.words[i] = reinterpret_cast<const Word*>(from)[i];
    return packet;
  }
  void store(T* to) const {
    UNROLLED_FOR (int i = 0; i < kWords; ++i) reinterpret_cast<Word*>(to)[i] = words[i];
  }

  template <class From>
  static Packet from(const From (&values)[N]) {
    Packet packet;
    if constexpr (kSame<T, half> && kSame<From, float> && N > 1) {
      UNROLLED_FOR (int i = 0; i < N; i += 2)
        packet.registers[i / 2] = pack_halves(values[i], values[i + 1]);
    } else if constexpr (kSame<From, Unclamped<T>> && N >= 4) {
      UNROLLED_FOR (int i = 0; i < N; i += 4) packet.registers[i / 4] = pack_bytes(values + i);
    } else {
      UNROLLED_FOR (int i = 0; i < N; ++i) packet.at[i] = convert<T>(values[i]);
    }
    return packet;
  }

  static Packet filled_with(T value) {
    Packet packet;
    if constexpr (kSharesRegisters) {
      const unsigned bits =
          sizeof(T) == 1 ? bits_of(value) * 0x01010101u : bits_of(value) * 0x00010001u;
      UNROLLED_FOR (unsigned& word : packet.registers) word = bits;
    } else {
      UNROLLED_FOR (T& element : packet.at) element = value;
    }
    return packet;
  }

  /// Reading through `at` would make the compiler keep each narrow element in a register of its
  /// own.
  auto operator[](int i) const {
    if constexpr (!kSharesRegisters)
      return widen(at[i]);
    else if constexpr (kSame<T, half>)
      return widen_part(registers[i / 2], i % 2);
    else
      return static_cast<T>(registers[i * sizeof(T) / 4] >> i * sizeof(T) % 4 * 8);
  }
};

/// How many of the N columns from `column` on exist. It is a constant where it can be, which
/// removes the tail code.
template <int N, Index kColumns>
inline int columns_left(Index column) {
  return kColumns % N == 0 || column + N <= kColumns ? N : kColumns - column;
}

template <Count kAxisSize, Index kAxisStride>
struct Axis {
  static constexpr Count kSize = kAxisSize;
  static constexpr Index kStride = kAxisStride;
};

/// The axes come innermost first. The size of the last is not used.
template <class First, class... Rest>
inline Index offset_along(Count position) {
  if constexpr (sizeof...(Rest) == 0)
    return static_cast<Index>(position) * First::kStride;
  else
    return static_cast<Index>(position % First::kSize) * First::kStride +
           offset_along<Rest...>(position / First::kSize);
}

/// A view with one axis as its columns and all others as its rows. Each row starts at a multiple of
/// `kAlignment` elements.
template <class T, Index kStride, int kAlignment, class... RowAxes>
struct Matrix {
  using Type = T;
  static constexpr Index kColumnStride = kStride;
  template <int N>
  static constexpr bool kIsPacked =
      kStride == 1 && kAlignment * sizeof(T) >= sizeof(typename Packet<T, N>::Word);

  static Index offset(Count row, Index column) {
    return offset_along<RowAxes...>(row) + column * kStride;
  }

  /// The first `count` elements from `first` on; the rest are zero.
  template <int N>
  static Packet<T, N> load_at(const T* first, int count) {
    if (kIsPacked<N> && count == N) return Packet<T, N>::load(first);
    Packet<T, N> packet;
    UNROLLED_FOR (int i = 0; i < N; ++i) packet.at[i] = i < count ? first[i * kStride] : T{};
    return packet;
  }
  template <int N>
  static Packet<T, N> load(const void* base, Count row, Index column, int count) {
    return load_at<N>(static_cast<const T*>(base) + offset(row, column), count);
  }

  template <int N>
  static void store(void* base, Count row, Index column, int count, const Packet<T, N>& packet) {
    T* first = static_cast<T*>(base) + offset(row, column);
    if (kIsPacked<N> && count == N) return packet.store(first);
    UNROLLED_FOR (int i = 0; i < N; ++i)
      if (i < count) first[i * kStride] = packet.at[i];
  }
};

#include "epilogue.cuh"
