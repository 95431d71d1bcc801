#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "runtime/runner.h"

namespace ingot {

class Context::State {
 public:
  explicit State(std::shared_ptr<Engine::State> engine);

  /// Appends to `times`, if given, the milliseconds of each of `Context::steps()`.
  Tensors run(const Tensors& inputs, std::vector<double>* times = nullptr);
  void enqueue(StreamHandle stream);
  void synchronize(StreamHandle stream);
  std::vector<double> profile();

  void bind(const std::string& name, void* address);
  void set_shape(const std::string& input, const Shape& shape);
  TensorType type_of(const std::string& name);
  void set_arena(void* address, size_t bytes);

  /// The program of the first stage, for the shapes that are set.
  const Program& program() { return current(own_stream()).program(); }

  const Engine::State& engine() const { return *engine_; }
  StreamHandle own_stream() const { return stream_.get(); }

  /// Set while a call is under way, to catch a second thread.
  std::atomic<bool> busy = false;

 private:
  /// Device memory that only grows.
  struct Block {
    Memory memory;
    size_t bytes = 0;
  };

  void* reserve(Block& block, size_t bytes);
  void* arena_for(const Program& program);
  const std::shared_ptr<Runner>& runner_for(size_t stage, const std::vector<Operand>& inputs);
  Runner& current(StreamHandle stream);
  /// The runner for the shapes that are set, told of the memory that is bound.
  Runner& bound_runner(StreamHandle stream);
  void report_bad_indices();
  void capture(StreamHandle stream);

  std::vector<Tensor> run_stage(size_t stage, const Tensors& tensors, std::vector<double>* times);
  /// Runs a model that has stages on the bound memory, and waits for the result.
  void run_through_host(StreamHandle stream, std::vector<double>* times = nullptr);
  bool has_stages() const;
  bool is_on_cpu() const { return engine_->processor().is_cpu(); }

  std::shared_ptr<Engine::State> engine_;
  std::shared_ptr<void> stream_;
  std::vector<Shape> shapes_;
  /// What follows from them in a model that has stages, once asked for.
  std::optional<Bindings> settled_;
  std::vector<void*> input_addresses_, output_addresses_;

  Block own_arena_;
  void* callers_arena_ = nullptr;
  size_t callers_arena_bytes_ = 0;
  /// Where `run` keeps a GPU's copies of host tensors.
  std::vector<Block> staging_;

  /// A caller's graph replays the addresses and kernels that it recorded, and owns none of them.
  std::set<Memory> captured_arenas_;
  std::set<std::shared_ptr<Runner>> captured_runners_;

  RecentlyUsed<std::shared_ptr<Runner>> runners_;
  /// What `current` and `bound_runner` last worked out, while it still holds.
  std::shared_ptr<Runner> current_;
  bool is_located_ = false;
};

}  // namespace ingot
