#pragma once

#include "ingot/segmentation.h"
#include "vision/pipeline/frame_runner.h"

namespace ingot::vision {

/// A segmenter's output: scores for each class, NxCxHxW or NxHxWxC, or else one value a position.
class ScoreMap {
 public:
  /// Throws if the output is neither. `labels` is how many were given.
  ScoreMap(const Binding& output, Sides input, size_t labels);

  /// 0 if the output has one value a position.
  int64_t classes() const { return channels_ > 1 ? channels_ : 0; }

  /// Enlarges the scores to the input's size, and takes the best class at each position.
  Tail tail() const;
  /// The classes over the model's input, from the tail's results.
  ClassMap read(const Tensors& results) const;

 private:
  Binding output_;
  Sides input_;
  Sides sides_{};
  int64_t channels_ = 1;
  bool is_channels_last_ = false;
};

/// Each pixel of the source takes the class under its centre.
ClassMap in_source(const ClassMap& over_input, const Fit& fit);

}  // namespace ingot::vision
