// Decoding and resizing are compared with Pillow and OpenCV in tests/apps/test_images.py.
#include "ingot/vision.h"

#include "support/errors.h"

namespace ingot::vision {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;
using Floats = std::vector<float>;

Floats values_of(const Tensor& tensor) {
  const Tensor floats = tensor.cast(DataType::float32);
  return {floats.data<float>(), floats.data<float>() + floats.size()};
}

TEST(Labels, EveryFormGivesTheSameNames) {
  for (const std::string& text : {
           "tench, Tinca\ncarassin doré\n20 cent"s,
           "\xEF\xBB\xBFtench, Tinca \r\ncarassin doré\r\n\r\n20 cent\r\n\r\n"s,
           "tench, Tinca\rcarassin dor\xE9\r20 cent\r"s,
           "n01440764 tench, Tinca\nn01443537 carassin doré\nn01484850 20 cent\n"s,
           "0: tench, Tinca\n1: carassin doré\n2: 20 cent\n"s,
           "1 tench, Tinca\n2 carassin doré\n3 20 cent\n"s,
           "2\t20 cent\n0\ttench, Tinca\n1\tcarassin doré\n"s,
           "id,name\n0,\"tench, Tinca\"\n\"1\",\"carassin doré\"\n2,20 cent,\n,\n"s,
           "{0: 'tench, Tinca',\n 1: \"carassin doré\",\n 2: '20 cent'}"s,
           "```\n# exported\n0.0,\xC2\xA0tench, Tinca\n1.0,carassin doré\n2.0,20 cent\n```\n"s,
           R"(["tench, Tinca", "carassin dor\u00e9", "20 cent"])"s,
           R"({"2": "20 cent", "0": "tench, Tinca", "1": "carassin doré"})"s,
           R"({"0": ["n1", "tench, Tinca"], "1": ["n2", "carassin doré"], "2": ["n3", "20 cent"]})"s,
           R"({"depths": [3], "id2label": {"0": "tench, Tinca", "1": "carassin doré", "2": "20 cent"}})"s,
           R"({"20 cent": 2, "tench, Tinca": 0, "carassin doré": 1})"s,
       })
    EXPECT_THAT(parse_labels(text), ElementsAre("tench, Tinca", "carassin doré", "20 cent")) << text;
  EXPECT_THAT(parse_labels("\xFF\xFE\xE9\0\r\0\n\0b\0"s), ElementsAre("é", "b"));
  EXPECT_THAT(parse_labels("\xF6\xB0\xB0\xB0"), ElementsAre("ö°°°"));  // as UTF-8 it would lie beyond Unicode
}

TEST(Labels, NumbersInNamesAreKept) {
  EXPECT_THAT(parse_labels("0\n1\n2\n"), ElementsAre("0", "1", "2"));
  EXPECT_THAT(parse_labels("20 km/h\n30 km/h\n"), ElementsAre("20 km/h", "30 km/h"));
  EXPECT_THAT(parse_labels("[none]\nn95 mask\n"), ElementsAre("[none]", "n95 mask"));
}

TEST(Labels, AnAmbiguousFileIsRefused) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"\n \n", "no labels"},
           {"{", "the JSON is damaged"},
           {"0: a\n2: c\n", "index 1 has no label"},
           {"0: a\n0: b\n", "index 0 has two labels"},
           {"0: a\n1: b\n2: c\nd\n", "'d' has no index"},
           {R"({"model_type": "resnet"})", "no 'id2label'"},
           {"[[[1]]]", "must be a string"},
           {"\x89PNG\0"s, "not a text file"},
       })
    EXPECT_ERROR(parse_labels(text), message);
}

TEST(Preprocess, FollowsThePresetAndTheInputsLayout) {
  const Image image{2, 1, {255, 0, 51, 0, 102, 255}};
  const auto run = [&](const char* preset, const TensorType& input) {
    return values_of(preprocess(image, Preprocessing::preset(preset), input));
  };
  const TensorType planar{DataType::float32, {kFree, 3, 1, 2}};
  EXPECT_THAT(run("caffe", planar), ElementsAre(-53, 151, -117, -15, 132, -123));
  EXPECT_THAT(run("vgg", planar), Pointwise(FloatNear(1e-4), Floats{131.32, -123.68, -116.78, -14.78, -52.94, 151.06}));
  EXPECT_THAT(run("inception", planar), Pointwise(FloatNear(1e-6), Floats{1, -1, -1, -0.2, -0.6, 1}));
  EXPECT_THAT(run("vgg", {DataType::uint8, {1, 1, 1, 2}}), ElementsAre(82, 89));

  const Tensor packed = preprocess(image, {}, {DataType::float16, {4, 2, 2, 3}});
  EXPECT_EQ(packed.shape(), (Shape{1, 2, 2, 3}));
  EXPECT_THAT(values_of(packed), ElementsAre(255, 0, 51, 0, 102, 255, 255, 0, 51, 0, 102, 255));

  EXPECT_ERROR(run("caffe", {DataType::float32, {1, 10}}), "NxCxHxW or NxHxWxC");
  EXPECT_ERROR(run("caffe", {DataType::float32, {1, 3, kFree, kFree}}), "give it a shape");
  EXPECT_ERROR(run("torch", planar), "there is no preset 'torch'");
  EXPECT_ERROR(resize({2, 2, {0}}, 1, 1, Filter::bilinear), "cannot have 1 bytes");
}

TEST(Preprocess, AMeanImageOfAnotherSizeIsAveraged) {
  Floats mean = {1, 3};
  const Preprocessing steps{.mean_image = Tensor(DataType::float32, {1, 1, 1, 2}, mean.data())};
  const Image grey{1, 1, {10, 10, 10}};
  EXPECT_THAT(values_of(preprocess(grey, steps, {DataType::float32, {1, 1, 1, 2}})), ElementsAre(9, 7));
  EXPECT_THAT(values_of(preprocess(grey, steps, {DataType::float32, {1, 1, 2, 1}})), ElementsAre(8, 8));
  EXPECT_ERROR(preprocess(grey, steps, {DataType::float32, {1, 3, 1, 2}}), "the mean image is 1x1x1x2");
}

TEST(Images, AHugeSizeIsRefusedBeforeDecoding) { EXPECT_ERROR(decode_image("P6 100000 100000 255 "), "the limit is"); }

}  // namespace
}  // namespace ingot::vision
