#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "vision/datasets/contents.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

using Json = nlohmann::json;

std::string cause_of(const Json::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(']') + 2));
}

Json parse_json(std::string_view bytes) try {
  return Json::parse(text_of(bytes), nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
} catch (const Json::exception& error) {
  fail("the JSON is damaged: {}", cause_of(error));
}

/// Some tools write an id as text in one place, and as a number in another.
std::string id_of(const Json& id) {
  return id.is_string() ? id.get<std::string>() : fmt::format("{}", id.get<long double>());
}

Example example_of(const Json& image) {
  std::string name = image.at("file_name");
  std::ranges::replace(name, '\\', '/');
  Example example{.image = name, .is_in_pixels = true};
  if (image.contains("width") && image.contains("height"))
    example.sides = {image["width"].get<int64_t>(), image["height"].get<int64_t>()};
  return example;
}

TrueBox box_of(const Json& annotation, const Categories& categories) try {
  const int64_t category = annotation.at("category_id");
  if (!categories.contains(category))
    fail("its category, {}, is not among the categories", category);
  const std::vector<double> box = annotation.at("bbox");
  if (box.size() != 4 || box[2] < 0 || box[3] < 0)
    fail("its bbox, {}, is not a left, a top, a width and a height", annotation["bbox"].dump());
  const Json crowd = annotation.value("iscrowd", Json(0));
  const bool is_crowd = crowd.is_boolean() ? crowd.get<bool>() : crowd.get<int>() != 0;
  return {category, {box[0], box[1], box[0] + box[2], box[1] + box[3]}, is_crowd};
} catch (const Json::exception& error) {
  fail("{}", cause_of(error));
}

class CocoReader {
 public:
  explicit CocoReader(const Json& file) {
    for (const char* key : {"images", "annotations", "categories"})
      if (!file.contains(key) || !file[key].is_array())
        fail("it has no list '{}', so it is not in COCO's form", key);
    for_each_in(file, "categories", [&](const Json& category) {
      const bool is_new =
          contents_.categories.emplace(category.at("id"), category.value("name", "")).second;
      if (!is_new) fail("its id is taken");
    });
    for_each_in(file, "images", [&](const Json& image) {
      const bool is_new = positions_.emplace(id_of(image.at("id")), examples_.size()).second;
      if (!is_new) fail("its id is taken");
      examples_.push_back(example_of(image));
    });
    for_each_in(file, "annotations", [&](const Json& annotation) { add(annotation); });
  }

  Dataset::Contents take() {
    for (size_t i = 0; i < examples_.size(); ++i)
      if (!damaged_.contains(i)) contents_.examples.push_back(std::move(examples_[i]));
    return std::move(contents_);
  }

 private:
  template <class Read>
  void for_each_in(const Json& file, const char* key, Read read) {
    for (size_t i = 0; i < file[key].size(); ++i) {
      place_ = fmt::format("{}[{}]", key, i);
      try {
        read(file[key][i]);
      } catch (const Json::exception& error) {
        fail("{}: {}", place_, cause_of(error));
      } catch (const Error& error) {
        fail("{}: {}", place_, error.what());
      }
    }
  }

  void add(const Json& annotation) {
    const std::string image = id_of(annotation.at("image_id"));
    const auto position = positions_.find(image);
    try {
      if (position == positions_.end()) fail("its image, {}, is not among the images", image);
      examples_[position->second].boxes.push_back(box_of(annotation, contents_.categories));
    } catch (const Error& error) {
      contents_.errors.push_back(fmt::format("{}: {}", place_, error.what()));
      if (position != positions_.end()) damaged_.insert(position->second);
    }
  }

  Dataset::Contents contents_{Dataset::Task::detection};
  std::vector<Example> examples_;
  std::map<std::string, size_t> positions_;
  std::set<size_t> damaged_;
  std::string place_;
};

/// COCO itself has annotations/instances_val2017.json beside val2017/.
fs::path image_folder_of(const fs::path& file, const std::vector<Example>& examples) {
  const std::string stem = file.stem();
  const fs::path part = stem.substr(stem.rfind('_') + 1);
  const fs::path own = file.parent_path();
  const fs::path above = (own / "..").lexically_normal();
  for (const fs::path& root : {own, above}) {
    for (const fs::path& folder :
         {root / part, root / "images" / part, root / "images", root / "data", root}) {
      const auto is_there = [&](const Example& example) {
        return fs::exists(folder / example.image);
      };
      if (std::ranges::any_of(examples, is_there)) return folder;
    }
  }
  fail("'{}' lists '{}', which is in no usual place beside it; name the images' folder",
       file.string(), examples[0].image.string());
}

}  // namespace

Dataset::Contents read_coco(const fs::path& file, const fs::path& images) {
  Dataset::Contents contents =
      parse_file(file, [](std::string_view bytes) { return CocoReader(parse_json(bytes)).take(); });
  for (std::string& error : contents.errors) error = fmt::format("'{}': {}", file.string(), error);
  if (contents.examples.empty()) return contents;
  const fs::path folder = images.empty() ? image_folder_of(file, contents.examples) : images;
  for (Example& example : contents.examples) example.image = folder / example.image;
  return contents;
}

}  // namespace ingot::vision
