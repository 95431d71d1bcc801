#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using Cases = std::vector<KernelCase>;
using std::string;

Attributes padded(int64_t pad, int64_t stride = 1, int64_t group = 1) {
  return {{"pads", Ints{pad, pad, pad, pad}}, {"strides", Ints{stride, stride}}, {"group", group}};
}

KernelCase convolution(const string& name, const Shape& input, const Shape& weights,
                       const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) {
            return Names{inside(g, g.add("Relu", {g.conv(g.input(input), weights, attributes)}))};
          }};
}

/// One operator on one input, with constant further inputs.
KernelCase single(const string& name, const string& op, const Shape& input,
                  const Attributes& attributes, const std::vector<Tensor>& parameters = {},
                  DataType type = DataType::float32) {
  return {name, [=](GraphBuilder& g) {
            const string x = g.input(input, type);
            Names inputs{input.size() == 4 && type == DataType::float32 ? inside(g, x) : x};
            for (const Tensor& parameter : parameters)
              inputs.push_back(parameter ? g.constant(parameter) : "");
            return Names{g.add(op, inputs, attributes)};
          }};
}

/// Squeeze and excitation, and a residual.
KernelCase gate(const string& name, const Shape& input, int64_t hidden) {
  return {name, [=](GraphBuilder& g) {
            const string skipped = g.input(input),
                         x = g.add("Relu",
                                   {g.conv(skipped, {input[1], 1, 1, 1}, padded(0, 1, input[1]))});
            const string squeezed =
                g.add("Tanh", {g.conv(g.add("GlobalAveragePool", {x}), {hidden, input[1], 1, 1})});
            const string gates = g.add("Sigmoid", {g.conv(squeezed, {input[1], hidden, 1, 1})});
            return Names{inside(g, g.add("Add", {g.add("Mul", {x, gates}), skipped}))};
          }};
}

/// A convolution whose bias is an input, and perhaps its weights too.
KernelCase computed_layer(const string& name, const string& op, const Shape& input,
                          const Shape& weights, int64_t outputs, const Attributes& attributes,
                          bool knows_weights = false) {
  return {name, [=](GraphBuilder& g) {
            const string x = g.input(input);
            const string w = knows_weights ? g.random(weights, 0.3f) : g.input(weights);
            return Names{g.add(op, {x, w, g.input({outputs})}, attributes)};
          }};
}

/// A transposed convolution whose four phases differ in their taps and their padding.
KernelCase doubling(const string& name, const Shape& input, const Shape& weights, int64_t groups) {
  return {name, [=](GraphBuilder& g) {
            const Attributes attributes{{"strides", Ints{2, 2}},
                                        {"pads", Ints{weights[2] / 4, 1, 1, 0}},
                                        {"output_padding", Ints{0, 1}},
                                        {"group", groups}};
            const Names inputs{g.input(input), g.random(weights, 0.2f),
                               g.random({weights[1] * groups})};
            return Names{inside(g, g.add("Relu", {g.add("ConvTranspose", inputs, attributes)}))};
          }};
}

