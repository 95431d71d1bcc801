#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "ingot/engine.h"
#include "model_files.h"

namespace ingot::onnxruntime {

/// A group of nodes that runs as one engine. Any number of threads may run it.
class FusedNode : public OrtNodeComputeInfo {
 public:
  /// If an input has a free size, the first run builds the engine, for its own shapes.
  FusedNode(const Ort::ConstGraph& graph, const Ort::ConstNode& fused, Options options);

 private:
  void run(const Ort::KernelContext& call);
  void build();
  Context take_context(const Ort::KernelContext& call);

  /// In the order of a call's arguments.
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;

  /// It guards the members below it.
  std::mutex mutex_;
  Options options_;
  std::optional<ModelFiles> files_;
  std::optional<Engine> engine_;
  std::vector<Context> idle_contexts_;
};

}  // namespace ingot::onnxruntime
