#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/device.h"
#include "ingot/tensor.h"

namespace ingot {

/// One kernel's worth of fused layers.
struct StepInfo {
  std::string name;  ///< the layers, joined by " + "
  std::string kind;  ///< as "convolution 3x3/2"
  std::string tactic;
  TensorType output;
  int64_t multiply_adds = 0;
  bool falls_back = false;  ///< it leaves the GPU and runs on the host
  /// Positions in `Context::blocks()`. Several steps may each write a part of one block.
  std::vector<size_t> reads, writes;
};

/// A piece of memory that steps read or write.
struct BlockInfo {
  std::string binding;  ///< the name of the input or output, if it is one
  size_t bytes = 0;
  /// Its place in the arena. Bindings, constants and values that never leave a kernel have none.
  std::optional<size_t> offset;
};

/// The memory and state for running an engine, one call at a time. Make one for each thread.
/// It keeps its engine alive.
class INGOT_API Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  /// Host tensors in, new host tensors out. Shapes come from the inputs; what is bound is left
  /// alone.
  Tensors run(const Tensors& inputs);

  /// Gives an input or output the caller's memory: dense, row-major, and on a GPU reachable from it
  /// and aligned to 16 bytes.
  void bind(const std::string& name, void* address);
  void bind(const std::string& input, void* address, const Shape& shape);
  void set_shape(const std::string& input, const Shape& shape);
  /// An input's shape, or the output's that follows from the inputs'. A size that depends on the
  /// data is `kFree`.
  Shape shape(const std::string& name);
  size_t bytes(const std::string& name);
  /// Like `shape`, but with the most that the data can make of each size; `kFree` is left where no
  /// bound is known. An output whose size depends on the data may be bound once this was asked for
  /// it, to memory that holds this shape.
  Shape max_shape(const std::string& name);
  /// An output's shape in the last run on bound memory, once that has finished. Its elements lie
  /// densely at the start of its memory.
  Shape result_shape(const std::string& output);

  /// Queues a run on the bound memory. The stream may be one that the caller is capturing.
  void enqueue(StreamHandle stream);
  /// Waits for the stream, and throws if a queued run met an index out of range. Else a later run
  /// throws that.
  void synchronize(StreamHandle stream);
  /// Runs on the bound memory, after the work in CUDA's default stream, and waits for the result.
  void execute();

  /// The memory for activations that the current shapes need.
  size_t arena_bytes();
  /// Has the context use the caller's device memory (aligned to 256 bytes) for them; null goes back
  /// to its own.
  void set_arena(void* address, size_t bytes);

  /// What may run for the current shapes, in order. The list stays the same while they do.
  std::vector<StepInfo> steps();
  std::vector<BlockInfo> blocks();
  /// Like `execute`, but a step at a time. Returns the milliseconds of each of `steps()`.
  std::vector<double> profile();

  class State;

 private:
  friend class Engine;
  explicit Context(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace ingot