Cases convolution_cases() {
  return {
      convolution("pointwise", {2, 136, 9, 11}, {250, 136, 1, 1}, {}),
      convolution("three_by_three", {3, 72, 13, 10}, {93, 72, 3, 3}, padded(1)),
      convolution("strided_and_lopsided", {2, 27, 17, 14}, {40, 27, 3, 2},
                  {{"strides", Ints{2, 3}}, {"pads", Ints{0, 2, 1, 0}}}),
      convolution("dilated", {1, 13, 19, 15}, {7, 13, 3, 3},
                  {{"dilations", Ints{3, 2}}, {"pads", Ints{3, 2, 3, 2}}}),
      convolution("two_groups", {2, 96, 7, 9}, {80, 48, 3, 3}, padded(1, 1, 2)),
      convolution("narrow_groups", {1, 64, 9, 9}, {64, 4, 3, 3}, padded(1, 2, 16)),
      convolution("channel_multiplier", {2, 5, 8, 9}, {15, 1, 3, 3}, padded(1, 1, 5)),
      convolution("depthwise", {2, 43, 11, 13}, {43, 1, 3, 3}, padded(1, 1, 43)),
      convolution("depthwise_strided", {1, 24, 15, 12}, {24, 1, 5, 5}, padded(2, 2, 24)),
      convolution("depthwise_dilated", {1, 16, 12, 12}, {16, 1, 3, 3},
                  {{"group", int64_t{16}}, {"dilations", Ints{2, 1}}, {"pads", Ints{2, 1, 2, 1}}}),
      convolution("depthwise_dilated_far", {2, 11, 14, 23}, {11, 1, 5, 3},
                  {{"group", int64_t{11}}, {"dilations", Ints{2, 3}}, {"pads", Ints{4, 2, 3, 3}}}),
      convolution("depthwise_huge", {1, 12, 15, 21}, {12, 1, 13, 13}, padded(6, 1, 12)),
      convolution("depthwise_large", {2, 21, 19, 14}, {21, 1, 7, 7}, padded(3, 1, 21)),
      convolution("depthwise_lopsided", {1, 16, 9, 12}, {16, 1, 9, 6},
                  {{"group", int64_t{16}}, {"pads", Ints{8, 0, 11, 2}}}),
      convolution("stem_of_one_channel", {2, 1, 21, 35}, {20, 1, 5, 5}, {}),
      convolution("strided_stem", {5, 3, 123, 150}, {90, 3, 3, 3}, padded(1, 2)),
      convolution("patches", {2, 3, 17, 24}, {24, 3, 8, 8}, padded(0, 8)),
      {"stem_and_pooling",
       [](GraphBuilder& g) {
         const string y =
             g.add("Relu", {g.conv(g.input({2, 3, 61, 75}), {61, 3, 7, 7}, padded(3, 2))});
         return Names{g.add("MaxPool", {y},
                            {{"kernel_shape", Ints{3, 3}},
                             {"strides", Ints{2, 2}},
                             {"pads", Ints{1, 1, 1, 1}},
                             {"ceil_mode", kOne}})};
       }},
      {"many_tiles_with_a_residual",
       [](GraphBuilder& g) {
         const string x = g.conv(g.input({3, 3, 203, 197}), {32, 3, 1, 1});
         return Names{inside(g, g.add("Relu", {g.add("Add", {g.conv(x, {32, 32, 1, 1}), x})}))};
       }},
      {"shortcut",
       [](GraphBuilder& g) {
         const string main = g.conv(g.input({2, 200, 6, 7}), {64, 200, 1, 1}),
                      shortcut = g.conv(g.input({2, 72, 11, 13}), {64, 72, 1, 1}, padded(0, 2));
         return Names{inside(g, g.add("Relu", {g.add("Add", {main, shortcut})}))};
       }},
      {"depthwise_then_pointwise",
       [](GraphBuilder& g) {
         const string y =
             g.add("Clip", {g.conv(g.input({2, 40, 13, 15}), {40, 1, 3, 3}, padded(1, 1, 40)),
                            g.scalar(0), g.scalar(6)});
         return Names{inside(g, g.conv(y, {24, 40, 1, 1}))};
       }},
      {"into_a_concatenation",
       [](GraphBuilder& g) {
         const string x = g.input({1, 8, 9, 7}), first = g.conv(x, {13, 8, 1, 1});
         const string gated = g.add("Mul", {first, g.add("Sigmoid", {first})});
         return Names{inside(g, g.add("Concat",
                                      {gated, g.add("PRelu", {g.conv(x, {19, 8, 3, 3}, padded(1)),
                                                              g.random({19, 1, 1})})},
                                      {{"axis", kOne}}))};
       }},
      convolution("wide_halo", {2, 24, 6, 70}, {40, 24, 3, 5}, {{"pads", Ints{0, 3, 2, 1}}}),
      convolution("many_tiles_with_a_halo", {11, 5, 71, 73}, {40, 5, 2, 2}, {}),
      convolution("long_padded_window", {2, 1, 1, 2500}, {18, 1, 1, 1100},
                  {{"pads", Ints{0, 550, 0, 400}}, {"strides", Ints{1, 300}}}),
      computed_layer("computed_weights", "Conv", {2, 6, 9, 8}, {10, 3, 3, 2}, 10,
                     {{"group", int64_t{2}},
                      {"strides", Ints{2, 1}},
                      {"dilations", Ints{1, 3}},
                      {"pads", Ints{1, 0, 2, 1}}}),
      computed_layer("correlation", "Conv", {1, 7, 11, 11}, {7, 1, 5, 5}, 7, padded(0, 1, 7)),
      computed_layer("computed_transposed_weights", "ConvTranspose", {2, 6, 4, 5}, {6, 2, 3, 4}, 4,
                     {{"group", int64_t{2}},
                      {"strides", Ints{2, 3}},
                      {"dilations", Ints{2, 1}},
                      {"pads", Ints{1, 0, 0, 2}},
                      {"output_padding", Ints{1, 0}}}),
      computed_layer("computed_bias", "Conv", {2, 5, 12}, {9, 5, 3}, 9, {}, true),
      gate("narrow_gate", {2, 20, 37, 41}, 5),
      gate("wide_gate", {3, 330, 5, 7}, 44),
      {"one_dimensional",
       [](GraphBuilder& g) {
         return Names{g.conv(g.input({2, 10, 45}), {12, 10, 5}, {{"pads", Ints{2, 1}}})};
       }},
      convolution("few_outputs", {2, 40, 9, 14}, {3, 40, 3, 5},
                  {{"pads", Ints{1, 3, 0, 1}}, {"strides", Ints{2, 1}}}),
      {"of_a_doubled_image",
       [](GraphBuilder& g) {
         const string scales = g.constant(make_vector<float>({1, 1, 2, 2}));
         const string doubled = g.add("Resize", {g.input({2, 24, 5, 7}), "", scales});
         return Names{inside(g, g.add("Relu", {g.conv(doubled, {19, 24, 3, 3}, padded(1))}))};
       }},
      doubling("transposed_in_phases", {2, 24, 5, 7}, {24, 20, 4, 3}, 1),
      doubling("depthwise_transposed", {1, 12, 6, 5}, {12, 1, 2, 4}, 12),
      {"transposed",
       [](GraphBuilder& g) {
         const Attributes attributes{{"strides", Ints{2, 3}},
                                     {"pads", Ints{1, 0, 1, 2}},
                                     {"output_padding", Ints{1, 0}},
                                     {"group", int64_t{2}}};
         return Names{g.add("ConvTranspose",
                            {g.input({2, 12, 5, 6}), g.random({12, 3, 4, 3}, 0.3f), g.random({6})},
                            attributes)};
       }},
  };
}

