#pragma once

#include <mutex>

#include "core/recently_used.h"
#include "ingot/engine.h"
#include "lower/derived_constants.h"
#include "plan/plan.h"
#include "runtime/program.h"
#include "shapes/bindings.h"
#include "stages/stages.h"
#include "tune/tuner.h"

namespace ingot {

/// What an engine and its contexts share: the plan, the backend, and a bounded set of programs.
class Engine::State {
 public:
  /// Makes programs for the plan's shapes.
  State(Plan plan, std::shared_ptr<Processor> processor, const Options& options);

  /// Simplifies the graph and builds it, without the engine cache.
  static Engine build(Graph graph, const Options& options);
  static Engine wrap(std::shared_ptr<State> state) { return Engine(std::move(state)); }

  /// In floating point, even if the engine is int8.
  const Graph& graph() const { return plan_.graph; }
  const std::map<std::string, std::string>& metadata() const { return plan_.metadata; }
  const std::vector<Stage>& stages() const { return stages_; }
  const Bindings& bindings() const { return bindings_; }
  Processor& processor() const { return *processor_; }
  const std::shared_ptr<Processor>& shared_processor() const { return processor_; }
  const Quantization& quantization() const { return plan_.quantization; }
  Precision precision() const { return precision_; }

  /// The program for a stage and its inputs. One for new shapes is not tuned, as a caller is
  /// waiting for it.
  std::shared_ptr<const Program> program(size_t stage, const std::vector<Operand>& inputs);
  Replay record(std::vector<const Kernel*> kernels, Predecessors predecessors);
  double time(const Kernel& kernel, const Addresses& addresses, StreamHandle stream);

  /// With the tuning records and kernels of the programs that were built for its shapes.
  Plan plan();

  bool from_cache = false;

 private:
  void prepare(const Shapes& shapes, const Options& options);
  std::shared_ptr<const Program> make_program(const Stage& stage,
                                              const std::vector<Operand>& inputs,
                                              const TunerSettings& settings);

  Plan plan_;
  std::shared_ptr<Processor> processor_;
  Precision precision_;
  bool allow_fallback_;
  std::vector<Stage> stages_;
  Bindings bindings_;

  std::mutex mutex_;  // over all below
  std::unique_ptr<Backend> backend_;
  TuningRecords records_;
  DerivedConstants derived_;
  WeightCache constants_;
  GeneralKernels general_kernels_;
  void prepare_for_any_size(const std::vector<Operand>& inputs, const Options& options);
  std::map<std::string, std::shared_ptr<const Program>> prepared_;
  RecentlyUsed<std::shared_ptr<const Program>> others_{16};
};

/// The first that the plan was built for, with every input in it.
Shapes default_shapes(const Plan& plan);

/// Tells a stage's programs apart.
std::string program_key(size_t stage, const std::vector<Operand>& inputs);

}  // namespace ingot
