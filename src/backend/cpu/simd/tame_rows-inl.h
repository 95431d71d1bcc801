// Exact products of bytes with AVX2, for inputs that are mostly small, as after a ReLU. The quick
// instructions add up in 16 bits. So the few bytes that could overflow those are taken out of their
// row as it is gathered, and each then costs only that row a product.
namespace ingot::cpu::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX2

/// No pair of a row's bytes adds up to more than 256.
struct TameRowArithmetic : TameArithmetic {
  static constexpr Packing kPacking = Packing::limited_quads;
  static constexpr bool kHasExcessWords = true;
};

/// The rows keep within `PanelProduct::limits`, so that the products of two words can be added up
/// before they are widened: five instructions and not six.
struct MildRowArithmetic : TameRowArithmetic {
  static constexpr int kWordsAtOnce = 2;
  static constexpr int kTileRows = 4;

  static HWY_INLINE void accumulate_two(Vector& sum, const Vector (&a)[2], const Vector (&b)[2]) {
    auto raw = sum.raw, first = raw, second = raw;
    asm volatile(
        "vpmaddubsw %4, %3, %1; vpmaddubsw %6, %5, %2; vpaddw %2, %1, %1; vpmaddwd %7, %1, %1; "
        "vpaddd %1, %0, %0"
        : "+x"(raw), "=&x"(first), "=&x"(second)
        : "x"(a[0].raw), "x"(b[0].raw), "x"(a[1].raw), "x"(b[1].raw), "m"(kOnes));
    sum.raw = raw;
  }
};

/// A gathered row is followed by a vector of slack, and then by its `ExcessWord`s. The last word of
/// the first row's slack says which arithmetic the rows are for.
class RowTamer {
 public:
  static int64_t note_words(int64_t depth) { return kLanes + ExcessWord::kWords * (2 * depth + 1); }

  static void gather(const PanelProduct& given, int64_t depth, float* out, int64_t pitch) {
    const PanelProduct pieces = given;
    const bool is_mild = seems_mild(pieces, depth, out);
    for (int64_t row = 0; row < pieces.rows; ++row) {
      copy_row(pieces, row, out + row * pitch);
      if (is_mild)
        tame<true>(pieces.limits, depth, out + row * pitch);
      else
        tame<false>(pieces.limits, depth, out + row * pitch);
    }
    out[depth + kLanes - 1] = is_mild;
  }

  static void multiply(const PanelProduct& product, const Destination& out) {
    const bool is_mild = product.a.data[product.depth + kLanes - 1] != 0;
    if (is_mild) return HWY_NAMESPACE::multiply<MildRowArithmetic>(product, out);
    HWY_NAMESPACE::multiply<TameRowArithmetic>(product, out);
  }

 private:
  static HWY_INLINE __m256i load_words(const float* from) {
    return _mm256_castps_si256(load(from).raw);
  }

  /// A bit for each word that has a bit set.
  static HWY_INLINE unsigned words_of(__m256i bytes) {
    const __m256i is_zero = _mm256_cmpeq_epi32(bytes, _mm256_setzero_si256());
    return _mm256_movemask_ps(_mm256_castsi256_ps(is_zero)) ^ 0xFF;
  }

  static HWY_INLINE void copy_row(const PanelProduct& pieces, int64_t row, float* out) {
    each_vector_of_row(
        pieces, row, [&](Vector words, int64_t at, auto) INGOT_INLINE { store(words, out + at); });
    store(splat(0), out + pieces.segments * pieces.depth);
  }

  /// The bytes that must leave the row.
  template <bool kIsMild>
  static HWY_INLINE __m256i excess_of(__m256i bytes, const float* limits) {
    if constexpr (!kIsMild) {
      const __m256i sums = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
      return bytes & _mm256_slli_epi16(_mm256_cmpgt_epi16(sums, _mm256_set1_epi16(256)), 8);
    }
    const __m256i even = bytes & _mm256_set1_epi16(0xFF), odd = _mm256_srli_epi16(bytes, 8);
    const __m256i of_pair =
        _mm256_avg_epu16(_mm256_mullo_epi16(even, even), _mm256_mullo_epi16(odd, odd));
    const __m256i mean_square = _mm256_avg_epu16(of_pair, _mm256_shuffle_epi32(of_pair, 0xB1));
    const __m256i beyond = _mm256_subs_epu16(mean_square, load_words(limits));
    return _mm256_andnot_si256(_mm256_cmpeq_epi16(beyond, _mm256_setzero_si256()), bytes);
  }

  /// By a few rows: whether so little passes the limits that five instructions still win.
  static HWY_INLINE bool seems_mild(const PanelProduct& pieces, int64_t depth, float* spare) {
    constexpr int64_t kRowsApart = 11, kWordsForEachWild = 32;
    int64_t words = 0, wild = 0;
    for (int64_t row = 0; row < pieces.rows; row += kRowsApart, words += depth) {
      copy_row(pieces, row, spare);
      for (int64_t at = 0; at < depth; at += kLanes)
        wild +=
            std::popcount(words_of(excess_of<true>(load_words(spare + at), pieces.limits + at)));
    }
    return wild * kWordsForEachWild <= words;
  }

  static HWY_INLINE void append(float*& list, const ExcessWord& word) {
    std::memcpy(list, &word, sizeof(word));
    list += ExcessWord::kWords;
  }

  /// A pair that is too large by itself goes in two words.
  static HWY_INLINE void append_tame(float*& list, int32_t position, uint32_t bytes) {
    constexpr uint32_t kEvenBytes = 0x00FF00FF;
    const uint32_t sums = (bytes & kEvenBytes) + (bytes >> 8 & kEvenBytes);
    if ((sums & ~kEvenBytes) == 0) return append(list, {position, bytes});
    append(list, {position, bytes & kEvenBytes});
    append(list, {position, bytes & ~kEvenBytes});
  }

  template <bool kIsMild>
  static HWY_INLINE void tame(const float* limits, int64_t depth, float* row) {
    float* list = row + depth + kLanes;
    for (int64_t at = 0; at < depth; at += kLanes) {
      const __m256i bytes = load_words(row + at), excess = excess_of<kIsMild>(bytes, limits + at);
      unsigned lanes = words_of(excess);
      if (HWY_LIKELY(lanes == 0)) continue;
      store(Vector{_mm256_castsi256_ps(bytes ^ excess)}, row + at);
      const auto words = std::bit_cast<std::array<uint32_t, kLanes>>(excess);
      for (; lanes != 0; lanes &= lanes - 1) {
        const int lane = std::countr_zero(lanes);
        append_tame(list, static_cast<int32_t>(at + lane), words[lane]);
      }
    }
    append(list, {});
  }
};

constexpr Multiplier kTameRows{
    .name = "tame rows",
    .packing = TameRowArithmetic::kPacking,
    .panel_width = kTileVectors * kLanes,
    .column_grain = kLanes,
    .depth_grain = Round<MildRowArithmetic>::kWords,
    .tile_rows = MildRowArithmetic::kTileRows,
    .cycles = 0.95,
    .gather_cycles = 0.7,
    .multiply = RowTamer::multiply,
    .gather = RowTamer::gather,
    .note_words = RowTamer::note_words,
};

#endif
}  // namespace ingot::cpu::HWY_NAMESPACE
