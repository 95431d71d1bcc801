#pragma once

#include <filesystem>
#include <vector>

namespace ingot::cli {

/// A folder stands for the images in it and below it, in order of name. Hidden files and folders are left out.
std::vector<std::filesystem::path> find_images(const std::vector<std::filesystem::path>& arguments);

}  // namespace ingot::cli
