// Products whose rows are first gathered into a dense matrix, for instructions that take several
// rows at once, or another type than the input has.
namespace ingot::cpu::HWY_NAMESPACE {

/// `copy(words, to, count)` stores a vector of a piece as elements.
template <class Element, class Copy>
HWY_INLINE void gather_pieces(const PanelProduct& given, int64_t depth, float* out, int64_t pitch,
                              const Copy& copy) {
  const PanelProduct pieces = given;
  for (int64_t row = 0; row < pieces.rows; ++row, out += pitch) {
    // The padding is less than a vector.
    store(splat(0), out + depth - kLanes);
    auto* to = reinterpret_cast<Element*>(out);
    for (int64_t segment = 0; segment < pieces.segments; ++segment, to += pieces.depth) {
      const float* const from = pieces.table ? pieces.table[segment * pieces.table_pitch + row]
                                             : pieces.a.data + row * pieces.a.pitch;
      each_vector(pieces.depth, [&](int64_t at, auto count)
                                    INGOT_INLINE { copy(load(from + at, count), to + at, count); });
    }
  }
}

void gather_words(const PanelProduct& pieces, int64_t depth, float* out, int64_t pitch) {
  gather_pieces<float>(pieces, depth, out, pitch,
                       [](Vector words, float* to, auto count)
                           INGOT_INLINE { store(words, to, count); });
}

/// Fetches an equal share of the next panel for each vector's worth of the depth, in each tile.
class PanelFetcher {
 public:
  PanelFetcher(const PanelProduct& product, int64_t width, int64_t tiles)
      : next_(product.upcoming),
        lines_(next_ ? (width * kLanes / kLineFloats + tiles - 1) / tiles : 0) {}

  HWY_INLINE void advance() {
    for (int64_t i = 0; i < lines_; ++i, next_ += kLineFloats) __builtin_prefetch(next_, 0, 2);
  }

 private:
  const float* next_;
  int64_t lines_;
};

/// A `Unit` multiplies up to `kRows` rows by a whole panel of `kWidth` columns, and leaves the sums
/// in memory.
template <class Unit>
void multiply_gathered(const PanelProduct& product, const Destination& destination) {
  const Destination out = destination;
  PanelFetcher fetcher(product, Unit::kWidth, (product.rows + Unit::kRows - 1) / Unit::kRows);
  for (int64_t top = 0; top < product.rows; top += Unit::kRows) {
    const int64_t rows = std::min(Unit::kRows, product.rows - top);
    alignas(64) float sums[Unit::kRows][Unit::kWidth];
    const Rows a{product.a.data + top * product.a.pitch, product.a.pitch};
    Unit::multiply(a, rows, product.panel, product.depth, fetcher, sums);

    each_vector(product.columns, [&](int64_t column, auto count) INGOT_INLINE {
      const Vector bias = load(product.bias + column);
      const Vector scale = Unit::kIsInteger ? load(product.scales + column) : splat(1);
      for (int64_t row = 0; row < rows; ++row) {
        Vector sum = load(&sums[row][column]);
        if constexpr (Unit::kIsInteger) sum = hn::ConvertTo(kFloats, hn::BitCast(kIntegers, sum));
        finish(hn::MulAdd(sum, scale, bias), out, top + row, column, count);
      }
    });
  }
}

template <class Unit>
constexpr Multiplier gathering_multiplier(Multiplier multiplier) {
  multiplier.panel_width = Unit::kWidth;
  multiplier.column_grain = Unit::kWidth;
  multiplier.depth_grain = kLanes;
  multiplier.multiply = multiply_gathered<Unit>;
  return multiplier;
}

}  // namespace ingot::cpu::HWY_NAMESPACE
