// Frames in a device's memory, against the same in the host's. On the CPU they take a GPU's way
// too.
#include <fstream>
#include <random>

#include "ingot/detection.h"
#include "ingot/network.h"
#include "ingot/segmentation.h"
#include "ingot/video.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/scratch_folder.h"

namespace ingot::vision {
namespace {

using Ints = std::vector<int64_t>;

constexpr int kWidth = 46, kHeight = 26;
constexpr size_t kStride = 4 * kWidth + 6;
/// So that the frame is not aligned.
constexpr size_t kStart = 3;

class FramesOnDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (device_.kind == Device::Kind::cuda) {
      SKIP_WITHOUT_GPU();
    }
    std::minstd_rand generator;
    for (uint8_t& byte : bytes_) byte = generator() >> 8;
    copy_.emplace(device_, MemoryKind::device, bytes_.size());
    const Stream stream(device_);
    stream.copy(copy_->data(), bytes_.data(), bytes_.size());
    stream.synchronize();
  }

  Frame frame(PixelFormat format, bool on_device) const {
    const uint8_t* start = on_device ? static_cast<uint8_t*>(copy_->data()) : bytes_.data();
    return {start + kStart, kWidth, kHeight, kStride, format, on_device, kStride * (kHeight + 2)};
  }

  static Engine build(const Network& network, const Device& device) {
    return Engine::build(network, {.device = device, .precision = Precision::fp32, .tune = false});
  }

  const Device device_ = Device::parse(GetParam());
  const Device cpu_{Device::Kind::cpu};

 private:
  std::vector<uint8_t> bytes_ = std::vector<uint8_t>(2 * kStride * kHeight);
  std::optional<Buffer> copy_;
};

INSTANTIATE_TEST_SUITE_P(Vision, FramesOnDevice, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

constexpr PixelFormat kFormats[] = {
    PixelFormat::rgb,  PixelFormat::bgr,  PixelFormat::rgba,       PixelFormat::bgra,
    PixelFormat::grey, PixelFormat::nv12, PixelFormat::nv12_bt709, PixelFormat::nv12_jpeg};

/// In YOLOv8's form, with its 16x16 input's pixels as boxes and as the scores of two classes.
Network pixel_detector() {
  Network network;
  Ints shape{1, 6, 128};
  std::vector<float> gains{16, 16, 8, 8, 1, 1};
  const std::string x = network.add_input({"x", DataType::float32, {1, 3, 16, 16}});
  const std::string rows = network.add(
      "Reshape", {x, network.add_constant(Tensor(DataType::int64, {3}, shape.data()).clone())});
  network.set_outputs({network.add(
      "Mul",
      {rows, network.add_constant(Tensor(DataType::float32, {6, 1}, gains.data()).clone())})});
  return network;
}

TEST_P(FramesOnDevice, GiveTheHostsBoxes) {
  const Settings settings{
      .labels = {"a", "b"}, .decoder = "yolov8", .threshold = 0.5f, .iou = 0.31f};
  Detector on_host(build(pixel_detector(), cpu_), settings);
  Detector on_device(build(pixel_detector(), device_), settings);
  for (const PixelFormat format : kFormats) {
    const std::vector<Detection> expected = on_host.detect(to_image(frame(format, false)));
    ASSERT_GT(expected.size(), 5);
    for (const bool is_on_device : {true, false}) {
      const std::vector<Detection> got = on_device.detect(frame(format, is_on_device));
      ASSERT_EQ(got.size(), expected.size());
      for (size_t i = 0; i < got.size(); ++i) {
        EXPECT_EQ(got[i].index, expected[i].index);
        EXPECT_FLOAT_EQ(got[i].score, expected[i].score);
        EXPECT_THAT(got[i].box, testing::Pointwise(testing::FloatNear(1e-3f), expected[i].box));
      }
    }
  }
}

TEST_P(FramesOnDevice, GiveTheHostsClasses) {
  Network network;
  network.set_outputs(
      {network.add("Relu", {network.add_input({"x", DataType::float32, {2, 3, 20, 24}})})});
  for (const Filter filter : {Filter::bilinear, Filter::antialiased}) {
    const Settings settings{Preprocessing{.filter = filter, .letterbox = Letterbox::centred}};
    Segmenter on_host(build(network, cpu_), settings);
    Segmenter on_device(build(network, device_), settings);
    for (const PixelFormat format : kFormats)
      EXPECT_EQ(on_device.segment(frame(format, true)).classes,
                on_host.segment(to_image(frame(format, false))).classes);
  }
}

Image ramps(int width, int height) {
  Image image{width, height};
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x)
      for (const int value : {255 * x / width, 255 * y / height, 128 * (x + y) / (width + height)})
        image.pixels.push_back(value);
  return image;
}

