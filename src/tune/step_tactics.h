#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/backend.h"

namespace ingot {

/// The tactics that begin at one step. Pointers to them last as long as it does.
class StepTactics {
 public:
  /// Steps with the same identity share their timings and their choice.
  struct Identity {
    std::string key;
    int64_t batch = 1;

    auto operator<=>(const Identity&) const = default;
  };

  StepTactics(const StepList& step_list, size_t index, Backend& backend, size_t workspace_limit);

  const Identity& identity() const { return identity_; }
  /// The most steps that one of them covers.
  size_t reach() const { return reach_; }
  bool has_choice() const { return tactics_.size() > 1; }

  /// Null if there is none, or it was dropped.
  const Tactic* named(const std::optional<std::string>& name) const;
  /// Those worth timing, the best guess first.
  std::vector<const Tactic*> promising() const;
  /// Throws if all were dropped.
  const Tactic& best_guess() const;

  /// Leaves out from now on a tactic that the device refused.
  void drop(const Tactic& tactic) { dropped_.insert(tactic.name); }
  bool was_dropped(const std::string& name) const { return dropped_.contains(name); }

 private:
  const Step* step_;
  std::vector<Tactic> tactics_;
  std::set<std::string> dropped_;
  Identity identity_;
  size_t reach_ = 1;
};

}  // namespace ingot
