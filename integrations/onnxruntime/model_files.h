#pragma once

#include <filesystem>

#include "api.h"

namespace ingot::onnxruntime {

/// Some nodes of a graph as an ONNX model, in a temporary folder that lasts as long as this does.
class ModelFiles {
 public:
  /// The nodes are in order. What they read from outside becomes an input, unless it is a constant.
  ModelFiles(const Ort::ConstGraph& graph, const Nodes& nodes, const Values& outputs);
  ModelFiles(const ModelFiles&) = delete;
  ~ModelFiles();

  std::filesystem::path model() const { return folder_ / "model.onnx"; }

 private:
  std::filesystem::path folder_;
};

}  // namespace ingot::onnxruntime
