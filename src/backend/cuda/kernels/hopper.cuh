// Thin wrappers over sm_90a's barriers, copy engine (TMA), clusters and warpgroup products. Shared
// memory is named by 32-bit addresses.
#pragma once

#include "prelude.cuh"

/// Completes a phase once its arrivals, and the bytes that it was told to expect, are all in.
struct Barrier {
  unsigned address;

  void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
  }
  void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
  void arrive_expecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }
  void await(unsigned phase) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done "
        "bra again; }" ::"r"(address),
        "r"(phase & 1)
        : "memory");
  }
  /// For data that another block of the cluster sent.
  void await_cluster(unsigned phase) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, "
        "[%0], %1; @!done bra "
        "again; }" ::"r"(address),
        "r"(phase & 1)
        : "memory");
  }
};

inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}
inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// The same shared address in another block of the cluster.
inline unsigned in_block(unsigned address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
inline void send_word(unsigned to, uint4 word, unsigned barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(to),
      "r"(word.x), "r"(word.y), "r"(word.z), "r"(word.w), "r"(barrier)
      : "memory");
}

inline void send_pair(unsigned to, float first, float second, unsigned barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];" ::
          "r"(to),
      "f"(first), "f"(second), "r"(barrier)
      : "memory");
}

inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}
inline void prefetch_bytes(const void* from, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

inline void copy_bytes(unsigned to, const void* from, int bytes, Barrier done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(done.address)
      : "memory");
}
inline void copy_box(unsigned to, const TensorMap& map, int column, int row, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, "
      "%3}], [%4];" ::"r"(to),
      "l"(&map), "r"(column), "r"(row), "r"(done.address)
      : "memory");
}
inline void copy_head_box(unsigned to, const TensorMap& map, int channel, int row, int head,
                          int sample, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, "
      "%3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(channel), "r"(row), "r"(head), "r"(sample), "r"(done.address)
      : "memory");
}
/// One tap of the windows of a run of output pixels, the first of which has its corner at (top,
/// left).
inline void copy_patches(unsigned to, const TensorMap& map, int channel, int left, int top,
                         int image, unsigned short dx, unsigned short dy, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], "
      "[%1, {%2, %3, %4, "
      "%5}], [%6], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(channel), "r"(left), "r"(top), "r"(image), "r"(done.address), "h"(dx), "h"(dy)
      : "memory");
}

/// Describes to wgmma a tile whose rows are `kRowBytes` (32, 64 or 128) long and swizzled over that
/// width. The swizzle goes by the address, so a tile may begin at any row. Rows of 16 bytes have
/// none, and go on `next_half` bytes further.
template <int kRowBytes, int kEightRowsBytes = 8 * kRowBytes>
struct TileDescriptor {
  unsigned low;

  explicit TileDescriptor(unsigned address, unsigned next_half = 16)
      : low((address & 0x3FFFF) >> 4 | next_half >> 4 << 16) {}
  template <class Bytes>
  TileDescriptor operator+(Bytes bytes) const {
    TileDescriptor moved = *this;
    moved.low += bytes / 16;
    return moved;
  }
  operator unsigned long long() const {
    constexpr unsigned long long kSwizzle = kRowBytes == 128  ? 1
                                            : kRowBytes == 64 ? 2
                                            : kRowBytes == 32 ? 3
                                                              : 0;
    constexpr unsigned long long kEightRows = kEightRowsBytes / 16;
    return low | kEightRows << 32 | kSwizzle << 62;
  }
};

/// Before a barrier, for what this thread has stored in shared memory and wgmma is to read.
inline void publish_to_products() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void close_product_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kPending>
inline void await_product_groups() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// sums [64 x 64] += left [64 x 16] times right [16 x 64], in reals of 16 bits. `left` is in
/// registers, as for mma.sync, and `right` lies with its columns innermost.
template <class Factor>
inline void multiply_registers(float* d, const unsigned (&left)[4], unsigned long long right) {
#define EIGHT_SUMS(i)                                                                         \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
      "+f"(d[i + 6]), "+f"(d[i + 7])
#define MULTIPLY(types)                                                                         \
  asm volatile(                                                                                 \
      "wgmma.mma_async.sync.aligned.m64n64k16.f32." types                                       \
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "                      \
      "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;"                                                  \
      : EIGHT_SUMS(0), EIGHT_SUMS(8), EIGHT_SUMS(16), EIGHT_SUMS(24)                            \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right))
  if constexpr (kSame<Factor, bfloat>)
    MULTIPLY("bf16.bf16");
  else
    MULTIPLY("f16.f16");
#undef MULTIPLY
#undef EIGHT_SUMS
}

/// Keeps the compiler from moving sums across an asynchronous product. Without it ptxas runs the
/// products one by one.
inline void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
inline void pin(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }
inline void pin(unsigned& factor) { asm volatile("" : "+r"(factor)::"memory"); }
template <class T, int N>
inline void pin(T (&values)[N]) {
  UNROLLED_FOR (int i = 0; i < N; ++i) pin(values[i]);
}

/// The warp's index, in a way that ptxas can see is the same for all lanes. wgmma needs that too.
inline int uniform_warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }
/// True in one lane of the warp. Unlike a test of the lane's index, it lets ptxas keep to uniform
/// registers after it.
inline bool elect_lane() {
  int is_elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }"
               : "=r"(is_elected));
  return is_elected;
}

/// The block's first threads wait for each other.
template <int kCount>
inline void sync_threads() {
  asm volatile("bar.sync 15, %0;" ::"n"(kCount) : "memory");
}

// One warpgroup lets another, `team`, go on.
inline void pass_baton(int team) { asm volatile("bar.arrive %0, 256;" ::"r"(1 + team) : "memory"); }
inline void await_baton(int team) { asm volatile("bar.sync %0, 256;" ::"r"(1 + team) : "memory"); }

// A warpgroup gives registers to the others of its block, or takes them.
template <int kRegisters>
inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// A place in a ring of stages, and whether it has gone round an odd number of times.
template <unsigned kSize>
struct RingCursor {
  unsigned index = 0;
  unsigned phase = 0;

  void advance(unsigned by = 1) {
    index += by % kSize;
    phase ^= by / kSize % 2;
    if (index < kSize) return;
    index -= kSize;
    phase ^= 1;
  }
};
