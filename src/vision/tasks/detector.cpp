#include <algorithm>
#include <cmath>

#include "ingot/detection.h"
#include "vision/detection/choice.h"
#include "vision/detection/judge.h"
#include "vision/detection/masks.h"
#include "vision/labels/classes.h"
#include "vision/pipeline/frame_runner.h"
#include "vision/pipeline/sampling.h"
#include "vision/support.h"
#include "vision/tasks/settings.h"

namespace ingot::vision {
namespace {

/// DETR was trained with a short side of 800 pixels, unless the long one then passes 1333.
Sides detr_sides(Sides source) {
  const auto [shorter, longer] = std::minmax(source.width, source.height);
  const double proportion = static_cast<double>(longer) / static_cast<double>(shorter);
  const double exact_short = std::min(800.0, 1333 / proportion);
  const int64_t short_side = std::max<int64_t>(std::lrint(exact_short), 1);
  const auto long_side = static_cast<int64_t>(exact_short * static_cast<double>(longer) /
                                              static_cast<double>(shorter));
  return source.width < source.height ? Sides{short_side, long_side} : Sides{long_side, short_side};
}

void fit_labels(Settings& settings, const Head& head) {
  Labels& labels = settings.labels;
  if (labels.empty()) return;
  const bool lacks_first =
      head.classes > 0 ? std::ssize(labels) == head.classes - 1 : !is_background(labels[0]);
  if (head.has_background && lacks_first) {
    log(Severity::note,
        fmt::format("class 0 is the background, so taking '{}' as class 1", labels[0]));
    labels.insert(labels.begin(), "background");
  }
  if (head.classes > 0) match_labels(labels, head.classes, settings.labels_file);
}

/// A wrong decoder, or an overflow in the model, must not pass for a result.
void check_candidate(const Candidate& candidate, std::string_view decoder) {
  constexpr float kRoundingMargin = 1.01f;
  const bool has_box = std::ranges::all_of(candidate.box, [](float x) { return std::isfinite(x); });
  if (!has_box || !std::isfinite(candidate.score))
    fail(
        "the model gives a box or a score that is not finite: the decoder {} may not suit it, or "
        "it may overflow at this precision",
        decoder);
  if (candidate.score > kRoundingMargin)
    fail("the model gives a score of {}, so the decoder {} does not suit it", candidate.score,
         decoder);
  const float index = candidate.index;
  if (!(index >= 0 && index < 0x1p24f && index == std::floor(index)))
    fail("the model gives a class of {}, so the decoder {} does not suit it", index, decoder);
}

/// Such a box shows no object, so the makers of these models drop it too.
bool has_empty_mask(const Detection& detection) {
  return detection.mask && std::ranges::count(detection.mask->pixels, 1) == 0;
}

}  // namespace

class Detector::State {
 public:
  State(const Engine& engine, Settings given)
      : model_(engine, "a detector"),
        settings_(with_stored_parts(std::move(given), engine)),
        evidence_(evidence_of(model_, usual_sides(model_), settings_)),
        usual_sides_(evidence_.input) {
    check_detection_settings(settings_);
    decoder_ = &choose_decoder(evidence_, settings_.decoder);
    head_ = *decoder_->head_for(evidence_);
    complete_settings();
    // A trial shows at once whether the input, and any mean image, suit.
    preprocess({1, 1, {0, 0, 0}}, preprocessing(), model_.image_type(usual_sides_));
    runner_.emplace(model_, preprocessing(), [this](Sides) { return tail(); });
  }

  const Settings& settings() const { return settings_; }

  Tensors inputs_for(const Frame& frame) const {
    return model_.inputs(frame, fit_of(frame), preprocessing());
  }

  Int8Options::Judge int8_judge() const {
    const bool gives_more = head_.prototypes || evidence_.exporter.keypoints > 0;
    return gives_more ? nullptr : box_judge(*decoder_, evidence_, model_);
  }

  std::vector<Detection> detect(const Frame& frame) {
    const Fit fit = fit_of(frame);
    adapt_to(fit.input());
    Tensors results = runner_->run(frame, fit);
    std::vector<Candidate> candidates = head_.candidates(results);
    std::erase_if(candidates,
                  [&](const Candidate& each) { return each.score <= *settings_.threshold; });
    for (const Candidate& candidate : candidates) check_candidate(candidate, decoder_->name);
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);

