#include "vision/drawing/font.h"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#define STBTT_STATIC
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

// The font is built in, so that a picture looks the same on every machine.
asm(".pushsection .rodata\n"
    ".hidden ingot_font\n"
    ".global ingot_font\n"
    "ingot_font: .incbin \"" INGOT_FONT_FILE
    "\"\n"
    ".popsection");
extern "C" const unsigned char ingot_font[];

namespace ingot::vision {
namespace {

const stbtt_fontinfo& font() {
  static const stbtt_fontinfo info = [] {
    stbtt_fontinfo parsed{};
    stbtt_InitFont(&parsed, ingot_font, 0);
    return parsed;
  }();
  return info;
}

std::vector<int> glyphs_of(std::string_view text) {
  std::vector<int> glyphs;
  for (auto next = text.begin(); next != text.end();)
    glyphs.push_back(stbtt_FindGlyphIndex(&font(), static_cast<int>(utf8::next(next, text.end()))));
  return glyphs;
}

float advance_of(int glyph, float scale) {
  int advance = 0;
  stbtt_GetGlyphHMetrics(&font(), glyph, &advance, nullptr);
  return static_cast<float>(advance) * scale;
}

void add_glyph(Lettering& line, int glyph, float scale, float pen, int baseline) {
  int width = 0;
  int height = 0;
  int left = 0;
  int top = 0;
  unsigned char* bitmap = stbtt_GetGlyphBitmapSubpixel(&font(), scale, scale, pen - std::floor(pen),
                                                       0, glyph, &width, &height, &left, &top);
  left += static_cast<int>(pen);
  top += baseline;
  for (int y = std::max(top, 0); y < std::min(top + height, line.height); ++y) {
    for (int x = std::max(left, 0); x < std::min(left + width, line.width); ++x) {
      uint8_t& coverage = line.coverage[static_cast<size_t>(y) * line.width + x];
      coverage = std::max(coverage, bitmap[(y - top) * width + x - left]);
    }
  }
  stbtt_FreeBitmap(bitmap, nullptr);
}

}  // namespace

bool can_letter(std::string_view text) {
  return utf8::is_valid(text.begin(), text.end()) && std::ranges::count(glyphs_of(text), 0) == 0;
}

Lettering letter(std::string_view text, int height) {
  const float scale = stbtt_ScaleForPixelHeight(&font(), static_cast<float>(height));
  int ascent = 0;
  stbtt_GetFontVMetrics(&font(), &ascent, nullptr, nullptr);
  const auto baseline = static_cast<int>(std::lround(static_cast<float>(ascent) * scale));
  const std::vector<int> glyphs = glyphs_of(text);
  const float margin = static_cast<float>(height) / 5;
  float width = 2 * margin;
  for (const int glyph : glyphs) width += advance_of(glyph, scale);

  Lettering line{static_cast<int>(std::ceil(width)), height};
  line.coverage.resize(static_cast<size_t>(line.width) * height);
  float pen = margin;
  for (const int glyph : glyphs) {
    add_glyph(line, glyph, scale, pen, baseline);
    pen += advance_of(glyph, scale);
  }
  return line;
}

}  // namespace ingot::vision
