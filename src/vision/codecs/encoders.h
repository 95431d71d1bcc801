#pragma once

#include <filesystem>
#include <string>

#include "ingot/vision.h"

namespace ingot::vision {

std::string encode_jpeg(const Image& image);
/// Of 1 or 3 channels. Samples of 16 bits are in the host's byte order.
std::string encode_png(const void* samples, int width, int height, int channels, int bits);

/// Replaces only an image, and only once the new one is whole.
void save_encoded_image(std::string_view bytes, const std::filesystem::path& path);

}  // namespace ingot::vision
