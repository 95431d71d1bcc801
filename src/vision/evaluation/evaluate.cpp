#include <algorithm>

#include "vision/codecs/decoders.h"
#include "vision/detection/choice.h"
#include "vision/evaluation/average_precision.h"
#include "vision/evaluation/class_matching.h"
#include "vision/evaluation/confusion.h"
#include "vision/evaluation/latency.h"
#include "vision/labels/classes.h"
#include "vision/segmentation/score_map.h"
#include "vision/tasks/settings.h"

namespace ingot::vision {
namespace {

/// mAP is over all thresholds, so nearly every box takes part.
constexpr float kLowestThreshold = 0.001f;

/// The example's boxes in the image's pixels.
std::vector<TrueBox> truths_of(const Example& example, const Image& image) {
  std::vector<TrueBox> truths = example.boxes;
  if (example.is_in_pixels) return truths;
  for (TrueBox& truth : truths)
    for (size_t side = 0; side < 4; ++side)
      truth.box[side] *= side % 2 == 0 ? image.width : image.height;
  return truths;
}

/// Drops the detections that are of no category.
std::vector<Detection> in_categories(std::vector<Detection> detections, const ClassMatch& match) {
  std::map<int64_t, int64_t> categories;
  for (const auto& [category, index] : match) categories[index] = category;
  std::erase_if(detections,
                [&](const Detection& each) { return !categories.contains(each.index); });
  for (Detection& detection : detections) detection.index = categories[detection.index];
  return detections;
}

class Evaluator {
 public:
  Evaluator(const Engine& engine, const Dataset& dataset,
            const std::function<void(const Progress&)>& progress)
      : model_(engine, "a model to evaluate"),
        dataset_(dataset),
        contents_(dataset.contents()),
        progress_(progress) {
    result_.errors = contents_.errors;
  }

  Evaluation classification(Settings settings) {
    settings = with_stored_parts(std::move(settings), model_.engine());
    const size_t classes = class_count(model_.engine()).value_or(0);
    if (classes == 0)
      fail(
          "the dataset has a folder for each class, but the model gives {}, which is not a score "
          "for each class",
          describe(model_.engine().outputs()));
    match_labels(settings.labels, classes, settings.labels_file);
    Classifier classifier(model_.engine(), settings);
    const bool has_background =
        settings.labels.empty() ? classes == 1001 : is_background(settings.labels[0]);
    const ClassMatch match = match_folders(
        contents_.categories, {settings.labels, static_cast<int64_t>(classes), has_background});

    double firsts = 0;
    double among_five = 0;
    std::optional<size_t> first_readable;
    const auto count = [&](const std::vector<Outcome>& outcomes) {
      for (const auto& [index, top, error] : outcomes) {
        if (top.empty()) {
          result_.errors.push_back(error);
          continue;
        }
        const int64_t truth = match.at(contents_.examples[index].category);
        firsts += top[0].index == truth;
        among_five += std::ranges::count(top, truth, &Prediction::index) > 0;
        first_readable = first_readable.value_or(index);
        ++result_.images;
      }
      report(outcomes.back().index + 1);
    };
    const auto load = [&](size_t index) { return read_image(contents_.examples[index].image); };
    classifier.classify(contents_.examples.size(), load, count, 5);
    check_some_were_read();
    result_.top1 = firsts / static_cast<double>(result_.images);
    result_.top5 = among_five / static_cast<double>(result_.images);
    time(load(*first_readable), classifier.preprocessing());
    return result_;
  }

  Evaluation detection(Settings settings) {
    settings.threshold = settings.threshold.value_or(kLowestThreshold);
    Detector detector(model_.engine(), settings);
    settings = detector.settings();
    const Evidence evidence = evidence_of(model_, usual_sides(model_), settings);
    const Head head = *choose_decoder(evidence, settings.decoder).head_for(evidence);
    const int64_t classes = std::max<int64_t>(head.classes, std::ssize(settings.labels));
    const ClassMatch match =
        match_categories(contents_, {settings.labels, classes, head.has_background});

    AveragePrecision precision;
    const Image first = for_each_image([&](const Example& example, const Image& image) {
      precision.add(truths_of(example, image), in_categories(detector.detect(image), match));
      return true;
    });
    if (!precision.has_objects()) fail("the dataset's labels hold no object");
    result_.map50 = precision.at_half();
    result_.map50_95 = precision.overall();
    result_.latency_ms = median_latency(model_.engine(), detector.inputs_for(first));
    return result_;
  }

  Evaluation segmentation(Settings settings) {
    Segmenter segmenter(model_.engine(), settings);
    settings = segmenter.settings();
    const Sides sides = usual_sides(model_);
    const ScoreMap scores(model_.outputs(sides).at(0), sides, settings.labels.size());
    Confusion confusion(scores.classes() > 0 ? scores.classes() : std::ssize(settings.labels));
    const Image first = for_each_image([&](const Example& example, const Image& image) {
      const ClassMap found = segmenter.segment(image);
      return attempt([&] {
        parse_file(example.mask, [&](std::string_view bytes) {
          confusion.add(decode_class_map(bytes), found);
          return true;
        });
      });
    });
    result_.miou = confusion.mean_iou();
    time(first, *settings.preprocessing);
    return result_;
  }

 private:
  /// Records a failure, and gives false.
  bool attempt(const std::function<void()>& action) try {
    action();
    return true;
  } catch (const Error& error) {
    result_.errors.emplace_back(error.what());
    return false;
  }

  /// `judge` tells whether the image counted. Gives the first that did.
  Image for_each_image(const std::function<bool(const Example&, const Image&)>& judge) {
    ImageQueue queue(dataset_.images());
    Image first;
    size_t done = 0;
    for (const Example& example : contents_.examples) {
      Image image;
      const bool is_read = attempt([&] {
        image = queue.next();
        if (example.sides && *example.sides != Sides{image.width, image.height})
          fail("'{}' is {}x{} when upright, but its labels are for {}x{}", example.image.string(),
               image.width, image.height, example.sides->width, example.sides->height);
      });
      if (is_read && judge(example, image)) {
        if (result_.images == 0) first = std::move(image);
        ++result_.images;
      }
      report(++done);
    }
    check_some_were_read();
    return first;
  }

  void check_some_were_read() const {
    if (result_.images == 0) fail("no image of the dataset can be used: {}", result_.errors.back());
  }

  void report(size_t done) const {
    if (progress_) progress_({"evaluating", done, contents_.examples.size()});
  }

  void time(const Image& image, const Preprocessing& preprocessing) {
    const Fit fit({image.width, image.height}, preprocessing, usual_sides(model_));
    result_.latency_ms =
        median_latency(model_.engine(), model_.inputs(frame_of(image), fit, preprocessing));
  }

  ImageModel model_;
  const Dataset& dataset_;
  const Dataset::Contents& contents_;
  const std::function<void(const Progress&)>& progress_;
  Evaluation result_;
};

}  // namespace

Evaluation evaluate(const Engine& engine, const Dataset& dataset, Settings settings,
                    const std::function<void(const Progress&)>& progress) {
  Evaluator evaluator(engine, dataset, progress);
  if (dataset.task() == Dataset::Task::classification)
    return evaluator.classification(std::move(settings));
  if (dataset.task() == Dataset::Task::detection) return evaluator.detection(std::move(settings));
  return evaluator.segmentation(std::move(settings));
}

}  // namespace ingot::vision
