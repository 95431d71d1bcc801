// Products of floats in which adders do a third of the multipliers' work. AMD's cores have two of
// each, and a plain product leaves the adders idle. By Winograd's identity of 1968,
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1,
// and the sums of the last two terms, the surplus, belong to a whole row of A or column of B. So
// the depth goes in triples of vectors: the first two are paired, and the third is multiplied
// plainly, which keeps all four units busy. With AVX2 that takes too many instructions to gain, so
// it is only for AVX-512.
//
// The sums are accurate only if a and b are of like size. kernels/paired_weights.h sees to B, and
// each row of A is scaled here by a power of two. No row or column affects another's results.
namespace ingot::cpu::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX3

constexpr int64_t kTriple = 3 * kLanes;

/// The words after a gathered row.
enum PairedNote { kRowScale, kRowSurplus };

HWY_INLINE float sum_of_lanes(Vector x) { return hn::GetLane(hn::SumOfLanes(kFloats, x)); }

/// The same as `scale_exponent` for a row whose squares overflow or underflow. Nothing for zeros.
HWY_NOINLINE std::optional<int> extreme_scale_exponent(const float* row, int64_t depth) {
  Vector any = splat(0);
  for (int64_t at = 0; at < depth; at += kLanes) any = hn::Or(any, hn::Abs(load(row + at)));
  if (hn::AllTrue(kFloats, any == splat(0))) return std::nullopt;
  double squares = 0;
  for (int64_t at = 0; at < depth; ++at) squares += static_cast<double>(row[at]) * row[at];
  if (!std::isfinite(squares)) return 0;
  return std::clamp((std::ilogb(squares / static_cast<double>(depth)) + 1) >> 1, -126, 126);
}

/// Of the power of two that is nearest to the root of the row's mean square.
HWY_INLINE std::optional<int> scale_exponent(float mean_square, const float* row, int64_t depth) {
  const bool is_ordinary = mean_square > 0x1p-100f && mean_square < kInfinity;
  if (!is_ordinary) return extreme_scale_exponent(row, depth);
  return ((std::bit_cast<int32_t>(mean_square) >> 23) - 126) >> 1;
}

