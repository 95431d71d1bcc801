#include <unistd.h>

#include <nlohmann/json.hpp>

#include "folders.h"
#include "image_settings.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

void print_result(const fs::path& file, const std::vector<vision::Prediction>& top, bool as_json) {
  if (as_json) {
    Json list = Json::array();
    for (const auto& [index, label, score] : top)
      list.push_back(Json::object({{"index", index}, {"label", label}, {"score", double{score}}}));
    return print_json({{"file", file.string()}, {"top", list}});
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [index, label, score] : top)
    rows.push_back({fmt::format("{:7.2f}%", 100 * score), fmt::format("{:4}", index), label});
  fmt::print("{}\n", escaped(file.string()));
  print_table(">><", rows);
}

std::optional<vision::Preprocessing> stored_preprocessing(const Engine& engine) {
  const ScopedLogSink quiet([](Severity, std::string_view) {});  // the classifier reports on labels
  return vision::Settings::stored_in(engine).preprocessing;
}

vision::Preprocessing preprocessing_for(const Engine& engine, const Arguments& arguments) {
  std::optional<vision::Preprocessing> fallback = stored_preprocessing(engine);
  if (!fallback && arguments.image.preset.empty()) {
    const bool is_caffe = !arguments.options.weights.empty() || arguments.options.random_weights;
    const char* guess = is_caffe ? "caffe" : "imagenet";
    show_message(
        "warning",
        fmt::format("assuming --preprocess {}; name the one that the model was trained with",
                    guess));
    fallback = vision::Preprocessing::preset(guess);
  }
  return *choose_preprocessing(arguments.image, fallback);
}

}  // namespace

int classify(const Arguments& arguments) {
  const std::vector<fs::path> files = find_images(arguments.images);
  const std::vector<std::string> labels = choose_labels(arguments.image);
  const Engine engine = Engine::open(arguments.model, arguments.options);
  vision::Classifier classifier(
      engine, {preprocessing_for(engine, arguments), labels, arguments.image.labels});
  show_message("note", fmt::format("{}; {}", device_and_precision(engine),
                                   to_string(classifier.preprocessing())));

  const bool has_bar = files.size() > 1 && isatty(STDERR_FILENO);
  const auto show_bar = [&](size_t done) {
    if (has_bar) show_progress({"images", done, files.size()});
  };
  const bool prints_to_terminal = isatty(STDOUT_FILENO);
  int status = 0;
  const auto report = [&](const std::vector<vision::Outcome>& outcomes) {
    if (prints_to_terminal)
      show_bar(files.size());  // a full bar is erased, which leaves its line to the results
    for (const auto& [index, top, error] : outcomes) {
      if (top.empty()) {
        show_message("error", error);
        status = 1;
      } else {
        print_result(files[index], top, arguments.json);
      }
    }
    flush_results();
    show_bar(outcomes.back().index + 1);
  };
  const auto load = [&](size_t index) { return vision::read_image(files[index]); };
  show_bar(0);
  classifier.classify(files.size(), load, report, arguments.top,
                      {arguments.options.batch, arguments.options.threads});
  return status;
}

}  // namespace ingot::cli
