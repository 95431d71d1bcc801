#pragma once

#include <span>
#include <string_view>

#include "import/caffe/emitter.h"

namespace ingot::caffe {

/// How many bottoms or tops a layer may have.
struct Count {
  static constexpr int kAny = 1 << 12;
  int least = 1;
  int most = least;
};

inline constexpr Count kOneOrMore = {1, Count::kAny};

struct LayerType {
  std::string_view name;
  /// Emits the layer's nodes, and returns a value for each top.
  Values (*convert)(Emitter& out, const Values& bottoms);
  Count bottoms = {};
  Count tops = {};
};

/// Layers that compute each element on its own, or with those at the same place.
std::span<const LayerType> elementwise_layers();
/// Convolution, pooling and matrix products.
std::span<const LayerType> window_layers();
/// Normalisation, softmax and reductions.
std::span<const LayerType> reduction_layers();
/// Layers that only move elements.
std::span<const LayerType> shape_layers();
/// LSTM and RNN.
std::span<const LayerType> recurrent_layers();
/// The detection and segmentation layers of Caffe's forks.
std::span<const LayerType> detection_layers();

}  // namespace ingot::caffe
