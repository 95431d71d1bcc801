// Between floats and 8-bit integers.
namespace ingot::cpu::HWY_NAMESPACE {

constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
using Words = hn::Vec<decltype(kWords)>;
constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23f;

/// Reads bytes as floats, less `zero`. Flipping `ByteRows::sign` makes a byte unsigned, and in the
/// low bits of `kRounder` it is then a float, with no conversion.
class ByteReader {
 public:
  HWY_INLINE explicit ByteReader(int32_t sign, int32_t zero = 0)
      : bits_(hn::Set(kIntegers, std::bit_cast<int32_t>(kRounder) | sign)),
        origin_(splat(kRounder + static_cast<float>(sign + zero))) {}

  template <class Count = Whole>
  HWY_INLINE Vector operator()(const uint8_t* from, Count count = {}) const {
    uint8_t lanes[kLanes] = {};
    if constexpr (!std::is_same_v<Count, Whole>) from = std::copy_n(from, count, lanes) - count;
    const auto bytes = hn::PromoteTo(kIntegers, hn::LoadU(kBytes, from));
    return hn::BitCast(kFloats, hn::Xor(bytes, bits_)) - origin_;
  }

 private:
  hn::Vec<decltype(kIntegers)> bits_;
  Vector origin_;
};

/// Stores the low byte of each word.
template <class Count>
HWY_INLINE void store_bytes(Words words, uint8_t* to, Count count) {
#if HWY_TARGET == HWY_AVX3
  const hn::Vec<decltype(kBytes)> bytes{_mm512_maskz_cvtepi32_epi8(0xFFFF, words.raw)};
#elif HWY_MAJOR >= 1
  const auto bytes = hn::TruncateTo(kBytes, words);
#else
  const auto bytes = hn::U8FromU32(hn::And(words, hn::Set(kWords, 0xFF)));
#endif
  if constexpr (std::is_same_v<Count, Whole>) return hn::StoreU(bytes, kBytes, to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, kBytes, lanes);
  std::copy_n(lanes, count, to);
}

/// The same for four whole vectors. x86 packs them in fewer shuffles, within each 16 bytes.
HWY_INLINE void store_bytes(Words (&words)[4], uint8_t* to) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  constexpr hn::Repartition<uint8_t, decltype(kFloats)> kAll;
  INGOT_UNROLL for (Words& word : words) word = hn::And(word, hn::Set(kWords, 0xFF));
#if HWY_TARGET == HWY_AVX3
  const Words packed{_mm512_packus_epi16(_mm512_packus_epi32(words[0].raw, words[1].raw),
                                         _mm512_packus_epi32(words[2].raw, words[3].raw))};
  static constexpr int32_t kOrder[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
#else
  const Words packed{_mm256_packus_epi16(_mm256_packus_epi32(words[0].raw, words[1].raw),
                                         _mm256_packus_epi32(words[2].raw, words[3].raw))};
  static constexpr int32_t kOrder[] = {0, 4, 1, 5, 2, 6, 3, 7};
#endif
  const Words ordered = hn::TableLookupLanes(packed, hn::SetTableIndices(kWords, kOrder));
  hn::StoreU(hn::BitCast(kAll, ordered), kAll, to);
#else
  INGOT_UNROLL for (int i = 0; i < 4; ++i) store_bytes(words[i], to + i * kLanes, Whole{});
#endif
}

/// `kRounder` plus the rounding of x, but for its shift.
HWY_INLINE Vector rounded(Vector x, const Rounding& rounding, Vector offset) {
  const Vector scaled = hn::MulAdd(x, splat(rounding.weight), offset);
  return clamp(scaled, rounding.low, rounding.high) + splat(kRounder);
}

HWY_INLINE Vector rounded_and_shifted(Vector x, const Rounding& rounding) {
  return rounded(x, rounding, splat(rounding.offset)) - splat(kRounder - rounding.shift);
}

void round_to_grid(const Rounding& given, float scale, Argument x, int64_t rows, int64_t columns,
                   float* out) {
  const Rounding rounding = given;
  if (x.pitch == columns * x.step) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      const Vector value = load(x.data + row * x.pitch + column * x.step, count);
      store(rounded_and_shifted(value, rounding) * splat(scale), out + row * columns + column,
            count);
    });
}

