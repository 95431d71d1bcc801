// Between floats and 8-bit integers.
namespace ingot::cpu::HWY_NAMESPACE {

constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;

/// `sign` is `ByteRows::sign`. Flipping that bit and subtracting its value extends it.
template <class Count>
HWY_INLINE Vector load_bytes(const uint8_t* from, int32_t sign, Count count) {
  uint8_t lanes[kLanes] = {};
  if constexpr (!std::is_same_v<Count, Whole>) from = std::copy_n(from, count, lanes) - count;
  const auto bit = hn::Set(kIntegers, sign);
  return hn::ConvertTo(kFloats,
                       hn::Xor(hn::PromoteTo(kIntegers, hn::LoadU(kBytes, from)), bit) - bit);
}

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23f;

/// Stores round(value) + shift, which must be within the range of a byte, signed or not.
template <class Count>
HWY_INLINE void store_bytes(Vector value, float shift, uint8_t* to, Count count) {
  const auto words = hn::BitCast(kWords, value + splat(kRounder) + splat(shift));
#if HWY_MAJOR >= 1
  const auto bytes = hn::TruncateTo(kBytes, words);
#else
  const auto bytes = hn::U8FromU32(hn::And(words, hn::Set(kWords, 0xff)));
#endif
  if constexpr (std::is_same_v<Count, Whole>) return hn::StoreU(bytes, kBytes, to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, kBytes, lanes);
  std::copy_n(lanes, count, to);
}

void widen(const ByteRows x, float offset, int64_t rows, int64_t columns, float* out,
           int64_t out_pitch) {
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      store(load_bytes(x.data + row * x.pitch + column, x.sign, count) + splat(offset),
            out + row * out_pitch + column, count);
    });
}

template <bool kRoundsTwice, bool kAdds>
void quantize_rows(const Quantization& q, Rows x, ByteRows addend, int64_t rows, int64_t columns,
                   uint8_t* out, int64_t out_pitch) {
  const Rounding first = q.first.value_or(Rounding()), last = q.last;
  const Vector addend_weight = splat(q.addend_weight);
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      Vector value = load(x.data + row * x.pitch + column, count), offset = splat(last.offset);
      if constexpr (kRoundsTwice)
        value = clamp(hn::MulAdd(value, splat(first.weight), splat(first.offset)), first.low,
                      first.high) +
                splat(kRounder) - splat(kRounder - first.shift);
      if constexpr (kAdds)
        offset =
            hn::MulAdd(load_bytes(addend.data + row * addend.pitch + column, addend.sign, count),
                       addend_weight, offset);
      store_bytes(clamp(hn::MulAdd(value, splat(last.weight), offset), last.low, last.high),
                  last.shift, out + row * out_pitch + column, count);
    });
}

void quantize(const Quantization& q, Rows x, ByteRows addend, int64_t rows, int64_t columns,
              uint8_t* out, int64_t out_pitch) {
  static constexpr std::array kLoops = {quantize_rows<false, false>, quantize_rows<false, true>,
                                        quantize_rows<true, false>, quantize_rows<true, true>};
  kLoops[2 * q.first.has_value() + (addend.data != nullptr)](q, x, addend, rows, columns, out,
                                                             out_pitch);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