/// Scales are powers of two, so that the reference rounds the input just as a kernel does.
KernelCase float8_convolution(const string& name, const Shape& input, const Shape& filter,
                              const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) {
            const string x = g.add("RoundToFloat8", {g.input(input)}, {{"scale", 0x1p-7f}});
            std::vector<float> scales(filter[0]);
            for (size_t i = 0; i < scales.size(); ++i) scales[i] = i % 2 == 0 ? 0x1p-4f : 0x1p-5f;
            const string values = g.constant(random_tensor(filter, 1).cast(kFloat8.factor));
            const string weights =
                g.add("DequantizeLinear", {values, g.constant(make_vector(scales))},
                      {{"axis", int64_t{0}}});
            return Names{g.add("Conv", {x, weights, g.random({filter[0]})}, attributes)};
          }};
}

Cases matrix_cases() {
  return {
      {"fully_connected",
       [](GraphBuilder& g) {
         return Names{g.add("Gemm",
                            {g.input({11, 2090}), g.random({37, 2090}, 0.02f), g.random({37})},
                            {{"transB", kOne}})};
       }},
      {"dense_with_gelu",
       [](GraphBuilder& g) {
         return Names{
             g.add("Gelu",
                   {g.add("Add", {g.add("MatMul", {g.input({2, 35, 20}), g.random({20, 30}, 0.2f)}),
                                  g.random({30})})})};
       }},
      {"batched_product",
       [](GraphBuilder& g) {
         return Names{g.add("MatMul", {g.input({2, 3, 37, 523}), g.input({3, 523, 29})})};
       }},
      {"product_of_halves",
       [](GraphBuilder& g) {
         return Names{g.add(
             "Gemm", {g.input({70, 40}, DataType::float16), g.input({45, 40}, DataType::float16)},
             {{"transB", kOne}, {"alpha", 0.5f}})};
       }},
      float8_convolution("float8_pointwise", {2, 200, 9, 7}, {140, 200, 1, 1}, {}),
      float8_convolution("float8_padded", {1, 48, 7, 6}, {32, 24, 3, 3}, padded(1, 1, 2)),
  };
}

Cases window_cases() {
  const Attributes window{{"kernel_shape", Ints{3, 3}},
                          {"strides", Ints{2, 2}},
                          {"pads", Ints{1, 1, 1, 1}},
                          {"ceil_mode", kOne}};
  Attributes counting = window;
  counting["count_include_pad"] = kOne;
  return {
      single("max_pooling", "MaxPool", {2, 19, 14, 11}, window),
      single("average_pooling", "AveragePool", {2, 19, 14, 11}, window),
      single("padded_average_pooling", "AveragePool", {1, 16, 14, 12}, counting),
      single("wide_pooling", "MaxPool", {1, 8, 20, 20},
             {{"kernel_shape", Ints{13, 13}}, {"pads", Ints{6, 6, 6, 6}}}),
      single("dilated_pooling", "AveragePool", {1, 5, 12, 13},
             {{"kernel_shape", Ints{2, 3}}, {"dilations", Ints{3, 2}}, {"pads", Ints{1, 2, 1, 2}}}),
      single("local_response", "LRN", {2, 21, 5, 7},
             {{"size", int64_t{5}}, {"alpha", 0.5f}, {"bias", 2.0f}}),
      single("even_local_response", "LRN", {1, 8, 3, 3},
             {{"size", int64_t{4}}, {"alpha", 0.5f}, {"beta", 0.6f}}),
  };
}

