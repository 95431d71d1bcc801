#include "vision/drawing/canvas.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "vision/pipeline/preprocess.h"
#include "vision/support.h"

namespace ingot::vision {

Colour colour_of(int64_t index) {
  // Steps of the golden ratio spread any run of classes around the circle of hues.
  constexpr double kGoldenRatio = 0.618033988749895;
  constexpr double kSaturation = 0.85;
  const double turns = 0.58 + kGoldenRatio * static_cast<double>(index);
  const double hue = 6 * (turns - std::floor(turns));
  const auto channel = [&](double phase) {
    const double sector = std::fmod(phase + hue, 6);
    const double absence = std::clamp(std::min(sector, 4 - sector), 0.0, 1.0);
    return static_cast<uint8_t>(255 * (1 - kSaturation * absence));
  };
  return {channel(5), channel(3), channel(1)};
}

std::string caption_of(int64_t index, const std::string& label) {
  constexpr size_t kMostBytes = 200;
  const bool is_usable = !label.empty() && label.size() <= kMostBytes && can_letter(label);
  return is_usable ? label : fmt::format("class {}", index);
}

Canvas::Canvas(Image& image) : image_(image) { check_size(image); }

int Canvas::line_width() const { return std::clamp((width() + height()) / 650, 2, 40); }

int Canvas::text_height() const { return std::clamp((width() + height()) / 75, 14, 400); }

void Canvas::blend(int x, int y, Colour colour, int opacity) {
  if (x < 0 || y < 0 || x >= width() || y >= height()) return;
  uint8_t* pixel = &image_.pixels[3 * (static_cast<size_t>(y) * width() + x)];
  for (int channel = 0; channel < 3; ++channel)
    pixel[channel] = (pixel[channel] * (255 - opacity) + colour[channel] * opacity + 127) / 255;
}

void Canvas::fill(Rectangle area, Colour colour) {
  for (int y = std::max(area.top, 0); y < std::min(area.bottom, height()); ++y)
    for (int x = std::max(area.left, 0); x < std::min(area.right, width()); ++x)
      blend(x, y, colour, 255);
}

void Canvas::outline(Rectangle area, Colour colour) {
  const auto [left, top, right, bottom] = area;
  fill({left, top, right, top + line_width()}, colour);
  fill({left, bottom - line_width(), right, bottom}, colour);
  fill({left, top, left + line_width(), bottom}, colour);
  fill({right - line_width(), top, right, bottom}, colour);
}

void Canvas::disc(float x, float y, float radius, Colour colour) {
  for (auto row = static_cast<int>(y - radius - 1); row <= static_cast<int>(y + radius); ++row) {
    for (auto column = static_cast<int>(x - radius - 1); column <= static_cast<int>(x + radius);
         ++column) {
      const float distance =
          std::hypot(static_cast<float>(column) + 0.5f - x, static_cast<float>(row) + 0.5f - y);
      const float coverage = std::clamp(radius + 0.5f - distance, 0.0f, 1.0f);
      blend(column, row, colour, static_cast<int>(255 * coverage));
    }
  }
}

void Canvas::line(float from_x, float from_y, float to_x, float to_y, Colour colour) {
  const int steps = 1 + static_cast<int>(std::hypot(to_x - from_x, to_y - from_y));
  for (int step = 0; step <= steps; ++step) {
    const float part = static_cast<float>(step) / static_cast<float>(steps);
    disc(std::lerp(from_x, to_x, part), std::lerp(from_y, to_y, part),
         static_cast<float>(line_width()) / 2, colour);
  }
}

void Canvas::plate(int left, int top, const Lettering& text, Colour colour) {
  constexpr int kLeastLumaForBlack = 130'000;
  fill({left, top, left + text.width, top + text.height}, colour);
  const int luma = std::inner_product(colour.begin(), colour.end(), kLumaWeights.begin(), 0);
  const Colour ink = luma >= kLeastLumaForBlack ? Colour{0, 0, 0} : Colour{255, 255, 255};
  const uint8_t* coverage = text.coverage.data();
  for (int y = 0; y < text.height; ++y)
    for (int x = 0; x < text.width; ++x) blend(left + x, top + y, ink, *coverage++);
}

}  // namespace ingot::vision