void widen(const ByteRows x, int64_t rows, int64_t columns, float* out, int64_t out_pitch) {
  const ByteReader read(x.sign);
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      store(read(x.data + row * x.pitch + column, count), out + row * out_pitch + column, count);
    });
}

template <bool kRoundsTwice, bool kAdds>
class Quantizer {
 public:
  HWY_INLINE Quantizer(const Quantization& q, ByteRows addend)
      : first_(q.first.value_or(Rounding())),
        last_(q.last),
        addend_weight_(q.addend_weight),
        addend_(addend),
        read_(addend.sign) {}

  /// The low byte of each word is the result.
  template <class Count>
  HWY_INLINE Words operator()(Vector value, int64_t row, int64_t column, Count count) const {
    Vector offset = splat(last_.offset);
    if constexpr (kRoundsTwice) value = rounded_and_shifted(value, first_);
    if constexpr (kAdds)
      offset = hn::MulAdd(read_(addend_.data + row * addend_.pitch + column, count),
                          splat(addend_weight_), offset);
    // x86 has more multipliers to spare than adders.
    Vector shifted = splat(last_.shift);
    add_product(shifted, rounded(value, last_, offset), splat(1));
    return hn::BitCast(kWords, shifted);
  }

 private:
  Rounding first_, last_;
  float addend_weight_;
  ByteRows addend_;
  ByteReader read_;
};

template <bool kRoundsTwice, bool kAdds>
void quantize_rows(const Quantization& q, Rows x, ByteRows addend, int64_t rows, int64_t columns,
                   uint8_t* out, int64_t out_pitch) {
  const Quantizer<kRoundsTwice, kAdds> quantizer(q, addend);
  for (int64_t row = 0; row < rows; ++row, out += out_pitch) {
    const auto words_at = [&](int64_t column, auto count) INGOT_INLINE {
      return quantizer(load(x.data + row * x.pitch + column, count), row, column, count);
    };
    int64_t done = 0;
    for (; done + 4 * kLanes <= columns; done += 4 * kLanes) {
      Words words[4];
      INGOT_UNROLL for (int i = 0; i < 4; ++i) words[i] = words_at(done + i * kLanes, Whole{});
      store_bytes(words, out + done);
    }
    each_vector(columns - done, [&](int64_t offset, auto count) INGOT_INLINE {
      store_bytes(words_at(done + offset, count), out + done + offset, count);
    });
  }
}

void quantize(const Quantization& q, Rows x, ByteRows addend, int64_t rows, int64_t columns,
              uint8_t* out, int64_t out_pitch) {
  static constexpr std::array kLoops = {quantize_rows<false, false>, quantize_rows<false, true>,
                                        quantize_rows<true, false>, quantize_rows<true, true>};
  // Blocks without gaps are one long row.
  if (x.pitch == columns && out_pitch == columns && (!addend.data || addend.pitch == columns))
    columns *= std::exchange(rows, 1);
  kLoops[2 * q.first.has_value() + (addend.data != nullptr)](q, x, addend, rows, columns, out,
                                                             out_pitch);
}

/// A shuffle looks up 16 entries, so each of the 16 values of a byte's high half has its own.
void look_up(const ByteTable& table, int64_t rows, int64_t columns, uint8_t* x, int64_t pitch) {
  if (pitch == columns) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row, x += pitch) {
    int64_t column = 0;
#if HWY_TARGET != HWY_SCALAR
    constexpr hn::ScalableTag<uint8_t> kAll;
    for (; column + 4 * kLanes <= columns; column += 4 * kLanes) {
      const auto bytes = hn::LoadU(kAll, x + column);
      const auto low = hn::And(bytes, hn::Set(kAll, 15));
      hn::Vec<decltype(kAll)> found[16];
      INGOT_UNROLL for (int high = 0; high < 16; ++high) found[high] =
          hn::TableLookupBytes(hn::LoadDup128(kAll, &table[16 * high]), low);
      INGOT_UNROLL for (int bit = 0; bit < 4; ++bit) {
        const auto is_set = hn::TestBit(bytes, hn::Set(kAll, 16 << bit));
        INGOT_UNROLL for (int i = 0; i < 8; ++i) {
          if (i < 8 >> bit) found[i] = hn::IfThenElse(is_set, found[2 * i + 1], found[2 * i]);
        }
      }
      hn::StoreU(found[0], kAll, x + column);
    }
#endif
    for (; column < columns; ++column) x[column] = table[x[column]];
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
