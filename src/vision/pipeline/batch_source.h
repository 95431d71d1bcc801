#pragma once

#include <memory>
#include <optional>

#include "ingot/vision.h"

namespace ingot::vision {

/// A network with one input, for images, and one output.
struct Model {
  const Engine& engine;
  Context& context;
  const Preprocessing& preprocessing;

  const Binding& input() const { return engine.inputs().front(); }
  const Binding& output() const { return engine.outputs().front(); }
  bool has_free_batch() const { return input().shape[0] == kFree; }
  Shape input_shape(int64_t batch) const {
    Shape shape = input().default_shape;
    shape[0] = batch;
    return shape;
  }
};

/// The memory in which a batch is gathered. It is used again and again.
class BatchBuffer {
 public:
  virtual ~BatchBuffer() = default;

  /// Empties it, and makes room for the image that will come first. Gives its capacity in bytes.
  virtual size_t clear(const Image& first) = 0;
  /// How much of that an image takes.
  virtual size_t bytes_for(const Image& image) const = 0;
  /// Many threads may fill different places at once.
  virtual void put(const Image& image, int64_t place, size_t offset) = 0;
  /// Runs the network on the first `count` places, which take `bytes`. Gives a row of float32
  /// outputs for each, and perhaps more rows; they last until the next call. The buffers of a
  /// source take turns with the network.
  virtual Tensor run(int64_t count, size_t bytes) = 0;
};

/// A way to bring batches of images to a network. It outlives its buffers.
class BatchSource {
 public:
  virtual ~BatchSource() = default;
  virtual std::unique_ptr<BatchBuffer> make_buffer() = 0;
};

/// Each image is preprocessed by the thread that brings it.
std::unique_ptr<BatchSource> host_source(const Model& model, int64_t batch);
/// Images go to the engine's device as they are, where a small engine preprocesses them. Throws if
/// that fails.
std::unique_ptr<BatchSource> device_source(const Model& model, int64_t batch);

/// Throws unless the network gave a row of outputs for each image.
void check_rows(const Shape& outputs, int64_t batch);

}  // namespace ingot::vision
