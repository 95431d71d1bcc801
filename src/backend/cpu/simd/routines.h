#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "backend/cpu/simd/multiplier.h"

// The inner loops of the CPU kernels, compiled once for each instruction set. They work on rows of
// contiguous floats, touch nothing beyond the columns that they are given, and know nothing of
// steps or threads.
namespace ingot::cpu {

using ByteTable = std::array<uint8_t, 256>;

/// Some pixels of one output row of a depthwise convolution.
struct DepthwiseRow {
  static constexpr int64_t kMostChannels = 768;
  /// Pixels are computed this many at a time: eight sums keep two multipliers with a latency of
  /// four busy.
  static constexpr int64_t kRunPixels = 8;

  int64_t pixels = 0, channels = 0;
  /// Pixel 0 of the first input row that the window meets.
  const void* input = nullptr;
  int64_t rows = 0, row_pitch = 0, width = 0, pixel_pitch = 0;
  /// Absent for floats; for bytes, as in `ByteRows`. Those are read less the padding's value.
  std::optional<int32_t> sign;
  /// A pixel of the padding: `kMostChannels` equal elements.
  const void* padding = nullptr;
  /// Where the first window begins; negative in the padding.
  int64_t x = 0;
  int64_t size = 0, stride = 1, dilation = 1;
  /// [vector of channels][tap][lane], from the first tap of the first row met. These and the bias
  /// are padded.
  const float* weights = nullptr;
  const float* bias = nullptr;
  /// In the whole window.
  int64_t taps = 0;
  /// If above 1, so many neighbouring channels all make each other, and a tap has a vector of
  /// weights for each of them. It divides the lanes.
  int64_t group = 1;
};

/// Neighbouring pixels of a convolution with few output channels, each of which is a dot product of
/// its window and its weights. A window is some rows of some pieces of `depth` contiguous floats.
struct WindowDots {
  /// Where the first piece begins, and how far it is to the next of each kind.
  struct Walk {
    const float* data = nullptr;
    int64_t piece_step = 0, row_step = 0;
    /// To the next pixel's window, or to the next output's weights.
    int64_t step = 0;
  };

  int64_t pixels = 0, outputs = 0;
  int64_t rows = 0, pieces = 0, depth = 0;
  Walk input, weights;
  const float* bias = nullptr;
};

/// Rows that are each a weighted sum of others. Some input lines are blended alike for all rows,
/// and along them each row has `taps` positions of its own.
struct RowBlend {
  int64_t rows = 0, columns = 0;
  int64_t line_count = 0;
  const float* const* lines = nullptr;
  const float* line_weights = nullptr;
  int64_t taps = 1, pitch = 0;
  /// [row][tap]. A row whose first is negative is all `fill`, as all are if this is null. Any other
  /// negative one means 0.
  const int32_t* positions = nullptr;
  /// Like the positions. Unused if there is one tap.
  const float* weights = nullptr;
  float fill = 0;
};

/// The part of a pooling window that is inside the image.
struct PoolWindow {
  const void* first = nullptr;
  int64_t rows = 0, row_step = 0, columns = 0, column_step = 0;
  /// Absent for floats; for bytes, as in `ByteRows`.
  std::optional<int32_t> sign;
};

/// The elementwise operations. They are the functions of an Expression, and some common
/// combinations.
enum class Operation {
  copy,
  is_nonzero,
  round_to_half,
  saturate_int8,
  saturate_uint8,
  neg,
  abs,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  log,
  erf,
  tanh,
  sigmoid,
  softplus,
  sin,
  cos,
  silu,
  gelu,
  add,
  sub,
  mul,
  div,
  pow,
  min,
  max,
  less,
  less_equal,
  equal,
  /// a < 0 ? a * b : a
  leaky,
  select,
  sub_mul,
  /// min(max(a, b), c), for bounds that are not NaN
  clamp,
  mul_add,
};

/// Element (r, c) is at `data[r * pitch + c * step]`. The step is 1, or 0 for `kMostLanes` copies
/// of one number.
struct Argument {
  const float* data;
  int64_t pitch, step;
};

using Elementwise = void (*)(const std::array<Argument, 3>& arguments, int64_t rows,
                             int64_t columns, float* out, int64_t out_pitch);

/// How elements are gathered into a statistic.
enum class Fold { sum, product, max, min, squares, exponentials };

/// The statistic of no elements.
constexpr float neutral(Fold fold) {
  return fold == Fold::max       ? -kInfinity
         : fold == Fold::min     ? kInfinity
         : fold == Fold::product ? 1
                                 : 0;
}

/// The last pass of a normalisation.
enum class Rescale {
  linear,       ///< (x - centre) * amount
  exponential,  ///< exp(x - centre) * amount
  shifted,      ///< (x - centre) + amount
};

/// What each statistic of a block is of.
enum class Scope { column, row, whole };

struct Statistics {
  Scope scope = Scope::column;
  /// `Fold::squares` and `Fold::exponentials` are of the element minus its centre.
  const float* centre = nullptr;
};

/// Winograd's transforms along one axis. Besides 0 and infinity, they evaluate at plus and minus
/// each of these points, for tiles of 4, 6 and 8. Points near 1 keep rounding errors small, and
/// these have exact powers.
inline constexpr std::array<std::array<double, 3>, 3> kWinogradPoints = {
    {{1}, {0.625, 1.5}, {0.5, 1, 2}}};
/// The tiles of 7 and 15 are for three taps at stride 2. Their even pixels are a tile of 4 or 8 for
/// the outer taps, and their odd ones follow that as they are, for the middle tap.
inline constexpr int64_t kLargestTile = 15;
/// From a pointer to each of a tile's pixels to rows `out_pitch` apart.
using InputTransform = void (*)(const float* const* pixels, int64_t channels, float* out,
                                int64_t out_pitch);
/// From a tile's rows to its first `count` outputs. The bias may be null.
using OutputTransform = void (*)(Rows tile, int64_t channels, const float* bias, int64_t count,
                                 const Destination& out);

/// Winograd's method for unsigned bytes and a 3 x 3 filter, with tiles of 6 x 6. A tile's positions
/// are in row-major order.
struct IntegerWinograd {
  /// No output's sum may be further from 0.
  static constexpr int64_t kLargestSum = (1 << 25) - 1;

