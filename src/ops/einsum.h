#pragma once

#include <map>
#include <span>
#include <vector>

#include "ops/evaluate.h"

namespace ingot {

/// An Einsum's equation, resolved against its inputs: every axis has a label, those under an
/// ellipsis too.
struct Equation {
  using Labels = std::vector<int>;

  std::vector<Labels> inputs;
  Labels output;
  /// An input may have size 1 instead.
  std::map<int, int64_t> sizes;

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(sizes.at(label));
    return shape;
  }
};

Equation equation_of(const Node& node, std::span<const Operand> inputs);

}  // namespace ingot