HWY_INLINE float two_to(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

/// Copies a row in balance with the weights, and gives the sum of its squares.
HWY_INLINE float copy_balanced(const PanelProduct& pieces, int64_t row, int64_t depth, float* out) {
  store(splat(0), out + depth - kLanes);
  Vector squares = splat(0), other_squares = squares;
  each_vector_of_row(pieces, row, [&](Vector x, int64_t at, auto) INGOT_INLINE {
    x *= load(pieces.balance + at);
    store(x, out + at);
    squares = std::exchange(other_squares, hn::MulAdd(x, x, squares));
  });
  return sum_of_lanes(squares + other_squares);
}

HWY_INLINE void scale_row(float mean_square, int64_t depth, float* row) {
  const std::optional<int> exponent = scale_exponent(mean_square, row, depth);
  const Vector factor = splat(two_to(-exponent.value_or(0)));
  const auto scale = [&](int64_t at) INGOT_INLINE {
    const Vector x = load(row + at) * factor;
    store(x, row + at);
    return x;
  };
  Vector surplus = splat(0);
  int64_t at = 0;
  for (; at + kTriple <= depth; at += kTriple) {
    surplus = hn::MulAdd(scale(at), scale(at + kLanes), surplus);
    scale(at + 2 * kLanes);
  }
  for (; at < depth; at += kLanes) scale(at);
  // So a row of zeros gives just the bias.
  row[depth + kRowScale] = exponent ? two_to(*exponent) : 0;
  row[depth + kRowSurplus] = sum_of_lanes(surplus);
}

/// A row is scaled only after the next is copied, which hides the wait for its sum.
void gather_paired(const PanelProduct& given, int64_t depth, float* out, int64_t pitch) {
  const PanelProduct pieces = given;
  const float share = 1 / static_cast<float>(depth);
  float squares = copy_balanced(pieces, 0, depth, out);
  for (int64_t row = 1; row <= pieces.rows; ++row, out += pitch) {
    const float mean_square = squares * share;
    if (row < pieces.rows) squares = copy_balanced(pieces, row, depth, out + pitch);
    scale_row(mean_square, depth, out);
  }
}

/// sum += (a0 + b1) (a1 + b0)
HWY_INLINE void add_paired_product(Vector& sum, Vector a0, Vector a1, Vector b0, Vector b1) {
  auto raw = sum.raw, left = raw, right = raw;
  asm volatile("vaddps %3, %6, %1; vaddps %4, %5, %2; vfmadd231ps %2, %1, %0"
               : "+v"(raw), "=&v"(left), "=&v"(right)
               : "v"(a0.raw), "v"(a1.raw), "v"(b0.raw), "v"(b1.raw));
  sum.raw = raw;
}

/// The result for a vector of columns, from its sum.
HWY_INLINE Vector paired_result(Vector sum, const PanelProduct& product, const float* notes,
                                int64_t column) {
  const Vector surplus = load(product.surplus + column) + splat(notes[kRowSurplus]);
  return hn::MulAdd((sum - surplus) * splat(notes[kRowScale]), load(product.scales + column),
                    load(product.bias + column));
}

/// A broadcast of 512 bits would take an adder's turn. So vectors lie along the depth here, and
/// each sum's lanes are added up at the end.
class PairedDots {
 public:
  static void multiply(const PanelProduct& product, const Destination& out) {
    for (int64_t top = 0; top < product.rows; top += kMostRows) {
      PanelProduct block = product;
      block.rows = std::min(kMostRows, product.rows - top);
      block.a.data += top * product.a.pitch;
      PairedDots dots;
      dots.accumulate(block);
      dots.send(block, out.from_row(top));
    }
  }

 private:
  static constexpr int64_t kSide = PairedLines::kSide, kMostRows = 128;
  using Sums = Vector[kSide * kSide];

  static HWY_INLINE void add_plain(Sums& sums, Rows a, const float* weights) {
    Vector x[kSide];
    INGOT_UNROLL for (int row = 0; row < kSide; ++row) x[row] = load(a.data + row * a.pitch);
    INGOT_UNROLL for (int column = 0; column < kSide; ++column) {
      const Vector b = load(weights + column * kLanes);
      INGOT_UNROLL for (int row = 0; row < kSide; ++row)
          add_product(sums[row * kSide + column], x[row], b);
    }
  }

  static HWY_INLINE void add_pairs(Sums& sums, Rows a, const float* weights) {
    Vector a0[kSide], a1[kSide];
    INGOT_UNROLL for (int row = 0; row < kSide; ++row) {
      a0[row] = load(a.data + row * a.pitch);
      a1[row] = load(a.data + row * a.pitch + kLanes);
    }
    INGOT_UNROLL for (int column = 0; column < kSide; ++column) {
      const Vector b0 = load(weights + column * kLanes),
                   b1 = load(weights + (kSide + column) * kLanes);
      INGOT_UNROLL for (int row = 0; row < kSide; ++row)
          add_paired_product(sums[row * kSide + column], a0[row], a1[row], b0, b1);
    }
  }

  /// Lane i is the total of `sums[i]`.
  static HWY_INLINE Vector totals(const Sums& sums) {
    __m512 twos[8], fours[4], eights[2];
    INGOT_UNROLL for (int i = 0; i < 8; ++i) {
      const __m512 a = sums[2 * i].raw, b = sums[2 * i + 1].raw;
      twos[i] = _mm512_maskz_unpacklo_ps(kAll, a, b) + _mm512_maskz_unpackhi_ps(kAll, a, b);
    }
    INGOT_UNROLL for (int i = 0; i < 4; ++i) {
      const __m512 a = twos[2 * i], b = twos[2 * i + 1];
      fours[i] =
          _mm512_maskz_shuffle_ps(kAll, a, b, 0x44) + _mm512_maskz_shuffle_ps(kAll, a, b, 0xEE);
    }
    INGOT_UNROLL for (int i = 0; i < 2; ++i) eights[i] =
        even_quarters(fours[2 * i], fours[2 * i + 1]) +
        odd_quarters(fours[2 * i], fours[2 * i + 1]);
    return {even_quarters(eights[0], eights[1]) + odd_quarters(eights[0], eights[1])};
  }

  // GCC 12 warns of the forms without a mask.
  static constexpr __mmask16 kAll = 0xFFFF;
  static HWY_INLINE __m512 even_quarters(__m512 a, __m512 b) {
    return _mm512_maskz_shuffle_f32x4(kAll, a, b, 0x88);
  }
  static HWY_INLINE __m512 odd_quarters(__m512 a, __m512 b) {
    return _mm512_maskz_shuffle_f32x4(kAll, a, b, 0xDD);
  }

  /// `ahead` is the distance from A to something that will be wanted soon.
  static HWY_INLINE Vector tile_totals(Rows a, const float* weights, int64_t length, int64_t ahead,
                                       Prefetcher& upcoming) {
    Sums sums;
    INGOT_UNROLL for (Vector& sum : sums) sum = splat(0);
    for (; length >= kTriple; length -= kTriple, a.data += kTriple, weights += kSide * kTriple) {
      upcoming.advance();
      upcoming.advance();
      __builtin_prefetch(a.data + ahead, 0, 2);
      add_pairs(sums, a, weights);
      add_plain(sums, {a.data + 2 * kLanes, a.pitch}, weights + 2 * kSide * kLanes);
    }
    for (; length > 0; length -= kLanes, a.data += kLanes, weights += kSide * kLanes)
      add_plain(sums, a, weights);
    return totals(sums);
  }

  HWY_INLINE void accumulate(const PanelProduct& product) {
    const int64_t depth = product.depth, part = PairedLines::part_length(depth);
    const int64_t down = (product.rows + kSide - 1) / kSide;
    const int64_t across = (product.columns + kLanes - 1) / kLanes * kSide;
    const Rows a = product.a;
    const float* weights = product.panel;
    for (int64_t first = 0; first < depth; first += part) {
      const int64_t length = std::min(part, depth - first);
      const int64_t next_part = first + part < depth ? part : -first;
      const int64_t fetches = 2 * down * std::max<int64_t>(length / kTriple, 1);
      const uintptr_t step = std::min<int64_t>(kSide * length * sizeof(float) / fetches + 1, 64);
      for (int64_t x = 0; x < across; ++x, weights += kSide * length) {
        // While a tile of columns is used, a later one is fetched, and a share of A's next part.
        Prefetcher upcoming{reinterpret_cast<uintptr_t>(weights + 2 * kSide * length), step};
        const int64_t ahead = next_part + x % kSide * a.pitch + x / kSide % 3 * kLanes;
        for (int64_t y = 0; y < down; ++y) {
          const Rows rows{a.data + y * kSide * a.pitch + first, a.pitch};
          const Vector total = tile_totals(rows, weights, length, ahead, upcoming);
          tiles_[x][y] = first == 0 ? total : tiles_[x][y] + total;
        }
      }
    }
  }

  /// Four tiles side by side are a vector of each of four rows, by quarters.
  HWY_INLINE void send(const PanelProduct product, const Destination out) const {
    for (int64_t top = 0; top < product.rows; top += kSide)
      each_vector(product.columns, [&](int64_t column, auto count) INGOT_INLINE {
        const auto tile = [&](int i)
                              INGOT_INLINE { return tiles_[column / kSide + i][top / kSide].raw; };
        const __m512 even[] = {even_quarters(tile(0), tile(1)), even_quarters(tile(2), tile(3))};
        const __m512 odd[] = {odd_quarters(tile(0), tile(1)), odd_quarters(tile(2), tile(3))};
        const Vector rows[] = {{even_quarters(even[0], even[1])},
                               {even_quarters(odd[0], odd[1])},
                               {odd_quarters(even[0], even[1])},
                               {odd_quarters(odd[0], odd[1])}};
        INGOT_UNROLL for (int i = 0; i < kSide; ++i) {
          if (top + i >= product.rows) break;
          const float* const notes = product.a.data + (top + i) * product.a.pitch + product.depth;
          finish(paired_result(rows[i], product, notes, column), out, top + i, column, count);
        }
      });
  }

  Vector tiles_[kWidestPanel / kSide][kMostRows / kSide + 1];
};

constexpr Multiplier kPairedDots{
    .name = "paired gemm",
    .packing = Packing::paired_lines,
    .panel_width = kWidestPanel,
    .column_grain = kLanes,
    .depth_grain = kLanes,
    .tile_rows = PairedLines::kSide,
    .cycles = 0.39,
    .result_cycles = 2,
    .gather_cycles = 0.6,
    .block_rows = {48, 64, 96},
    .multiply = PairedDots::multiply,
    .gather = gather_paired,
    .note_words = [](int64_t) { return kLanes; },
};

#endif
}  // namespace ingot::cpu::HWY_NAMESPACE
