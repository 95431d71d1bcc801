#pragma once

#include <filesystem>
#include <vector>

// The files in a folder and below it, in order of name. Hidden files and folders are left out.
namespace ingot::cli {

/// Those that end in .npy.
std::vector<std::filesystem::path> find_arrays(const std::filesystem::path& folder);

/// A folder stands for its images, and any other argument for itself.
std::vector<std::filesystem::path> find_images(const std::vector<std::filesystem::path>& arguments);

}  // namespace ingot::cli
