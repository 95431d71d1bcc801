#pragma once

#include <memory>
#include <vector>

#include "support.h"

namespace ingot::trt {

using Plugin = std::shared_ptr<nv::IPluginV2>;

/// Takes over a plugin that a creator or `clone` gave. Throws if it is null.
Plugin own_plugin(nv::IPluginV2* plugin);
Plugin clone_plugin(const nv::IPluginV2& plugin);

/// A custom layer, without its inputs and outputs. While `prototype` lives, instances are clones of
/// it; else they come from the registered creator.
struct PluginLayer {
  Layer layer;
  Plugin prototype;
};

/// Good for shapes only.
PluginLayer draft_plugin_layer(const Plugin& plugin);
/// Configures a clone for the inputs, and saves it in the attributes. `max_batch` is 0 if the batch
/// is explicit.
PluginLayer saved_plugin_layer(const nv::IPluginV2& plugin, const std::string& name,
                               const std::vector<TensorType>& inputs, int32_t max_batch);

/// Lets Ingot load plans that hold plugins.
void register_plugin_operator();

/// The plugin that a creator makes for an ONNX node, from its attributes; null if no creator has
/// the node's name.
Plugin create_plugin_for(const Layer& node);

}  // namespace ingot::trt
