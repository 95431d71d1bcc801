// Weights of 2, 4 or 8 bits with a scale for each block, as ONNX Runtime's quantiser packs them.
#include <array>

#include "core/shape.h"
#include "import/onnx/expansions/expansions.h"
#include "ops/arrays.h"

namespace ingot::onnx {
namespace {

int64_t bits_of_weights(Expansion& e) {
  const int64_t bits = e.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    fail("attribute 'bits' is {}, but must be 2, 4 or 8", bits);
  return bits;
}

/// A byte for each element. A packed row starts on a new byte, with its low bits, and may be longer
/// than a row of `shape`.
Tensor unpacked(const Tensor& packed, int64_t bits, const Shape& shape) {
  const int64_t rows = element_count(shape, 0, shape.size() - 1);
  const int64_t columns = shape.back();
  const bool has_whole_rows =
      packed.type() == DataType::uint8 && rows > 0 && packed.size() % rows == 0;
  if (!has_whole_rows || packed.size() / rows * 8 < columns * bits)
    fail("{} {} does not hold {} elements of {} bits", to_string(packed.type()),
         to_string(packed.shape()), to_string(shape), bits);
  const Tensor bytes(DataType::uint8, shape);
  const int64_t mask = (1 << bits) - 1;
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* from = packed.data<uint8_t>() + row * (packed.size() / rows);
    uint8_t* to = bytes.data<uint8_t>() + row * columns;
    for (int64_t i = 0; i < columns; ++i) to[i] = (from[i * bits / 8] >> (i * bits % 8)) & mask;
  }
  return bytes;
}

/// The node's packed ones, or else the middle of the range.
Tensor zero_points_of(Expansion& e, size_t input, int64_t bits, const Shape& shape) {
  if (e.has(input)) return unpacked(e.constant_input(input), bits, shape);
  return ops::broadcast_to(make_scalar<uint8_t>(1 << (bits - 1)), shape);
}

enum MatMulInput : size_t { kWeights = 1, kScales, kZeroPoints, kBlockOfRow, kOutputBias };

/// For real zero points, and for rows that name their blocks. DequantizeLinear takes neither.
Name dequantized_by_rows(Expansion& e, const Name& integers, const Name& scales,
                         const Name& zero_points) {
  const Name rows = e.positions(e.scalar(e.count("K")));
  const Name blocks = e.has(kBlockOfRow) ? e.input(kBlockOfRow)
                                         : e.add("Div", {rows, e.scalar(e.count("block_size"))});
  const Name centres = e.add("Gather", {e.add("CastLike", {zero_points, scales}), blocks});
  const Name steps = e.add("Sub", {e.add("CastLike", {integers, scales}), centres});
  return e.add("Mul", {steps, e.add("Gather", {scales, blocks})});
}

void matmul_nbits(Expansion& e) {
  e.require("weight_prepacked", 0);
  e.attributes({"accuracy_level"});  // it permits less precision, and demands none
  const int64_t bits = bits_of_weights(e);
  const int64_t block = e.count("block_size");
  const Shape stored = {e.count("N"), e.count("K")};
  const Shape by_blocks = {stored[0], ceil_div(stored[1], block)};
  const auto turned = [&](const Tensor& matrix) {
    return e.constant(ops::transposed(matrix, {1, 0}));
  };
  const Name integers = turned(unpacked(e.constant_input(kWeights), bits, stored));
  const Name scales = turned(e.constant_input(kScales).reshaped(by_blocks));
  const bool has_real_zeros =
      e.has(kZeroPoints) && is_floating(e.constant_input(kZeroPoints).type());
  const Name zero_points = turned(has_real_zeros ? e.constant_input(kZeroPoints).reshaped(by_blocks)
                                                 : zero_points_of(e, kZeroPoints, bits, by_blocks));
  const Name weights = has_real_zeros || e.has(kBlockOfRow)
                           ? dequantized_by_rows(e, integers, scales, zero_points)
                           : e.add("DequantizeLinear", {integers, scales, zero_points},
                                   {{"axis", 0}, {"block_size", block}});
  e.set_output(e.plus(e.add_main("MatMul", {e.input(0), weights}), e.optional_input(kOutputBias)));
}

/// What the codes of bitsandbytes stand for: its FP4, and the normal distribution's quantiles.
using CodeBook = std::array<float, 16>;
constexpr CodeBook kFp4 = {0, 1.0f / 192,  2.0f / 3,  1,  1.0f / 3,  0.5f,  1.0f / 6,  0.25f,
                           0, -1.0f / 192, -2.0f / 3, -1, -1.0f / 3, -0.5f, -1.0f / 6, -0.25f};
constexpr CodeBook kNf4 = {-1,           -0.6961928f,  -0.52507305f, -0.3949175f,
                           -0.28444138f, -0.18477343f, -0.09105004f, 0,
                           0.0795803f,   0.1609302f,   0.2461123f,   0.33791524f,
                           0.44070983f,  0.562617f,    0.72295684f,  1};

/// Blocks run through the whole N x K matrix, and a byte has its first code in the high bits.
void matmul_bnb4(Expansion& e) {
  e.require("transB", 1);
  e.attributes({"training_mode"});
  const CodeBook& values = e.flag("quant_type") ? kNf4 : kFp4;
  const int64_t block = e.count("block_size");
  const Shape stored = {e.count("N"), e.count("K")};
  const int64_t count = element_count(stored);
  const Tensor codes = unpacked(e.constant_input(kWeights), 4, {round_up(count, 2)});
  const Tensor& given_scales = e.constant_input(kScales);
  const std::vector<float> scales =
      to_vector<float>(given_scales.reshaped({ceil_div(count, block)}));
  const Tensor weights(DataType::float32, stored);
  for (int64_t i = 0; i < count; ++i)
    weights.data<float>()[i] = values[codes.data<uint8_t>()[i ^ 1]] * scales[i / block];
  const Name turned = e.constant(ops::transposed(weights, {1, 0}).cast(given_scales.type()));
  e.set_output(e.add_main("MatMul", {e.input(0), turned}));
}

/// A table of a narrow type is as DequantizeLinear takes it, and one of bytes is packed.
void gather_block_quantized(Expansion& e) {
  const int64_t bits = bits_of_weights(e);
  const Tensor& table = e.constant_input(0);
  Names inputs = {e.input(0), e.input(kScales), e.optional_input(kZeroPoints)};
  if (table.type() == DataType::uint8) {
    Shape shape = table.shape();
    const Shape& by_blocks = e.constant_input(kScales).shape();
    if (shape.empty() || by_blocks.empty()) fail("its table and its scales must have an axis");
    shape.back() *= 8 / bits;
    inputs[0] = e.constant(unpacked(table, bits, shape));
    inputs[2] = e.constant(zero_points_of(e, kZeroPoints, bits, by_blocks));
  }
  const Name real = e.add(
      "DequantizeLinear", inputs,
      {{"axis", e.integer("quantize_axis", 1)}, {"block_size", e.integer("block_size", 128)}});
  e.set_output(e.add_main("Gather", {real, e.input(1)}, {{"axis", e.integer("gather_axis", 0)}}));
}

}  // namespace

void add_packed_weight_expanders(Expanders& table) {
  table["com.microsoft.GatherBlockQuantized"] = gather_block_quantized;
  table["com.microsoft.MatMulBnb4"] = matmul_bnb4;
  table["com.microsoft.MatMulNBits"] = matmul_nbits;
}

}  // namespace ingot::onnx
