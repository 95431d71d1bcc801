// The passes of reductions and normalisations.
namespace ingot::cpu::HWY_NAMESPACE {

template <Fold kFold>
struct Folding {
  static constexpr bool kIsCentred = kFold == Fold::squares || kFold == Fold::exponentials;

  static HWY_INLINE Vector combine(Vector a, Vector b) {
    if constexpr (kFold == Fold::product) return a * b;
    if constexpr (kFold == Fold::max) return larger(a, b);
    if constexpr (kFold == Fold::min) return smaller(a, b);
    return a + b;
  }

  static HWY_INLINE Vector term(Vector x, Vector centre) {
    if constexpr (kFold == Fold::squares) return (x - centre) * (x - centre);
    if constexpr (kFold == Fold::exponentials) return quick_exp(x - centre);
    return x;
  }

  /// Folds `count` vectors that are `step` apart. Four chains hide the latency of each.
  template <class Count>
  static HWY_INLINE Vector along(const float* x, int64_t count, int64_t step, Vector centre,
                                 Count lanes) {
    const Vector start = splat(neutral(kFold));
    Vector chains[4] = {start, start, start, start};
    int64_t i = 0;
    if constexpr (std::is_same_v<Count, Whole> && kFold != Fold::exponentials)
      for (; i + 4 <= count; i += 4) {
        INGOT_UNROLL for (int c = 0; c < 4; ++c) chains[c] =
            combine(chains[c], term(load(x + (i + c) * step), centre));
      }
    for (; i < count; ++i) chains[0] = combine(chains[0], term(load(x + i * step, lanes), centre));
    return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }

  static void by_column(Rows x, int64_t rows, int64_t columns, const float* centres,
                        float* results) {
    each_vector(columns, [&](int64_t column, auto lanes) INGOT_INLINE {
      const Vector centre = kIsCentred ? load(centres + column, lanes) : splat(0);
      store(combine(load(results + column, lanes),
                    along(x.data + column, rows, x.pitch, centre, lanes)),
            results + column, lanes);
    });
  }

  static void as_a_whole(Rows x, int64_t rows, int64_t columns, const float* centres,
                         float* result) {
    const Vector centre = splat(kIsCentred ? *centres : 0), start = splat(neutral(kFold));
    const int64_t vectors = columns / kLanes, rest = columns % kLanes;
    Vector total = start;
    for (int64_t row = 0; row < rows; ++row) {
      const float* first = x.data + row * x.pitch;
      total = combine(total, along(first, vectors, kLanes, centre, Whole{}));
      if (rest > 0)
        total = combine(total,
                        hn::IfThenElse(hn::FirstN(kFloats, rest),
                                       term(load(first + vectors * kLanes, rest), centre), start));
    }
    float lanes[kLanes];
    store(total, lanes);
    total = splat(lanes[0]);
    for (int64_t i = 1; i < kLanes; ++i) total = combine(total, splat(lanes[i]));
    *result = hn::GetLane(combine(splat(*result), total));
  }

  static void run(Rows x, int64_t rows, int64_t columns, Statistics statistics, float* results) {
    (statistics.whole ? as_a_whole : by_column)(x, rows, columns, statistics.centre, results);
  }
};

void fold(Fold kind, Rows x, int64_t rows, int64_t columns, Statistics statistics, float* results) {
  using enum Fold;
  static constexpr std::array kFolds = {&Folding<sum>::run,     &Folding<product>::run,
                                        &Folding<max>::run,     &Folding<min>::run,
                                        &Folding<squares>::run, &Folding<exponentials>::run};
  kFolds[static_cast<size_t>(kind)](x, rows, columns, statistics, results);
}

void rescale(Rescale kind, Rows x, int64_t rows, int64_t columns, Statistics statistics,
             const float* amount, const Destination& destination) {
  const Destination out = destination;
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto lanes) INGOT_INLINE {
      auto statistic = [&](const float* values) INGOT_INLINE {
        return statistics.whole ? splat(*values) : load(values + column, lanes);
      };
      const Vector centred =
          load(x.data + row * x.pitch + column, lanes) - statistic(statistics.centre);
      const Vector value = kind == Rescale::exponential ? quick_exp(centred) : centred;
      finish(kind == Rescale::shifted ? value + statistic(amount) : value * statistic(amount), out,
             row, column, lanes);
    });
}

INGOT_INTERLEAVED void exponentiate(float* panel, int64_t rows, int64_t pitch, const float* largest,
                                    float* totals) {
  constexpr int kChains = 4;
  for (int64_t column = 0; column < pitch; column += kLanes) {
    const Vector centre = load(largest + column);
    Vector total = load(totals + column);
    float* x = panel + column;
    int64_t left = rows;
    for (; left >= kChains; left -= kChains, x += kChains * pitch) {
      Vector values[kChains];
      INGOT_UNROLL for (int i = 0; i < kChains; ++i) values[i] =
          quick_exp(load(x + i * pitch) - centre);
      INGOT_UNROLL for (int i = 0; i < kChains; ++i) store(values[i], x + i * pitch);
      total += (values[0] + values[1]) + (values[2] + values[3]);
    }
    for (; left > 0; --left, x += pitch) {
      store(quick_exp(load(x) - centre), x);
      total += load(x);
    }
    store(total, totals + column);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
