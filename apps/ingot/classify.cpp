#include <nlohmann/json.hpp>

#include "image_settings.h"
#include "report.h"
#include "terminal.h"
#include "watch.h"

namespace ingot::cli {
namespace {

void print_result(const Picture& picture, const std::vector<vision::Prediction>& top,
                  bool as_json) {
  if (as_json) {
    Json line = {{"file", picture.file}};
    if (picture.number) line["frame"] = *picture.number;
    for (const auto& [index, label, score] : top)
      line["top"].push_back(
          Json::object({{"index", index}, {"label", label}, {"score", double{score}}}));
    return print_json(line);
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [index, label, score] : top)
    rows.push_back({fmt::format("{:7.2f}%", 100 * score), fmt::format("{:4}", index), label});
  fmt::print("{}\n", picture.title());
  print_table(">><", rows);
}

int classify_images(vision::Classifier& classifier, std::span<const Source> images,
                    const Arguments& arguments) {
  const ImageProgress progress(images.size());
  int status = 0;
  const auto report = [&](const std::vector<vision::Outcome>& outcomes) {
    progress.hide();
    for (const auto& [index, top, error] : outcomes) {
      if (top.empty()) {
        show_message("error", error);
        status = 1;
      } else {
        print_result({.file = images[index].path}, top, arguments.json);
      }
    }
    flush_results();
    progress.show(outcomes.back().index + 1);
  };
  const auto load = [&](size_t index) { return vision::read_image(images[index].path); };
  classifier.classify(images.size(), load, report, arguments.top,
                      {arguments.options.batch, arguments.options.threads});
  return status;
}

int classify_video(vision::Classifier& classifier, const Source& source,
                   const Arguments& arguments) {
  return play(source, {Device::Kind::cpu}, arguments.frames,
              [&](const vision::Video& video, const vision::VideoFrame& frame) {
                const auto top = classifier.classify(vision::to_image(frame.frame), arguments.top);
                print_result({.file = video.name(), .number = frame.number}, top, arguments.json);
                flush_results();
              });
}

}  // namespace

int classify(const Arguments& arguments) {
  const std::vector<Source> sources = find_sources(arguments.sources);
  vision::Settings settings = given_settings(arguments.image);
  const Engine engine = Engine::open(arguments.model, arguments.options);
  settings.preprocessing = preprocessing_or_guess(engine, arguments);
  vision::Classifier classifier(engine, settings);
  show_message("note", fmt::format("{}; {}", device_and_precision(engine),
                                   to_string(classifier.preprocessing())));
  return visit_sources(
      sources,
      [&](std::span<const Source> images) {
        return classify_images(classifier, images, arguments);
      },
      [&](const Source& video) { return classify_video(classifier, video, arguments); });
}

}  // namespace ingot::cli
