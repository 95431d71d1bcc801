#include <algorithm>
#include <atomic>
#include <future>
#include <span>
#include <thread>

#include "image_files.h"
#include "image_settings.h"
#include "json.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultBatch = 16;

struct Sample {
  Tensor tensor;
  std::string error;
};

std::vector<Sample> prepare_all(const vision::Classifier& classifier, std::span<const fs::path> files, size_t threads) {
  std::vector<Sample> samples(files.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i; (i = next++) < files.size();) {
      try {
        samples[i].tensor = classifier.prepare(vision::read_image(files[i]));
      } catch (const Error& error) {
        samples[i].error = error.what();
      }
    }
  };
  std::vector<std::future<void>> workers(std::min(threads, files.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  return samples;
}

void print_result(const fs::path& file, const std::vector<vision::Prediction>& top, bool as_json) {
  std::vector<Json> list;
  std::vector<std::vector<std::string>> rows;
  for (const auto& [index, label, score] : top) {
    list.push_back(Json::object({{"index", index}, {"label", label}, {"score", double{score}}}));
    rows.push_back({fmt::format("{:7.2f}%", 100 * score), fmt::format("{:4}", index), label});
  }
  if (as_json) return Json::object({{"file", file.string()}, {"top", list}}).print();
  fmt::print("{}\n", escaped(file.string()));
  print_table(">><", rows);
}

vision::Preprocessing preprocessing_for(const Engine& engine, const Arguments& arguments) {
  std::optional<vision::Preprocessing> fallback = vision::Settings::stored_in(engine).preprocessing;
  if (!fallback && arguments.image.preset.empty()) {
    const char* guess = !arguments.options.weights.empty() || arguments.options.random_weights ? "caffe" : "imagenet";
    show_message("warning",
                 fmt::format("assuming --preprocess {}; name the one that the model was trained with", guess));
    fallback = vision::Preprocessing::preset(guess);
  }
  return *choose_preprocessing(arguments.image, fallback);
}

}  // namespace

int classify(const Arguments& arguments) {
  const std::vector<fs::path> files = find_images(arguments.images);
  const std::vector<std::string> labels = choose_labels(arguments.image);
  const Engine engine = Engine::open(arguments.model, arguments.options);
  vision::Classifier classifier(engine, {preprocessing_for(engine, arguments), labels});
  show_message("note", fmt::format("{}; {}", placement_of(engine), to_string(classifier.preprocessing())));

  const size_t threads =
      arguments.options.threads > 0 ? arguments.options.threads : std::max(1u, std::thread::hardware_concurrency());
  const size_t batch = arguments.options.batch > 0 ? arguments.options.batch : kDefaultBatch;
  const auto batch_at = [&](size_t first) {
    return std::span(files).subspan(first, std::min(batch, files.size() - first));
  };
  const auto start_decoding = [&](size_t first) {
    return std::async(std::launch::async, prepare_all, std::cref(classifier), batch_at(first), threads);
  };

  int status = 0;
  std::future<std::vector<Sample>> decoding = start_decoding(0);
  for (size_t first = 0; first < files.size(); first += batch) {
    const std::vector<Sample> samples = decoding.get();
    if (first + batch < files.size()) decoding = start_decoding(first + batch);
    std::vector<Tensor> tensors;
    for (const Sample& sample : samples)
      if (sample.tensor) tensors.push_back(sample.tensor);
    const auto results = classifier.classify(tensors, arguments.top);
    for (size_t i = 0, done = 0; i < samples.size(); ++i) {
      if (samples[i].tensor) {
        print_result(files[first + i], results[done++], arguments.json);
      } else {
        show_message("error", samples[i].error);
        status = 1;
      }
    }
    flush_results();
  }
  return status;
}

}  // namespace ingot::cli
