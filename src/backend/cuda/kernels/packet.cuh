// Element types, their conversions, and packets of neighbouring elements.
#pragma once

#include "prelude.cuh"

// These are for storage only: arithmetic is in float.
struct half {
  unsigned short bits;
};
/// It needs sm_80.
struct bfloat {
  unsigned short bits;
};
/// E4M3, which needs sm_89. Rounding to it saturates.
struct float8 {
  unsigned char bits;
};

template <class T>
constexpr bool kIsHalfWidth = kSame<T, half> || kSame<T, bfloat>;

template <class T>
inline T widen(T value) {
  return value;
}
inline float widen(half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

inline float widen(bfloat value) { return __uint_as_float(value.bits << 16); }

/// One of two reals in 16 bits.
template <class T = half>
inline float widen_part(unsigned pair, bool is_high) {
  if constexpr (kSame<T, bfloat>) return __uint_as_float(is_high ? pair & 0xFFFF0000 : pair << 16);
  float low;
  float high;
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(low), "=f"(high)
      : "r"(pair));
  return is_high ? high : low;
}

inline float widen(float8 value) {
  unsigned halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(static_cast<unsigned short>(value.bits)));
  return widen_part(halves, false);
}

inline unsigned short pack_float8s(float low, float high) {
  unsigned short pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}

template <class T>
inline unsigned bits_of(T value) {
  return static_cast<unsigned>(value) & ((1u << 8 * sizeof(T)) - 1);
}
inline unsigned bits_of(half value) { return value.bits; }
inline unsigned bits_of(bfloat value) { return value.bits; }
inline unsigned bits_of(float8 value) { return value.bits; }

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
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(static_cast<float>(widen(value))));
    return narrow;
  } else if constexpr (kSame<To, bfloat>) {
    bfloat narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(static_cast<float>(widen(value))));
    return narrow;
  } else if constexpr (kSame<To, float8>) {
    return {static_cast<unsigned char>(pack_float8s(widen(value), 0))};
  } else {
    return static_cast<To>(widen(value));
  }
}

template <class T = half>
inline unsigned pack_halves(float low, float high) {
#if CAPABILITY >= 80
  unsigned pair;
  if constexpr (kSame<T, bfloat>)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return convert<T>(low).bits | static_cast<unsigned>(convert<T>(high).bits) << 16;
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
  /// `count` elements that lie `stride` apart, and zeros after them.
  static Packet gather(const T* first, Index stride, int count) {
    Packet packet;
    UNROLLED_FOR (int i = 0; i < N; ++i) packet.at[i] = i < count ? first[i * stride] : T{};
    return packet;
  }
  void store(T* to) const {
    UNROLLED_FOR (int i = 0; i < kWords; ++i) reinterpret_cast<Word*>(to)[i] = words[i];
  }

  /// For addresses that are aligned to only `kPart` elements, which fill whole registers.
  template <int kPart>
  static Packet load_in_parts(const T* from) {
    using Part = Packet<T, kPart>;
    constexpr int kPartRegisters = sizeof(Part) / 4;
    Packet packet;
    UNROLLED_FOR (int i = 0; i < N / kPart; ++i) {
      const Part part = Part::load(from + i * kPart);
      UNROLLED_FOR (int j = 0; j < kPartRegisters; ++j)
        packet.registers[i * kPartRegisters + j] = part.registers[j];
    }
    return packet;
  }
  template <int kPart>
  void store_in_parts(T* to) const {
    using Part = Packet<T, kPart>;
    constexpr int kPartRegisters = sizeof(Part) / 4;
    UNROLLED_FOR (int i = 0; i < N / kPart; ++i) {
      Part part;
      UNROLLED_FOR (int j = 0; j < kPartRegisters; ++j)
        part.registers[j] = registers[i * kPartRegisters + j];
      part.store(to + i * kPart);
    }
  }

  template <class From>
  static Packet from(const From (&values)[N]) {
    Packet packet;
    if constexpr (kIsHalfWidth<T> && kSame<From, float> && N > 1) {
      UNROLLED_FOR (int i = 0; i < N; i += 2)
        packet.registers[i / 2] = pack_halves<T>(values[i], values[i + 1]);
    } else if constexpr (kSame<T, float8> && kSame<From, float> && N > 1) {
      UNROLLED_FOR (int i = 0; i < N; i += 2) {
        const unsigned pair = pack_float8s(values[i], values[i + 1]);
        packet.registers[i / 4] = i % 4 == 0 ? pair : packet.registers[i / 4] | pair << 16;
      }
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

  /// Another lane's. The whole warp calls it.
  Packet of_lane(int lane) const {
    Packet packet;
    UNROLLED_FOR (int i = 0; i < sizeof(registers) / 4; ++i)
      packet.registers[i] = __shfl_sync(~0u, registers[i], lane);
    return packet;
  }

  /// Reading through `at` would make the compiler keep each narrow element in a register of its
  /// own.
  auto operator[](int i) const {
    if constexpr (!kSharesRegisters)
      return widen(at[i]);
    else if constexpr (kIsHalfWidth<T>)
      return widen_part<T>(registers[i / 2], i % 2);
    else if constexpr (kSame<T, float8>)
      return widen(float8{static_cast<unsigned char>(registers[i / 4] >> i % 4 * 8)});
    else
      return static_cast<T>(registers[i * sizeof(T) / 4] >> i * sizeof(T) % 4 * 8);
  }
};
