// The tests for a device run on the CPU's reference kernels, and on the GPU too if there is one.
#include <atomic>
#include <chrono>
#include <random>
#include <thread>

#include "ingot/network.h"
#include "ingot/vision.h"
#include "support/errors.h"
#include "support/gpu.h"

namespace ingot::vision {
namespace {

using Ints = std::vector<int64_t>;

Image noise(int width, int height) {
  Image image{width, height, std::vector<uint8_t>(size_t{3} * width * height)};
  std::minstd_rand generator(width * 1000 + height);
  for (uint8_t& byte : image.pixels) byte = generator() >> 8;
  return image;
}

/// Some are larger than an input, some smaller, and some far from square.
Image nth_image(size_t index) { return noise(1 + index * 37 % 61, 1 + index * 11 % 47); }

/// Its scores are its input's values, over 64.
Engine flattener(const TensorType& input, const Device& device = {Device::Kind::cpu}) {
  Network network;
  float factor = 1.0f / 64;
  const std::string scale = network.add_constant(Tensor(DataType::float32, {1}, &factor).clone());
  const std::string values =
      network.add("CastLike", {network.add_input({"x", input.type, input.shape}), scale});
  network.set_outputs({network.add("Flatten", {network.add("Mul", {values, scale})})});
  return Engine::build(
      network, {.device = device, .precision = Precision::fp32, .tune = false, .use_cache = false});
}

std::vector<Outcome> classify_all(Classifier& classifier, size_t count,
                                  const Classifier::Loader& load, int top,
                                  const Batching& batching) {
  std::vector<Outcome> all;
  const auto report = [&, caller = std::this_thread::get_id()](const std::vector<Outcome>& some) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    all.insert(all.end(), some.begin(), some.end());
  };
  classifier.classify(count, load, report, top, batching);
  EXPECT_EQ(all.size(), count);
  for (size_t i = 0; i < all.size(); ++i) EXPECT_EQ(all[i].index, i);
  return all;
}

/// One step of a pixel changes its score by over 1/5000 in every case here.
void expect_same(const std::vector<Prediction>& got, const std::vector<Prediction>& expected) {
  ASSERT_EQ(got.size(), expected.size());
  std::map<int64_t, float> scores;
  for (const Prediction& each : got) scores[each.index] = each.score;
  for (const Prediction& each : expected)
    ASSERT_NEAR(scores[each.index] / each.score, 1, 2e-5) << each.index;
}

class OnDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (device_.kind == Device::Kind::cuda) {
      SKIP_WITHOUT_GPU();
    }
  }
  const Device device_ = Device::parse(GetParam());
};

TEST_P(OnDevice, ResizeImagesGivesTheHostsPixels) {
  constexpr int64_t kHeight = 23, kWidth = 30;
  const std::vector<Image> images{noise(1, 1),   noise(30, 23),  noise(7, 5),
                                  noise(60, 46), noise(641, 17), noise(99, 803)};
  std::vector<uint8_t> pixels;
  Ints layouts;
  for (const Image& image : images) {
    layouts.insert(layouts.end(),
                   {std::ssize(pixels), image.height, image.width, kHeight, kWidth, 0, 0});
    pixels.insert(pixels.end(), image.pixels.begin(), image.pixels.end());
  }
  for (const Ints& unused :
       {Ints(7, 0), Ints(7, INT64_MAX), Ints{-3, 1, 1, kHeight, kWidth, 0, 0},
        Ints{std::ssize(pixels) - 2, 1, 1, kHeight, kWidth, 0, 0},
        Ints{0, 9, 9, kHeight, kWidth, 1, 0}, Ints{0, 9, 9, kHeight, INT64_MIN, 0, 0}})
    layouts.insert(layouts.end(), unused.begin(), unused.end());
  const Tensors inputs{
      {"pixels", Tensor(DataType::uint8, {std::ssize(pixels)}, pixels.data())},
      {"layouts", Tensor(DataType::int64, {std::ssize(layouts) / 7, 7}, layouts.data())}};

  for (const Filter filter : {Filter::bilinear, Filter::antialiased}) {
    Network network;
    for (const auto& [name, tensor] : inputs)
      network.add_input({name, tensor.type(), tensor.shape()});
    const int64_t antialias = filter == Filter::antialiased;
    network.set_outputs(
        {network.add("ResizeImages", {"pixels", "layouts"},
                     {{"height", kHeight}, {"width", kWidth}, {"antialias", antialias}})});
    const Engine engine =
        Engine::build(network, {.device = device_, .allow_fallback = false, .use_cache = false});
    const Tensor result = engine.create_context().run(inputs).begin()->second;
    std::vector<uint8_t> expected;
    for (const Image& image : images)
      std::ranges::copy(resize(image, kWidth, kHeight, filter).pixels,
                        std::back_inserter(expected));
    expected.resize(result.size());
    EXPECT_EQ(std::vector(result.data<uint8_t>(), result.data<uint8_t>() + result.size()),
              expected);
  }
}

