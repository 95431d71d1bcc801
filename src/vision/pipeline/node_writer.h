#pragma once

#include <string>
#include <vector>

#include "ingot/engine.h"
#include "ingot/network.h"

namespace ingot::vision {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
/// A tensor of a network, by name.
using Value = std::string;

/// Short ways to add the nodes that go before and after a model.
class NodeWriter {
 public:
  Value add(const char* op, std::vector<Value> inputs, Attributes attributes = {}) {
    return network.add(op, std::move(inputs), std::move(attributes));
  }
  /// With the attribute "axis".
  Value along(int64_t axis, const char* op, std::vector<Value> inputs);

  /// Constants of one axis, unless a shape is given.
  Value ints(Ints values);
  Value floats(Floats values, Shape shape = {});

  Value cast(const Value& x, DataType type);
  Value reshape(const Value& x, Ints shape);
  Value slice(const Value& x, int64_t axis, int64_t first, int64_t end);
  Value transpose(const Value& x, Ints order);

  /// The first sample of a model's output, in float32 and without the batch's axis. The output
  /// becomes an input.
  Value first_of(const Binding& output);
  /// Makes it the network's only output.
  void set_output(const Value& x, const std::string& name);

  Network network;
};

}  // namespace ingot::vision
