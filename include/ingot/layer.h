#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

/// A string may hold any bytes.
using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, Tensor>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// One application of an operator. docs/operators.md lists the operators; they have ONNX's names
/// and meaning.
struct Layer {
  std::string op;
  std::string name;
  /// Tensor names. An optional one that is left out is empty.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

}  // namespace ingot