TEST_P(OnDevice, BatchesGiveWhatSingleImagesDo) {
  std::vector<float> mean(3 * 5 * 6);
  std::iota(mean.begin(), mean.end(), 20.0f);
  const Preprocessing with_mean{.bgr = true,
                                .mean_image = Tensor(DataType::float32, {3, 5, 6}, mean.data())};
  for (const auto& [input, steps] : std::vector<std::pair<TensorType, Preprocessing>>{
           {{DataType::float32, {kFree, 3, 9, 8}}, Preprocessing::preset("imagenet")},
           {{DataType::float32, {3, 3, 5, 6}}, with_mean},
           {{DataType::float16, {kFree, 5, 6, 3}}, Preprocessing::preset("caffe")},
           {{DataType::float32, {1, 1, 7, 6}}, Preprocessing::preset("vgg")},
           {{DataType::uint8, {kFree, 4, 4, 3}}, Preprocessing::preset("imagenet")}}) {
    Classifier classifier(flattener(input, device_), {steps});
    for (const bool on_device : {false, true}) {
      SCOPED_TRACE(ingot::to_string(input.shape) + (on_device ? " on the device" : " on the host"));
      for (const Outcome& outcome :
           classify_all(classifier, 41, nth_image, 1000, {6, 5, on_device}))
        expect_same(outcome.top, classifier.classify(nth_image(outcome.index), 1000));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Vision, OnDevice, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

class ManyImages : public testing::Test {
 protected:
  static Image dot(size_t) { return {1, 1, {1, 2, 3}}; }
  Classifier classifier_{flattener({DataType::float32, {kFree, 3, 1, 1}}), {Preprocessing{}}};
};

TEST_F(ManyImages, OneThatCannotBeLoadedIsReportedInItsPlace) {
  const auto load = [](size_t index) {
    return index % 3 == 0 ? decode_image("") : index == 4 ? Image{2, 2} : dot(0);
  };
  for (const auto& [index, top, error] : classify_all(classifier_, 10, load, 1, {4, 3})) {
    EXPECT_EQ(error, index % 3 == 0 ? "the file is empty"
                     : index == 4   ? "an RGB image of 2x2 cannot have 0 bytes"
                                    : "");
    EXPECT_EQ(top.size(), error.empty());
  }
}

TEST_F(ManyImages, ASlowOneDoesNotHoldUpTheOthers) {
  constexpr size_t kCount = 200;
  std::atomic<bool> has_reached_last = false;
  const auto load = [&](size_t index) {
    if (index == 0) has_reached_last.wait(false);
    if (index == kCount - 1 && !has_reached_last.exchange(true)) has_reached_last.notify_all();
    return dot(index);
  };
  classify_all(classifier_, kCount, load, 1, {4, 2});
}

TEST_F(ManyImages, ASlowReaderHoldsUpLoading) {
  std::atomic<size_t> loaded = 0;
  const auto report = [&](const std::vector<Outcome>& some) {
    for (size_t seen = 0; seen != loaded;
         std::this_thread::sleep_for(std::chrono::milliseconds(50)))
      seen = loaded;
    EXPECT_LT(loaded, some.size() + 5000);
    throw Error("enough");
  };
  EXPECT_ERROR(
      classifier_.classify(1'000'000, [&](size_t) { return dot(++loaded); }, report, 1, {16, 1}),
      "enough");
}

TEST_F(ManyImages, AnyOtherExceptionEndsTheRun) {
  const auto load = [](size_t index) { return index == 50 ? throw std::bad_alloc() : dot(index); };
  EXPECT_THROW(classifier_.classify(1000, load, [](const auto&) {}, 1, {4, 8}), std::bad_alloc);
  classify_all(classifier_, 9, dot, 1, {});
}

}  // namespace
}  // namespace ingot::vision
