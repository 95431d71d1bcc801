#include <algorithm>
#include <cmath>

#include "ingot/detection.h"
#include "vision/drawing/canvas.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr int kMaskOpacity = 110;
constexpr float kLeastKeypointScore = 0.5f;

/// COCO numbers a person's keypoints from the nose down, the left of each pair first.
constexpr size_t kPersonKeypoints = 17;
constexpr std::pair<int, int> kLimbs[] = {{0, 1},   {0, 2},   {1, 3},   {2, 4},  {5, 6},  {5, 7},
                                          {7, 9},   {6, 8},   {8, 10},  {5, 11}, {6, 12}, {11, 12},
                                          {11, 13}, {13, 15}, {12, 14}, {14, 16}};

Rectangle rectangle_of(const Detection& detection, const Canvas& canvas) {
  const auto edge = [&](int side, int size) {
    const float inside = std::fmin(std::fmax(detection.box[side], 0), static_cast<float>(size));
    return static_cast<int>(std::lround(inside));
  };
  return {edge(0, canvas.width()), edge(1, canvas.height()), edge(2, canvas.width()),
          edge(3, canvas.height())};
}

void draw_mask(Canvas& canvas, const Mask& mask, Colour colour) {
  if (mask.width < 0 || std::ssize(mask.pixels) != int64_t{mask.width} * mask.height)
    fail("a mask of {}x{} cannot have {} pixels", mask.width, mask.height, mask.pixels.size());
  const uint8_t* pixel = mask.pixels.data();
  for (int y = 0; y < mask.height; ++y)
    for (int x = 0; x < mask.width; ++x)
      if (*pixel++) canvas.blend(mask.left + x, mask.top + y, colour, kMaskOpacity);
}

void draw_keypoints(Canvas& canvas, const std::vector<Keypoint>& points, Colour colour) {
  const auto is_seen = [&](const Keypoint& point) {
    const bool is_inside = point.x >= 0 && point.x <= static_cast<float>(canvas.width()) &&
                           point.y >= 0 && point.y <= static_cast<float>(canvas.height());
    return is_inside && point.score >= kLeastKeypointScore;
  };
  for (const auto& [from, to] : kLimbs)
    if (points.size() == kPersonKeypoints && is_seen(points[from]) && is_seen(points[to]))
      canvas.line(points[from].x, points[from].y, points[to].x, points[to].y, colour);
  const auto radius = static_cast<float>(canvas.line_width());
  for (const Keypoint& point : points) {
    if (!is_seen(point)) continue;
    canvas.disc(point.x, point.y, 2 * radius, colour);
    canvas.disc(point.x, point.y, radius, {255, 255, 255});
  }
}

/// Above the box if that is free, or else at another of its corners, and always within the image.
Rectangle place_for(const Lettering& text, Rectangle box, const Canvas& canvas,
                    const std::vector<Rectangle>& taken) {
  std::vector<Rectangle> places;
  for (const int wanted_left : {box.left, box.right - text.width}) {
    for (const int wanted_top :
         {box.top - text.height, box.top, box.bottom, box.bottom - text.height}) {
      const int left = std::max(std::min(wanted_left, canvas.width() - text.width), 0);
      const int top = std::max(std::min(wanted_top, canvas.height() - text.height), 0);
      places.push_back({left, top, left + text.width, top + text.height});
    }
  }
  const auto overlaps = [&](const Rectangle& place) {
    return std::ranges::count_if(taken,
                                 [&](const Rectangle& other) { return place.overlaps(other); });
  };
  return std::ranges::min(places, {}, overlaps);
}

}  // namespace

void draw(Image& image, const std::vector<Detection>& detections) {
  Canvas canvas(image);
  for (const Detection& detection : detections)
    if (detection.mask) draw_mask(canvas, *detection.mask, colour_of(detection.index));
  for (const Detection& detection : detections) {
    canvas.outline(rectangle_of(detection, canvas), colour_of(detection.index));
    draw_keypoints(canvas, detection.keypoints, colour_of(detection.index));
  }

  // The best choose their places first, and are painted last.
  std::vector<Lettering> texts;
  std::vector<Rectangle> places;
  for (const Detection& detection : detections) {
    const std::string caption = caption_of(detection.index, detection.label);
    texts.push_back(
        letter(fmt::format("{} {:.2f}", caption, detection.score), canvas.text_height()));
    places.push_back(place_for(texts.back(), rectangle_of(detection, canvas), canvas, places));
  }
  for (size_t i = detections.size(); i-- > 0;)
    canvas.plate(places[i].left, places[i].top, texts[i], colour_of(detections[i].index));
}

}  // namespace ingot::vision
