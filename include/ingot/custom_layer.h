#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ingot/device.h"
#include "ingot/layer.h"

namespace ingot {

/// An operator of the caller's. Each context gets instances of its own, so they may keep state.
class INGOT_API CustomLayer {
 public:
  /// Dense and row-major, in the memory of the device that the call is for.
  struct Argument {
    TensorType type;
    void* data = nullptr;
  };
  struct Call {
    Device::Kind device = Device::Kind::cpu;
    std::vector<Argument> inputs;
    std::vector<Argument> outputs;
    void* workspace = nullptr;
    StreamHandle stream = nullptr;
  };

  virtual ~CustomLayer() = default;

  /// The outputs for these inputs, none of whose sizes is free. Throws if they do not suit.
  virtual std::vector<TensorType> infer(const std::vector<TensorType>& inputs) = 0;
  /// A layer that runs only on the CPU still works in a GPU engine, through copies.
  virtual bool runs_on(Device::Kind device) const = 0;
  virtual size_t workspace_bytes(const std::vector<TensorType>& /*inputs*/) { return 0; }
  /// On a GPU it queues its work on `call.stream`.
  virtual void run(const Call& call) = 0;
};

/// Makes an instance from a layer's attributes, which are all that a plan saves of it.
using CustomLayerFactory = std::function<std::unique_ptr<CustomLayer>(const Attributes&)>;

/// Makes `op` usable as the operator of a layer or of an ONNX node. Call it before building or
/// loading such a model. A layer asks for a version through its string attribute "plugin_version",
/// which is "1" if absent. Built-in operators take precedence; registering a name and version again
/// replaces the factory.
INGOT_API void register_custom_layer(const std::string& op, const std::string& version,
                                     CustomLayerFactory factory);

}  // namespace ingot
