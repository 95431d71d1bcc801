#pragma once

#include "backend/harness.h"
#include "runtime/program.h"

namespace ingot::test {

/// A graph, ready to run. Each step has the first tactic whose name begins with `preferred`, or
/// else its best guess.
class Runnable {
 public:
  Runnable(const Graph& graph, Backend& backend, const std::vector<Tensor>& inputs,
           const std::string& preferred = "") {
    const StepList step_list = lower_case(graph, backend, kFloat32);
    std::vector<Tactic> cover;
    for (size_t i = 0; i < step_list.steps.size(); i += cover.back().covers) {
      const std::vector<Tactic> tactics = backend.tactics(step_list, i);
      const auto is_preferred = [&](const Tactic& one) { return one.name.starts_with(preferred); };
      const auto found = std::ranges::find_if(tactics, is_preferred);
      has_preferred |= found != tactics.end();
      cover.push_back(found != tactics.end() ? *found : tactics.front());
    }
    program_ = std::make_unique<Program>(step_list, ChosenTactics{cover, backend.make(cover)},
                                         backend, constants_);
    arena_ = allocate_host(program_->schedule.arena_bytes);
    std::vector<void*> from, to;
    for (const Tensor& input : inputs) from.push_back(input.data());
    for (const TensorType& type : step_list.outputs)
      to.push_back(outputs.emplace_back(type.type, type.shape).data());
    program_->locate(addresses_, arena_.get(), from, to);
  }

  void run() const {
    for (const Program::Task& task : program_->tasks) task.kernel->launch(addresses_, nullptr);
  }

  std::vector<Tensor> outputs;
  bool has_preferred = false;

 private:
  WeightCache constants_;
  std::unique_ptr<Program> program_;
  Memory arena_;
  Addresses addresses_;
};

}  // namespace ingot::test
