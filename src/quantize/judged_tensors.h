#pragma once

#include "quantize/placement.h"

namespace ingot::quantize {

/// What int8 is compared with float32 on.
struct JudgedTensors {
  /// The outputs; but for those that a final TopK, NMS or the like selects, what it selects from,
  /// as near ties change places there at no harm.
  std::vector<std::string> results;
  /// The results, with one that joins different kinds of values, such as boxes and scores, taken
  /// apart. The tensors of a group are of one kind.
  std::vector<Names> groups;
  /// Whether the first output is a result, and of one kind, so that it may hold classes' scores.
  bool has_plain_output = false;
};

JudgedTensors judged_tensors(const Graph& graph);

}  // namespace ingot::quantize
