// Tells the forms of a dataset apart.
#include <algorithm>

#include "core/text.h"
#include "vision/datasets/contents.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

using Paths = std::vector<fs::path>;

Paths existing(const fs::path& folder, std::initializer_list<const char*> names) {
  Paths found;
  for (const char* name : names)
    if (fs::exists(folder / name)) found.push_back(folder / name);
  return found;
}

bool has_extension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(file.extension())) > 0;
}

/// The visible files directly in a folder.
Paths files_in(const fs::path& folder, std::initializer_list<std::string_view> extensions) {
  Paths files;
  for (const fs::path& entry : Paths(fs::directory_iterator(folder), {}))
    if (has_extension(entry, extensions) && !entry.filename().native().starts_with('.'))
      files.push_back(entry);
  return files;
}

/// The folder itself, unless it is split into parts for training and for validation.
fs::path validation_part(const fs::path& folder) {
  const Paths parts = existing(folder, {"val", "valid", "validation", "val2017"});
  if (parts.empty() || existing(folder, {"train", "training", "train2017"}).empty()) return folder;
  log(Severity::note, fmt::format("taking the part for validation, '{}'", parts[0].string()));
  return parts[0];
}

Categories categories_beside(const fs::path& folder) {
  const Paths descriptions = files_in(folder, {".yaml", ".yml"});
  if (descriptions.size() == 1) return read_yaml_categories(descriptions[0]);
  Categories categories;
  const Paths lists = existing(folder, {"classes.txt", "labels/classes.txt"});
  if (lists.empty()) return categories;
  for (const std::string& name : read_labels(lists[0])) categories.emplace(categories.size(), name);
  return categories;
}

/// `truth` is a folder of masks or of YOLO's labels.
Dataset::Contents read_pair(const fs::path& images, const fs::path& truth) {
  const fs::path part = validation_part(images);
  const bool has_masks = truth.filename() != "labels" || !read_folder(truth).images.empty();
  if (has_masks) return read_masks(part, part == images ? truth : truth / part.filename());
  return read_yolo(images_in(part), categories_beside(truth.parent_path()));
}

Dataset::Contents read_directory(const fs::path& folder, const fs::path& coco_images) {
  const auto images_of = [](const fs::path& root) {
    return existing(root, {"images", "JPEGImages"});
  };
  const auto truths_of = [](const fs::path& root) {
    return existing(root, {"labels", "masks", "annotations", "SegmentationClass"});
  };
  const fs::path parent = fs::absolute(folder).parent_path();
  if (std::ranges::count(truths_of(parent), fs::absolute(folder)) > 0 && !images_of(parent).empty())
    return read_pair(images_of(parent)[0], fs::absolute(folder));

  Paths choices = files_in(folder, {".json"});
  if (fs::is_directory(folder / "annotations"))
    std::ranges::copy(files_in(folder / "annotations", {".json"}), std::back_inserter(choices));
  Paths truths = images_of(folder).empty() ? Paths() : truths_of(folder);
  if (!choices.empty()) std::erase(truths, folder / "annotations");
  if (truths.size() == 1) return read_pair(images_of(folder)[0], truths[0]);
  if (!truths.empty()) choices = truths;
  if (choices.empty()) choices = files_in(folder, {".yaml", ".yml"});
  if (choices.size() > 1)
    fail("'{}' holds several kinds of labels, as '{}' and '{}'; name the one to use",
         folder.string(), choices[0].string(), choices[1].string());
  if (choices.size() == 1)
    return has_extension(choices[0], {".json"}) ? read_coco(choices[0], coco_images)
                                                : read_yaml(choices[0]);

  const fs::path part = validation_part(folder);
  return part == folder ? read_class_folders(folder) : read_directory(part, coco_images);
}

Dataset::Contents read_any(const fs::path& path, const fs::path& coco_images) try {
  if (has_extension(path, {".json"})) return read_coco(path, coco_images);
  if (has_extension(path, {".yaml", ".yml"})) return read_yaml(path);
  if (!fs::is_directory(path))
    fail("'{}' is no dataset; give a folder, a COCO .json or a YOLO .yaml", path.string());
  const fs::path normal = (path / "").lexically_normal();
  return read_directory(normal.has_filename() ? normal : normal.parent_path(), coco_images);
} catch (const fs::filesystem_error& error) {
  fail("cannot read '{}': {}", error.path1().string(), error.code().message());
}

}  // namespace

std::string text_of(std::string_view bytes) {
  std::optional<std::string> text = decode_text(bytes);
  if (!text) fail("this is not a text file: it holds control characters");
  return std::move(*text);
}

std::vector<fs::path> images_in(const fs::path& folder) {
  Paths images = read_folder(folder).images;
  if (images.empty()) fail("the folder '{}' holds no images", folder.string());
  return images;
}

Dataset::Dataset(const fs::path& path, const fs::path& images)
    : contents_(std::make_shared<Contents>(read_any(path, images))) {
  if (!contents_->examples.empty()) return;
  const std::string cause = contents_->errors.empty() ? "" : ": " + contents_->errors[0];
  fail("'{}' has no image with labels that can be read{}", path.string(), cause);
}

Dataset::Task Dataset::task() const { return contents_->task; }

std::vector<fs::path> Dataset::images() const {
  Paths images;
  for (const Example& example : contents_->examples) images.push_back(example.image);
  return images;
}

}  // namespace ingot::vision
