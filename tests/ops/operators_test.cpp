// What the node cases of the onnx package leave out: refusals, edge values, geometry and custom
// layers.
#include <numeric>

#include "ops/arrays.h"
#include "ops/custom.h"
#include "ops/geometry.h"
#include "support/errors.h"
#include "support/graph_builder.h"

namespace ingot::ops {
namespace {

using test::random_tensor;
using test::relative_error;
using testing::ElementsAre;
using testing::ElementsAreArray;
using Floats = std::vector<float>;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min(),
                  kHighest = std::numeric_limits<int64_t>::max();

Tensor zeros(const Shape& shape, DataType type = DataType::float32) { return {type, shape}; }
Tensor ints(const Ints& values) { return make_vector(values); }
Tensor floats(const Floats& values) { return make_vector(values); }

struct Application {
  std::string op;
  std::vector<Tensor> inputs;
  Attributes attributes;

  Node node() const {
    Node node{{op, "n", {}, {"y"}, attributes}};
    for (const Tensor& input : inputs)
      node.inputs.push_back(input ? "x" + std::to_string(node.inputs.size()) : "");
    return node;
  }
  /// With values only where they decide a shape.
  std::vector<Operand> operands() const {
    std::vector<Operand> known;
    for (const Tensor& input : inputs) known.push_back({{input.type(), input.shape()}});
    for (const size_t position : shape_deciding_inputs(node()))
      known[position].value = inputs[position];
    return known;
  }
  Tensor run() const { return evaluate(node(), inputs).front(); }
};

TEST(Operators, ShapeRulesRefuseBadNodes) {
  const Tensor image = zeros({1, 4, 5, 5}), filters = zeros({2, 4, 3, 3}), matrix = zeros({2, 3});
  const std::pair<Application, std::string> cases[] = {
      {{"Relu", {matrix, matrix}}, "Relu 'n': it has 2 inputs, but takes at most 1"},
      {{"Relu", {matrix}, {{"alpha", 0.1f}}}, "attribute 'alpha' is unknown"},
      {{"Add", {matrix}}, "input 1 (B) is missing"},
      {{"Add", {matrix, ints({1})}}, "input 'x1' is int64, but must be float32 like 'x0'"},
      {{"Add", {matrix, zeros({2})}}, "shapes 2x3 and 2 do not broadcast"},
      {{"Sum", {matrix, {}, matrix}}, "input 1 (data) is missing"},
      {{"Exp", {ints({1})}}, "its type must be real"},
      {{"LeakyRelu", {matrix}, {{"alpha", int64_t{1}}}},
       "attribute 'alpha' is of type int, but must be float"},
      {{"Gelu", {matrix}, {{"approximate", "erf"}}}, "must be one of none|tanh"},
      {{"Gemm", {matrix, matrix}, {{"transB", int64_t{2}}}}, "must be 0 or 1"},
      {{"Gemm", {matrix, matrix}}, "cannot multiply 2x3 by 2x3"},
      {{"Conv", {image, zeros({2, 3, 3, 3})}}, "does not fit an input of 1x4x5x5"},
      {{"Conv", {image, filters, zeros({3})}}, "input 'x2' is 3, but must be 2"},
      {{"Conv", {image, filters}, {{"strides", Ints{1, 0}}}}, "attribute 'strides' holds 0"},
      {{"Conv", {image, filters}, {{"pads", Ints{1, 1}}}}, "has 2 values, but must have 4"},
      {{"Conv", {image, filters}, {{"dilations", Ints{3, 3}}}}, "too small for a 3x3 window"},
      {{"Conv", {image, filters}, {{"group", int64_t{0}}}}, "attribute 'group' is 0"},
      {{"Conv", {image, filters}, {{"kernel_shape", Ints{1, 1}}}}, "the weights are for 3x3"},
      {{"MaxPool", {image}}, "attribute 'kernel_shape' is missing"},
      {{"Softmax", {matrix}, {{"axis", int64_t{2}}}}, "axis 2 is outside"},
      {{"Reshape", {matrix, ints({4, -1})}}, "cannot reshape 2x3"},
      {{"Reshape", {matrix, ints({-1, -1})}}, "cannot reshape 2x3"},
      {{"Expand", {matrix, ints({kHighest, 1, 1})}}, "more than 2^40 elements"},
      {{"Transpose", {matrix}, {{"perm", Ints{0, 0}}}}, "axis 0 is named twice"},
      {{"Concat", {matrix, zeros({3, 3})}, {{"axis", int64_t{1}}}}, "is 3x3, but must be 2x?"},
      {{"Slice", {matrix, ints({0}), ints({1}), ints({0}), ints({0})}}, "a step is 0"},
      {{"Pad", {matrix, ints({0, -2, 0, -2})}}, "cannot pad axis 1"},
      {{"Resize", {matrix, {}, floats({1, NAN})}}, "cannot scale 3 by nan"},
      {{"Resize", {matrix}}, "either scales or sizes"},
      {{"Range", {ints({0}), ints({5}), ints({0})}}, "in steps of 0"},
      {{"TopK", {matrix, ints({4})}}, "cannot take the top 4 of 3"},
      {{"Einsum", {matrix, matrix}, {{"equation", "ij,jk->ik"}}}, "has size 3 elsewhere"},
      {{"Cast", {matrix}, {{"to", int64_t{8}}}}, "element type string is not supported"},
      {{"NonZero", {matrix}}, "only running it tells"},
      {{"Frobnicate", {matrix}}, "Frobnicate 'n': the operator is not supported"},
  };
  for (const auto& entry : cases)
    EXPECT_ERROR(infer_outputs(entry.first.node(), entry.first.operands()), entry.second);
}

TEST(Operators, KernelsRefuseBadValues) {
  EXPECT_ERROR(compute("Div", {ints({1}), ints({0})}), "divided by zero");
  EXPECT_ERROR(compute("Gather", {zeros({3}), ints({3})}), "index 3 is outside an axis of size 3");
  EXPECT_ERROR(compute("ScatterElements", {zeros({3}), ints({-4}), zeros({1})}),
               "index -4 is outside");
  EXPECT_ERROR(compute("RoiAlign", {zeros({1, 1, 2, 2}), zeros({1, 4}), ints({1})}),
               "a region is in image 1");
}

TEST(Operators, KeepEveryBitOfIntegers) {
  const std::pair<Application, Ints> cases[] = {
      {{"Add", {ints({kHighest - 1, kHighest}), ints({1})}}, {kHighest, kLowest}},
      {{"Div", {ints({-7, kLowest}), ints({2, -1})}}, {-3, kLowest}},
      {{"Mod", {ints({-7, 7, kLowest}), ints({2, -2, -1})}}, {1, -1, 0}},
      {{"Pow", {ints({3, 2, -1}), ints({39, -1, -3})}}, {4052555153018976267, 0, -1}},
      {{"Mul", {make_vector<int8_t>({100}), make_vector<int8_t>({2})}}, {-56}},
      {{"Abs", {ints({-kHighest})}}, {kHighest}},
      {{"ReduceMax", {ints({kHighest - 1, kHighest - 2})}}, {kHighest - 1}},
      {{"Clip", {ints({kHighest - 1, -5}), ints({0})}}, {kHighest - 1, 0}},
      {{"Range", {ints({kHighest - 2}), ints({kHighest}), ints({1})}},
       {kHighest - 2, kHighest - 1}},
      {{"Slice", {ints({1, 2, 3}), ints({kHighest}), ints({kLowest}), ints({0}), ints({-1})}},
       {3, 2, 1}},
      {{"Slice", {ints({1, 2, 3}), ints({-1}), ints({kLowest}), ints({0}), ints({kLowest})}}, {3}},
  };
  for (const auto& [application, expected] : cases)
    EXPECT_THAT(to_vector<int64_t>(application.run()), ElementsAreArray(expected))
        << application.op;
}

TEST(Operators, HandleEdges) {
  const Tensor line = make_tensor<float>({1, 1, 4}, {1, 2, 3, 6});
  const Attributes overhanging = {{"kernel_shape", Ints{3}},
                                  {"strides", Ints{2}},
                                  {"pads", Ints{1, 1}},
                                  {"ceil_mode", int64_t{1}}};
  Attributes counting_pads = overhanging;
  counting_pads["count_include_pad"] = int64_t{1};
  const std::pair<Application, Floats> cases[] = {
      {{"AveragePool", {line}, overhanging}, {1.5, 11.0f / 3, 6}},
      {{"AveragePool", {line}, counting_pads}, {1, 11.0f / 3, 3}},
      {{"Pad", {floats({1, 2, 3}), ints({4, -1})}, {{"mode", "reflect"}}}, {1, 2, 1, 2, 1, 2}},
      {{"Pad", {zeros({0}), ints({1, 1}), floats({7})}}, {7, 7}},
      {{"MatMul", {zeros({1, 0}), zeros({0, 2})}}, {0, 0}},
      {{"Softmax", {floats({1e30, 1e30, -INFINITY})}}, {0.5, 0.5, 0}},
      {{"Softplus", {floats({1000})}}, {1000}},
      {{"ReduceSum", {floats({1e8, 1, -1e8})}}, {1}},
      {{"TopK", {floats({1, -NAN, 3}), ints({2})}, {{"largest", int64_t{0}}}}, {1, 3}},
      {{"GridSample", {line, make_tensor<float>({1, 3, 1}, {NAN, 1e30, 0})}}, {0, 0, 2.5}},
  };
  for (const auto& [application, expected] : cases)
    EXPECT_THAT(to_vector<float>(application.run()), ElementsAreArray(expected)) << application.op;
}

TEST(Operators, TheSecondDirectionOfAnLstmReadsEachSequenceFromItsOwnEnd) {
  const Tensor x = random_tensor({4, 2, 3}, 1), w = random_tensor({2, 8, 3}, 2),
               r = random_tensor({2, 8, 2}, 3);
  const Tensor lengths = make_vector<int32_t>({4, 2});
  const auto reversed = [&](const Tensor& t) { return compute("ReverseSequence", {t, lengths}); };
  const Tensor both = compute("LSTM", {x, w, r, {}, lengths}, {{"direction", "bidirectional"}});
  const Tensor forward =
      compute("LSTM", {reversed(x), sliced(w, 0, 1, 1), sliced(r, 0, 1, 1), {}, lengths});
  EXPECT_EQ(relative_error(sliced(both, 1, 1, 1),
                           reversed(forward.reshaped({4, 2, 2})).reshaped({4, 1, 2, 2})),
            0);
}

TEST(Geometry, ResolvesWindowsRangesAndTaps) {
  const Application conv{"Conv",
                         {zeros({1, 1, 6}), zeros({1, 1, 3})},
                         {{"auto_pad", "SAME_LOWER"}, {"strides", Ints{2}}}};
  const Window window = window_of(conv.node(), conv.operands());
  EXPECT_THAT((Ints{window.pad_before[0], window.pad_after[0], window.output[0]}),
              ElementsAre(1, 0, 3));

  const Application slice{"Slice", {zeros({2, 9}), ints({-2}), ints({0}), ints({1}), ints({-3})}};
  const Range range = ranges_of(slice.node(), slice.operands())[1];
  EXPECT_THAT((Ints{range.start, range.step, range.count}), ElementsAre(7, -3, 3));

  const Application pad{"Pad", {zeros({2, 2}), ints({0, 1, 0, 0})}};
  const std::vector<Taps> taps = taps_of(pad.node(), pad.operands());
  EXPECT_EQ(taps[0].count, 0);
  EXPECT_THAT(taps[1].indices, ElementsAre(Taps::kOutside, 0, 1));
}

TEST(Operators, ShapeHasItsValueBeforeTheRun) {
  const Application shape{"Shape", {zeros({2, 3, 4})}, {{"start", int64_t{1}}}};
  EXPECT_THAT(to_vector<int64_t>(infer_outputs(shape.node(), shape.operands())[0].value),
              ElementsAre(3, 4));
}

/// Gives the sum of its input, plus an attribute.
class Total : public CustomLayer {
 public:
  explicit Total(const Attributes& attributes) : start_(std::get<float>(attributes.at("start"))) {}
  std::vector<TensorType> infer(const std::vector<TensorType>&) override {
    return {{DataType::float32, {1}}};
  }
  bool runs_on(Device::Kind device) const override { return device == Device::Kind::cpu; }
  void run(const Call& call) override {
    const auto* x = static_cast<const float*>(call.inputs[0].data);
    *static_cast<float*>(call.outputs[0].data) =
        std::accumulate(x, x + element_count(call.inputs[0].type.shape), start_);
  }

 private:
  float start_;
};

TEST(CustomLayers, InferAndRunInAnyDomain) {
  register_custom_layer("Total", "1", [](const Attributes& attributes) {
    return std::make_unique<Total>(attributes);
  });
  Application total{"com.example.Total", {floats({1, 2})}, {{"start", 10.0f}}};
  EXPECT_TRUE(is_known_operator(total.op));
  EXPECT_FALSE(is_foldable(total.node()));
  EXPECT_THAT(infer_outputs(total.node(), total.operands())[0].shape, ElementsAre(1));
  EXPECT_THAT(to_vector<float>(total.run()), ElementsAre(13));
  total.attributes["plugin_version"] = "2";
  EXPECT_ERROR(total.run(), "version '2' of custom layer 'com.example.Total' is not registered");
}

TEST(CustomLayers, GiveWayToBuiltInOperators) {
  register_custom_layer(
      "Det", "1", [](const Attributes& attributes) { return std::make_unique<Total>(attributes); });
  EXPECT_FALSE(is_custom_layer({{"Det"}}));
  EXPECT_TRUE(is_custom_layer({{"com.example.Det"}}));
}

}  // namespace
}  // namespace ingot::ops
