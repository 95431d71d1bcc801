#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

/// The ways to run one step of a build.
struct TacticChoice {
  struct Operand {
    TensorType type;
    /// In elements.
    Shape strides;
  };
  struct Tactic {
    std::string name;
    /// Alone, on made-up data. It is 0 if there was no other to time it against.
    double milliseconds = 0;
    size_t workspace_bytes = 0;
  };

  /// The layers, joined by " + ". A tactic may run the next steps too, which are then not offered.
  std::string step;
  /// As "convolution 3x3/2", or "copy".
  std::string kind;
  /// 32 hexadecimal digits. Steps with the same key share a tactic, so only the first has a choice.
  std::string key;
  /// Weights are not among them.
  std::vector<Operand> inputs, outputs;
  /// The tuner's own choice comes first.
  std::vector<Tactic> tactics;
};

/// Gives the position of the tactic to take.
using TacticChooser = std::function<size_t(const TacticChoice&)>;

/// While it lives, `chooser` has the last word on each step that the calling thread's builds tune.
/// The plan keeps its choices, and the cache folder does not.
class INGOT_API ScopedTacticChooser {
 public:
  explicit ScopedTacticChooser(TacticChooser chooser);
  ~ScopedTacticChooser();
  ScopedTacticChooser(const ScopedTacticChooser&) = delete;
  ScopedTacticChooser& operator=(const ScopedTacticChooser&) = delete;

 private:
  TacticChooser chooser_;
  const TacticChooser* outer_;
};

}  // namespace ingot
