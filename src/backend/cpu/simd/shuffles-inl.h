// Moving floats between lanes.
namespace ingot::cpu::HWY_NAMESPACE {

/// The first or the second half of the lanes of `a` and `b` in turns. Highway's own interleaving
/// stays within 16 bytes.
template <int kHalf, int... kEachLane>
HWY_INLINE Vector in_turns(Vector a, Vector b, std::integer_sequence<int, kEachLane...>) {
#if HWY_TARGET == HWY_SCALAR
  return kHalf == 0 ? a : b;
#elif HWY_COMPILER_CLANG
  return Vector{__builtin_shufflevector(
      a.raw, b.raw, (kHalf * kLanes / 2 + kEachLane / 2 + kEachLane % 2 * kLanes)...)};
#else
  using Indices [[gnu::vector_size(sizeof(Vector))]] = int32_t;
  constexpr Indices kSources{(kHalf * kLanes / 2 + kEachLane / 2 + kEachLane % 2 * kLanes)...};
  return Vector{__builtin_shuffle(a.raw, b.raw, kSources)};
#endif
}

template <int kHalf>
HWY_INLINE Vector in_turns(Vector a, Vector b) {
  return in_turns<kHalf>(a, b, std::make_integer_sequence<int, kLanes>());
}

/// As in transpose.h, by perfect shuffles.
HWY_INLINE void transpose_square(Vector (&lines)[kLanes]) {
  INGOT_UNROLL for (int round = 0; round < std::countr_zero(uint64_t{kLanes}); ++round) {
    Vector shuffled[kLanes];
    INGOT_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      shuffled[2 * i] = in_turns<0>(lines[i], lines[i + kLanes / 2]);
      shuffled[2 * i + 1] = in_turns<1>(lines[i], lines[i + kLanes / 2]);
    }
    INGOT_UNROLL for (int i = 0; i < kLanes; ++i) lines[i] = shuffled[i];
  }
}

void transpose(Rows x, int64_t rows, int64_t columns, Argument factors, float* out,
               int64_t out_pitch) {
  for (int64_t top = 0; top < rows; top += kLanes)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      const Vector factor = load(factors.data + column * factors.step, count);
      Vector lines[kLanes];
      INGOT_UNROLL for (int i = 0; i < kLanes; ++i) lines[i] =
          top + i < rows ? load(x.data + (top + i) * x.pitch + column, count) * factor : splat(0);
      transpose_square(lines);
      INGOT_UNROLL for (int i = 0; i < kLanes; ++i) {
        if (i < count) store(lines[i], out + (column + i) * out_pitch + top);
      }
    });
}

void interleave(Rows even, Rows odd, int64_t rows, int64_t columns, float* out, int64_t out_pitch) {
  for (int64_t row = 0; row < rows; ++row, out += out_pitch)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      const Vector a = load(even.data + row * even.pitch + column, count);
      const Vector b = load(odd.data + row * odd.pitch + column, count);
      float* const to = out + 2 * column;
      if (2 * count < kLanes) return store(in_turns<0>(a, b), to, 2 * count);
      store(in_turns<0>(a, b), to);
      if (count < kLanes) return store(in_turns<1>(a, b), to + kLanes, 2 * count - kLanes);
      store(in_turns<1>(a, b), to + kLanes);
    });
}

}  // namespace ingot::cpu::HWY_NAMESPACE
