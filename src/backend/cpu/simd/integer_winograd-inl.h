// Winograd's transforms for bytes, at the points 0, 1, -1, 2, -2 and infinity. They are exact:
// inputs grow at most 100 times and so fit 16 bits, and sums may wrap around on the way.
namespace ingot::cpu::HWY_NAMESPACE {
#if HWY_TARGET != HWY_SCALAR

constexpr hn::Repartition<int16_t, decltype(kFloats)> kShorts;
using Shorts = hn::Vec<decltype(kShorts)>;
using Integers = hn::Vec<decltype(kIntegers)>;

HWY_INLINE void transform_shorts(const Shorts (&x)[6], Shorts (&y)[6]) {
  const Shorts even_at_one = x[4] - hn::ShiftLeft<2>(x[2]);
  const Shorts odd_at_one = x[3] - hn::ShiftLeft<2>(x[1]);
  const Shorts even_at_two = x[4] - x[2];
  const Shorts half_odd_at_two = x[3] - x[1];
  const Shorts odd_at_two = half_odd_at_two + half_odd_at_two;
  y[0] = hn::ShiftLeft<2>(x[0] - x[2]) + even_at_two;
  y[1] = even_at_one + odd_at_one;
  y[2] = even_at_one - odd_at_one;
  y[3] = even_at_two + odd_at_two;
  y[4] = even_at_two - odd_at_two;
  y[5] = x[5] - x[3] - hn::ShiftLeft<2>(half_odd_at_two);
}

HWY_INLINE void transform_sums(const Integers (&x)[6], Integers (&y)[4]) {
  const Integers even_at_one = x[1] + x[2], odd_at_one = x[1] - x[2];
  const Integers even_at_two = x[3] + x[4], odd_at_two = x[3] - x[4];
  y[0] = x[0] + even_at_one + even_at_two;
  y[1] = odd_at_one + hn::ShiftLeft<1>(odd_at_two);
  y[2] = even_at_one + hn::ShiftLeft<2>(even_at_two);
  y[3] = odd_at_one + hn::ShiftLeft<3>(odd_at_two) + hn::ShiftLeft<2>(x[5]);
}

void transform_bytes(const uint8_t* const* pixels, int64_t channels, float* out, int64_t pitch) {
  constexpr hn::Rebind<uint8_t, decltype(kShorts)> kNarrow;
  constexpr int64_t kChannels = 2 * kLanes;
  for (int64_t done = 0; done < channels; done += kChannels) {
    // A last, short vector repeats some of the one before.
    const int64_t channel = std::min(done, channels - kChannels);
    Shorts line[6], halfway[6][6], column[6];
    for (int y = 0; y < 6; ++y) {
      INGOT_UNROLL for (int x = 0; x < 6; ++x) line[x] =
          hn::PromoteTo(kShorts, hn::LoadU(kNarrow, pixels[6 * y + x] + channel));
      transform_shorts(line, halfway[y]);
    }
    for (int x = 0; x < 6; ++x) {
      INGOT_UNROLL for (int y = 0; y < 6; ++y) line[y] = halfway[y][x];
      transform_shorts(line, column);
      INGOT_UNROLL for (int y = 0; y < 6; ++y) hn::StoreU(
          column[y], kShorts, reinterpret_cast<int16_t*>(out + (6 * y + x) * pitch) + channel);
    }
  }
}

/// The filter's transform is 24 times too large along each axis. 576 is 9 times 64, and an exact
/// quotient by 9 is a product with its inverse modulo 2^32.
HWY_INLINE Vector true_sum(Integers multiple) {
  constexpr int32_t kInverseOfNine = 0x38E38E39;
  return hn::ConvertTo(kFloats, hn::ShiftRight<6>(multiple * hn::Set(kIntegers, kInverseOfNine)));
}

void transform_products(Rows products, int64_t channels, const float* scales, const float* bias,
                        float* out, int64_t row_pitch) {
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    Integers line[6], halfway[6][4], sums[4];
    INGOT_UNROLL for (int x = 0; x < 6; ++x) {
      INGOT_UNROLL for (int y = 0; y < 6; ++y) line[y] =
          hn::BitCast(kIntegers, load(products.data + (6 * y + x) * products.pitch + channel));
      transform_sums(line, halfway[x]);
    }
    const Vector scale = load(scales + channel), offset = load(bias + channel);
    INGOT_UNROLL for (int y = 0; y < 4; ++y) {
      INGOT_UNROLL for (int x = 0; x < 6; ++x) line[x] = halfway[x][y];
      transform_sums(line, sums);
      INGOT_UNROLL for (int x = 0; x < 4; ++x) store(hn::MulAdd(true_sum(sums[x]), scale, offset),
                                                     out + y * row_pitch + x * channels + channel);
    }
  }
}

template <class Arithmetic>
constexpr IntegerWinograd integer_winograd(double cycles) {
  return {transform_bytes, multiply<Arithmetic>, transform_products, cycles};
}

#endif
}  // namespace ingot::cpu::HWY_NAMESPACE
