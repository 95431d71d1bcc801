// Decoding and resizing are compared with Pillow and OpenCV in tests/apps/test_images.py.
#include "ingot/vision.h"

#include "ingot/log.h"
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
  for (
      const std::string& text : {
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
          R"({"names": ["tench, Tinca", "carassin doré", "20 cent"], "nc": 3})"s,
          R"([{"id": 2, "name": "20 cent"}, {"id": 0, "name": "tench, Tinca"}, {"id": 1, "name": "carassin doré"}])"s,
          R"({0: 'tench, Tinca', 1: u'carassin dor\xe9', 2:"20 cent"})"s,
          R"({'20 cent': 2, 'tench, Tinca': 0, 'carassin doré': 1})"s,
          "CLASSES = ('tench, Tinca',  # it's a fish\n  'carassin doré', '20 cent',\n)\n"s,
          "{0: tench, Tinca,\n 1: carassin doré,\n 2: 20 cent}"s,
          "path: ../fish\nnames:  # all\n  0: tench, Tinca\n  1: carassin doré\n  2: 20 cent\nnc: 3\n"s,
          "nc: 3\nnames: ['tench, Tinca', carassin doré,\n  20 cent]\n"s,
          "---\nnames:\n- tench, Tinca\n- carassin doré\n- 20 cent\n"s,
          "labels:\n0: tench, Tinca\n1: carassin doré\n2: 20 cent\n"s,
          "names:\n\t0: tench, Tinca\n\t1: carassin doré\n\t2: 20 cent\n"s,
          "- tench, Tinca\n- carassin doré\n- 20 cent\n"s,
          "1. tench, Tinca\n2. carassin doré\n3. 20 cent\n"s,
          "20 cent: 2\ntench, Tinca: 0\ncarassin doré: 1\n"s,
          "name index\n20 cent 2\ntench, Tinca 0\ncarassin doré 1\n"s,
          "\"tench, Tinca\", carassin doré, 20 cent\n"s,
          "index,name\n0,tench, Tinca\n1,carassin doré\n2,20 cent\n"s,
          "name,index\n20 cent,2\ntench, Tinca,0\ncarassin doré,1\n"s,
          "Fish;2020\nNotes;Class Name;ID\nok;20 cent;3\n;tench, Tinca;1\nok;carassin doré;2\n"s,
          "\tlabel\tname\n0\t2\t20 cent\n1\t0\ttench, Tinca\n2\t1\tcarassin doré\n"s,
          "sep=,\nname, count\n\"tench, Tinca\", 40\ncarassin doré, 7\n20 cent, 9\n"s,
          "name,notes\n\"tench, Tinca\",\ncarassin doré,\n20 cent,\n"s,
          "espèce;numéro\ncarassin doré;1\ntench, Tinca;0\n20 cent;2\n"s,
          "| id | name |\n| --- | :-- |\n| 0 | tench, Tinca |\n| 1 | carassin doré |\n| 2 | 20 cent |\n"s,
      })
    EXPECT_THAT(parse_labels(text), ElementsAre("tench, Tinca", "carassin doré", "20 cent"))
        << text;
  EXPECT_THAT(parse_labels("\xFF\xFE\xE9\0\r\0\n\0b\0"s), ElementsAre("é", "b"));
  EXPECT_THAT(parse_labels("\xF6\xB0\xB0\xB0"),
              ElementsAre("ö°°°"));  // as UTF-8 it would lie beyond Unicode
}

TEST(Labels, NumbersInNamesAreKept) {
  EXPECT_THAT(parse_labels("0\n1\n2\n"), ElementsAre("0", "1", "2"));
  EXPECT_THAT(parse_labels("20 km/h\n30 km/h\n"), ElementsAre("20 km/h", "30 km/h"));
  EXPECT_THAT(parse_labels("[none]\nn95 mask\n"), ElementsAre("[none]", "n95 mask"));
  EXPECT_THAT(parse_labels("1 star\n2 stars\n3 stars\n"),
              ElementsAre("1 star", "2 stars", "3 stars"));
  EXPECT_THAT(parse_labels("none\n1 cat\n2 cats\n"), ElementsAre("none", "1 cat", "2 cats"));
  EXPECT_THAT(parse_labels("1:00\n2:00\n"), ElementsAre("1:00", "2:00"));
  EXPECT_THAT(parse_labels("1:1\n4:3\n"), ElementsAre("1:1", "4:3"));
  EXPECT_THAT(parse_labels("Type 1\nKind 2\n"), ElementsAre("Type 1", "Kind 2"));
  EXPECT_THAT(parse_labels("0: 1 star\n1: 2 stars\n"), ElementsAre("1 star", "2 stars"));
  EXPECT_THAT(parse_labels("name,index\n1,1\n5,0\n"), ElementsAre("5", "1"));
  EXPECT_THAT(parse_labels("names:\n  0: 7\n  1: no\n"), ElementsAre("7", "no"));
}

