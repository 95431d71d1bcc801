#pragma once

#include <optional>

#include "runtime/bounded_outputs.h"
#include "runtime/step_listing.h"

namespace ingot {

/// One thread's means of running an Executable, which must outlive it. Inputs and outputs go by
/// their positions in the graph.
class Execution {
 public:
  /// `shapes` are the inputs' for runs on bound memory. They may have free sizes until then.
  Execution(Executable& executable, std::vector<Shape> shapes);

  /// Host tensors in, new host tensors out. What is bound is left alone.
  Tensors run(const Tensors& inputs);

  void bind_input(size_t input, void* address);
  void bind_output(size_t output, void* address);
  void set_shape(size_t input, const Shape& shape);
  const std::vector<Shape>& input_shapes() const { return shapes_; }
  /// With `kFree` for each size that the data decides.
  TensorType output_type(size_t output);
  /// The same with the most that the data can make of them. Asking promises that much memory.
  Shape max_shape(size_t output);
  /// In the last run on bound memory, which must have finished.
  Shape result_shape(size_t output) const;
  void set_arena(void* address, size_t bytes);

  void enqueue(StreamHandle stream);
  void synchronize(StreamHandle stream) { runners_.synchronize(stream); }
  StreamHandle own_stream() const { return stream_.get(); }

  /// It stays the same while the shapes do, even if the data leads to other programs.
  const StepListing& listing();
  size_t arena_bytes();
  /// The milliseconds of each step of `listing()`.
  std::vector<double> profile();

 private:
  const Graph& graph() const { return executable_.graph(); }
  bool is_whole() const { return executable_.stages().is_whole; }
  Shapes named_shapes() const;
  TensorType largest_output(size_t output);
  void check_inputs_are_bound() const;
  void check_output_is_bound(size_t output, const Shape& shape) const;

  // For a model of one stage.
  const Stage& only_stage() const { return executable_.stages().main.stages.front(); }
  bool values_decide_shapes() const;
  std::shared_ptr<Runner> runner_for_bound_inputs(StreamHandle stream);
  /// The runner for the shapes that are set, told of the memory that is bound.
  Runner& bound_runner(StreamHandle stream);
  void capture(StreamHandle stream);
  std::vector<Tensor> run_whole(const std::vector<Tensor>& inputs);
  /// Waits for the run, and fills the tensors from where it wrote them.
  void await_outputs(const std::vector<Tensor>& outputs, std::vector<void*> addresses,
                     const std::vector<bool>& is_on_host);

  // For a model of several.
  StagedRun begin_staged_run(const std::vector<Shape>& shapes, StreamHandle stream, bool is_timed);
  /// The graph's outputs alone, at their true sizes.
  std::vector<SharedTensor> run_stages(StagedRun& run, const std::vector<SharedTensor>& inputs);
  std::vector<Tensor> run_staged(const std::vector<Tensor>& inputs);
  /// Waits for the result. A timed run leaves out the outputs that cannot go to bound memory.
  void run_staged_on_bound_memory(StreamHandle stream, bool is_timed);
  void check_is_as_foreseen(size_t output, const TensorType& result);
  std::vector<SharedProgram> programs_to_list();

  Executable& executable_;
  std::shared_ptr<void> stream_;
  std::vector<Shape> shapes_;
  std::vector<void*> input_addresses_;
  std::vector<void*> output_addresses_;

  BoundedOutputs bounded_;
  MemoryPool pool_;
  /// For the tensors of `run`. An integrated GPU uses them in place.
  MemoryPool mapped_pool_;
  Runners runners_;
  StageLog log_;
  /// The shapes of the runs that `log_` tells of.
  std::vector<Shape> logged_shapes_;

  /// The outputs of the last run on bound memory: a whole model's program, or else their shapes.
  SharedProgram last_program_;
  std::vector<Shape> last_shapes_;

  // What follows from `shapes_`, once it was needed.
  std::optional<std::vector<TensorType>> output_types_;
  std::optional<std::vector<TensorType>> largest_outputs_;
  std::optional<StepListing> listing_;
  std::shared_ptr<Runner> current_;
  /// Whether `current_` knows the memory that is bound, and no input's value can call for another.
  bool is_located_ = false;
};

}  // namespace ingot
