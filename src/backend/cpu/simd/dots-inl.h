// Products whose vectors run along the depth, for layers with too few outputs to fill one.
namespace ingot::cpu::HWY_NAMESPACE {

/// Their sums, a vector of each window and one of weights fit in the registers.
constexpr int kDotPixels = kRegisters / 8, kDotOutputs = 4;

template <int kPixels, int kOutputs>
void dot_tile(const WindowDots& dots, int64_t pixel, int64_t output, const Destination& out) {
  const WindowDots::Walk input = dots.input, weights = dots.weights;
  const int64_t depth = dots.depth;
  Vector sums[kPixels][kOutputs];
  INGOT_UNROLL for (auto& of_pixel : sums) {
    INGOT_UNROLL for (Vector& sum : of_pixel) sum = splat(0);
  }
  for (int64_t y = 0; y < dots.rows; ++y)
    for (int64_t piece = 0; piece < dots.pieces; ++piece) {
      const float* const a =
          input.data + pixel * input.step + y * input.row_step + piece * input.piece_step;
      const float* const b =
          weights.data + output * weights.step + y * weights.row_step + piece * weights.piece_step;
      each_vector(depth, [&](int64_t at, auto lanes) INGOT_INLINE {
        Vector windows[kPixels];
        INGOT_UNROLL for (int p = 0; p < kPixels; ++p) windows[p] =
            load(a + p * input.step + at, lanes);
        INGOT_UNROLL for (int o = 0; o < kOutputs; ++o) {
          const Vector weight = load(b + o * weights.step + at, lanes);
          INGOT_UNROLL for (int p = 0; p < kPixels; ++p)
              add_product(sums[p][o], windows[p], weight);
        }
      });
    }

  INGOT_UNROLL for (int p = 0; p < kPixels; ++p) {
    Vector totals = splat(0);
    INGOT_UNROLL for (int o = kOutputs - 1; o >= 0; --o) totals =
        hn::IfThenElse(hn::FirstN(kFloats, o + 1), hn::SumOfLanes(kFloats, sums[p][o]), totals);
    const int64_t lanes = kOutputs;
    finish(totals + load(dots.bias + output, lanes), out, pixel + p, output, lanes);
  }
}

template <int kPixels>
void dot_pixels(const WindowDots& dots, int64_t pixel, const Destination& out) {
  constexpr int kMost = std::min<int>(kDotOutputs, kLanes);
  int64_t output = 0;
  for (; output + kMost <= dots.outputs; output += kMost)
    dot_tile<kPixels, kMost>(dots, pixel, output, out);
  if constexpr (kMost == 4) {
    if (dots.outputs - output == 3) dot_tile<kPixels, 3>(dots, pixel, output, out);
    if (dots.outputs - output == 2) dot_tile<kPixels, 2>(dots, pixel, output, out);
    if (dots.outputs - output == 1) dot_tile<kPixels, 1>(dots, pixel, output, out);
  }
}

void window_dots(const WindowDots& dots, const Destination& out) {
  int64_t pixel = 0;
  for (; pixel + kDotPixels <= dots.pixels; pixel += kDotPixels)
    dot_pixels<kDotPixels>(dots, pixel, out);
  for (; pixel < dots.pixels; ++pixel) dot_pixels<1>(dots, pixel, out);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
