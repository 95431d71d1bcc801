#include "vision/pipeline/preprocess.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "vision/support.h"

namespace ingot::vision {
namespace {

float for_channel(const std::array<float, 3>& values, int64_t channel, const Layout& layout) {
  return layout.channels == 1 ? (values[0] + values[1] + values[2]) / 3 : values[channel];
}

int luma(const uint8_t* rgb) {
  return std::inner_product(kLumaWeights.begin(), kLumaWeights.end(), rgb, 500) / 1000;
}

void place(Extent& extent, Letterbox letterbox) {
  extent.first = letterbox == Letterbox::centred ? (extent.scaled - extent.kept) / 2 : 0;
}

std::string describe_fit(const Preprocessing& preprocessing) {
  if (preprocessing.letterbox == Letterbox::centred) return "centred letterbox";
  if (preprocessing.letterbox == Letterbox::top_left) return "letterbox from the top left";
  if (preprocessing.crop_fraction == 0) return "stretch";
  return fmt::format("centre crop of {:g}", preprocessing.crop_fraction);
}

}  // namespace

void check_numbers(const Preprocessing& preprocessing) {
  const float fraction = preprocessing.crop_fraction;
  const bool is_usable = fraction == 0 || (fraction >= 0.01f && fraction <= 1);
  if (!is_usable) fail("the crop fraction must be from 0.01 to 1, but is {}", fraction);
  if (fraction > 0 && preprocessing.letterbox != Letterbox::none)
    fail("an image is either cropped or letterboxed, but both are asked for");
  for (const float deviation : preprocessing.deviation)
    if (!(deviation > 0)) fail("a deviation must be positive, but is {}", deviation);
  for (const auto& values : {preprocessing.mean, preprocessing.deviation, {preprocessing.scale}})
    for (const float value : values)
      if (!std::isfinite(value))
        fail("the scale, mean and deviation must be finite, but one is {}", value);
}

Layout::Layout(const Shape& shape) {
  const auto is_channels = [&](size_t axis) { return shape[axis] == 1 || shape[axis] == 3; };
  if (shape.size() != 4 || (!is_channels(1) && !is_channels(3)))
    fail("an input for images is NxCxHxW or NxHxWxC with 1 or 3 channels, but this one is {}",
         ingot::to_string(shape));
  channels_last = !is_channels(1);
  channels = shape[channels_last ? 3 : 1];
  height = shape[channels_last ? 1 : 2];
  width = shape[channels_last ? 2 : 3];
  if (height < 1 || width < 1)
    fail("the input is {}; give it a shape, to fix the image's size", ingot::to_string(shape));
}

Fit::Fit(Sides source, const Preprocessing& preprocessing, Sides input)
    : source(source), columns{input.width}, rows{input.height} {
  if (source.width < 1 || source.height < 1) return;
  if (preprocessing.crop_fraction > 0) crop(preprocessing.crop_fraction);
  if (preprocessing.letterbox != Letterbox::none) pad(preprocessing.letterbox);
}

/// The sizes and offsets are rounded as torchvision's Resize and CenterCrop round them.
void Fit::crop(float fraction) {
  for (Extent* extent : {&columns, &rows})
    extent->scaled = std::lround(static_cast<float>(extent->kept) / fraction);
  if (columns.scaled * source.height > rows.scaled * source.width)
    rows.scaled = columns.scaled * source.height / source.width;
  else
    columns.scaled = rows.scaled * source.width / source.height;
  for (Extent* extent : {&columns, &rows})
    extent->first = std::lrint(static_cast<double>(extent->scaled - extent->kept) / 2);
}

/// Each is rounded as by the models that use it: YOLO's centred one to the nearest even, YOLOX's
/// down.
void Fit::pad(Letterbox letterbox) {
  const double ratio =
      std::min(static_cast<double>(columns.kept) / static_cast<double>(source.width),
               static_cast<double>(rows.kept) / static_cast<double>(source.height));
  const auto scaled = [&](int64_t size) {
    const double exact = static_cast<double>(size) * ratio;
    const double rounded = letterbox == Letterbox::centred ? std::rint(exact) : std::floor(exact);
    return std::max<int64_t>(static_cast<int64_t>(rounded), 1);
  };
  columns.scaled = scaled(source.width);
  rows.scaled = scaled(source.height);
  for (Extent* extent : {&columns, &rows}) place(*extent, letterbox);
}

void Fit::trim_padding(Letterbox letterbox, int64_t step) {
  for (Extent* extent : {&columns, &rows}) {
    extent->kept = (extent->scaled + step - 1) / step * step;
    place(*extent, letterbox);
  }
}

float Fit::in_source(float position, const Extent& extent, int64_t size) {
  const auto edge = static_cast<float>(size);
  const float in_scaled = position + static_cast<float>(extent.first);
  return std::clamp(in_scaled * edge / static_cast<float>(extent.scaled), 0.0f, edge);
}

std::vector<float> mean_plane(const Preprocessing& preprocessing, int64_t channel,
                              const Layout& layout) {
  const int64_t area = layout.height * layout.width;
  if (!preprocessing.mean_image)
    return std::vector<float>(area, for_channel(preprocessing.mean, channel, layout));
  const Tensor mean = preprocessing.mean_image.cast(DataType::float32);
  const Shape& shape = mean.shape();
  const size_t rank = shape.size();
  const bool is_one_image = rank >= 3 && mean.size() > 0 && shape[rank - 3] == layout.channels &&
                            mean.size() == layout.channels * shape[rank - 2] * shape[rank - 1];
  if (!is_one_image)
    fail("the mean image is {}, but the input needs {}xHxW", ingot::to_string(shape),
         layout.channels);
  const int64_t count = mean.size() / layout.channels;
  const float* plane = mean.data<float>() + channel * count;
  if (count == area && shape.back() == layout.width) return {plane, plane + area};
  const double average = std::accumulate(plane, plane + count, 0.0) / static_cast<double>(count);
  return std::vector<float>(area, static_cast<float>(average));
}

float deviation_of(const Preprocessing& preprocessing, int64_t channel, const Layout& layout) {
  return for_channel(preprocessing.deviation, channel, layout);
}

Preprocessing Preprocessing::preset(std::string_view name) {
  if (name == "imagenet")
    return {.crop_fraction = 224.0f / 256,
            .filter = Filter::antialiased,
            .scale = 1.0f / 255,
            .mean = {0.485f, 0.456f, 0.406f},
            .deviation = {0.229f, 0.224f, 0.225f}};
  if (name == "vgg") return {.mean = {123.68f, 116.78f, 103.94f}};
  if (name == "inception")
    return {.scale = 1.0f / 255, .mean = {0.5f, 0.5f, 0.5f}, .deviation = {0.5f, 0.5f, 0.5f}};
  if (name == "caffe") return {.bgr = true, .mean = {104, 117, 123}};
  if (name == "yolo") return {.scale = 1.0f / 255, .letterbox = Letterbox::centred};
  if (name == "yolox") return {.bgr = true, .letterbox = Letterbox::top_left};
  if (name == "rt-detr") return {.scale = 1.0f / 255};
  if (name == "detr") {
    Preprocessing whole = preset("imagenet");
    whole.crop_fraction = 0;
    return whole;
  }
  fail(
      "there is no preset '{}'; there are imagenet, vgg, inception, caffe, yolo, yolox, detr and "
      "rt-detr",
      name);
}

std::string to_string(const Preprocessing& preprocessing) {
  const std::string resize = describe_fit(preprocessing);
  const char* filter = preprocessing.filter == Filter::antialiased ? "antialiased" : "bilinear";
  const char* channel_order = preprocessing.bgr ? "BGR" : "RGB";
  const std::string mean = preprocessing.mean_image
                               ? "image " + ingot::to_string(preprocessing.mean_image.shape())
                               : fmt::format("{:g}", fmt::join(preprocessing.mean, " "));
  return fmt::format("{}, {}, {}, scale {:.4g}, mean {}, deviation {:g}", resize, filter,
                     channel_order, preprocessing.scale, mean,
                     fmt::join(preprocessing.deviation, " "));
}

Tensor preprocess(const Image& image, const Preprocessing& preprocessing, const TensorType& input) {
  check_numbers(preprocessing);
  const Fit fit({image.width, image.height}, preprocessing, Layout(input.shape).sides());
  return preprocess(frame_of(image), fit, preprocessing, input);
}

Tensor preprocess(const Frame& frame, const Fit& fit, const Preprocessing& preprocessing,
                  const TensorType& input) {
  const Layout layout(input.shape);
  const bool takes_pixels = input.type == DataType::uint8;
  const bool takes_reals = input.type == DataType::float16 || input.type == DataType::float32 ||
                           input.type == DataType::float64;
  if (!takes_pixels && !takes_reals)
    fail("an input for images is floating-point or uint8, but this one is {}",
         ingot::to_string(input.type));
  const Image fitted =
      resize_and_crop(frame, fit.columns, fit.rows, preprocessing.filter, preprocessing.fill);

  Shape shape = input.shape;
  shape[0] = 1;
  const Tensor sample(DataType::float32, shape);
  const int64_t area = layout.height * layout.width;
  const int64_t stride = layout.channels_last ? layout.channels : 1;
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    const std::vector<float> mean = mean_plane(preprocessing, channel, layout);
    const float deviation = deviation_of(preprocessing, channel, layout);
    const int64_t colour = preprocessing.bgr ? 2 - channel : channel;
    float* to = sample.data<float>() + channel * (layout.channels_last ? 1 : area);
    for (int64_t i = 0; i < area; ++i) {
      const uint8_t* rgb = &fitted.pixels[3 * i];
      const auto pixel = static_cast<float>(layout.channels == 1 ? luma(rgb) : rgb[colour]);
      to[i * stride] = takes_pixels ? pixel : (pixel * preprocessing.scale - mean[i]) / deviation;
    }
  }
  return sample.cast(input.type);
}

}  // namespace ingot::vision
