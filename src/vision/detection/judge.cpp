#include "vision/detection/judge.h"

#include <algorithm>
#include <cmath>

#include "vision/evaluation/average_precision.h"
#include "vision/pipeline/preprocess_network.h"

namespace ingot::vision {
namespace {

/// A box counts as lost only if its score falls from this far above the usual threshold to this far
/// below, as any rounding takes some boxes across a single one.
constexpr float kThresholdMargin = 0.2f;

class BoxJudge {
 public:
  BoxJudge(const Decoder& decoder, Evidence evidence, ImageModel model)
      : decoder_(decoder), evidence_(std::move(evidence)), model_(std::move(model)) {}

  std::optional<double> loss(const Tensors& inputs, const Tensors& got, const Tensors& expected) {
    adapt_to(model_.sides_of(inputs), expected);
    std::vector<TrueBox> truths;
    for (const auto& [index, label, score, box, keypoints, mask] : boxes_in(expected))
      if (score > decoder_.limits.threshold * (1 + kThresholdMargin))
        truths.push_back({index, {box[0], box[1], box[2], box[3]}});
    if (truths.empty()) return std::nullopt;
    AveragePrecision precision;
    precision.add(truths, boxes_in(got));
    return std::max(1 - precision.overall(), 0.0);
  }

 private:
  Limits limits() const {
    return {decoder_.limits.threshold * (1 - kThresholdMargin), decoder_.limits.iou};
  }

  void adapt_to(Sides input, const Tensors& outputs) {
    if (head_ && input == evidence_.input) return;
    head_ = decoder_.head_for(evidence_);
    if (head_->write_rows)  // otherwise some sizes may depend on the data
      for (Binding& output : evidence_.outputs) output.shape = outputs.at(output.name).shape();
    evidence_.input = input;
    head_ = decoder_.head_for(evidence_).value();
    if (!head_->write_rows) return;
    NodeWriter out;
    out.set_output(head_->write_rows(out, limits()), kRows);
    tail_ = build_exact(out.network, {Device::Kind::cpu});
  }

  /// In the input's pixels, best first.
  std::vector<Detection> boxes_in(const Tensors& outputs) const {
    Tensors rows;
    if (tail_) {
      Tensors inputs;
      for (const Binding& input : tail_->inputs()) inputs[input.name] = outputs.at(input.name);
      rows = tail_->create_context().run(inputs);
    }
    std::vector<Detection> boxes;
    for (const Candidate& each : head_->candidates(tail_ ? rows : outputs))
      if (each.score > limits().threshold)
        boxes.push_back({std::lrint(each.index), "", each.score, each.box});
    std::ranges::stable_sort(boxes, std::greater(), &Detection::score);
    return boxes;
  }

  const Decoder& decoder_;
  Evidence evidence_;
  ImageModel model_;
  std::optional<Head> head_;
  std::optional<Engine> tail_;
};

}  // namespace

Int8Options::Judge box_judge(const Decoder& decoder, const Evidence& evidence,
                             const ImageModel& model) {
  return [judge = BoxJudge(decoder, evidence, model)](const Tensors& inputs, const Tensors& got,
                                                      const Tensors& expected) mutable {
    return judge.loss(inputs, got, expected);
  };
}

}  // namespace ingot::vision
