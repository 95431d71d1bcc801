#include <algorithm>
#include <nlohmann/json.hpp>

#include "destinations.h"
#include "image_settings.h"
#include "ingot/segmentation.h"
#include "report.h"
#include "terminal.h"
#include "watch.h"

namespace ingot::cli {
namespace {

struct Area {
  size_t index;
  std::string label;
  int64_t pixels;
};

/// Of the classes that are there, the largest first.
std::vector<Area> areas_of(const vision::ClassMap& map, const std::vector<std::string>& labels) {
  std::vector<int64_t> counts(std::ranges::max(map.classes) + 1);
  for (const uint16_t index : map.classes) ++counts[index];
  std::vector<Area> areas;
  for (size_t index = 0; index < counts.size(); ++index)
    if (counts[index] > 0)
      areas.push_back({index, labels.empty() ? "" : labels[index], counts[index]});
  std::ranges::stable_sort(areas, std::greater(), &Area::pixels);
  return areas;
}

void print_areas(const Picture& picture, const std::vector<Area>& areas, bool as_json) {
  const vision::Frame& frame = picture.frame;
  if (as_json) {
    Json classes = Json::array();
    for (const auto& [index, label, pixels] : areas)
      classes.push_back(Json::object({{"index", index}, {"label", label}, {"pixels", pixels}}));
    return print_json({{"file", picture.file},
                       {"frame", picture.number.value_or(0)},
                       {"width", frame.width},
                       {"height", frame.height},
                       {"classes", classes}});
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [index, label, pixels] : areas) {
    const double share = static_cast<double>(pixels) / frame.width / frame.height;
    rows.push_back({fmt::format("{:7.2f}%", 100 * share), fmt::format("{:4}", index), label});
  }
  fmt::print("{}\n", picture.title());
  print_table(">><", rows);
}

void save_mask(const vision::ClassMap& map, std::filesystem::path path, const Picture& picture) {
  if (picture.number) path /= fmt::format("{:06}.png", *picture.number);
  create_folder_of(path);
  vision::write_class_map(map, path);
}

}  // namespace

int segment(const Arguments& arguments) {
  const Watch watch(arguments);
  std::vector<std::filesystem::path> masks;
  if (!arguments.save_masks.empty()) masks = mask_paths(watch.sources(), arguments.save_masks);
  check_apart(watch.drawings(), masks);
  vision::Settings settings = given_settings(arguments.image);
  const Engine engine = Engine::open(arguments.model, arguments.options);
  settings.preprocessing = preprocessing_or_guess(engine, arguments);
  vision::Segmenter segmenter(engine, settings);
  settings = segmenter.settings();
  show_message("note", fmt::format("{}; {}", device_and_precision(engine),
                                   to_string(*settings.preprocessing)));

  vision::ClassMap map;
  const auto run = [&](const Picture& picture) {
    map = segmenter.segment(picture.frame);
    print_areas(picture, areas_of(map, settings.labels), arguments.json);
    if (!masks.empty()) save_mask(map, masks[picture.source], picture);
  };
  return watch.run(
      {engine, run, [&](vision::Image& image) { vision::draw(image, map, settings.labels); }});
}

}  // namespace ingot::cli
