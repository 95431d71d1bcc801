#include "core/files.h"
#include "import/caffe/import.h"
#include "import/caffe/weights.pb.h"
#include "import/model_file.h"
#include "ingot/model_file.h"
#include "ops/evaluate.h"
#include "support/errors.h"
#include "support/graph_builder.h"
#include "support/scratch_folder.h"

namespace ingot {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

const std::string kNet = R"(name: "tiny"
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 2 dim: 3 dim: 8 dim: 8 } } }
layer { name: "pool" type: "Pooling" bottom: "data" top: "x"
        pooling_param { kernel_size: 3 stride: 2 } }
layer { name: "relu" type: "ReLU" bottom: "x" top: "x" }
layer { name: "prob" type: "Softmax" bottom: "x" top: "prob" }
)";

const std::string kLearned = R"(input: "data" input_shape { dim: 1 dim: 2 }
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" inner_product_param { num_output: 1 bias_term: false } })";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string in_utf16(const std::string& ascii) {
  std::string wide = "\xFF\xFE";
  for (const char c : ascii) wide += {c, '\0'};
  return wide;
}

void fill(caffe::Blob& blob, const Shape& shape, const std::vector<float>& values) {
  blob.mutable_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  blob.mutable_data()->Add(values.begin(), values.end());
}

std::string caffemodel(const std::string& layer, const Shape& shape,
                       const std::vector<float>& values, int blobs = 1) {
  caffe::Weights weights;
  weights.add_layer()->set_name(layer);
  while (blobs-- > 0) fill(*weights.mutable_layer(0)->add_blobs(), shape, values);
  return weights.SerializeAsString();
}

TEST(Prototxt, EverySpellingGivesTheSameNetwork) {
  const Tensors input = {{"data", test::random_tensor({2, 3, 8, 8}, 1)}};
  const Tensor expected = evaluate(import_model("", kNet, {}), input)[0];
  ASSERT_EQ(expected.shape(), (Shape{2, 3, 4, 4}));
  const std::string body = kNet.substr(kNet.find("layer { name: \"pool\""));
  std::string v1 = replaced(body, "layer {", "layers { blobs_lr: 1");
  for (const auto& [now, old] :
       {std::pair("\"Pooling\"", "POOLING"), {"\"ReLU\"", "RELU"}, {"\"Softmax\"", "SOFTMAX"}})
    v1 = replaced(v1, now, old);

  for (const std::string& text : {
           replaced(kNet, "\n", "\r\n"),
           replaced(kNet, "\n", " # caf\xE9 } \" stride: 1\r"),
           replaced(kNet, "\n", " "),
           "\xEF\xBB\xBF" + kNet,
           in_utf16(kNet),
           replaced(kNet, "\"", "'"),
           replaced(kNet, "layer {", "layer: {"),
           replaced(kNet, "dim: 2 dim: 3 dim: 8 dim: 8", "dim: [2, 3, 8, 8]"),
           replaced(kNet, "stride: 2", "engine: CUDNN, stride: 2;"),
           "default_forward_type: FLOAT16\n" +
               replaced(kNet, "top: \"x\"", "top: \"x\" param { lr_mult: 1, decay_mult: 0 }"),
           "input: 'data' input_shape { dim: [2, 3, 8, 8] }" + body,
           "input: 'data' input_dim: 2 input_dim: 3 input_dim: 8 input_dim: 8\n" + v1,
           kNet + "layer { type: 'Odd' bottom: 'prob' top: 'prob' odd_param { a: B } include { "
                  "phase: TRAIN } }",
           kNet + "layer { type: 'Exp' bottom: 'prob' top: 'prob' include { phase: TEST stage: "
                  "'val' } }",
           kNet + "layer { type: 'Exp' bottom: 'prob' top: 'prob' exclude { max_level: 0 } }",
       }) {
    SCOPED_TRACE(text);
    EXPECT_EQ(test::relative_error(evaluate(import_model("", text, {}), input)[0], expected), 0);
  }
}

TEST(Prototxt, AMistakeIsNamedWithItsLine) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {replaced(kNet, "2 } }", "2 }"), "line 5: layer 'pool' is never closed"},
           {kNet + "}", "line 7: this '}' closes nothing"},
           {replaced(kNet, "ReLU", "Relu"),
            "line 5: layer 'relu' has the unsupported type 'Relu'; did you mean 'ReLU'?"},
           {replaced(replaced(kNet, "ReLU", "Mine"), "Softmax", "Yours"),
            "'Mine'\nline 6: layer 'prob' has the unsupported"},
           {replaced(kNet, "stride", "strides"),
            "line 4: pooling_param has no field 'strides'; did you mean 'stride'?"},
           {replaced(kNet, "stride: 2", "stride: two"), "line 4: Expected integer"},
           {replaced(kNet, "stride: 2", "stride: 0"),
            "line 3: layer 'pool': the kernel (3x3) and stride (0x0)"},
           {replaced(kNet, "size: 3", "size: 1"), "its last window lies outside"},
           {replaced(kNet, "\"x\" top: \"prob\"", "\"relu\" top: \"prob\""),
            "reads 'relu', which no layer before it makes (that layer's top is 'x')"},
           {replaced(kNet, "\"ReLU\"", "\"ReLU\" bottom: \"x\""),
            "it has 2 bottoms, but takes at most 1"},
           {replaced(kNet, "dim: 2", "dim: 0"), "every size must be positive"},
           {"base_lr: 0.1\nsolver_mode: GPU", "line 1: these are solver settings"},
           {"layer { name: 'd' type: 'Data' top: 'd' data_param { source: 'db' } }",
            "give the deploy prototxt"},
           {"name: 'empty'", "no layers"},
           {kLearned, "give the caffemodel"},
       })
    EXPECT_ERROR(import_model("", text, {}), message);
}

