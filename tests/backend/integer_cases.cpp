// Layers on quantised tensors.
#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

string dequantize(GraphBuilder& g, const string& x, DataType type, float scale, int zero_point) {
  return g.add("DequantizeLinear",
               {x, g.scalar(scale), g.constant(make_scalar(zero_point).cast(type))});
}

string quantize(GraphBuilder& g, const string& x, DataType type, float scale, int zero_point) {
  return g.add("QuantizeLinear",
               {x, g.scalar(scale), g.constant(make_scalar(zero_point).cast(type))});
}

/// Scales are powers of two, so every sum is exact and the results must equal the reference's, ties
/// and all.
string integer_conv(GraphBuilder& g, const string& x, const Shape& shape,
                    const Attributes& attributes, int weight_zero_point = 0) {
  Tensor values = random_tensor(shape, shape[0], 50),
         bias = random_tensor({shape[0]}, 7, 4).cast(DataType::int32).cast(DataType::float32);
  const DataType type = weight_zero_point == 0 ? DataType::int8 : DataType::uint8;
  std::for_each_n(values.data<float>(), values.size(),
                  [&](float& value) { value += static_cast<float>(weight_zero_point); });
  std::vector<float> scales;
  while (scales.size() < shape[0]) scales.push_back(scales.size() % 3 == 0 ? 0x1p-11f : 0x1p-12f);
  const Tensor zero_points =
      make_vector(std::vector<int32_t>(shape[0], weight_zero_point)).cast(type);
  const string weights = g.add(
      "DequantizeLinear",
      {g.constant(values.cast(type)), g.constant(make_vector(scales)), g.constant(zero_points)},
      {{"axis", int64_t{0}}});
  return g.add("Conv", {x, weights, g.constant(bias)}, attributes);
}

KernelCase integer_convolution(const string& name, const Shape& input, DataType type,
                               int zero_point, const Shape& weights, const Attributes& attributes,
                               int weight_zero_point = 0) {
  return {name, [=](GraphBuilder& g) {
            const string y =
                integer_conv(g, dequantize(g, g.input(input, type), type, 0.125f, zero_point),
                             weights, attributes, weight_zero_point);
            const string stored = dequantize(g, quantize(g, y, type, 0.125f, 7), type, 0.125f, 7);
            return Names{quantize(g, inside(g, stored), type, 0.125f, 7)};
          }};
}

}  // namespace

std::vector<KernelCase> integer_cases() {
  constexpr DataType kSigned = DataType::int8, kUnsigned = DataType::uint8;
  return {
      integer_convolution("int8_pointwise", {2, 530, 9, 7}, kSigned, 5, {140, 530, 1, 1}, {}),
      integer_convolution("int8_narrow", {1, 3, 15, 13}, kSigned, -128, {21, 3, 3, 3},
                          padded(1, 2)),
      integer_convolution("int8_padded_with_a_zero_point", {1, 48, 7, 6}, kUnsigned, 77,
                          {32, 24, 3, 3}, padded(1, 1, 2)),
      integer_convolution("int8_depthwise", {2, 37, 9, 11}, kSigned, -20, {37, 1, 3, 3},
                          padded(1, 1, 37)),
      integer_convolution("int8_weights_with_a_zero_point", {1, 24, 6, 5}, kUnsigned, 128,
                          {19, 24, 3, 3}, padded(1), 101),
      {"grids_along_an_axis_and_of_16_bits",
       [=](GraphBuilder& g) {
         const string x = dequantize(g, g.input({2, 3, 5, 19}, kSigned), kSigned, 0.25f, 0);
         const string scales = g.constant(make_vector<float>({0.125f, 0.5f, 2}));
         const string points = g.constant(make_vector<int32_t>({200, 7, 0}).cast(kUnsigned));
         const string bytes = g.add("QuantizeLinear", {x, scales, points});
         const string words = quantize(g, x, DataType::int16, 0x1p-11f, -5);
         return Names{bytes, g.add("DequantizeLinear", {bytes, scales, points}), words,
                      dequantize(g, words, DataType::int16, 0x1p-11f, -5)};
       }},
      {"stem_to_bytes",
       [=](GraphBuilder& g) {
         const string x =
             dequantize(g, g.input({2, 3, 21, 19}, kUnsigned), kUnsigned, 0x1p-4f, 128);
         // Sums are sixteenths. The bias keeps them off the ties, where Winograd's rounding errors
         // would decide.
         const Tensor weights =
             random_tensor({40, 3, 3, 3}, 1, 0.6f).cast(DataType::int8).cast(DataType::float32);
         const Tensor bias = make_vector(std::vector<float>(40, 0x1p-5f));
         auto stem = [&] { return g.add("Conv", {x, g.constant(weights), g.constant(bias)}); };
         const string plain = quantize(g, stem(), kSigned, 0.25f, 0);
         return Names{plain,
                      quantize(g,
                               g.add("MaxPool", {stem()},
                                     {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}}),
                               kUnsigned, 0.25f, 0)};
       }},
      {"int8_residual_block",
       [=](GraphBuilder& g) {
         const string x = dequantize(
             g,
             quantize(
                 g,
                 inside(g, dequantize(g, g.input({3, 64, 9, 10}, kUnsigned), kUnsigned, 0.125f, 0)),
                 kUnsigned, 0.125f, 0),
             kUnsigned, 0.125f, 0);
         const string sum =
             g.add("Relu", {g.add("Add", {integer_conv(g, x, {64, 64, 3, 3}, padded(1)), x})});
         const string y = dequantize(g, quantize(g, sum, kUnsigned, 0.25f, 0), kUnsigned, 0.25f, 0);
         return Names{g.add("GlobalAveragePool", {y}),
                      quantize(g,
                               g.add("MaxPool", {y},
                                     {{"kernel_shape", Ints{3, 3}}, {"pads", Ints{1, 1, 1, 1}}}),
                               kUnsigned, 0.25f, 0)};
       }},
  };
}

}  // namespace ingot::test
