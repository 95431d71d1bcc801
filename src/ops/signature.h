#pragma once

#include <string_view>
#include <vector>

#include "ops/operator.h"

namespace ingot::ops {

/// One word of an operator's signature.
struct Parameter {
  std::string_view name;
  /// What follows the colon.
  std::string_view kind;
  bool optional = false;
  bool variadic = false;
  bool decides_shape = false;
};

std::vector<Parameter> parse_signature(std::string_view signature);

/// Throws unless the node's inputs, outputs and attributes are as the operator declares them.
void check_signature(const Operator& op, const ShapeCall& call);

}  // namespace ingot::ops
