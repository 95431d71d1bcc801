#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using Cases = std::vector<KernelCase>;
using std::string;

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
