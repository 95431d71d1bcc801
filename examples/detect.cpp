// Finds objects with an SSD, and draws their boxes. The picture is letterboxed: it keeps its
// proportions, and grey bars fill the rest of the network's input. The plan holds the
// preprocessing, and perhaps labels:
//   ingot build deploy.prototxt --weights ssd.caffemodel --preprocess caffe -o ssd.plan
#include <ingot/vision.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace {

namespace vision = ingot::vision;
using vision::Image;

constexpr float kLeastScore = 0.5f;

/// A row of DetectionOutput. The corners are fractions of the network's input.
struct Detection {
  float image;
  float label;
  float score;
  float left;
  float top;
  float right;
  float bottom;
};

/// In pixels, without `right` and `bottom` themselves.
struct Box {
  int left;
  int top;
  int right;
  int bottom;
};

uint8_t* pixel(Image& image, int x, int y) {
  return &image.pixels[3 * (static_cast<size_t>(y) * image.width + x)];
}

/// Fits a picture into the middle of the network's input, and takes boxes back.
class Letterbox {
 public:
  Letterbox(const Image& picture, int width, int height)
      : picture_(picture), width_(width), height_(height) {
    const double scale = std::min(1.0 * width / picture.width, 1.0 * height / picture.height);
    inner_width_ = std::max<int>(1, std::lround(picture.width * scale));
    inner_height_ = std::max<int>(1, std::lround(picture.height * scale));
  }

  Image image() const {
    Image inner =
        vision::resize(picture_, inner_width_, inner_height_, vision::Filter::antialiased);
    Image framed{width_, height_, std::vector<uint8_t>(size_t{3} * width_ * height_, 114)};
    for (int y = 0; y < inner.height; ++y)
      std::copy_n(pixel(inner, 0, y), 3 * inner.width, pixel(framed, left(), top() + y));
    return framed;
  }

  Box in_picture(const Detection& found) const {
    const auto x = [&](float at) {
      return part_of(picture_.width, (at * width_ - left()) / inner_width_);
    };
    const auto y = [&](float at) {
      return part_of(picture_.height, (at * height_ - top()) / inner_height_);
    };
    return {x(found.left), y(found.top), x(found.right), y(found.bottom)};
  }

 private:
  static int part_of(int size, float fraction) {
    return std::lround(size * std::fmin(std::fmax(fraction, 0), 1));
  }
  int left() const { return (width_ - inner_width_) / 2; }
  int top() const { return (height_ - inner_height_) / 2; }

  const Image& picture_;
  int width_;
  int height_;
  int inner_width_;
  int inner_height_;
};

void draw(Image& picture, const Box& box) {
  constexpr uint8_t kGreen[] = {0, 230, 60};
  const int thickness = 2 + std::max(picture.width, picture.height) / 400;
  for (int y = box.top; y < box.bottom; ++y)
    for (int x = box.left; x < box.right; ++x)
      if (std::min({x - box.left, y - box.top, box.right - 1 - x, box.bottom - 1 - y}) < thickness)
        std::copy_n(kGreen, 3, pixel(picture, x, y));
}

void write_png(const Image& picture, const std::string& path) {
  png_image png{nullptr, PNG_IMAGE_VERSION, png_uint_32(picture.width), png_uint_32(picture.height),
                PNG_FORMAT_RGB};
  if (!png_image_write_to_file(&png, path.c_str(), 0, picture.pixels.data(), 0, nullptr))
    throw ingot::Error("cannot write '" + path + "': " + png.message);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw ingot::Error("usage: example_detect PLAN IMAGE BOXES.png");
  const ingot::Engine engine = ingot::Engine::open(argv[1]);
  const vision::Settings settings = vision::Settings::stored_in(engine);
  const auto& preprocessing = settings.preprocessing;
  const auto& labels = settings.labels;
  const ingot::Binding& input = engine.inputs().at(0);
  const ingot::Shape& size = input.default_shape;
  if (!preprocessing || size.size() != 4 || input.bytes == 0)
    throw ingot::Error("give a plan with an input of NxCxHxW, built with --preprocess");

  Image picture = vision::read_image(argv[2]);
  const Letterbox letterbox(picture, static_cast<int>(size[3]), static_cast<int>(size[2]));
  const ingot::Tensor sample =
      vision::preprocess(letterbox.image(), *preprocessing, {input.type, size});
  const ingot::Tensor rows =
      engine.create_context().run({{input.name, sample}}).at(engine.outputs().at(0).name);
  if (rows.type() != ingot::DataType::float32 || rows.shape().empty() || rows.shape().back() != 7)
    throw ingot::Error("the first output is not that of a DetectionOutput layer");

  for (int64_t row = 0; row < rows.size() / 7; ++row) {
    const Detection& found = rows.data<Detection>()[row];
    if (found.score < kLeastScore) continue;
    const Box box = letterbox.in_picture(found);
    const auto label = static_cast<size_t>(found.label);
    std::cout << (label < labels.size() ? labels[label] : "class " + std::to_string(label)) << ' '
              << found.score << " at " << box.left << ' ' << box.top << ' ' << box.right << ' '
              << box.bottom << '\n';
    draw(picture, box);
  }
  write_png(picture, argv[3]);
} catch (const ingot::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