  /// From a pointer to each pixel to rows of 16-bit integers. The channels must fill a vector.
  void (*transform_bytes)(const uint8_t* const* pixels, int64_t channels, float* out,
                          int64_t pitch);
  /// Words of two such integers, times a whole panel of the like. It gives the int32 sums.
  void (*multiply)(const PanelProduct& product, const Destination& out);
  /// From a row of sums for each position to 4 rows of 4 pixels of whole vectors of floats.
  void (*transform_products)(Rows products, int64_t channels, const float* scales,
                             const float* bias, float* out, int64_t row_pitch);
  /// As `Multiplier::cycles`.
  double cycles;
};

/// Searches in one direction of TopK's order.
struct Ranking {
  /// Gives the row of each column's first best element. `positions` is padded to whole vectors.
  void (*best_of_columns)(Rows x, int64_t rows, int64_t columns, int32_t* positions);
  /// How many leading elements are sure not to beat `bar`. It may stop short of the end.
  int64_t (*count_no_better)(const float* x, int64_t count, float bar);
};

struct Routines {
  std::string_view name;
  int64_t lanes, panel_width;

  void (*multiply)(const PanelProduct& product, const Destination& out);
  /// For packed weights. Those of floats and bytes read their rows in place; the others are null
  /// where there are no instructions for them.
  Multiplier floats, bytes;
  const Multiplier* faster_bytes = nullptr;
  /// For an input whose bytes are mostly small.
  const Multiplier* small_bytes = nullptr;
  const Multiplier* brain_floats = nullptr;
  const Multiplier* halves = nullptr;
  const Multiplier* paired_floats = nullptr;
  const IntegerWinograd* integer_winograd = nullptr;
  /// Whether the bytes of A are signed. Weights always are.
  bool multiplies_signed_bytes = false;

  void (*widen)(ByteRows x, int64_t rows, int64_t columns, float* out, int64_t out_pitch);
  void (*quantize)(const Quantization& quantization, Rows x, ByteRows addend, int64_t rows,
                   int64_t columns, uint8_t* out, int64_t out_pitch);
  /// out = rounding(x) * scale
  void (*round_to_grid)(const Rounding& rounding, float scale, Argument x, int64_t rows,
                        int64_t columns, float* out);
  /// x = table[x]
  void (*look_up)(const ByteTable& table, int64_t rows, int64_t columns, uint8_t* x, int64_t pitch);

  void (*depthwise)(const DepthwiseRow& row, const Destination& out);
  void (*window_dots)(const WindowDots& dots, const Destination& out);
  InputTransform (*input_transform)(int64_t tile);
  OutputTransform (*output_transform)(int64_t tile, int64_t outputs);

  /// These two write row `pixel` of `out`.
  void (*max_pool)(const PoolWindow& window, int64_t channels, const Destination& out,
                   int64_t pixel);
  void (*average_pool)(const PoolWindow& window, float divisor, int64_t channels,
                       const Destination& out, int64_t pixel);
  /// x[c] * (bias + scale * (around[c]^2 + ... + around[c + size - 1]^2))^-beta
  void (*local_response)(const float* x, const float* around, int64_t size, float bias, float scale,
                         float beta, int64_t channels, float* out);

  /// out[c][r] = x[r][c] * factors[c], for `factors.step` as in an `Argument`. The rows of `out`
  /// are padded with zeros to whole vectors.
  void (*transpose)(Rows x, int64_t rows, int64_t columns, Argument factors, float* out,
                    int64_t out_pitch);
  /// Each row of `out` takes the elements of a row of `even` and of `odd` in turns.
  void (*interleave)(Rows even, Rows odd, int64_t rows, int64_t columns, float* out,
                     int64_t out_pitch);

  Elementwise (*elementwise)(Operation operation);
  /// out[c] = the sum over i of weights[i] * rows[i][c]
  void (*weighted_sum)(const float* const* rows, const float* weights, int64_t count,
                       int64_t columns, float* out);
  /// The same for evenly spaced rows.
  void (*sum_rows)(Rows x, const float* weights, int64_t count, int64_t columns,
                   const Destination& out);
  void (*blend_rows)(const RowBlend& blend, const Destination& out);
  /// Folds a block into `results`, which hold the statistics so far.
  void (*fold)(Fold fold, Rows x, int64_t rows, int64_t columns, Statistics statistics,
               float* results);
  void (*rescale)(Rescale rescale, Rows x, int64_t rows, int64_t columns, Statistics statistics,
                  const float* amount, const Destination& out);
  /// Adds the mask, unless its data is null, to a panel of whole vectors, and raises each of
  /// `largest` to the largest of its column.
  void (*mask_scores)(float* panel, int64_t rows, int64_t pitch, Argument mask, float* largest);
  /// Makes each x of a panel exp(x - largest), and adds it to its column's total.
  void (*exponentiate)(float* panel, int64_t rows, int64_t pitch, const float* largest,
                       float* totals);
  Ranking smallest, largest;
};

/// For each instruction set that this processor has, the best first.
std::vector<const Routines*> supported_routines();

}  // namespace ingot::cpu
