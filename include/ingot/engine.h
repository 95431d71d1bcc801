#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ingot/context.h"
#include "ingot/options.h"

namespace ingot {

class Network;

/// An input or output of an engine.
struct Binding {
  std::string name;
  DataType type = DataType::float32;
  /// With `kFree` for each size that may change between runs.
  Shape shape;
  /// The shape that a new context starts with. It has `kFree` only where no size was declared or
  /// given.
  Shape default_shape;
  /// Of `default_shape`; 0 if that has a free size.
  size_t bytes = 0;
};

/// How far one layer's result is from what it is in float32.
struct LayerError {
  std::string layer, op, tensor;
  /// The norm of the difference, over the norm of the float32 result.
  double error = 0;
  /// The largest magnitude in float32.
  double largest = 0;
  bool is_finite = true;
};

/// A model made ready for one device. Copies share it, and any number of threads may use it.
class INGOT_API Engine {
 public:
  /// Opens an ONNX file, a prototxt or a plan, told apart by content. A model is built once, then
  /// comes from the cache.
  static Engine open(const std::filesystem::path& model, const Options& options = {});
  /// Builds a network that was defined or edited in code. The engine cache is not used.
  static Engine build(const Network& network, const Options& options = {});
  /// Loads a plan from memory, which is copied.
  static Engine deserialize(const void* plan, size_t bytes, const Options& options = {});

  /// The plan: it runs on any device, and without compiling or tuning on one like this.
  std::string serialize() const;
  /// Writes the plan atomically.
  void save(const std::filesystem::path& path) const;

  Context create_context() const;

  const std::vector<Binding>& inputs() const;
  const std::vector<Binding>& outputs() const;
  /// Never `automatic`.
  Device device() const;
  /// The processor's product name.
  std::string device_name() const;
  /// What it computes in; never `automatic`.
  Precision precision() const;
  /// What an int8 build decided. It has no ranges for other precisions, or for a model that came
  /// quantised.
  const Quantization& quantization() const;
  /// Runs the layers one by one, at the engine's precision and in float32, and gives each real
  /// result's error in order.
  std::vector<LayerError> compare(const Tensors& inputs) const;
  /// An ONNX model's `metadata_props`, with `Options::metadata` over them.
  const std::map<std::string, std::string>& metadata() const;
  /// The tactics that won, for `Options::tuning_records`. The records of several engines may be
  /// concatenated.
  std::string tuning_records() const;
  /// Whether `open` found it in the engine cache.
  bool from_cache() const;

  class State;

 private:
  explicit Engine(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

INGOT_API std::string_view version();

}  // namespace ingot
