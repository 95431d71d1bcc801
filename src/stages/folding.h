#pragma once

#include <algorithm>

#include "ops/evaluate.h"

namespace ingot {

/// Whether lowering will know the node's outputs, given that it knows `known`.
inline bool folds(const Node& node, const std::unordered_set<std::string>& known) {
  if (node.op == "Shape" || node.op == "Size") return true;
  const auto is_known = [&](const std::string& name) { return known.contains(name); };
  return is_foldable(node) && std::ranges::all_of(tensors_read(node), is_known);
}

}  // namespace ingot
