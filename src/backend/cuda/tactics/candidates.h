#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "backend/cuda/launch.h"
#include "backend/cuda/module_store.h"
#include "backend/cuda/tactics/source_writer.h"
#include "device/weight_cache.h"

namespace ingot::cuda {

/// What tactics are made with.
struct KernelResources {
  Gpu* gpu;
  Target target;
  ModuleStore modules;
  WeightCache weights;
};

/// A tactic, as a family of kernels proposes it.
struct Candidate {
  std::string name;
  /// A rough time in cycles. It only ranks the candidates, and those far behind are not timed.
  double estimate = 0;
  std::function<Source()> source;
  std::function<Launches(const Module&)> prepare;
  size_t covers = 1;
  size_t workspace_bytes = 0;
  /// Candidates of one family differ so little that the second best of them is less worth timing
  /// than its estimate says.
  std::string family;
  /// As in `Tactic`.
  bool fits_any_size = true;
  /// If not, it is neither timed nor guessed at this size.
  bool may_win = true;
  /// If so it is timed, but it is not the guess.
  bool is_long_shot = false;
  /// As in `Tactic`.
  double compile_seconds = 0.16;
};

/// Collects the candidates for one step.
class Candidates {
 public:
  Candidates(KernelResources& resources, const StepList& step_list, size_t first, Form form)
      : resources_(resources), step_list_(step_list), first_(first), form_(form) {}

  KernelResources& resources() const { return resources_; }
  const Target& target() const { return resources_.target; }
  Form form() const { return form_; }
  /// Then what is proposed should not depend on the sizes that are passed.
  bool is_general() const { return form_ == Form::general; }
  const Step& step() const { return step_list_.steps[first_]; }
  /// Null beyond the last.
  const Step* later_step(size_t ahead) const;
  /// The step after the one that is `ahead` places on, if it alone reads that one's result.
  const Step* sole_reader(size_t ahead = 0) const;

  /// Whether a step of the list should walk its rows backwards: it goes against the convolution
  /// before it.
  bool walks_backwards(const Step& last) const;

  bool is_empty() const { return candidates_.empty(); }
  /// A second candidate of the same name is dropped.
  void add(Candidate candidate);
  /// The best estimate first.
  std::vector<Tactic> take();

 private:
  /// The step that first wrote what this one mainly reads, if any did.
  const Step* main_source(const Step& step) const;
  std::vector<Candidate*> rank();

  KernelResources& resources_;
  const StepList& step_list_;
  size_t first_;
  Form form_;
  std::vector<Candidate> candidates_;
  std::unordered_set<std::string> names_;
};

}  // namespace ingot::cuda
