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

/// The sums that a `Unit` leaves in memory.
template <class Unit>
struct alignas(64) UnitSums {
  float values[Unit::kRows][Unit::kWidth];

  static HWY_INLINE Vector result(const float* sum, Vector scale, Vector bias) {
    if constexpr (!Unit::kIsInteger) return load(sum) + bias;
    return hn::MulAdd(hn::ConvertTo(kFloats, hn::BitCast(kIntegers, load(sum))), scale, bias);
  }

  HWY_INLINE void send(const PanelProduct& product, int64_t rows, const Destination out) const {
    const bool is_bare = out.addend_count == 0 && out.low == -kInfinity && out.high == kInfinity;
    each_vector(product.columns, [&](int64_t column, auto count) INGOT_INLINE {
      const Vector bias = load(product.bias + column);
      const Vector scale = Unit::kIsInteger ? load(product.scales + column) : bias;
      if (is_bare) {
        _Pragma("GCC unroll 4") for (int64_t row = 0; row < rows; ++row) store(
            result(&values[row][column], scale, bias), out.data + row * out.pitch + column, count);
      } else {
        for (int64_t row = 0; row < rows; ++row)
          finish(result(&values[row][column], scale, bias), out, row, column, count);
      }
    });
  }
};

/// A `Unit` multiplies up to `kRows` rows by a whole panel of `kWidth` columns. It calls
/// `meanwhile` before it stores the sums, so a unit that works by itself need not be waited for.
template <class Unit>
void multiply_gathered(const PanelProduct& product, const Destination& out) {
  PanelFetcher fetcher(product, Unit::kWidth, (product.rows + Unit::kRows - 1) / Unit::kRows);
  UnitSums<Unit> sums;
  int64_t top = 0;
  for (; top < product.rows; top += Unit::kRows) {
    const Rows a{product.a.data + top * product.a.pitch, product.a.pitch};
    const auto meanwhile = [&]() INGOT_INLINE {
      if (top > 0) sums.send(product, Unit::kRows, out.from_row(top - Unit::kRows));
    };
    Unit::multiply(a, product.rows - top, product.panel, product.depth, fetcher, meanwhile,
                   sums.values);
  }
  top -= Unit::kRows;
  sums.send(product, product.rows - top, out.from_row(top));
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
