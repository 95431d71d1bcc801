#pragma once

#include "plugins.h"

namespace ingot::trt {

/// A plugin of any of the four generations as an Ingot custom layer.
class PluginInstance final : public CustomLayer {
 public:
  /// `max_batch` is 0 if the batch is explicit.
  PluginInstance(Plugin plugin, int32_t max_batch);
  ~PluginInstance() override;

  std::vector<TensorType> infer(const std::vector<TensorType>& inputs) override;
  /// A plugin does not say where it runs: it gets the pointers of the engine's device.
  bool runs_on(Device::Kind device) const override {
    return (device == Device::Kind::cuda) == (cuda_device_count() > 0);
  }
  size_t workspace_bytes(const std::vector<TensorType>& inputs) override;
  void run(const Call& call) override;

  void configure(const std::vector<TensorType>& inputs);

 private:
  nv::PluginTensorDesc describe(const TensorType& type) const;
  std::vector<Shape> dynamic_output_shapes(const std::vector<TensorType>& inputs);
  bool accepts_format_of(int32_t tensor);
  void check_formats();
  void start(const Call& call);

  Plugin plugin_;
  // The same plugin, where it has these interfaces.
  nv::IPluginV2Ext* extended_;
  nv::IPluginV2IOExt* described_;
  nv::IPluginV2DynamicExt* dynamic_;
  int32_t max_batch_;

  /// The inputs, then the outputs, as last configured.
  std::vector<nv::PluginTensorDesc> tensors_;
  int32_t input_count_ = 0;
  int32_t output_count_ = 0;
  int32_t batch_ = 1;
  std::vector<void*> addresses_;
  bool is_initialized_ = false;
};

}  // namespace ingot::trt
