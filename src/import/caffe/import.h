#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace ingot {

struct CaffeSource {
  std::string_view prototxt;
  /// Without it, a network that has learned parameters needs `random_weights`.
  std::optional<std::string_view> caffemodel;
  bool random_weights = false;
  /// Blobs to compute instead of the network's own outputs. Layers that they do not need may be of
  /// any type.
  std::vector<std::string> outputs;
  /// Gives an InnerProduct's output the shape NxCx1x1, as TensorRT's parser does.
  bool keep_inner_product_4d = false;
  /// As in `Network::CaffeOverrides`.
  std::function<bool(const std::string&)> claims;
  std::function<std::vector<Shape>(Layer&, const std::vector<Shape>&, const std::vector<Tensor>&)>
      define;
};

/// A blob's name goes to its last value, so it names the result of any in-place layers.
Graph import_caffe(const CaffeSource& source);

/// Reads the bytes of a `.binaryproto` file.
Tensor import_caffe_blob(std::string_view bytes);

}  // namespace ingot
