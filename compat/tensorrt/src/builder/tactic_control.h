#pragma once

#include "algorithms.h"
#include "config.h"

namespace ingot::trt {

/// While it lives, the thread's builds follow a config's IAlgorithmSelector and the entries of its
/// timing cache.
class TacticControl {
 public:
  explicit TacticControl(const Config& config);

  /// Whether the config has either. Its build must then be tuned.
  static bool is_wanted(const Config& config);

  /// Tells the selector what was chosen.
  void report() const;

 private:
  size_t choose(const TacticChoice& choice);
  std::string unique_name(const TacticChoice& choice);
  /// The positions of the tactics that the selector allows, in order.
  std::vector<size_t> ask_selector(const AlgorithmContext& context) const;
  std::optional<size_t> cached_tactic(const TacticChoice& choice, const std::string& name) const;

  const Config& config_;
  std::map<std::string, int> name_uses_;
  std::deque<AlgorithmContext> contexts_;
  std::vector<const nv::IAlgorithm*> chosen_;
  ScopedTacticChooser chooser_;
};

}  // namespace ingot::trt
