// The matrix product. A tile of sums lives in registers; each step of the depth loads a row of the
// panel, and multiplies it by one broadcast element of each row of A. So A needs no packing.
namespace ingot::cpu::HWY_NAMESPACE {

/// The sums, a row of the panel and an element of A must all fit: 6 x 2 + 2 + 1 of 16, or 6 x 4 + 4
/// + 1 of 32.
constexpr int kTileVectors = (kRegisters - 1) / (PanelProduct::kTileRows + 1);

/// A walk through memory that is about to be needed, a little at a time.
struct Prefetcher {
  uintptr_t address, step;

  HWY_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += step;
  }
};

/// It need not be a float.
HWY_INLINE Vector splat_word(const float* from) {
  float word;
  std::memcpy(&word, from, sizeof(word));
  return splat(word);
}

/// A round of the depth loop. It fetches up to half as much of the next panel as it uses of this
/// one.
template <class Arithmetic>
struct Round {
  static constexpr int kWords =
      Arithmetic::kIsInteger ? 2 * Arithmetic::kWordsAtOnce / Arithmetic::kParts : 4;
  static constexpr uint32_t kFloats = kWords * Arithmetic::kParts * kTileVectors * kLanes;
  static constexpr int kFetches = std::max<int>(kFloats / kLineFloats / 2, 1);
};

template <class Arithmetic, int kRows, int kVectors>
struct Tile {
  static constexpr int64_t kWidth = kVectors * kLanes, kPanelStep = kWidth * Arithmetic::kParts;
  static constexpr int kUnroll = Round<Arithmetic>::kWords;

  Vector sums[kRows][kVectors];

