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

  /// Of a row, by lanes.
  static HWY_INLINE Vector partial(const float* x, int64_t columns, Vector centre) {
    const int64_t vectors = columns / kLanes, rest = columns % kLanes;
    const Vector total = along(x, vectors, kLanes, centre, Whole{});
    if (rest == 0) return total;
    const Vector last = term(load(x + vectors * kLanes, rest), centre);
    return combine(total, hn::IfThenElse(hn::FirstN(kFloats, rest), last, splat(neutral(kFold))));
  }

  /// Gives the result in every lane.
  static HWY_INLINE Vector across_lanes(Vector x) {
    if constexpr (kFold == Fold::max || kFold == Fold::min) {
      if (!hn::AllTrue(kFloats, x == x)) return splat(NAN);
      return kFold == Fold::max ? hn::MaxOfLanes(kFloats, x) : hn::MinOfLanes(kFloats, x);
    } else if constexpr (kFold == Fold::product) {
      float lanes[kLanes];
      store(x, lanes);
      float product = 1;
      for (const float factor : lanes) product *= factor;
      return splat(product);
    } else {
      return hn::SumOfLanes(kFloats, x);
    }
  }

  static void as_a_whole(Rows x, int64_t rows, int64_t columns, const float* centres,
                         float* result) {
    const Vector centre = splat(kIsCentred ? *centres : 0);
    Vector total = splat(neutral(kFold));
    for (int64_t row = 0; row < rows; ++row)
      total = combine(total, partial(x.data + row * x.pitch, columns, centre));
    *result = hn::GetLane(combine(splat(*result), across_lanes(total)));
  }

  static void by_row(Rows x, int64_t rows, int64_t columns, const float* centres, float* results) {
    for (int64_t row = 0; row < rows; ++row) {
      const Vector centre = splat(kIsCentred ? centres[row] : 0);
      const Vector total = across_lanes(partial(x.data + row * x.pitch, columns, centre));
      results[row] = hn::GetLane(combine(splat(results[row]), total));
    }
  }

  static void run(Rows x, int64_t rows, int64_t columns, Statistics statistics, float* results) {
    static constexpr std::array kByScope = {by_column, by_row, as_a_whole};
    kByScope[static_cast<size_t>(statistics.scope)](x, rows, columns, statistics.centre, results);
  }
};

void fold(Fold kind, Rows x, int64_t rows, int64_t columns, Statistics statistics, float* results) {
  using enum Fold;
  static constexpr std::array kFolds = {&Folding<sum>::run,     &Folding<product>::run,
                                        &Folding<max>::run,     &Folding<min>::run,
                                        &Folding<squares>::run, &Folding<exponentials>::run};
  kFolds[static_cast<size_t>(kind)](x, rows, columns, statistics, results);
}

template <Rescale kKind, bool kByColumn>
void rescale_rows(Rows x, int64_t rows, int64_t columns, Statistics statistics,
                  const float* amounts, const Destination& destination) {
  const Destination out = destination;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t own = statistics.scope == Scope::row ? row : 0;
    Vector centre = splat(statistics.centre[own]), amount = splat(amounts[own]);
    each_vector(columns, [&](int64_t column, auto lanes) INGOT_INLINE {
      if constexpr (kByColumn) {
        centre = load(statistics.centre + column, lanes);
        amount = load(amounts + column, lanes);
      }
      const Vector centred = load(x.data + row * x.pitch + column, lanes) - centre;
      const Vector value = kKind == Rescale::exponential ? quick_exp(centred) : centred;
      finish(kKind == Rescale::shifted ? value + amount : value * amount, out, row, column, lanes);
    });
  }
}

void rescale(Rescale kind, Rows x, int64_t rows, int64_t columns, Statistics statistics,
             const float* amount, const Destination& out) {
  using enum Rescale;
  static constexpr std::array kLoops = {
      rescale_rows<linear, false>,      rescale_rows<linear, true>,
      rescale_rows<exponential, false>, rescale_rows<exponential, true>,
      rescale_rows<shifted, false>,     rescale_rows<shifted, true>};
  const size_t loop = 2 * static_cast<size_t>(kind) + (statistics.scope == Scope::column);
  kLoops[loop](x, rows, columns, statistics, amount, out);
}

/// A NaN need not win, as it reaches the totals anyway.
void mask_scores(float* panel, int64_t rows, int64_t pitch, Argument mask, float* largest) {
  for (int64_t column = 0; column < pitch; column += kLanes) {
    Vector best = load(largest + column), other_best = best;
    for (int64_t row = 0; row < rows; ++row) {
      float* const score = panel + row * pitch + column;
      Vector x = load(score);
      if (mask.data) {
        x += load(mask.data + row * mask.pitch + column * mask.step);
        store(x, score);
      }
      best = std::exchange(other_best, hn::Max(x, best));
    }
    store(hn::Max(best, other_best), largest + column);
  }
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