    Tensor prototypes;
    if (head_.prototypes) prototypes = results.at(head_.prototypes->name).cast(DataType::float32);
    std::vector<Detection> detections;
    for (const Candidate& candidate : candidates)
      detections.push_back(in_source(candidate, prototypes, fit));
    std::erase_if(detections, has_empty_mask);
    return detections;
  }

 private:
  const Preprocessing& preprocessing() const { return *settings_.preprocessing; }

  void complete_settings() {
    settings_.decoder = decoder_->name;
    settings_.threshold = settings_.threshold.value_or(decoder_->limits.threshold);
    settings_.iou = settings_.iou.value_or(decoder_->limits.iou);
    if (!settings_.preprocessing && !decoder_->is_preset_standard)
      log(Severity::warning,
          fmt::format(
              "assuming the preprocessing '{}'; name the one that the model was trained with",
              decoder_->preset));
    settings_.preprocessing =
        without_crop(settings_.preprocessing.value_or(Preprocessing::preset(decoder_->preset)));
    fit_labels(settings_, head_);
    if (!model_.sides() && !evidence_.exporter.sides && decoder_->name != "detr")
      log(Severity::note,
          fmt::format("the input's size is free, so taking {}x{}; give it a shape for another",
                      usual_sides_.width, usual_sides_.height));
  }

  /// A model that leaves the input's size free gets the one that its makers would give it.
  Fit fit_of(const Frame& frame) const {
    const Sampling checked(frame);
    const Sides source{frame.width, frame.height};
    const bool is_free = !model_.sides();
    const Sides input = is_free && decoder_->name == "detr" ? detr_sides(source) : usual_sides_;
    Fit fit(source, preprocessing(), input);
    const int64_t stride = evidence_.exporter.stride;
    if (is_free && stride > 0 && preprocessing().letterbox != Letterbox::none)
      fit.trim_padding(preprocessing().letterbox, stride);
    return fit;
  }

  void adapt_to(Sides input) {
    if (input == evidence_.input) return;
    Evidence evidence = evidence_of(model_, input, settings_);
    const std::optional<Head> head = decoder_->head_for(evidence);
    if (!head || head->classes != head_.classes)
      fail("at {}x{} the outputs, {}, do not fit the decoder {}", input.width, input.height,
           describe(evidence.outputs), decoder_->name);
    head_ = *head;
    evidence_ = std::move(evidence);
  }

  Tail tail() const {
    Tail tail;
    if (!head_.write_rows) {
      for (const Binding& output : evidence_.outputs) tail.kept.push_back(output.name);
      return tail;
    }
    NodeWriter out;
    out.set_output(head_.write_rows(out, {*settings_.threshold, *settings_.iou}), kRows);
    tail.network = std::move(out.network);
    if (head_.prototypes) tail.kept = {head_.prototypes->name};
    return tail;
  }

  Detection in_source(const Candidate& candidate, const Tensor& prototypes, const Fit& fit) const {
    const auto index = static_cast<int64_t>(candidate.index);
    const auto [left, top, right, bottom] = candidate.box;
    Detection detection{index, label_of(index, settings_), candidate.score};
    detection.box = {fit.source_x(left), fit.source_y(top), fit.source_x(right),
                     fit.source_y(bottom)};

    std::span<const float> extras = candidate.extras;
    if (prototypes) {
      const size_t coefficients = prototypes.shape()[1];
      detection.mask = mask_of(detection.box, extras.first(coefficients), prototypes, fit);
      extras = extras.subspan(coefficients);
    }
    const size_t size = evidence_.exporter.keypoint_size;
    for (; !extras.empty(); extras = extras.subspan(size))
      detection.keypoints.push_back(
          {fit.source_x(extras[0]), fit.source_y(extras[1]), size > 2 ? extras[2] : 1});
    return detection;
  }

  ImageModel model_;
  Settings settings_;
  /// It and the head are for the size that was run last.
  Evidence evidence_;
  Head head_;
  Sides usual_sides_;
  const Decoder* decoder_ = nullptr;
  std::optional<FrameRunner> runner_;
};

Detector::Detector(const Engine& engine, Settings settings)
    : state_(std::make_unique<State>(engine, std::move(settings))) {}
Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::vector<Detection> Detector::detect(const Image& image) { return detect(frame_of(image)); }

std::vector<Detection> Detector::detect(const Frame& frame) { return state_->detect(frame); }

Tensors Detector::inputs_for(const Image& image) const {
  return state_->inputs_for(frame_of(image));
}

Int8Options::Judge Detector::int8_judge() const { return state_->int8_judge(); }

const Settings& Detector::settings() const { return state_->settings(); }

}  // namespace ingot::vision
