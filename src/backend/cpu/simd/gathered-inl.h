// Products whose rows are first gathered into a dense matrix, for instructions that take several
// rows at once, or another type than the input has.
namespace ingot::cpu::HWY_NAMESPACE {

/// Calls `visit(words, position in the row, count)` on each vector of each piece of a row.
template <class Visitor>
HWY_INLINE void each_vector_of_row(const PanelProduct& pieces, int64_t row, const Visitor& visit) {
  for (int64_t segment = 0; segment < pieces.segments; ++segment) {
    const float* const from = pieces.table ? pieces.table[segment * pieces.table_pitch + row]
                                           : pieces.a.data + row * pieces.a.pitch;
    each_vector(pieces.depth, [&](int64_t at, auto count) INGOT_INLINE {
      visit(load(from + at, count), segment * pieces.depth + at, count);
    });
  }
}

/// `copy(words, to, count)` stores a vector of a piece as elements.
template <class Element, class Copy>
HWY_INLINE void gather_pieces(const PanelProduct& given, int64_t depth, float* out, int64_t pitch,
                              const Copy& copy) {
  const PanelProduct pieces = given;
  for (int64_t row = 0; row < pieces.rows; ++row, out += pitch) {
    // The padding is less than a vector.
    store(splat(0), out + depth - kLanes);
    each_vector_of_row(pieces, row, [&](Vector words, int64_t at, auto count) INGOT_INLINE {
      copy(words, reinterpret_cast<Element*>(out) + at, count);
    });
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

/// Calls `visit(a, panel)` for each run of `kWords` of the depth, with the rows from `top` on.
template <int64_t kWords, int64_t kWidth, class Visitor>
HWY_INLINE void each_run(const PanelProduct& product, int64_t top, PanelFetcher& fetcher,
                         const Visitor& visit) {
  const int64_t depth = product.depth, pitch = product.a.pitch;
  const float* panel = product.panel;
  for (int64_t segment = 0; segment < product.segments; ++segment) {
    const float* const piece = product.a.data + top * pitch + segment * product.segment_pitch;
    for (int64_t at = 0; at < depth; at += kWords, panel += kWords * kWidth) {
      visit(Rows{piece + at, pitch}, panel);
      if (at % kLanes == 0) fetcher.advance();
    }
  }
}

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

  /// Four whole vectors at a time, which may be of two rows. Any others go by way of floats.
  template <bool kRoundsTwice, bool kAdds>
  HWY_INLINE void send_bytes(const PanelProduct& product, int64_t rows, const ByteDestination out) {
    constexpr int64_t kVectors = Unit::kWidth / kLanes, kRowsAtOnce = 4 / kVectors;
    const Quantizer<kRoundsTwice, kAdds> quantizer(*out.quantization, out.addend);
    Vector scales[kVectors], biases[kVectors];
    INGOT_UNROLL for (int v = 0; v < kVectors; ++v) {
      scales[v] = load(product.scales + v * kLanes);
      biases[v] = load(product.bias + v * kLanes);
    }
    const int64_t whole = product.columns == Unit::kWidth ? rows / kRowsAtOnce * kRowsAtOnce : 0;
    for (int64_t top = 0; top < whole; top += kRowsAtOnce) {
      Words words[4];
      INGOT_UNROLL for (int i = 0; i < 4; ++i) {
        const int64_t row = top + i / kVectors, v = i % kVectors;
        words[i] = quantizer(result(&values[row][v * kLanes], scales[v], biases[v]), row,
                             v * kLanes, Whole{});
      }
      alignas(64) uint8_t bytes[kRowsAtOnce][Unit::kWidth];
      store_bytes(words, bytes[0]);
      INGOT_UNROLL for (int i = 0; i < kRowsAtOnce; ++i)
          std::memcpy(out.data + (top + i) * out.pitch, bytes[i], Unit::kWidth);
    }
    if (whole == rows) return;
    for (int64_t row = whole; row < rows; ++row) {
      INGOT_UNROLL for (int v = 0; v < kVectors; ++v)
          store(result(&values[row][v * kLanes], scales[v], biases[v]), &values[row][v * kLanes]);
    }
    const ByteDestination rest = out.from(whole, 0);
    quantize(*out.quantization, {values[whole], Unit::kWidth}, rest.addend, rows - whole,
             product.columns, rest.data, rest.pitch);
  }
};

/// A `Unit` multiplies up to `kRows` rows by a whole panel of `kWidth` columns. It calls
/// `meanwhile` before it stores the sums, so a unit that works by itself need not be waited for.
/// `send(sums, top, rows)` takes them on.
template <class Unit, class Send>
HWY_INLINE void multiply_in_units(const PanelProduct& product, const Send& send) {
  PanelFetcher fetcher(product, Unit::kWidth, (product.rows + Unit::kRows - 1) / Unit::kRows);
  UnitSums<Unit> sums;
  int64_t top = 0;
  for (; top < product.rows; top += Unit::kRows) {
    const auto meanwhile = [&]() INGOT_INLINE {
      if (top > 0) send(sums, top - Unit::kRows, Unit::kRows);
    };
    Unit::multiply(product, top, fetcher, meanwhile, sums.values);
  }
  top -= Unit::kRows;
  send(sums, top, product.rows - top);
}

template <class Unit>
void multiply_gathered(const PanelProduct& product, const Destination& out) {
  multiply_in_units<Unit>(product,
                          [&](UnitSums<Unit>& sums, int64_t top, int64_t rows)
                              INGOT_INLINE { sums.send(product, rows, out.from_row(top)); });
}

template <class Unit, bool kRoundsTwice, bool kAdds>
void multiply_and_quantize(const PanelProduct& product, const ByteDestination& out) {
  multiply_in_units<Unit>(
      product, [&](UnitSums<Unit>& sums, int64_t top, int64_t rows) INGOT_INLINE {
        sums.template send_bytes<kRoundsTwice, kAdds>(product, rows, out.from(top, 0));
      });
}

template <class Unit>
void multiply_to_bytes(const PanelProduct& product, const ByteDestination& out) {
  static constexpr std::array kLoops = {
      multiply_and_quantize<Unit, false, false>, multiply_and_quantize<Unit, false, true>,
      multiply_and_quantize<Unit, true, false>, multiply_and_quantize<Unit, true, true>};
  kLoops[2 * out.quantization->first.has_value() + (out.addend.data != nullptr)](product, out);
}

template <class Unit>
constexpr Multiplier gathering_multiplier(Multiplier multiplier) {
  multiplier.panel_width = Unit::kWidth;
  multiplier.column_grain = Unit::kWidth;
  multiplier.depth_grain = kLanes;
  multiplier.gather_only_copies = Unit::kIsInteger;
  multiplier.result_cycles = multiplier.gather_cycles = 0.1;
  // A block leaves room in its region for a cache line of bytes.
  multiplier.block_rows = {32, 64, 96};
  multiplier.multiply = multiply_gathered<Unit>;
  if constexpr (Unit::kIsInteger) multiplier.multiply_to_bytes = multiply_to_bytes<Unit>;
  return multiplier;
}

}  // namespace ingot::cpu::HWY_NAMESPACE
