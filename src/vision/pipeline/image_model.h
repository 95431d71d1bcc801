#pragma once

#include <string_view>

#include "ingot/engine.h"
#include "vision/pipeline/preprocess.h"

namespace ingot::vision {

/// An engine that is run on one image at a time, and whose other inputs only describe that image.
/// If its batch is fixed, the image comes first and the rest is blank.
class ImageModel {
 public:
  /// Throws for other engines. `task` is as in "a detector".
  ImageModel(Engine engine, std::string_view task);

  const Engine& engine() const { return engine_; }
  const std::string& image_name() const { return image_.name; }
  /// Nothing if they are free, and the engine was given no shape.
  std::optional<Sides> sides() const;
  Sides sides_of(const Tensors& inputs) const;

  TensorType image_type(Sides sides) const;
  /// All inputs but the image.
  Tensors other_inputs(Sides sides) const;
  /// All inputs, for a frame in host memory.
  Tensors inputs(const Frame& frame, const Fit& fit, const Preprocessing& preprocessing) const;
  /// In the engine's order, with `kFree` for the sizes that the data decides.
  std::vector<Binding> outputs(Sides sides) const;

 private:
  size_t height_axis() const { return is_channels_last_ ? 1 : 2; }

  Engine engine_;
  Binding image_;
  bool is_channels_last_;
};

/// As in "'boxes' 1x100x4, 'scores' 1x100".
std::string describe(const std::vector<Binding>& bindings);

}  // namespace ingot::vision
