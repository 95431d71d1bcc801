// Winograd's transforms along one axis. With the points 0, +-a for each a, and infinity, let
//   M(x) = x (x^2 - a1^2) (x^2 - a2^2) ...
// The input transform's row for a point p holds the coefficients of M(x) / (x - p), and its last
// row those of M. Output i is the sum of p^i times the product at p, and the last output also takes
// the product at infinity. The rows for +a and -a share their even and odd halves, which halves the
// work. The order of rows is 0, +a1, -a1, ..., infinity.
namespace ingot::cpu::HWY_NAMESPACE {

/// A tile of 1 is an axis that the filter does not extend along.
void copy_input(const float* const* pixels, int64_t channels, float* out, int64_t) {
  const float* pixel = pixels[0];
  each_vector(channels, [&](int64_t channel, auto lanes) INGOT_INLINE {
    store(load(pixel + channel, lanes), out + channel, lanes);
  });
}

void copy_output(Rows tile, int64_t channels, const float* bias, int64_t,
                 const Destination& destination) {
  const Destination out = destination;
  each_vector(channels, [&](int64_t channel, auto lanes) INGOT_INLINE {
    finish(load(tile.data + channel, lanes) + (bias ? load(bias + channel, lanes) : splat(0)), out,
           0, channel, lanes);
  });
}

/// At stride 2, `kTile` counts the even pixels.
template <int kTile, int kStride = 1>
struct Winograd {
  static constexpr int kPairs = kTile / 2 - 1;
  static constexpr std::array<double, 3> kPoints = kWinogradPoints[kPairs - 1];

  /// For each pair, the coefficients of the product of (y - a^2) over the other pairs; then those
  /// over all pairs.
  static constexpr auto kFactors = [] {
    std::array<std::array<float, kPairs + 1>, kPairs + 1> factors{};
    for (int left_out = 0; left_out <= kPairs; ++left_out) {
      auto& product = factors[left_out] = {1};
      for (int pair = 0; pair < kPairs; ++pair)
        for (int k = kPairs; k >= 0 && pair != left_out; --k)
          product[k] = (k > 0 ? product[k - 1] : 0) -
                       product[k] * static_cast<float>(kPoints[pair] * kPoints[pair]);
    }
    return factors;
  }();

  static constexpr auto kPowers = [] {
    std::array<std::array<float, kTile>, kPairs> powers{};
    for (int pair = 0; pair < kPairs; ++pair)
      for (int i = 0; i < kTile; ++i)
        powers[pair][i] = i == 0 ? 1 : powers[pair][i - 1] * static_cast<float>(kPoints[pair]);
    return powers;
  }();

  /// Every second element from `x`, weighted by a row of `kFactors`, whose leading coefficient
  /// is 1.
  static HWY_INLINE Vector weighted(const Vector* x, int row) {
    const int degree = row == kPairs ? kPairs : kPairs - 1;
    Vector sum = x[2 * degree];
    INGOT_UNROLL for (int k = 0; k < kPairs; ++k) {
      if (k < degree) sum = hn::MulAdd(splat(kFactors[row][k]), x[2 * k], sum);
    }
    return sum;
  }

  static void input(const float* const* given, int64_t channels, float* out, int64_t pitch) {
    for (int i = 0; kStride == 2 && i < kTile - 1; ++i)
      copy_input(given + 2 * i + 1, channels, out + (kTile + i) * pitch, 0);
    const float* pixels[kTile];
    INGOT_UNROLL for (int i = 0; i < kTile; ++i) pixels[i] = given[i * kStride];
    each_vector(channels, [&](int64_t channel, auto lanes) INGOT_INLINE {
      Vector x[kTile];
      INGOT_UNROLL for (int i = 0; i < kTile; ++i) x[i] = load(pixels[i] + channel, lanes);
      store(weighted(x, kPairs), out + channel, lanes);
      INGOT_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        const Vector even = weighted(x + 2, pair), odd = weighted(x + 1, pair),
                     a = splat(kPowers[pair][1]);
        store(hn::MulAdd(a, odd, even), out + (2 * pair + 1) * pitch + channel, lanes);
        store(hn::NegMulAdd(a, odd, even), out + (2 * pair + 2) * pitch + channel, lanes);
      }
      store(weighted(x + 1, kPairs), out + (kTile - 1) * pitch + channel, lanes);
    });
  }

  template <int kOutputs>
  static void output(Rows tile, int64_t channels, const float* bias, int64_t count,
                     const Destination& destination) {
    const Destination out = destination;
    each_vector(channels, [&](int64_t channel, auto lanes) INGOT_INLINE {
      auto product = [&](int row) INGOT_INLINE {
        return load(tile.data + row * tile.pitch + channel, lanes);
      };
      Vector y[kOutputs];
      INGOT_UNROLL for (Vector& sum : y) sum = bias ? load(bias + channel, lanes) : splat(0);
      INGOT_UNROLL for (int i = 0; i < (kStride == 2 ? kOutputs : 0); ++i) y[i] +=
          product(kTile + i);
      y[0] += product(0);
      y[kOutputs - 1] += product(kTile - 1);
      INGOT_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        const Vector plus = product(2 * pair + 1), minus = product(2 * pair + 2),
                     even = plus + minus, odd = plus - minus;
        INGOT_UNROLL for (int i = 0; i < kOutputs; ++i) y[i] =
            hn::MulAdd(splat(kPowers[pair][i]), i % 2 ? odd : even, y[i]);
      }
      INGOT_UNROLL for (int i = 0; i < kOutputs; ++i) {
        if (i < count) finish(y[i], out, i, channel, lanes);
      }
    });
  }
};

InputTransform input_transform(int64_t tile) {
  if (tile == 1) return copy_input;
  if (tile % 2 == 1) return tile == 7 ? Winograd<4, 2>::input : Winograd<8, 2>::input;
  return tile == 4 ? Winograd<4>::input : tile == 6 ? Winograd<6>::input : Winograd<8>::input;
}

OutputTransform output_transform(int64_t tile, int64_t outputs) {
  if (tile == 1) return copy_output;
  if (tile % 2 == 1) return tile == 7 ? Winograd<4, 2>::output<3> : Winograd<8, 2>::output<7>;
  if (tile == 4) return Winograd<4>::output<2>;
  if (tile == 6) return outputs == 2 ? Winograd<6>::output<2> : Winograd<6>::output<4>;
  return outputs == 2   ? Winograd<8>::output<2>
         : outputs == 4 ? Winograd<8>::output<4>
                        : Winograd<8>::output<6>;
}

}  // namespace ingot::cpu::HWY_NAMESPACE
