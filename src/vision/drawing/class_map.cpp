#include <algorithm>

#include "ingot/segmentation.h"
#include "vision/drawing/canvas.h"
#include "vision/labels/classes.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr int kOpacity = 120;

/// The largest classes first, down the left side, as far as they fit in half of it.
void draw_legend(Canvas& canvas, const std::vector<int64_t>& areas, const Labels& labels) {
  std::vector<size_t> present;
  for (size_t index = 0; index < areas.size(); ++index)
    if (areas[index] > 0) present.push_back(index);
  std::ranges::stable_sort(present, std::greater(), [&](size_t index) { return areas[index]; });
  int top = 0;
  for (const size_t index : present) {
    if (top + canvas.text_height() > canvas.height() / 2) break;
    const auto number = static_cast<int64_t>(index);
    const std::string caption = caption_of(number, index < labels.size() ? labels[index] : "");
    canvas.plate(0, top, letter(caption, canvas.text_height()), colour_of(number));
    top += canvas.text_height();
  }
}

}  // namespace

void draw(Image& image, const ClassMap& map, const std::vector<std::string>& labels) {
  Canvas canvas(image);
  if (map.width != image.width || 3 * map.classes.size() != image.pixels.size())
    fail("the image is {}x{}, but the map is {}x{} with {} classes", image.width, image.height,
         map.width, map.height, map.classes.size());
  const bool has_background = labels.empty() || is_background(labels[0]);
  std::vector<int64_t> areas(std::ranges::max(map.classes) + 1);
  std::vector<Colour> colours;
  for (int64_t index = 0; index < std::ssize(areas); ++index) colours.push_back(colour_of(index));

  const uint16_t* pixel = map.classes.data();
  for (int y = 0; y < map.height; ++y) {
    for (int x = 0; x < map.width; ++x, ++pixel) {
      if (*pixel == 0 && has_background) continue;
      ++areas[*pixel];
      canvas.blend(x, y, colours[*pixel], kOpacity);
    }
  }
  draw_legend(canvas, areas, labels);
}

}  // namespace ingot::vision
