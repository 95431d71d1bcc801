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
  return hn::ConvertTo(kFloats, hn::Xor(hn::PromoteTo(kIntegers, hn::LoadU(kBytes, from)), bit) - bit);
}

/// Rounds values that are within the range of a byte, signed or not. Adding 1.5 * 2^23 leaves them in the low bits.
template <class Count>
HWY_INLINE void store_bytes(Vector value, uint8_t* to, Count count) {
  const auto bytes = hn::TruncateTo(kBytes, hn::BitCast(kWords, value + splat(0x1.8p23f)));
  if constexpr (std::is_same_v<Count, Whole>) return hn::StoreU(bytes, kBytes, to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, kBytes, lanes);
  std::copy_n(lanes, count, to);
}

void widen(const ByteRows x, float offset, int64_t rows, int64_t columns, float* out, int64_t out_pitch) {
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      store(load_bytes(x.data + row * x.pitch + column, x.sign, count) + splat(offset), out + row * out_pitch + column, count);
    });
}

template <bool kAdds>
HWY_INLINE void quantize_rows(const Quantization q, Rows x, ByteRows addend, int64_t rows, int64_t columns, uint8_t* out, int64_t out_pitch) {
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      Vector value = load(x.data + row * x.pitch + column, count);
      if constexpr (kAdds) {
        const Vector steps = load_bytes(addend.data + row * addend.pitch + column, addend.sign, count);
        value = hn::MulAdd(steps - splat(q.addend_zero), splat(q.addend_scale), value);
      }
      store_bytes(clamp(hn::MulAdd(value, splat(q.multiplier), splat(q.zero)), q.low, q.high), out + row * out_pitch + column, count);
    });
}

void quantize(const Quantization& q, Rows x, ByteRows addend, int64_t rows, int64_t columns, uint8_t* out, int64_t out_pitch) {
  if (addend.data) return quantize_rows<true>(q, x, addend, rows, columns, out, out_pitch);
  quantize_rows<false>(q, x, addend, rows, columns, out, out_pitch);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
