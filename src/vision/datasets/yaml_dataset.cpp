#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "vision/datasets/contents.h"
#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

struct Description {
  std::string root;
  /// Folders of images, or files that list them.
  std::vector<std::string> parts;
  std::string masks;
  Categories categories;
  size_t keypoint_numbers = 0;
};

/// As written on Windows too.
std::string path_in(std::string_view text) {
  std::string path(text);
  std::ranges::replace(path, '\\', '/');
  return path;
}

std::string path_at(const YAML::Node& node) {
  return node && !node.IsNull() ? path_in(node.as<std::string>()) : "";
}

Categories categories_at(const YAML::Node& names) {
  Categories categories;
  if (!names) return categories;
  if (names.IsScalar()) fail("'names' on line {} is not a list of names", names.Mark().line + 1);
  for (const auto& entry : names) {
    const int64_t number = names.IsSequence() ? std::ssize(categories) : entry.first.as<int64_t>();
    const YAML::Node name = names.IsSequence() ? YAML::Node(entry) : entry.second;
    const bool is_new = categories.emplace(number, name.as<std::string>()).second;
    if (!is_new) fail("line {} names class {} again", name.Mark().line + 1, number);
  }
  return categories;
}

Description description_in(std::string_view bytes) try {
  const YAML::Node file = YAML::Load(text_of(bytes));
  if (!file.IsMap()) fail("this is not a dataset's YAML, which has the keys 'val' and 'names'");
  Description description{.root = path_at(file["path"]),
                          .categories = categories_at(file["names"])};
  const YAML::Node pose = file["kpt_shape"];
  if (pose) description.keypoint_numbers = pose[0].as<size_t>() * pose[1].as<size_t>();

  const YAML::Node part = file["val"] ? file["val"] : file["validation"];
  if (!part || part.IsNull()) return description;
  if (part.IsSequence())
    for (const YAML::Node& each : part) description.parts.push_back(path_at(each));
  else
    description.parts = {path_at(part.IsMap() ? part["images"] : part)};
  if (part.IsMap()) description.masks = path_at(part["masks"]);
  return description;
} catch (const YAML::Exception& error) {
  fail("the YAML is damaged on line {}: {}", error.mark.line + 1, error.msg);
}

/// Ultralytics takes the root from the working folder or from its settings, and Roboflow begins
/// each part with a "../" that is not meant. So the file's own folder is tried too.
fs::path locate(const std::string& part, const Description& description, const fs::path& file) {
  const fs::path folder = file.parent_path();
  const fs::path meant = (folder / description.root / part).lexically_normal();
  std::vector<fs::path> places = {meant, folder / part};
  if (part.starts_with("../")) places.push_back(folder / part.substr(3));
  if (!description.root.empty()) places.push_back(fs::path(description.root) / part);
  for (const fs::path& place : places)
    if (!part.empty() && fs::exists(place)) return place;
  fail("'{}' names '{}', but there is no '{}'", file.string(), part, meant.string());
}

/// A path is from the list's folder, or as in Darknet's lists from the working one.
std::vector<fs::path> images_listed_in(const fs::path& list) {
  const std::string text = parse_file(list, text_of);
  std::vector<fs::path> images;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with('#')) continue;
    const fs::path given = path_in(trimmed(line, "\""));
    const fs::path beside = (list.parent_path() / given).lexically_normal();
    images.push_back(!fs::exists(beside) && fs::exists(given) ? given : beside);
  }
  return images;
}

}  // namespace

Categories read_yaml_categories(const fs::path& file) {
  return parse_file(file, description_in).categories;
}

Dataset::Contents read_yaml(const fs::path& file) {
  const Description description = parse_file(file, description_in);
  if (description.parts.empty()) fail("'{}' has no 'val', to name the images", file.string());
  const auto place_of = [&](const std::string& part) { return locate(part, description, file); };
  if (!description.masks.empty())
    return read_masks(place_of(description.parts[0]), place_of(description.masks));

  std::vector<fs::path> images;
  for (const std::string& part : description.parts) {
    const fs::path place = place_of(part);
    std::ranges::move(fs::is_directory(place) ? images_in(place) : images_listed_in(place),
                      std::back_inserter(images));
  }
  return read_yolo(images, description.categories, description.keypoint_numbers);
}

}  // namespace ingot::vision