TEST(Labels, NamesThatLookLikeHeadingsAreKept) {
  EXPECT_THAT(parse_labels("cat, kitty\nlabel, tag\ndog, hound\n"),
              ElementsAre("cat, kitty", "label, tag", "dog, hound"));
  EXPECT_THAT(parse_labels("0,class\n1,name\n2,id\n"), ElementsAre("class", "name", "id"));
  EXPECT_THAT(parse_labels("label,0\ncat,1\ndog,2\n"), ElementsAre("label", "cat", "dog"));
  EXPECT_THAT(parse_labels(R"(["jack-o'-lantern", 'a "b" \'c\''])"),
              ElementsAre("jack-o'-lantern", R"(a "b" 'c')"));
}

TEST(Labels, AGuessIsAnnounced) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"1 cat\n2 dog\n", "as indices"},
           {"n/a,cat\n1,dog\n2,fox\n", "from the column 'cat'"},
           {"?: cat\n1: dog\n2: fox\n", "skipping '?: cat' as a heading"},
           {"0,cat,ok\n1,dog,ok\n", "several columns"},
           {"id name notes\n0 cat ok\n1 dog ok\n", "blanks do not part columns"},
           {"label,name\nc,cat\nd,dog\n", "from the column 'name'"},
       }) {
    std::string said;
    const ScopedLogSink sink([&](Severity, std::string_view line) { said += line; });
    parse_labels(text);
    EXPECT_THAT(said, testing::HasSubstr(message));
  }
}

TEST(Labels, AnAmbiguousFileIsRefused) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"\n \n", "no labels"},
           {"{", "the JSON is damaged"},
           {"0: a\n2: c\n", "index 1 has no label"},
           {"0: a\n0: b\n", "index 0 has two labels"},
           {"0: a\n1: b\n2: c\nd\n", "'d' has no index"},
           {R"({"model_type": "resnet"})", "no 'id2label'"},
           {"0,a\n1,\n2,c\n", "'1' has no label"},
           {"id,latin,french\n0,a,b\n1,c,d\n", "which of the columns"},
           {"id,name,notes\n0,a,b,c\n1,d,e\n", "more cells than the heading has columns"},
           {"id,name\n0,a\n1,\n", "nothing in the column 'name'"},
           {"name,id\na,2\nb,\nc,0\n", "no index in the column 'id'"},
           {"name,id\na,0\nb,2\n", "index 1 has no label"},
           {"names: [a, b\nnc: 2\n", "the YAML is damaged"},
           {"['a', 'b]", "is damaged"},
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
  EXPECT_THAT(run("vgg", planar),
              Pointwise(FloatNear(1e-4), Floats{131.32, -123.68, -116.78, -14.78, -52.94, 151.06}));
  EXPECT_THAT(run("inception", planar),
              Pointwise(FloatNear(1e-6), Floats{1, -1, -1, -0.2, -0.6, 1}));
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
  EXPECT_THAT(values_of(preprocess(grey, steps, {DataType::float32, {1, 1, 1, 2}})),
              ElementsAre(9, 7));
  EXPECT_THAT(values_of(preprocess(grey, steps, {DataType::float32, {1, 1, 2, 1}})),
              ElementsAre(8, 8));
  EXPECT_ERROR(preprocess(grey, steps, {DataType::float32, {1, 3, 1, 2}}),
               "the mean image is 1x1x1x2");
}

TEST(Images, AHugeSizeIsRefusedBeforeDecoding) {
  EXPECT_ERROR(decode_image("P6 100000 100000 255 "), "the limit is");
}

}  // namespace
}  // namespace ingot::vision
