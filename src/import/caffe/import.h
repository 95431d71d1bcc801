#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace ingot {

struct CaffeSource {
  std::string_view prototxt;
  /// Without it, a network that has learned parameters needs `random_weights`.
  std::optional<std::string_view> caffemodel;
  bool random_weights = false;
  /// Gives an InnerProduct's output the shape NxCx1x1, as TensorRT's parser does.
  bool keep_inner_product_4d = false;
};

/// A blob's name goes to its last value, so it names the result of any in-place layers.
Graph import_caffe(const CaffeSource& source);

}  // namespace ingot