  template <class Body>
  HWY_INLINE void each_sum(const Body& body) {
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
      INGOT_UNROLL for (int v = 0; v < kVectors; ++v) body(sums[row][v], row, v * kLanes);
    }
  }

  HWY_INLINE void add_products(const float* const (&a)[kRows], int64_t at, const float* panel) {
    INGOT_UNROLL for (int part = 0; part < Arithmetic::kParts; ++part) {
      // Loading each word again is cheaper than finding six more registers to keep them in.
      if constexpr (Arithmetic::kParts > 1) asm volatile("" : "+r"(at));
      Vector b[kVectors];
      INGOT_UNROLL for (int v = 0; v < kVectors; ++v) b[v] =
          load(panel + part * kWidth + v * kLanes);
      INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
        if constexpr (kVectors == 1 && !Arithmetic::kIsInteger) {
          add_product(sums[row][0], a[row] + at, b[0]);
          continue;
        }
        const Vector element = Arithmetic::part_of(splat_word(a[row] + at), part);
        constexpr bool kHasTail = requires { Arithmetic::accumulate_tail; };
        INGOT_UNROLL for (int v = 0; v < kVectors - kHasTail; ++v)
            Arithmetic::accumulate(sums[row][v], element, b[v]);
        if constexpr (kHasTail)
          Arithmetic::accumulate_tail(sums[row][kVectors - 1], element, b[kVectors - 1]);
      }
    }
  }

  HWY_INLINE void add_products_of_two(const float* const (&a)[kRows], int64_t at,
                                      const float* panel) {
    Vector b[kVectors][2];
    INGOT_UNROLL for (int v = 0; v < kVectors; ++v) {
      b[v][0] = load(panel + v * kLanes);
      b[v][1] = load(panel + kWidth + v * kLanes);
    }
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
      const Vector words[] = {splat_word(a[row] + at), splat_word(a[row] + at + 1)};
      INGOT_UNROLL for (int v = 0; v < kVectors; ++v)
          Arithmetic::accumulate_two(sums[row][v], words, b[v]);
    }
  }

  /// Those of one piece. Gives the lists of the next.
  HWY_INLINE const ExcessRow* add_excess(const float* const (&a)[kRows], const ExcessRow* excess) {
    INGOT_UNROLL for (int v = 0; v < kVectors; ++v, ++excess) {
      for (; excess->word != ExcessRow::kEndOfList; ++excess) {
        const Vector b = load(reinterpret_cast<const float*>(excess->weights));
        INGOT_UNROLL for (int row = 0; row < kRows; ++row)
            Arithmetic::accumulate(sums[row][v], splat_word(a[row] + excess->word), b);
      }
    }
    return excess;
  }

  HWY_INLINE void add_excess_words(const float* const (&a)[kRows], const PanelProduct& product) {
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
      for (const float* word = a[row] + product.depth + kLanes;; word += ExcessWord::kWords) {
        int32_t position;
        std::memcpy(&position, word, sizeof(position));
        if (HWY_LIKELY(position == ExcessWord::kEndOfList)) break;
        const float* const b = product.panel + position * kWidth;
        INGOT_UNROLL for (int v = 0; v < kVectors; ++v)
            Arithmetic::accumulate(sums[row][v], splat_word(word + 1), load(b + v * kLanes));
      }
    }
  }

  HWY_INLINE void accumulate(const PanelProduct& product, int64_t first_row, Prefetcher& upcoming) {
    const float* panel = product.panel;
    [[maybe_unused]] const ExcessRow* excess = product.excess;
    const int64_t stride = Arithmetic::kIsInteger ? 1 : product.stride;
    for (int64_t segment = 0; segment < product.segments; ++segment) {
      const float* a[kRows];
      if (product.table) {
        INGOT_UNROLL for (int row = 0; row < kRows; ++row) a[row] =
            product.table[segment * product.table_pitch + first_row + row];
      } else {
        INGOT_UNROLL for (int row = 0; row < kRows; ++row) a[row] =
            product.a.data + (first_row + row) * product.a.pitch;
      }
      const float* const unrolled_end = panel + (product.depth & -kUnroll) * kPanelStep;
      const float* const end = panel + product.depth * kPanelStep;
      int64_t at = 0;
      if (stride == 1)
        for (; panel != unrolled_end; at += kUnroll, panel += kUnroll * kPanelStep) {
          INGOT_UNROLL for (int i = 0; i < kUnroll; i += Arithmetic::kWordsAtOnce) {
            if constexpr (Arithmetic::kWordsAtOnce == 2)
              add_products_of_two(a, at + i, panel + i * kPanelStep);
            else
              add_products(a, at + i, panel + i * kPanelStep);
          }
          INGOT_UNROLL for (int i = 0; i < Round<Arithmetic>::kFetches; ++i) upcoming.advance();
        }
      if constexpr (kUnroll > 1)
        for (; panel != end; at += stride, panel += kPanelStep) add_products(a, at, panel);
      if constexpr (Arithmetic::kPacking == Packing::tame_quads) excess = add_excess(a, excess);
      if constexpr (Arithmetic::kHasExcessWords) add_excess_words(a, product);
    }
  }

  static HWY_INLINE void prefetch_rows(const float* first, int64_t pitch) {
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
      INGOT_UNROLL for (int64_t column = 0; column < kWidth; column += kLineFloats)
          __builtin_prefetch(first + row * pitch + column);
    }
  }

  /// The last vector of a row has `last` lanes.
  template <class Count>
  HWY_INLINE void send(const Destination& out, int64_t first_row, Count last) {
    constexpr int64_t kLastColumn = kWidth - kLanes;
    for (int i = 0; i < out.addend_count; ++i) {
      const int64_t pitch = out.addends[i].pitch;
      const float* addend = out.addends[i].data + first_row * pitch;
      each_sum([&](Vector& sum, int row, int64_t column) INGOT_INLINE {
        const float* const from = addend + row * pitch + column;
        sum += column == kLastColumn ? load(from, last) : load(from);
      });
    }
    const float low = out.low, high = out.high;
    const int64_t pitch = out.pitch;
    float* const first = out.data + first_row * pitch;
    if (low != -kInfinity)
      each_sum([&](Vector& sum, int, int64_t) INGOT_INLINE { sum = at_least(sum, splat(low)); });
    if (high != kInfinity)
      each_sum([&](Vector& sum, int, int64_t) INGOT_INLINE { sum = at_most(sum, splat(high)); });
    each_sum([&](Vector& sum, int row, int64_t column) INGOT_INLINE {
      if (column == kLastColumn)
        store(sum, first + row * pitch + column, last);
      else
        store(sum, first + row * pitch + column);
    });
  }

  /// Rows [first_row, end_row), a tile at a time. Gives how far the prefetcher got.
  static uintptr_t run(const PanelProduct& product, const Destination& out, int64_t first_row,
                       int64_t end_row, Prefetcher upcoming) {
    static constexpr float kNoBias[kWidth] = {};
    const float* const bias = product.bias ? product.bias : kNoBias;
    for (int64_t top = first_row; top < end_row; top += kRows) {
      prefetch_rows(out.data + top * out.pitch, out.pitch);
      for (int i = 0; i < out.addend_count; ++i)
        prefetch_rows(out.addends[i].data + top * out.addends[i].pitch, out.addends[i].pitch);

      Tile tile{};
      tile.each_sum([&](Vector& sum, int, int64_t column) INGOT_INLINE {
        sum = Arithmetic::kIsInteger ? splat(0) : load(bias + column);
      });
      tile.accumulate(product, top, upcoming);
      if constexpr (Arithmetic::kIsInteger && !Arithmetic::kIsRaw)
        tile.each_sum([&](Vector& sum, int, int64_t column) INGOT_INLINE {
          sum = hn::MulAdd(hn::ConvertTo(kFloats, hn::BitCast(kIntegers, sum)),
                           load(product.scales + column), load(bias + column));
        });

      if (kLanes == 1 || Arithmetic::kIsRaw || product.columns == kWidth)
        tile.send(out, top, Whole{});
      else
        tile.send(out, top, product.columns - (kWidth - kLanes));
    }
    return upcoming.address;
  }
};

