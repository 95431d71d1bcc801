#include <nlohmann/json.hpp>

#include "calibration.h"
#include "image_settings.h"
#include "ingot/evaluation.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

using Figure = std::optional<double> vision::Evaluation::*;

struct NamedFigure {
  const char* key;
  const char* heading;
  Figure figure;
};

constexpr NamedFigure kFigures[] = {{"top1", "top-1", &vision::Evaluation::top1},
                                    {"top5", "top-5", &vision::Evaluation::top5},
                                    {"map50", "mAP50", &vision::Evaluation::map50},
                                    {"map50_95", "mAP50-95", &vision::Evaluation::map50_95},
                                    {"miou", "mIoU", &vision::Evaluation::miou}};

/// Spread evenly, as a dataset is often in order of class.
std::vector<std::filesystem::path> calibration_part(const vision::Dataset& dataset) {
  constexpr size_t kMostImages = 64;
  const std::vector<std::filesystem::path> all = dataset.images();
  const size_t count = std::min(all.size(), kMostImages);
  std::vector<std::filesystem::path> part;
  for (size_t i = 0; i < count; ++i) part.push_back(all[i * all.size() / count]);
  return part;
}

bool is_calibrated_plan(const Arguments& arguments) {
  if (!is_plan_file(arguments.model)) return false;
  const Engine engine =
      Engine::open(arguments.model, {.device = {Device::Kind::cpu}, .tune = false});
  return needs_ranges(engine.precision()) || !engine.quantization().table.ranges.empty();
}

Engine open_at(Precision precision, const Arguments& arguments, const vision::Dataset& dataset) {
  Options options = arguments.options;
  options.precision = precision;
  if (!needs_ranges(precision)) options.int8 = {};
  if (needs_ranges(precision) && !gives_ranges(arguments) && !is_calibrated_plan(arguments)) {
    const std::vector<std::filesystem::path> images = calibration_part(dataset);
    show_message(
        "note",
        fmt::format("calibrating on {} of the dataset's own images; --calibrate names others",
                    images.size()));
    calibrate_on_images(images, arguments, options.int8);
  }
  return Engine::open(arguments.model, options);
}

vision::Settings settings_for(const Engine& engine, const vision::Dataset& dataset,
                              const Arguments& arguments) {
  vision::Settings settings = given_settings(arguments.image);
  if (dataset.task() == vision::Dataset::Task::detection) {
    settings = make_detector(engine, settings, arguments.image).settings();
    settings.threshold = arguments.image.threshold;
  } else {
    settings.preprocessing = preprocessing_or_guess(engine, arguments);
  }
  const std::string decoder = settings.decoder.empty() ? "" : "; decoder " + settings.decoder;
  show_message("note", fmt::format("{}; {}{}", device_and_precision(engine),
                                   to_string(*settings.preprocessing), decoder));
  return settings;
}

void print_line(const Engine& engine, const vision::Evaluation& evaluation) {
  Json line = {{"device", to_string(engine.device())},
               {"precision", to_string(engine.precision())},
               {"images", evaluation.images},
               {"errors", evaluation.errors.size()}};
  for (const auto& [key, heading, figure] : kFigures)
    if (evaluation.*figure) line[key] = *(evaluation.*figure);
  line["latency_ms"] = evaluation.latency_ms;
  print_json(line);
  flush_results();
}

void add_row(std::vector<std::vector<std::string>>& table, const Engine& engine,
             const vision::Evaluation& evaluation) {
  std::vector<std::string> headings = {"precision", "images"};
  std::vector<std::string> row = {std::string(to_string(engine.precision())),
                                  std::to_string(evaluation.images)};
  for (const auto& [key, heading, figure] : kFigures) {
    if (!(evaluation.*figure)) continue;
    headings.emplace_back(heading);
    row.push_back(fmt::format("{:.2f}%", 100 * *(evaluation.*figure)));
  }
  headings.emplace_back("ms");
  row.push_back(fmt::format("{:.3f}", evaluation.latency_ms));
  if (table.empty()) table.push_back(headings);
  table.push_back(row);
}

}  // namespace

int eval(const Arguments& arguments) {
  const vision::Dataset dataset(arguments.dataset, arguments.dataset_images);
  std::vector<std::vector<std::string>> table;
  std::set<std::string> errors;
  for (const Precision precision : arguments.precisions) {
    const Engine engine = open_at(precision, arguments, dataset);
    const vision::Evaluation evaluation =
        vision::evaluate(engine, dataset, settings_for(engine, dataset, arguments), show_progress);
    for (const std::string& error : evaluation.errors)
      if (errors.insert(error).second) show_message("error", error);
    if (arguments.json)
      print_line(engine, evaluation);
    else
      add_row(table, engine, evaluation);
  }
  print_table("<>>>>", table);
  return errors.empty() ? 0 : 1;
}

}  // namespace ingot::cli