Cases reduction_cases() {
  auto axes = [](const Ints& values) { return std::vector{make_vector(values)}; };
  auto affine = [](int64_t size) {
    return std::vector{random_tensor({size}, 1), random_tensor({size}, 2)};
  };
  return {
      single("global_average", "GlobalAveragePool", {3, 77, 7, 9}, {}),
      single("average_of_large_blocks", "AveragePool", {2, 13, 19, 29},
             {{"kernel_shape", Ints{8, 9}}, {"strides", Ints{8, 9}}}),
      single("maximum_of_a_large_window", "MaxPool", {2, 13, 19, 29},
             {{"kernel_shape", Ints{9, 7}}, {"strides", Ints{2, 1}}, {"pads", Ints{4, 3, 2, 1}}}),
      single("sum_of_rows", "ReduceSum", {5, 3, 1001}, {}, axes({2})),
      single("maximum_of_columns", "ReduceMax", {67, 5, 3}, {{"keepdims", int64_t{0}}},
             axes({0, 2})),
      single("minimum_of_all", "ReduceMin", {3, 50, 41}, {}),
      single("product", "ReduceProd", {9, 4, 7}, {}, axes({1})),
      single("euclidean_norm", "ReduceL2", {2, 13, 5, 6}, {}, axes({1})),
      single("softmax_of_classes", "Softmax", {3, 1001}, {}),
      single("softmax_of_pixels", "Softmax", {2, 2, 9, 11}, {{"axis", kOne}}),
      single("softmax_down_columns", "LogSoftmax", {2, 130, 9}, {{"axis", kOne}}),
      single("layer_norm", "LayerNormalization", {2, 7, 200}, {}, affine(200)),
      single("long_rms_norm", "RMSNormalization", {2, 40003}, {}, {random_tensor({40003}, 1)}),
      single("instance_norm", "InstanceNormalization", {2, 11, 23, 19}, {}, affine(11)),
      {"batch_norm_of_computed_statistics",
       [](GraphBuilder& g) {
         const Names inputs{g.input({2, 5, 3, 19}), g.random({5}), g.input({5}), g.input({5}),
                            g.add("Exp", {g.input({5})})};
         return Names{g.add("BatchNormalization", inputs)};
       }},
      single("group_norm", "GroupNormalization", {2, 12, 5, 7}, {{"num_groups", int64_t{3}}},
             affine(12)),
  };
}

