#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot::vision {

/// How much of each pixel the letters cover, from 0 to 255, row by row.
struct Lettering {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> coverage;
};

/// Whether it is UTF-8, and the font has all its characters.
bool can_letter(std::string_view text);
/// One line that `can_letter`, with a margin at both ends.
Lettering letter(std::string_view text, int height);

}  // namespace ingot::vision
