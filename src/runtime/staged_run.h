#pragma once

#include <map>
#include <unordered_map>

#include "runtime/memory_pool.h"
#include "runtime/runners.h"
#include "runtime/stage_tensor.h"

namespace ingot {

/// What the stages of a model did in its runs.
struct StageLog {
  /// By stage: the program that it ran last, if any.
  std::vector<SharedProgram> programs;
  /// If so, programs run a task at a time, and fill in `milliseconds`.
  bool is_timed = false;
  /// By stage and program, for each task, summed over a loop's iterations. A stage that is not
  /// Straight has no program, and one entry.
  std::map<std::pair<size_t, SharedProgram>, std::vector<double>> milliseconds;
};

/// One run of a model's stages. Tensors stay on the device, unless the host needs their elements.
class StagedRun {
 public:
  StagedRun(Executable& executable, Runners& runners, MemoryPool& pool, StreamHandle stream,
            StageLog& log);

  /// Work may still be queued when it returns.
  std::vector<SharedTensor> run(const std::vector<SharedTensor>& inputs);

  /// Waits for the stream if it must. On a CPU the result shares the tensor's memory.
  const Tensor& on_host(StageTensor& tensor);
  void* on_device(StageTensor& tensor);

 private:
  /// The tensors of a body that is running.
  struct Scope {
    const Body& body;
    const Scope* outer;
    std::unordered_map<std::string, SharedTensor> tensors;

    SharedTensor find(const std::string& name) const;
  };

  /// The values that an output of a loop's body has had, back to back.
  struct Stack {
    TensorType item;
    int64_t count = 0;
    Memory memory;
    int64_t capacity = 0;
  };

  std::vector<SharedTensor> run_body(const Body& body, const std::vector<SharedTensor>& inputs,
                                     const Scope* outer);
  std::vector<SharedTensor> run_stage(const Stage& stage, const Scope& scope);
  std::vector<SharedTensor> run_straight(const Stage& stage, const Scope& scope);
  std::vector<SharedTensor> run_branch(const Stage& stage, const Scope& scope);
  std::vector<SharedTensor> run_loop(const Stage& stage, const Scope& scope);
  std::vector<SharedTensor> run_host_node(const Stage& stage, const Scope& scope);

  bool read_condition(const Stage& stage, StageTensor& condition);
  int64_t read_trip_count(const Node& loop, const Scope& scope);
  SharedTensor counter_of(int64_t iteration, const Shape& shape, SharedTensor& upcoming);
  void reserve(Stack& stack, int64_t capacity, size_t bytes);
  void push(Stack& stack, StageTensor& item, size_t body_output);
  void add_times(const Stage& stage, const SharedProgram& program,
                 const std::vector<double>& milliseconds);

  Executable& executable_;
  Processor& processor_;
  Runners& runners_;
  MemoryPool& pool_;
  StreamHandle stream_;
  StageLog& log_;
};

}  // namespace ingot
