// Warp-level tensor core instructions, from sm_75 up.
#pragma once

#include "packet.cuh"

/// sums [16 x 8] += a [16 x 8] times b [8 x 8], in 16 bits. Lane l holds rows l / 4 and l / 4 + 8
/// of columns l % 4 * 2 and the next.
template <class Left>
inline void shallow_mma(float* sums, unsigned a0, unsigned a1, unsigned b) {
#define SHALLOW_MMA(types)                                         \
  asm("mma.sync.aligned.m16n8k8.row.col.f32." types                \
      ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"   \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a0), "r"(a1), "r"(b))
  if constexpr (kSame<Left, half>)
    SHALLOW_MMA("f16.f16");
  else
    SHALLOW_MMA("bf16.bf16");
#undef SHALLOW_MMA
}

/// The same for a [16 x 16] and a [16 x 8].
template <class Left = half>
  requires kSame<Left, half>
inline void mma(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if CAPABILITY >= 80
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  shallow_mma<half>(sums, a[0], a[1], b0);
  shallow_mma<half>(sums, a[2], a[3], b1);
#endif
}

#define REAL_MMA(shape_and_types)                                            \
  asm("mma.sync.aligned." shape_and_types                                    \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

template <class Left>
  requires kSame<Left, bfloat>
inline void mma(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  REAL_MMA("m16n8k16.row.col.f32.bf16.bf16");
}

/// The same for a [16 x 32] and a [32 x 8].
template <class Left>
  requires kSame<Left, float8>
inline void mma(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  REAL_MMA("m16n8k32.row.col.f32.e4m3.e4m3");
}
#undef REAL_MMA

inline unsigned round_to_tf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}

/// The same for a [16 x 8] and an [8 x 8] of floats, which are rounded to TF32. It needs sm_80.
template <class Left>
  requires kSame<Left, float>
inline void mma(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(round_to_tf32(a[0])), "r"(round_to_tf32(a[1])), "r"(round_to_tf32(a[2])),
        "r"(round_to_tf32(a[3])), "r"(round_to_tf32(b0)), "r"(round_to_tf32(b1)));
}

/// The same for a [16 x 32] of signed or unsigned bytes and a [32 x 8] of signed ones.
template <class Left>
inline void mma(int (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if CAPABILITY >= 80
#define INTEGER_MMA(left)                                                       \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." left                             \
      ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])              \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#else
#define INTEGER_MMA(left)                                                                    \
  UNROLLED_FOR (int i = 0; i < 4; ++i)                                                       \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." left ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])                                     \
      : "r"(a[i]), "r"(i < 2 ? b0 : b1))
#endif
  if constexpr (kSame<Left, unsigned char>) {
    INTEGER_MMA("u8");
  } else {
    INTEGER_MMA("s8");
  }
}

/// Four blocks of 8 rows of 16 bytes. Lane l gives the address of row l % 8 of block l / 8.
inline void load_blocks(unsigned (&blocks)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(shared_address(row))
               : "memory");
}
inline void load_blocks_transposed(unsigned (&blocks)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(shared_address(row))
               : "memory");
}

constexpr bool kCopiesAreAsynchronous = CAPABILITY >= 80;

/// Copies `count` elements to shared memory and fills up to 16 bytes with zeros.
template <class T>
inline void copy_packet(T* to, const T* from, int count) {
#if CAPABILITY >= 80
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(from), "r"(count * static_cast<int>(sizeof(T)))
               : "memory");
#else
  using Whole = Packet<T, 16 / sizeof(T)>;
  const bool is_whole = count == 16 / sizeof(T);
  (is_whole ? Whole::load(from) : Whole::gather(from, 1, count)).store(to);
#endif
}
/// The same from an address that is aligned to only `kPart` elements, which fill whole registers.
template <int kPart, class T>
inline void copy_packet_in_parts(T* to, const T* from, int count) {
  UNROLLED_FOR (int first = 0; first < 16 / sizeof(T); first += kPart) {
    const int left = count - first;
#if CAPABILITY >= 80
    const int in_part = max(min(left, kPart), 0);
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to + first)),
                 "l"(from + first), "n"(kPart * sizeof(T)),
                 "r"(in_part * static_cast<int>(sizeof(T)))
                 : "memory");
#else
    // NVRTC 13.0 gets `max(min(left, kPart), 0) == kPart` wrong for sm_90, so this does not clamp.
    using Part = Packet<T, kPart>;
    (left >= kPart ? Part::load(from + first) : Part::gather(from + first, 1, left))
        .store(to + first);
#endif
  }
}
inline void close_copy_group() {
#if CAPABILITY >= 80
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}
template <int kPending>
inline void await_copy_groups() {
#if CAPABILITY >= 80
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}