Cases movement_cases() {
  auto scales = [](float down, float across) {
    return std::vector{Tensor(), make_vector<float>({1, 1, down, across})};
  };
  const Tensor pads = make_vector<int64_t>({0, 0, 2, 1, 0, 3, 1, 2});
  return {
      single("nearest_resize", "Resize", {2, 11, 5, 7}, {}, scales(2, 3)),
      single("linear_resize", "Resize", {1, 16, 9, 7}, {{"mode", string("linear")}},
             scales(1.7f, 0.6f)),
      {"cubic_resize",
       [=](GraphBuilder& g) {
         return Names{inside(
             g,
             g.add("Resize", {inside(g, g.input({1, 12, 6, 5})), "", g.constant(scales(2, 2)[1])},
                   {{"mode", string("cubic")}}))};
       }},
      single("constant_padding", "Pad", {2, 9, 5, 6}, {}, {pads, make_scalar(1.5f)}),
      single("reflected_bytes", "Pad", {1, 4, 5, 6}, {{"mode", string("reflect")}}, {pads},
             DataType::uint8),
      single("tiling", "Tile", {3, 5}, {}, {make_vector<int64_t>({2, 3})}, DataType::int64),
      single("reversed_slice", "Slice", {4, 9, 10}, {},
             {make_vector<int64_t>({7, 1}), make_vector<int64_t>({0, 9}),
              make_vector<int64_t>({1, 2}), make_vector<int64_t>({-2, 3})}),
      single("transposition", "Transpose", {3, 37, 41}, {{"perm", Ints{0, 2, 1}}}),
      single("depth_to_space", "DepthToSpace", {2, 20, 3, 5},
             {{"blocksize", int64_t{2}}, {"mode", string("CRD")}}),
      single("known_gather", "Gather", {6, 7, 5}, {{"axis", kOne}},
             {make_tensor<int64_t>({2, 2}, {4, -1, 0, 4})}),
      {"embedding",
       [](GraphBuilder& g) {
         return Names{g.add("Gather", {g.random({9, 44}), g.input({2, 13}, DataType::int64)})};
       }},
      {"gather_elements",
       [](GraphBuilder& g) {
         return Names{g.add("GatherElements", {g.input({5, 6}), g.input({4, 11}, DataType::int32)},
                            {{"axis", kOne}})};
       }},
      {"channel_shuffle",
       [](GraphBuilder& g) {
         const string groups =
             g.add("Reshape", {inside(g, g.input({2, 22, 5, 3})), g.ints({2, 2, 11, 5, 3})});
         const string shuffled =
             g.add("Reshape", {g.add("Transpose", {groups}, {{"perm", Ints{0, 2, 1, 3, 4}}}),
                               g.ints({2, 22, 5, 3})});
         const Names halves =
             g.add_many("Split", {shuffled}, {{"axis", kOne}, {"num_outputs", int64_t{2}}}, 2);
         return Names{inside(g, halves[0]), inside(g, halves[1])};
       }},
      {"conversions",
       [](GraphBuilder& g) {
         auto cast = [&](DataType from, int64_t to) {
           return g.add("Cast", {g.input({3, 19}, from)}, {{"to", to}});
         };
         return Names{cast(DataType::uint8, 1), cast(DataType::int64, 10),
                      cast(DataType::float32, 6), cast(DataType::int32, 9),
                      cast(DataType::float16, 1)};
       }},
      {"conversions_out_of_range",
       [](GraphBuilder& g) {
         // Bytes times powers of two are exact in every arithmetic.
         const string x = g.add("Cast", {g.input({3, 19}, DataType::int8)}, {{"to", kOne}});
         auto cast = [&](float factor, int64_t to) {
           return g.add("Cast", {g.add("Mul", {x, g.scalar(factor)})}, {{"to", to}});
         };
         return Names{cast(4, 2), cast(4, 3), cast(512, 4), cast(512, 5)};
       }},
  };
}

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

Cases integer_cases() {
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

Cases elementwise_cases() {
  return {
      {"activations",
       [](GraphBuilder& g) {
         const string x = g.input({3, 67}, DataType::float16), y = g.input({5, 43});
         Names outputs;
         for (const char* op : {"Abs",       "Ceil",      "Celu",           "Cos",  "Elu",
                                "Erf",       "Exp",       "Floor",          "Gelu", "HardSigmoid",
                                "HardSwish", "LeakyRelu", "Mish",           "Neg",  "Round",
                                "Selu",      "Sigmoid",   "Sign",           "Sin",  "Softplus",
                                "Softsign",  "Tanh",      "ThresholdedRelu"})
           outputs.push_back(g.add(op, {y}));
         for (const char* op : {"Erf", "Gelu", "Sigmoid"}) outputs.push_back(g.add(op, {x}));
         const string positive = g.add("Add", {g.add("Abs", {y}), g.scalar(0.1f)});
         for (const char* op : {"Log", "Reciprocal", "Sqrt"})
           outputs.push_back(g.add(op, {positive}));
         outputs.push_back(g.add("Pow", {positive, y}));
         return outputs;
       }},
      {"broadcasting",
       [](GraphBuilder& g) {
         const string a = g.input({2, 1, 5, 7}), b = g.input({3, 1, 7}), c = g.input({5, 1});
         return Names{g.add("Where", {g.add("Less", {a, c}), g.add("Max", {a, b}),
                                      g.add("Div", {g.add("Sub", {b, c}), g.scalar(3)})}),
                      g.add("Equal", {g.add("Min", {a, c}), c})};
       }},
  };
}

}  // namespace

const std::vector<KernelCase>& kernel_cases() {
  static const Cases all = [] {
    Cases cases;
    for (const Cases& family :
         {convolution_cases(), matrix_cases(), window_cases(), reduction_cases(), movement_cases(),
          elementwise_cases(), integer_cases(), selection_cases(), recurrence_cases(),
          volume_cases(), fusion_cases(), attention_cases(), bottleneck_cases(), norm_cases(),
          indexing_cases(), integer_product_cases()})
      cases.insert(cases.end(), family.begin(), family.end());
    return cases;
  }();
  return all;
}

}  // namespace ingot::test
