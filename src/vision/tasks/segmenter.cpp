#include <algorithm>

#include "ingot/segmentation.h"
#include "vision/codecs/encoders.h"
#include "vision/detection/exporter.h"
#include "vision/labels/classes.h"
#include "vision/pipeline/sampling.h"
#include "vision/segmentation/score_map.h"
#include "vision/support.h"
#include "vision/tasks/settings.h"

namespace ingot::vision {
namespace {

Settings completed(Settings settings, const Engine& engine) {
  settings = with_stored_parts(std::move(settings), engine);
  const Exporter exporter(engine.metadata());
  if (exporter.task == "segment")
    fail(
        "this model gives a mask for each object, not a class for each pixel; run it as a "
        "detector");
  if (!settings.preprocessing && exporter.is_ultralytics)
    settings.preprocessing = Preprocessing::preset("yolo");
  if (!settings.preprocessing) fail("the plan holds no preprocessing, and none was given");
  settings.preprocessing = without_crop(*settings.preprocessing);
  return settings;
}

Sides sides_of(const ImageModel& model) {
  const std::optional<Sides> sides =
      model.sides() ? model.sides() : Exporter(model.engine().metadata()).sides;
  if (!sides)
    fail("input '{}' has a free size; give it a shape, to fix the image's size",
         model.image_name());
  return *sides;
}

}  // namespace

class Segmenter::State {
 public:
  State(const Engine& engine, Settings given)
      : model(engine, "a segmenter"),
        settings(completed(std::move(given), engine)),
        sides(sides_of(model)),
        scores(model.outputs(sides).at(0), sides, settings.labels.size()),
        runner(model, *settings.preprocessing, [this](Sides) { return scores.tail(); }) {
    if (scores.classes() > 0) match_labels(settings.labels, scores.classes(), settings.labels_file);
    // A trial shows at once whether the input, and any mean image, suit.
    preprocess({1, 1, {0, 0, 0}}, *settings.preprocessing, model.image_type(sides));
  }

  ImageModel model;
  Settings settings;
  Sides sides;
  ScoreMap scores;
  FrameRunner runner;
};

Segmenter::Segmenter(const Engine& engine, Settings settings)
    : state_(std::make_unique<State>(engine, std::move(settings))) {}
Segmenter::Segmenter(Segmenter&&) noexcept = default;
Segmenter& Segmenter::operator=(Segmenter&&) noexcept = default;
Segmenter::~Segmenter() = default;

ClassMap Segmenter::segment(const Image& image) { return segment(frame_of(image)); }

ClassMap Segmenter::segment(const Frame& frame) {
  const Sampling checked(frame);
  const Fit fit({frame.width, frame.height}, *settings().preprocessing, state_->sides);
  const ClassMap over_input = state_->scores.read(state_->runner.run(frame, fit));
  label_of(std::ranges::max(over_input.classes), settings());  // throws if the labels are too few
  return in_source(over_input, fit);
}

const Settings& Segmenter::settings() const { return state_->settings; }

void write_class_map(const ClassMap& map, const std::filesystem::path& path) {
  if (map.classes.empty() || std::ssize(map.classes) != int64_t{map.width} * map.height)
    fail("a map of {}x{} cannot have {} classes", map.width, map.height, map.classes.size());
  if (std::ranges::max(map.classes) > 255)
    return save_encoded_image(encode_png(map.classes.data(), map.width, map.height, 1, 16), path);
  const std::vector<uint8_t> bytes(map.classes.begin(), map.classes.end());
  save_encoded_image(encode_png(bytes.data(), map.width, map.height, 1, 8), path);
}

}  // namespace ingot::vision
