#pragma once

#include <optional>
#include <vector>

#include "shapes/symbolic_walk.h"

namespace ingot {

/// How a node runs on inputs that are padded along one axis, with any values in the padding.
struct PaddingRule {
  /// Where the padding is in its outputs. None if it reduces that axis away.
  std::optional<size_t> output_axis;
  /// If set, the padding of its padded inputs must first be filled with this.
  std::optional<double> neutral;
  /// Whether its outputs' padding is copied from its input's.
  bool only_moves = false;
};

/// `axes` has an entry for each input, which is set for those that are padded; all of them have one
/// count. `walk` knows the graph without padding. Gives nothing if the node needs exact inputs.
std::optional<PaddingRule> padding_rule(const Node& node,
                                        const std::vector<std::optional<size_t>>& axes,
                                        const SymbolicWalk& walk);

}  // namespace ingot