TEST(Prototxt, BlobsKeepTheirNamesAndInputsTheirDefaults) {
  const Graph graph = import_caffe({.prototxt = replaced(kNet, "\"x\"", "\"data\"")});
  EXPECT_EQ(graph.inputs[0].name, "data");
  EXPECT_EQ(graph.inputs[0].shape, (Shape{kFree, 3, kFree, kFree}));
  EXPECT_EQ(graph.inputs[0].default_shape, (Shape{2, 3, 8, 8}));
  EXPECT_THAT(graph.outputs, ElementsAre("prob"));

  // The last layer is not needed for x, which names the result of the ReLU.
  const Graph part =
      import_caffe({.prototxt = replaced(kNet, "Softmax", "Python"), .outputs = {"x"}});
  EXPECT_EQ(part.nodes.back().op, "Relu");
  EXPECT_THAT(part.nodes.back().outputs, ElementsAre("x"));
}

TEST(Caffemodel, IsReadInOldAndNewForms) {
  caffe::Weights old;
  caffe::Blob& blob = *old.add_layers()->add_blobs();
  old.mutable_layers(0)->set_name("fc");
  blob.set_num(1), blob.set_channels(1), blob.set_height(1), blob.set_width(2);
  blob.add_double_data(10), blob.add_double_data(1);
  for (const std::string& weights : {caffemodel("fc", {1, 2}, {10, 1}), old.SerializeAsString()}) {
    EXPECT_EQ(identify_model(weights), ModelFormat::caffemodel);
    const Graph graph =
        import_caffe({.prototxt = kLearned, .caffemodel = weights, .keep_inner_product_4d = true});
    const Tensor y = evaluate(graph, {{"data", make_tensor<float>({1, 2}, {2, 3})}})[0];
    EXPECT_EQ(y.shape(), (Shape{1, 1, 1, 1}));
    EXPECT_THAT(to_vector<float>(y), ElementsAre(23));
  }
}

TEST(Caffemodel, MustAgreeWithThePrototxt) {
  for (const auto& [weights, message] : std::vector<std::pair<std::string, std::string>>{
           {caffemodel("other", {1, 2}, {1, 2}),
            "layer 'fc': the caffemodel has no weights under this name"},
           {caffemodel("fc", {2, 1}, {1, 2}), "must be 1x2, but the caffemodel's is 2x1"},
           {caffemodel("fc", {1, 2}, {1}), "a blob of shape 1x2 holds 1 values"},
           {caffemodel("fc", {1, 2}, {1, 2}, 2), "it uses 1 blobs, but the caffemodel has 2"},
           {caffemodel("fc", {1, 2}, {1, 2}).substr(0, 12), "cut short"},
       })
    EXPECT_ERROR(import_caffe({.prototxt = kLearned, .caffemodel = weights}), message);
}

TEST(RandomWeights, AreRepeatableAndKeepADeepResidualNetworkInRange) {
  std::string net = "input: 'x0' input_shape { dim: [1, 32, 4, 4] }";
  for (int i = 0; i < 24; ++i)
    net += fmt::format(R"(
      layer {{ name: 'c{0}' type: 'Convolution' bottom: 'x{0}' top: 'c{0}' convolution_param {{ num_output: 32 kernel_size: 1 }} }}
      layer {{ type: 'Eltwise' bottom: 'x{0}' bottom: 'c{0}' top: 'x{1}' }}
      layer {{ type: 'ReLU' bottom: 'x{1}' top: 'x{1}' }})",
                       i, i + 1);
  const auto run = [&] {
    return evaluate(import_caffe({.prototxt = net, .random_weights = true}),
                    {{"x0", test::random_tensor({1, 32, 4, 4}, 1)}})[0];
  };
  const Tensor y = run();
  EXPECT_EQ(test::relative_error(run(), y), 0);
  // Weights scaled for each layer alone would triple the variance in every block.
  EXPECT_THAT(std::ranges::max(to_vector<float>(y)),
              testing::AllOf(testing::Gt(1), testing::Lt(100)));
}

TEST(ModelFile, SaysWhatElseAFileIs) {
  EXPECT_EQ(identify_model("\x08\x08\x12\x07pytorch\x3A\x7F"), ModelFormat::onnx);
  for (const auto& [bytes, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "the file is empty"},
           {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1234\n",
            "pointer to a 1234-byte file"},
           {"\n\n<!DOCTYPE html><html>", "a web page"},
           {"PK\3\4archive/data.pkl", "torch.onnx.export"},
           {"ftrt\0\0\0\0"s, "a TensorRT engine"},
           {"{\"model_type\": \"resnet\"}", "JSON"},
           {"\0\0\0\0"s, "not an ONNX model"},
           {caffemodel("fc", {1}, {1}), "give the deploy prototxt as the model"},
       })
    EXPECT_ERROR(import_model("", bytes, {}), message);

  const test::ScratchFolder folder;
  write_file(folder / "weights", kNet);
  EXPECT_ERROR(import_model("", kNet, {.weights = folder / "weights"}),
               "this is a prototxt, not a caffemodel");
  EXPECT_ERROR(read_binaryproto(folder / "weights"), "not a Caffe binaryproto");
  EXPECT_FALSE(is_plan_file(folder / "weights"));
}

TEST(ModelFile, ReadsAMeanImage) {
  const test::ScratchFolder folder;
  caffe::Blob blob;
  fill(blob, {1, 2, 1, 1}, {104, 117});
  write_file(folder / "mean", blob.SerializeAsString());
  EXPECT_EQ(test::relative_error(read_binaryproto(folder / "mean"),
                                 make_tensor<float>({1, 2, 1, 1}, {104, 117})),
            0);
}

}  // namespace
}  // namespace ingot
