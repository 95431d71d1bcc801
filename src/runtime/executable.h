#pragma once

#include <mutex>

#include "core/recently_used.h"
#include "lower/lower.h"
#include "runtime/program.h"
#include "stages/pad_to_bounds.h"
#include "stages/stages.h"
#include "tune/tuner.h"

namespace ingot {

using SharedProgram = std::shared_ptr<const Program>;

/// A graph made ready for one backend: its stages, and a bounded set of programs for each. Any
/// number of threads may share it, each with an Execution of its own.
class Executable {
 public:
  struct Settings {
    LayerArithmetics arithmetics;
    size_t workspace_limit = 0;
    /// If false, a step that would leave a GPU for the host is an error.
    bool allow_fallback = true;
    /// The choices of earlier builds.
    TuningRecords records{false};
    /// If given, what follows a selection, such as NonZero, runs at its bound, where that is small
    /// enough at these input shapes. It spares the wait for the count, and a program for each.
    std::optional<Shapes> pad_for;
    /// If given, it moves the weights that lowering computes to mapped files.
    DerivedConstants::Store store_derived;
  };

  Executable(Graph graph, std::unique_ptr<Backend> backend, Settings settings);

  const Graph& graph() const { return graph_; }
  const LayerArithmetics& arithmetics() const { return settings_.arithmetics; }
  const StagedGraph& stages() const { return stages_; }
  /// The stages give these padded, and their counts after the graph's outputs.
  const std::vector<BoundedOutput>& bounded_outputs() const { return bounded_outputs_; }
  /// Null unless the output is one of them.
  const BoundedOutput* as_bounded(size_t output) const;
  /// The most that the data can make of each output, with `kFree` where no bound is known.
  std::vector<TensorType> largest_outputs(const Shapes& shapes) const;
  const Backend& backend() const { return *backend_; }
  Processor& processor() const { return *backend_->processor(); }

  /// Makes, and keeps for good, the program of every stage whose shapes follow from these.
  void prepare(const Shapes& shapes, bool tune, const ProgressCallback& progress);
  /// The program for a Straight stage and its inputs. One for new shapes is not tuned, as a caller
  /// is waiting for it.
  SharedProgram program(const Stage& stage, const std::vector<Operand>& inputs);
  /// By stage. Null unless it is Straight, and its shapes follow from these.
  std::vector<SharedProgram> known_programs(const Shapes& shapes);
  /// The nodes that leave a GPU for the host, as far as the prepared programs tell.
  std::vector<std::string> known_fallbacks();

  // These two never wait for a program that is being made.
  Replay record(std::vector<const Kernel*> kernels, Predecessors predecessors);
  double time(const Kernel& kernel, const Addresses& addresses, StreamHandle stream);

  std::string tuning_records();
  /// Adds the compiled code of the prepared programs, and of their general kernels.
  void store_kernels(std::map<std::string, std::string>& kernels);

 private:
  /// Those of one stage, by `program_key`.
  struct Programs {
    std::map<std::string, SharedProgram> prepared;
    RecentlyUsed<SharedProgram> others{16};
  };

  bool needs_general_kernels() const;
  std::vector<GraphInput> inputs_with(const Shapes& shapes) const;
  void prepare_known_stages(const Shapes& shapes, const TunerSettings& tuner);
  void prepare_for_any_size(const Shapes& shapes, const ProgressCallback& progress);
  SharedProgram find_program(const Stage& stage, const std::string& key);
  SharedProgram make_program(const Stage& stage, const std::vector<Operand>& inputs,
                             const TunerSettings& tuner);

  const Graph graph_;
  StagedGraph stages_;
  std::vector<BoundedOutput> bounded_outputs_;

  /// Held for as long as it takes to lower and compile. It guards the five members below it.
  std::mutex making_mutex_;
  const std::unique_ptr<Backend> backend_;
  Settings settings_;
  DerivedConstants derived_;
  WeightCache constants_;
  GeneralKernels general_kernels_;

  /// Held only to look into `programs_`, or to change it. A change takes both locks.
  std::mutex programs_mutex_;
  std::vector<Programs> programs_;
};

/// Tells a stage's programs apart.
std::string program_key(const std::vector<Operand>& inputs);

}  // namespace ingot
