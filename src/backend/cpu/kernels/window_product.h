#pragma once

#include "backend/cpu/kernels/packed_filter.h"

namespace ingot::cpu {

/// A convolution's input as words of 32 bits, and what those are outside the image.
Image words_of(const Step& step);
float padding_word(const Step& step);

/// How a convolution's window is read: as `count` pieces, each `depth` contiguous floats.
struct Segments {
  explicit Segments(const Step& step);

  /// The input is the matrix, and needs no table.
  bool is_pointwise;
  /// A piece is a whole row of the window, not one tap.
  bool joins_columns;
  int64_t count;
  int64_t depth;
  /// The most pixels whose windows fit in a table.
  int64_t most_pixels;
};

/// An odd number of cache lines, or a tile's rows would fall into few sets of the cache.
inline int64_t gathered_pitch(const Multiplier& multiplier, int64_t depth) {
  const int64_t notes = multiplier.note_words ? multiplier.note_words(depth) : 0;
  return round_up(depth + notes, kLineFloats) | kLineFloats;
}

/// The workspace that a thread needs for a block of rows.
inline int64_t gathered_words(const Multiplier& multiplier, int64_t depth, int64_t rows) {
  if (!multiplier.gather) return 0;
  return round_up(rows, multiplier.tile_rows) * gathered_pitch(multiplier, depth);
}

/// Keeps a multiplier ready on this thread.
class MultiplierScope {
 public:
  explicit MultiplierScope(const Multiplier& multiplier) : end_(multiplier.end) {
    if (multiplier.begin) multiplier.begin();
  }
  ~MultiplierScope() {
    if (end_) end_();
  }
  MultiplierScope(const MultiplierScope&) = delete;
  MultiplierScope& operator=(const MultiplierScope&) = delete;

 private:
  void (*end_)();
};

/// A convolution as a matrix product: a row for each output pixel, times panels of packed weights.
/// A table points at the input under each tap, or at a pixel of padding, and the rows are built
/// only for a multiplier that gathers. Bytes go four channels to a word.
class WindowProduct {
 public:
  /// The windows of one block of pixels in one group. A thread keeps it on its stack from one call
  /// to the next.
  struct Table {
    static constexpr int64_t kPointers = kMostWindowPieces * PanelProduct::kTileRows;
    static constexpr int64_t kPatchFloats = 8192;

    /// If the multiplier gathers, `gathered_pitch` words for each row of whole tiles.
    float* gathered = nullptr;
    int64_t pixel = -1;
    int64_t pixels = 0;
    int64_t group = 0;
    const float* pointers[kPointers];
    /// Padded copies of the pieces that cross an edge.
    float patches[kPatchFloats];
  };

  /// The panels in [first, end), and the one that will be wanted after them.
  struct Panels {
    int64_t first;
    int64_t end;
    int64_t next;
  };

  /// Stand-ins for the convolution's own, from the first panel's first column on.
  struct Scaling {
    const float* scales;
    const float* bias;
  };

  /// The multiplier must outlive it.
  WindowProduct(Machine& machine, const Step& step, const Multiplier& multiplier);

  int64_t most_pixels() const { return segments_.most_pixels; }

  /// The part of the output that `multiply` makes.
  Region region(int64_t pixel, int64_t pixels, const Panels& panels) const;
  /// A `ByteDestination` needs `Multiplier::multiply_to_bytes`.
  void multiply(const Addresses& addresses, int64_t pixel, int64_t pixels, const Panels& panels,
                Table& table, const std::variant<Destination, ByteDestination>& out,
                const Scaling* scaling = nullptr) const;

 private:
  /// Makes the windows of some pixels, in one group, the left-hand factor of a product.
  PanelProduct windows(const Addresses& addresses, int64_t pixel, int64_t pixels, int64_t group,
                       Table& table) const;
  void fill(Table& table, const float* input) const;
  void point_along_row(const float* line, int64_t left, int64_t count, const float** pointers,
                       float*& patch) const;

  const Multiplier& multiplier_;
  Window2d window_;
  Image input_;
  Image output_;
  Matrix input_pixels_;
  Segments segments_;
  int64_t depth_;
  int64_t gathered_pitch_;
  std::vector<float> padding_;
  PackedFilter filter_;
};

}  // namespace ingot::cpu
