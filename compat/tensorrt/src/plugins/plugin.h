#pragma once

#include <memory>

#include "support.h"

namespace ingot::trt {

class LayerWriter;

/// A network's own copy of a program's plugin, of any generation.
class Plugin {
 public:
  virtual ~Plugin() = default;
  virtual size_t output_count() const = 0;
  virtual void write(LayerWriter& writer) const = 0;
};

// These take over a plugin that a creator or `clone` gave, and put it in the settings. They throw
// if it is null.
std::shared_ptr<Plugin> own_plugin(nv::IPluginV2* plugin, nv::detail::LayerSettings& settings);
std::shared_ptr<Plugin> own_plugin(nv::IPluginV3* plugin, nv::detail::LayerSettings& settings);
/// The same for a stock plugin. For any other it gives null, and takes nothing over.
std::shared_ptr<Plugin> own_stock_plugin(nv::IPluginV2* plugin);

/// Puts a clone in the place of the settings' plugin. Null if they have none.
std::shared_ptr<Plugin> clone_plugin(nv::detail::LayerSettings& settings);
nv::LayerType plugin_layer_type(const nv::detail::LayerSettings& settings);

/// The plugin that a creator makes for an ONNX node, from its attributes; null if no creator has
/// the node's name.
std::shared_ptr<Plugin> create_plugin_for(const Layer& node, nv::detail::LayerSettings& settings);

}  // namespace ingot::trt
