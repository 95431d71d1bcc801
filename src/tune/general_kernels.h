#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "device/backend.h"
#include "tune/step_tactics.h"

namespace ingot {

/// Kernels that are kept compiled and loaded, with their weights packed, so that a model with free
/// sizes runs one that it has never seen without waiting.
class GeneralKernels {
 public:
  /// Adds, for a program of these steps, the general form of each tactic that it has. As that may
  /// not fit another size, each step also gets one that fits any.
  void add(const StepList& step_list, const std::vector<Tactic>& chosen, Backend& backend,
           const ProgressCallback& progress);

  bool is_empty() const { return kernels_.empty(); }
  /// Of the general kernels, for a plan.
  const std::vector<std::string>& sources() const { return sources_; }
  /// Whether it is one of them, or of the programs that they were added for.
  bool is_compiled(const Tactic& tactic) const;

  /// The best compiled tactic for a step of any size, if there is one. `fixed` has the step's
  /// tactics in the fixed form, some of which serve several sizes too.
  std::optional<Tactic> find(const StepList& step_list, size_t index, const StepTactics& fixed,
                             Backend& backend, size_t workspace_limit) const;

 private:
  void prefer(const Step& step, const std::string& tactic);

  /// By what a step is at every size: its layers and its kind of anchor. The best comes first.
  std::map<std::string, std::vector<std::string>> tactic_names_;
  std::unordered_set<std::string> compiled_;
  std::vector<std::string> sources_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace ingot