/// One row through a whole panel is bound by memory, and a core reads several streams faster than
/// one: 24 GB/s against 17 on Zen 3. So the depth is cut into four parts, which go side by side.
void multiply_row(const PanelProduct& product, const Destination& out) {
  constexpr int kStreams = 4;
  constexpr int64_t kWidth = kTileVectors * kLanes;
  Vector sums[kStreams][kTileVectors];
  auto add_products = [&](int stream, int64_t at) INGOT_INLINE {
    const Vector element = splat(product.a.data[at]);
    INGOT_UNROLL for (int v = 0; v < kTileVectors; ++v)
        add_product(sums[stream][v], element, load(product.panel + at * kWidth + v * kLanes));
  };
  INGOT_UNROLL for (int stream = 0; stream < kStreams; ++stream) {
    INGOT_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[stream][v] =
        stream == 0 && product.bias ? load(product.bias + v * kLanes) : splat(0);
  }
  const int64_t part = product.depth / kStreams;
  for (int64_t at = 0; at < part; ++at) {
    INGOT_UNROLL for (int stream = 0; stream < kStreams; ++stream)
        add_products(stream, stream * part + at);
  }
  for (int64_t at = kStreams * part; at < product.depth; ++at) add_products(0, at);
  INGOT_UNROLL for (int v = 0; v < kTileVectors; ++v)
      finish((sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]), out, 0, v * kLanes, Whole{});
}

template <class Arithmetic, size_t... kShapes>
constexpr auto tile_functions(std::index_sequence<kShapes...>) {
  return std::array{&Tile < Arithmetic, kShapes / kTileVectors + 1,
                    Arithmetic::kIsRaw ? kTileVectors : kShapes % kTileVectors + 1 > ::run...};
}

template <class Arithmetic>
void multiply(const PanelProduct& product, const Destination& out) {
  if (!Arithmetic::kIsInteger && product.rows == 1 && product.columns == kTileVectors * kLanes &&
      !product.table && product.stride == 1)
    return multiply_row(product, out);
#if HWY_TARGET == HWY_AVX3
  if constexpr (std::is_same_v<Arithmetic, FloatArithmetic>)
    if (product.columns > kLanes && (product.columns - 1) % kLanes < kLanes / 2)
      return multiply<ShortTailArithmetic>(product, out);
#endif

  constexpr uint32_t kRows = Arithmetic::kTileRows;
  static constexpr auto kTiles =
      tile_functions<Arithmetic>(std::make_index_sequence<kRows * kTileVectors>());
  const auto rows = static_cast<uint32_t>(product.rows);
  const uint32_t tiles = (rows + kRows - 1) / kRows,
                 vectors = (product.columns + kLanes - 1) / kLanes;

  // The fetches are spread evenly over all the tiles.
  constexpr uint32_t kRoundBytes = Round<Arithmetic>::kFloats * sizeof(float);
  const uint32_t fetches = tiles * Round<Arithmetic>::kFetches,
                 step = std::min((kRoundBytes + fetches - 1) / fetches, 64u);
  Prefetcher upcoming{
      reinterpret_cast<uintptr_t>(product.upcoming ? product.upcoming : product.panel),
      product.upcoming ? step : 0};

  // A tile of few rows waits on the latency of its sums, so 13 rows are 5 + 4 + 4 and not 6 + 6
  // + 1.
  const uint32_t height = rows / tiles, tall_rows = rows % tiles * (height + 1);
  auto tile_of = [&](uint32_t tile_rows) {
    return kTiles[(tile_rows - 1) * kTileVectors + vectors - 1];
  };
  if (tall_rows > 0) upcoming.address = tile_of(height + 1)(product, out, 0, tall_rows, upcoming);
  tile_of(height)(product, out, tall_rows, rows, upcoming);
}

template <class Arithmetic>
constexpr Multiplier multiplier_in_place(double cycles, std::string_view name = "gemm") {
  return {.name = name,
          .packing = Arithmetic::kPacking,
          .panel_width = kTileVectors * kLanes,
          .column_grain = kLanes,
          .cycles = cycles,
          .multiply = multiply<Arithmetic>};
}

}  // namespace ingot::cpu::HWY_NAMESPACE
