#include <cmath>
#include <nlohmann/json.hpp>

#include "image_settings.h"
#include "ingot/detection.h"
#include "report.h"
#include "terminal.h"
#include "watch.h"

namespace ingot::cli {
namespace {

/// COCO's form: down each column of the source in turn, the lengths of the runs outside and inside.
Json run_lengths(const vision::Mask& mask, const vision::Frame& source) {
  std::vector<int64_t> counts = {0};
  const auto extend = [&](bool is_inside, int64_t length) {
    const bool is_in_run = is_inside == (counts.size() % 2 == 0);
    if (length > 0 && !is_in_run) counts.push_back(0);
    counts.back() += length;
  };
  extend(false, int64_t{mask.left} * source.height);
  for (int x = 0; x < mask.width; ++x) {
    extend(false, mask.top);
    for (size_t y = 0; y < mask.height; ++y) extend(mask.pixels[y * mask.width + x], 1);
    extend(false, source.height - mask.top - mask.height);
  }
  extend(false, int64_t{source.width - mask.left - mask.width} * source.height);
  return {{"size", {source.height, source.width}}, {"counts", counts}};
}

Json to_json(const vision::Detection& detection, const vision::Frame& source) {
  Json json = {{"index", detection.index},
               {"label", detection.label},
               {"score", detection.score},
               {"box", detection.box}};
  for (const auto& [x, y, score] : detection.keypoints) json["keypoints"].push_back({x, y, score});
  if (detection.mask) json["mask"] = run_lengths(*detection.mask, source);
  return json;
}

void print_as_json(const Picture& picture, const std::vector<vision::Detection>& detections) {
  Json boxes = Json::array();
  for (const vision::Detection& each : detections) boxes.push_back(to_json(each, picture.frame));
  print_json({{"file", picture.file}, {"frame", picture.number.value_or(0)}, {"boxes", boxes}});
}

void print_as_table(const Picture& picture, const std::vector<vision::Detection>& detections) {
  std::vector<std::vector<std::string>> rows;
  for (const vision::Detection& each : detections) {
    rows.push_back(
        {fmt::format("{:7.2f}%", 100 * each.score), fmt::format("{:4}", each.index), each.label});
    for (const float edge : each.box) rows.back().push_back(fmt::format("{:.0f}", edge));
  }
  fmt::print("{}{}\n", picture.title(), rows.empty() ? ": nothing" : "");
  print_table(">><>>>>", rows);
}

}  // namespace

int detect(const Arguments& arguments) {
  const Watch watch(arguments);
  const vision::Settings given = given_settings(arguments.image);
  const Engine engine = Engine::open(arguments.model, arguments.options);
  vision::Detector detector = make_detector(engine, given, arguments.image);
  const vision::Settings& settings = detector.settings();
  show_message("note", fmt::format("{}; {}; decoder {}, threshold {:g}",
                                   device_and_precision(engine), to_string(*settings.preprocessing),
                                   settings.decoder, *settings.threshold));

  std::vector<vision::Detection> detections;
  const auto run = [&](const Picture& picture) {
    detections = detector.detect(picture.frame);
    (arguments.json ? print_as_json : print_as_table)(picture, detections);
  };
  return watch.run({engine, run, [&](vision::Image& image) { vision::draw(image, detections); }});
}

}  // namespace ingot::cli
