#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/caffe/prototxt.pb.h"

namespace ingot::caffe {

struct LayerDefinition {
  Layer settings;
  int line = 0;
  /// The error for its first field that is neither known nor harmless. It counts only if the layer
  /// is used.
  std::string field_error;
};

/// The layers of the test phase, in today's syntax, with top-level inputs as an Input layer. Errors
/// name the line.
std::vector<LayerDefinition> read_prototxt(std::string_view bytes);

/// "; did you mean 'x'?" for the most similar of `known`, or nothing if none is close.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

}  // namespace ingot::caffe