int largest_difference(const Frame& frame, const Image& expected, const Device& device) {
  std::vector<uint8_t> pixels(expected.pixels.size());
  const Stream stream(device);
  stream.copy(pixels.data(), frame.pixels, pixels.size());
  stream.synchronize();
  int largest = 0;
  for (size_t i = 0; i < pixels.size(); ++i)
    largest = std::max(largest, std::abs(pixels[i] - expected.pixels[i]));
  return largest;
}

TEST_P(FramesOnDevice, ComeFromImageFilesInOrderAndADamagedOneIsNamed) {
  const test::ScratchFolder folder;
  const std::vector files{folder / "large.jpg", folder / "cut.jpg", folder / "small.png"};
  const int width = device_.kind == Device::Kind::cuda ? 9001 : 91;
  write_image(ramps(width, 903), files[0]);
  std::filesystem::copy(files[0], files[1]);
  std::filesystem::resize_file(files[1], std::filesystem::file_size(files[0]) / 2);
  std::ofstream(files[1], std::ios::app) << "\xFF\xD9";  // so that only its data tells
  write_image(ramps(7, 5), files[2]);

  FrameQueue queue(files, device_);
  const VideoFrame large = queue.next().value();
  EXPECT_THAT(queue.next()->error, testing::HasSubstr("cut.jpg': cannot decode the JPEG"));
  const VideoFrame small = queue.next().value();
  EXPECT_FALSE(queue.next());
  EXPECT_EQ(std::tie(small.number, small.frame.width), std::tuple(2, 7));
  EXPECT_EQ(to_image(small.frame).pixels, ramps(7, 5).pixels);
  ASSERT_EQ(std::tie(large.frame.width, large.frame.height), std::tuple(width, 903));
  // The standard lets each of Y, Cb and Cr be off by 1, and blue takes 1.8 times Cb.
  const int allowed = large.frame.on_device ? 3 : 0;
  EXPECT_LE(largest_difference(large.frame, read_image(files[0]), device_), allowed);
}

TEST(Frames, Nv12HasTheStandardsColours) {
  const auto colour_of = [](PixelFormat format, uint8_t y, uint8_t cb, uint8_t cr) {
    const uint8_t bytes[] = {y, 0, cb, cr};
    return to_image({bytes, 1, 1, 0, format}).pixels;
  };
  const auto is_red = testing::Pointwise(testing::DoubleNear(1), {255.0, 0.0, 0.0});
  EXPECT_THAT(colour_of(PixelFormat::nv12, 81, 90, 240), is_red);
  EXPECT_THAT(colour_of(PixelFormat::nv12_bt709, 63, 102, 240), is_red);
  EXPECT_THAT(colour_of(PixelFormat::nv12_jpeg, 76, 85, 255), is_red);
}

TEST(Frames, ThatMakeNoSenseAreRefused) {
  const uint8_t bytes[64] = {};
  EXPECT_ERROR(to_image({nullptr, 2, 2}), "no pixels");
  EXPECT_ERROR(to_image({bytes, 0, 2}), "cannot be 0x2");
  EXPECT_ERROR(to_image({bytes, 4, 2, 4}), "takes 12 bytes, so its stride cannot be 4");
  EXPECT_ERROR(to_image({bytes, 4, 2, 0, PixelFormat::nv12, false, 4}), "chroma cannot begin at 4");
}

}  // namespace
}  // namespace ingot::vision
