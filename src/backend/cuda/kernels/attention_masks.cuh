// What attention adds to its scores. A lane has one of these for each of its two queries. `add` is
// for two neighbouring keys, of which `count` exist, in block `block` of 8 keys of a tile.
#pragma once

#include "matrix.cuh"

struct NoMask {
  template <int kTileKeys>
  struct OfQuery {
    OfQuery() = default;
    OfQuery(const StepArguments&, const AttentionArguments&, Count) {}
    void add(const StepArguments&, int, unsigned, int, float*) const {}
  };
};

/// A query sees only the keys whose numbers exceed its own by `Lowest` to `Highest`, as in causal
/// order. Nothing is added to those.
template <class Lowest, class Highest>
struct BandMask : NoMask {
  static int first_key(const StepArguments& step, int query) { return query + Lowest::value(step); }
  static int last_key(const StepArguments& step, int query) { return query + Highest::value(step); }
};

template <class Mask>
constexpr bool kIsBand = false;
template <class Lowest, class Highest>
constexpr bool kIsBand<BandMask<Lowest, Highest>> = true;

/// A number for each query and key. `View` is the fourth input's matrix.
template <class View>
struct FullMask {
  template <int kTileKeys>
  struct OfQuery {
    Count line;

    OfQuery() = default;
    OfQuery(const StepArguments&, const AttentionArguments&, Count line) : line(line) {}
    void add(const StepArguments& step, int, unsigned key, int count, float* pair) const {
      const auto mask = View::template load<2>(step, step.inputs[3], line, key, count);
      UNROLLED_FOR (int i = 0; i < 2; ++i) pair[i] += mask[i];
    }
  };
};

/// One that is the same for all the queries of a head. It marks padding, so most of it is zeros.
template <class View, class Keys>
struct KeyMask : FullMask<View> {
  static constexpr int kMostTiles = 32;

  /// A bit for each of the first tiles, which is set if it has only zeros. The whole warp calls it.
  template <int kTileKeys>
  static unsigned tiles_of_zeros(const StepArguments& step, Count line) {
    const int keys = Keys::value(step);
    const int tiles = min(ceil_div(keys, kTileKeys), kMostTiles);
    unsigned with_others = 0;
#pragma unroll 4
    for (int tile = 0; tile < tiles; ++tile)
      UNROLLED_FOR (int first = 0; first < kTileKeys; first += 32) {
        const int in_tile = min(first + static_cast<int>(threadIdx.x % 32), kTileKeys - 1);
        const int key = min(tile * kTileKeys + in_tile, keys - 1);
        const bool is_zero = View::template load<1>(step, step.inputs[3], line, key, 1)[0] == 0;
        with_others |= (is_zero ? 0u : 1u) << tile;
      }
    UNROLLED_FOR (int distance = 1; distance < 32; distance *= 2)
      with_others |= __shfl_xor_sync(~0u, with_others, distance);
    return ~with_others;
  }
};

template <class Mask>
constexpr bool kIsOfKeys = false;
template <class View, class Keys>
constexpr bool kIsOfKeys<KeyMask<View, Keys>> = true;

/// The keys are a grid of `Width` columns. Each query has a number for each row, and one for each
/// column, as in decomposed relative positions.
template <class ByRow, class ByColumn, class Width>
struct GridMask {
  template <int kTileKeys>
  struct OfQuery {
    static constexpr int kWidth = Width::value_or(1);
    /// If every tile meets the same columns, their numbers stay in registers.
    static constexpr bool kHoldsColumns =
        kWidth % 8 == 0 && kWidth <= 64 && kTileKeys % kWidth == 0;
    static constexpr int kHeld = kHoldsColumns ? kWidth / 8 : 1;
    using Pair = Packet<typename ByColumn::Type, 2>;

    const typename ByRow::Type* rows;
    const typename ByColumn::Type* columns;
    Pair held[kHeld];

    OfQuery() = default;
    OfQuery(const StepArguments& step, const AttentionArguments& extra, Count line)
        : rows(static_cast<const typename ByRow::Type*>(step.inputs[3]) +
               ByRow::offset(step, line, 0)),
          columns(static_cast<const typename ByColumn::Type*>(extra.by_column) +
                  ByColumn::offset(step, line, 0)) {
      if constexpr (kHoldsColumns)
        UNROLLED_FOR (int block = 0; block < kHeld; ++block)
          held[block] = pair_at(step, block * 8 + threadIdx.x % 4 * 2);
    }

    void add(const StepArguments& step, int block, unsigned key, int count, float* pair) const {
      if constexpr (Width::is_multiple_of(2)) {
        // The two keys are in one row, and those of all lanes are if the columns are held.
        const unsigned in_row = kHoldsColumns ? key / kTileKeys * kTileKeys + block * 8 : key;
        const float of_row = row_at(step, count > 0 ? in_row : 0);
        const Pair of_columns =
            kHoldsColumns ? held[block % kHeld] : pair_at(step, Width::remainder(key, step));
        UNROLLED_FOR (int i = 0; i < 2; ++i) pair[i] += of_row + of_columns[i];
      } else {
        UNROLLED_FOR (int i = 0; i < 2; ++i) {
          const unsigned own = i < count ? key + i : 0;
          const Index column = Width::remainder(own, step) * ByColumn::ColumnStride::value(step);
          pair[i] += row_at(step, own) + widen(columns[column]);
        }
      }
    }

   private:
    float row_at(const StepArguments& step, unsigned key) const {
      return widen(
          rows[static_cast<Index>(Width::divide(key, step)) * ByRow::ColumnStride::value(step)]);
    }
    Pair pair_at(const StepArguments& step, Index column) const {
      return ByColumn::template load_at<2>(
          step, columns + column * ByColumn::ColumnStride::value(step), 2);
    }
  };
};
