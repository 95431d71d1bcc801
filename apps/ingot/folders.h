#pragma once

#include <filesystem>
#include <vector>

namespace ingot::cli {

/// The files in a folder and below it, by extension and in order of name.
struct FolderContents {
  std::vector<std::filesystem::path> images;
  std::vector<std::filesystem::path> arrays;
  std::vector<std::filesystem::path> others;
};

/// Hidden files and folders are left out. Links are followed, but no folder is read twice.
FolderContents read_folder(const std::filesystem::path& folder);

/// Says that these files were not used, if there are any.
void note_unused(const std::vector<std::filesystem::path>& files, const char* reason);

/// A folder stands for its images, and any other argument for itself.
std::vector<std::filesystem::path> find_images(const std::vector<std::filesystem::path>& arguments);

}  // namespace ingot::cli
