// Loads, stores and loops that the other routines share.

// Arrays of vectors stay in registers only if every loop over them is unrolled, and every lambda
// inlined.
#define INGOT_UNROLL _Pragma("GCC unroll 32")
#define INGOT_INLINE __attribute__((always_inline))

// On x86, GCC leaves independent chains of instructions one after the other unless it is asked to
// schedule them.
#if !HWY_COMPILER_CLANG
#define INGOT_INTERLEAVED __attribute__((noinline, optimize("schedule-insns", "sched-pressure")))
#else
#define INGOT_INTERLEAVED
#endif

namespace ingot::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
using Vector = hn::Vec<decltype(kFloats)>;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 32 : 16;
constexpr bool kIsX86 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

/// A count of lanes that is known to be all of them.
struct Whole {
  constexpr operator int64_t() const { return kLanes; }
};

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector load(const float* from, Whole = {}) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector value, float* to, Whole = {}) { hn::StoreU(value, kFloats, to); }

// The first `count` lanes; a load makes the others 0. x86's instructions are named here, as the
// Highway of Ubuntu 22.04 has no masked store, and its masked load needs an aligned address.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE Vector load(const float* from, int64_t count) {
  return {_mm512_maskz_loadu_ps(hn::FirstN(kFloats, count).raw, from)};
}
HWY_INLINE void store(Vector value, float* to, int64_t count) {
  _mm512_mask_storeu_ps(to, hn::FirstN(kFloats, count).raw, value.raw);
}
#elif HWY_TARGET == HWY_AVX2
HWY_INLINE Vector load(const float* from, int64_t count) {
  return {_mm256_maskload_ps(from, _mm256_castps_si256(hn::FirstN(kFloats, count).raw))};
}
HWY_INLINE void store(Vector value, float* to, int64_t count) {
  _mm256_maskstore_ps(to, _mm256_castps_si256(hn::FirstN(kFloats, count).raw), value.raw);
}
#else
HWY_INLINE Vector load(const float* from, int64_t count) {
  float lanes[kLanes] = {};
  for (int64_t i = 0; i < kLanes; ++i)
    if (i < count) lanes[i] = from[i];
  return load(lanes);
}
HWY_INLINE void store(Vector value, float* to, int64_t count) {
  float lanes[kLanes];
  store(value, lanes);
  for (int64_t i = 0; i < kLanes; ++i)
    if (i < count) to[i] = lanes[i];
}
#endif

/// Calls `body(column, count)` for each vector of a row; the count is `Whole` for all but a short
/// last one.
template <class Body>
HWY_INLINE void each_vector(int64_t columns, const Body& body) {
  int64_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) body(column, Whole{});
  if constexpr (kLanes > 1)
    if (column < columns) body(column, columns - column);
}

/// sum += a * b. Left to itself GCC spills sums: on x86 it picks forms that overwrite a factor, and
/// on Arm it moves loads too far ahead.
HWY_INLINE void add_product(Vector& sum, Vector a, Vector b) {
  auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_NEON
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(raw) : "w"(a.raw), "w"(b.raw));
#else
  raw += a.raw * b.raw;
#endif
  sum.raw = raw;
}

/// sum += *a * b, for a number that serves just this product. AVX-512 broadcasts it on the way.
HWY_INLINE void add_product(Vector& sum, const float* a, Vector b) {
#if HWY_TARGET == HWY_AVX3
  auto raw = sum.raw;
  asm("vfmadd231ps %1%{1to16%}, %2, %0" : "+v"(raw) : "m"(*a), "v"(b.raw));
  sum.raw = raw;
#else
  add_product(sum, splat(*a), b);
#endif
}

/// These pass on a NaN in `x`. The bound is never one. x86 gives its second argument if either is.
HWY_INLINE Vector at_least(Vector x, Vector bound) {
  return kIsX86 ? hn::Max(bound, x) : hn::IfThenElse(x < bound, bound, x);
}
HWY_INLINE Vector at_most(Vector x, Vector bound) {
  return kIsX86 ? hn::Min(bound, x) : hn::IfThenElse(bound < x, bound, x);
}
HWY_INLINE Vector clamp(Vector x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

/// These pass on a NaN in either.
HWY_INLINE Vector larger(Vector a, Vector b) { return hn::IfThenElse(b == b, at_least(a, b), b); }
HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::IfThenElse(b == b, at_most(a, b), b); }

/// Sends one vector of results to its destination. Callers keep a copy of `out`, which stores
/// cannot alias.
template <class Count>
HWY_INLINE void finish(Vector value, const Destination& out, int64_t row, int64_t column,
                       Count count) {
  if (out.addend_count > 0)
    value += load(out.addends[0].data + row * out.addends[0].pitch + column, count);
  if (out.addend_count > 1)
    value += load(out.addends[1].data + row * out.addends[1].pitch + column, count);
  store(clamp(value, out.low, out.high), out.data + row * out.pitch + column, count);
}

/// The same for a vector of each of the first `count` of some consecutive rows.
template <int kRows, class Count>
HWY_INLINE void finish_vectors(Vector (&values)[kRows], int64_t count, const Destination& out,
                               int64_t row, int64_t column, Count lanes) {
  auto each = [&](const auto& body) INGOT_INLINE {
    INGOT_UNROLL for (int i = 0; i < kRows; ++i) {
      if (i < count) body(values[i], i);
    }
  };
  for (int a = 0; a < out.addend_count; ++a) {
    const Rows addend{out.addends[a].data + row * out.addends[a].pitch + column,
                      out.addends[a].pitch};
    each([&](Vector& value, int i)
             INGOT_INLINE { value += load(addend.data + i * addend.pitch, lanes); });
  }
  const Vector low = splat(out.low), high = splat(out.high);
  const int64_t pitch = out.pitch;
  float* const first = out.data + row * pitch + column;
  each([&](Vector& value, int i)
           INGOT_INLINE { store(at_most(at_least(value, low), high), first + i * pitch, lanes); });
}

}  // namespace ingot::cpu::HWY_NAMESPACE
