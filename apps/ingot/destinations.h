#pragma once

#include "sources.h"

// Where `detect` and `segment` save. Each function checks all the places before any work is done:
// none is a source, and no two sources share one. It makes no folders.
namespace ingot::cli {

/// For each source, the picture or video that is drawn. `path` is that file if it has the extension
/// of one, and otherwise a folder.
std::vector<std::filesystem::path> drawing_paths(const std::vector<Source>& sources,
                                                 const std::filesystem::path& path);

/// For each image a PNG in `folder`, and for each video a folder there.
std::vector<std::filesystem::path> mask_paths(const std::vector<Source>& sources,
                                              const std::filesystem::path& folder);

/// Throws if any of the paths is in both lists.
void check_apart(const std::vector<std::filesystem::path>& drawings,
                 const std::vector<std::filesystem::path>& masks);

void create_folder_of(const std::filesystem::path& file);

}  // namespace ingot::cli
