#pragma once

#include <string_view>

#include "backend/cpu/simd/rows.h"

// The ways in which processors multiply matrices.
namespace ingot::cpu {

/// How a panel holds its weights. Unless it says otherwise, it is [run][column][weight of the run],
/// where a run is of neighbours along the depth.
enum class Packing {
  /// Runs of one float32.
  floats,
  /// Float32 for the products of paired-inl.h, as `PairedLines` describes.
  paired_lines,
  /// Runs of one float16.
  halves,
  /// Runs of two bfloat16.
  brain_pairs,
  /// Runs of four int8.
  quads,
  /// The same, where no pair times any unsigned bytes can overflow 16 bits. The second weight of a
  /// pair that could is in an `ExcessRow` instead.
  tame_quads,
  /// As `quads`, with `PanelProduct::limits`.
  limited_quads,
  /// Two rows for each word of A: 16-bit weights for its bytes 0 and 2, then for bytes 1 and 3.
  widened_quads,
  /// Runs of eight int8.
  octets,
};

/// A panel as [part of the depth][tile of columns][line][column of the tile][weight of the line].
struct PairedLines {
  /// Of a tile, in columns and in rows of A.
  static constexpr int64_t kSide = 4;
  /// A part of a tile's weights stays in the first-level cache while rows of A stream by.
  static constexpr int64_t kLongestPart = 768;

  /// Of all parts but the last. It is of whole triples of lines.
  static constexpr int64_t part_length(int64_t depth) {
    constexpr int64_t kTriple = 3 * kLineFloats;
    const int64_t parts = (depth + kLongestPart - 1) / kLongestPart;
    return (depth + parts * kTriple - 1) / (parts * kTriple) * kTriple;
  }
};

/// A further row of one vector of a panel's columns.
struct ExcessRow {
  static constexpr int64_t kColumns = 8;
  static constexpr int32_t kEndOfList = -1;

  /// Which word of A's piece it multiplies.
  int32_t word = kEndOfList;
  int8_t weights[kColumns][4] = {};
};

/// bias + A B, for one panel of B: at most `Multiplier::panel_width` columns. The elements of A are
/// words of 32 bits: a float, or four bytes.
struct PanelProduct {
  /// The height of the register tile.
  static constexpr int64_t kTileRows = 6;

  int64_t rows = 0, columns = 0;
  /// A row of A is `segments` pieces of `depth` elements, and the elements of a piece are `stride`
  /// apart.
  int64_t depth = 0, segments = 1, stride = 1;
  /// Where each piece begins: at `table[segment * table_pitch + row]`, or without a table, at a row
  /// of `a`. There the pieces of a multiplier that gathers are `segment_pitch` apart.
  Rows a;
  int64_t segment_pitch = 0;
  const float* const* table = nullptr;
  int64_t table_pitch = 0;
  /// B, row by row. Its rows and the bias, which may be null, are padded to whole vectors.
  const float* panel = nullptr;
  const float* bias = nullptr;
  /// The panel that comes next, if it may be far away in memory. It is fetched meanwhile.
  const float* upcoming = nullptr;
  /// For integers and paired floats, what each column's sum is multiplied by; padded like the bias.
  const float* scales = nullptr;
  /// For paired floats: what each element of a row of A is multiplied by, with a spare vector at
  /// the end, and the sum of the products of each column's pairs.
  const float* balance = nullptr;
  const float* surplus = nullptr;
  /// For `Packing::limited_quads`: two 16-bit numbers for each word of the depth, and a spare
  /// vector. Take the same pair of bytes of an even word of A and of the next. If the mean of those
  /// four squares is within that pair's limit, their products with any column add up within 16
  /// bits.
  const float* limits = nullptr;
  /// For `Packing::tame_quads`: a list for each piece and, within that, each vector of columns.
  const ExcessRow* excess = nullptr;
};

/// An instruction for products, and the form in which it wants its factors.
struct Multiplier {
  /// It begins the names of tactics.
  std::string_view name = "gemm";
  Packing packing = Packing::floats;
  int64_t panel_width = 0;
  /// Panels are padded with zeros to multiples of these; the depth is in words.
  int64_t column_grain = 0, depth_grain = 1;
  /// Rows are best given in multiples of this.
  int64_t tile_rows = PanelProduct::kTileRows;
  /// Roughly, for a word of A times a vector of columns.
  double cycles = 0.5;
  /// Likewise, what is spent on each result, and on gathering each word of A.
  double result_cycles = 0, gather_cycles = 0;
  /// The sizes of blocks that are worth a try.
  std::array<int64_t, 3> block_rows = {48, 96, 384};

  void (*multiply)(const PanelProduct& product, const Destination& out) = nullptr;
  /// If there is this, it quantises some results while it multiplies the next.
  void (*multiply_to_bytes)(const PanelProduct& product, const ByteDestination& out) = nullptr;
  /// If there is this, A must first go through it. It joins the pieces of each row in the panel's
  /// type, and fills the `depth` words with zeros. `multiply` then reads whole tiles of those rows.
  void (*gather)(const PanelProduct& pieces, int64_t depth, float* out, int64_t pitch) = nullptr;
  /// Whether `gather` only copies, so that rows which are dense and whole need not go through it.
  bool gather_only_copies = false;
  /// If there is this, it gives how many words `gather` may write after a row, for `multiply`.
  int64_t (*note_words)(int64_t depth) = nullptr;
  /// If there are these, a thread calls them before and after its products.
  void (*begin)() = nullptr;
  void (*end)() = nullptr;
};

}  // namespace ingot::cpu
