#pragma once

#include <array>

#include "ingot/vision.h"
#include "vision/drawing/font.h"

namespace ingot::vision {

using Colour = std::array<uint8_t, 3>;

/// Bright, and far from those of the classes beside it.
Colour colour_of(int64_t index);

/// A label as far as it can be drawn, or else the class's number.
std::string caption_of(int64_t index, const std::string& label);

/// In pixels, without `right` and `bottom` themselves.
struct Rectangle {
  int left;
  int top;
  int right;
  int bottom;

  bool overlaps(const Rectangle& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

/// Paints on an image. What falls outside it is left out.
class Canvas {
 public:
  explicit Canvas(Image& image);

  int width() const { return image_.width; }
  int height() const { return image_.height; }
  /// These two grow with the image.
  int line_width() const;
  int text_height() const;

  /// `opacity` is from 0 to 255.
  void blend(int x, int y, Colour colour, int opacity);
  void fill(Rectangle area, Colour colour);
  /// Inside the rectangle.
  void outline(Rectangle area, Colour colour);
  void disc(float x, float y, float radius, Colour colour);
  void line(float from_x, float from_y, float to_x, float to_y, Colour colour);
  /// Black or white letters, whichever stand out more, on a plate of the colour.
  void plate(int left, int top, const Lettering& text, Colour colour);

 private:
  Image& image_;
};

}  // namespace ingot::vision
