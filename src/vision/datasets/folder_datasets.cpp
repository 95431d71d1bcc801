// Datasets that are only folders of images.
#include "vision/datasets/contents.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

/// What an image and its mask have in common.
fs::path pairing_key(const fs::path& file, const fs::path& folder) {
  return file.lexically_relative(folder).replace_extension();
}

}  // namespace

Dataset::Contents read_class_folders(const fs::path& folder) {
  Dataset::Contents contents{Dataset::Task::classification};
  // The images come in order of name, and so the classes do.
  for (const fs::path& image : images_in(folder)) {
    const fs::path below = image.lexically_relative(folder);
    if (!below.has_parent_path()) {
      contents.errors.push_back(fmt::format("'{}' is in no class's folder", image.string()));
      continue;
    }
    Categories& categories = contents.categories;
    const std::string name = *below.begin();
    if (categories.empty() || categories.rbegin()->second != name)
      categories.emplace(categories.size(), name);
    contents.examples.push_back({.image = image, .category = categories.rbegin()->first});
  }
  return contents;
}

Dataset::Contents read_masks(const fs::path& images, const fs::path& masks) {
  std::map<fs::path, fs::path> unpaired;
  for (const fs::path& mask : images_in(masks)) unpaired[pairing_key(mask, masks)] = mask;
  Dataset::Contents contents{Dataset::Task::segmentation};
  size_t without_mask = 0;
  for (const fs::path& image : images_in(images)) {
    const auto mask = unpaired.extract(pairing_key(image, images));
    if (mask)
      contents.examples.push_back({.image = image, .mask = mask.mapped()});
    else
      ++without_mask;
  }
  for (const auto& [key, mask] : unpaired)
    contents.errors.push_back(
        fmt::format("'{}' has no image of its name in '{}'", mask.string(), images.string()));
  if (without_mask > 0)
    log(Severity::note, fmt::format("leaving out {} images that have no mask", without_mask));
  return contents;
}

}  // namespace ingot::vision
