#pragma once

#include "ingot/vision.h"

// From images and frames to boxes. All positions are in the source's pixels, from its top left.
namespace ingot::vision {

struct Keypoint {
  float x = 0, y = 0;
  /// How surely it is visible; 1 if the model does not say.
  float score = 1;
};

/// A rectangle of the source, row by row, with 1 where the object is and 0 elsewhere.
struct Mask {
  int left = 0, top = 0, width = 0, height = 0;
  std::vector<uint8_t> pixels;
};

struct Detection {
  /// The class, as the model numbers it.
  int64_t index = 0;
  /// Empty if there are no labels.
  std::string label;
  float score = 0;
  /// Left, top, right and bottom, within the source.
  std::array<float, 4> box = {};
  /// Only from a model of poses.
  std::vector<Keypoint> keypoints;
  /// Only from a model of instance masks.
  std::optional<Mask> mask;
};

/// Runs an engine that finds objects. Like a Context, it is for one thread.
class INGOT_API Detector {
 public:
  /// Parts of `settings` that are not set come from the plan, or else from the decoder.
  explicit Detector(const Engine& engine, Settings settings = {});
  Detector(Detector&&) noexcept;
  Detector& operator=(Detector&&) noexcept;
  ~Detector();

  /// Best first.
  std::vector<Detection> detect(const Image& image);
  std::vector<Detection> detect(const Frame& frame);

  /// What the model is given for an image, as for int8's calibration.
  Tensors inputs_for(const Image& image) const;
  /// Has int8's accuracy guard go by the boxes: the error is 1 less the mAP of int8's against
  /// float32's. It is empty for a model of masks or poses, which boxes would not judge fairly.
  Int8Options::Judge int8_judge() const;

  /// With all that was left open filled in.
  const Settings& settings() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Draws boxes with their labels and scores, masks and keypoints, in a colour for each class.
INGOT_API void draw(Image& image, const std::vector<Detection>& detections);

}  // namespace ingot::vision
