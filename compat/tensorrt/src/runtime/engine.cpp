#include "model.h"

namespace ingot::trt {
namespace {

class CudaEngine final : public nv::ICudaEngine {
 public:
  explicit CudaEngine(std::shared_ptr<Model> model) : model_(std::move(model)) {
    reportLike(*model_);
  }

  const std::shared_ptr<Model>& model() const { return model_; }

  int32_t getNbBindings() const noexcept override {
    return static_cast<int32_t>(model_->binding_names.size());
  }
  int32_t getNbIOTensors() const noexcept override { return model_->binding_count(); }

  int32_t getBindingIndex(const char* name) const noexcept override {
    const std::vector<std::string>& names = model_->binding_names;
    const auto found = std::ranges::find(names, text_of(name));
    if (found != names.end()) return static_cast<int32_t>(found - names.begin());
    succeeds(*this, "getBindingIndex", [&] {
      model_->index_of(name);
      fail("'{}' is a debug tensor, and no binding", name);
    });
    return -1;
  }

  const char* getBindingName(int32_t index) const noexcept override {
    return guarded(*this, "getBindingName",
                   [&] { return element(model_->binding_names, index, "binding").c_str(); });
  }
  bool bindingIsInput(int32_t index) const noexcept override {
    return guarded(*this, "bindingIsInput", [&] { return port(index).is_input; });
  }
  nv::Dims getBindingDimensions(int32_t index) const noexcept override {
    return guarded(*this, "getBindingDimensions", [&] {
      return model_->dims_for(port(index).by_profile[index / model_->binding_count()]);
    });
  }
  nv::Dims getTensorShape(const char* name) const noexcept override {
    return guarded(*this, "getTensorShape", [&] {
      const bool names_a_profile =
          model_->find(name) < 0 && std::ranges::count(model_->binding_names, text_of(name)) > 0;
      if (names_a_profile) return getBindingDimensions(getBindingIndex(name));
      return model_->dims_for(model_->ports[model_->index_of(name)].shape);
    });
  }
  nv::TensorFormat getBindingFormat(int32_t index) const noexcept override {
    return guarded(*this, "getBindingFormat", [&] { return port(index).layout.format(); });
  }
  const char* getBindingFormatDesc(int32_t index) const noexcept override {
    return guarded(*this, "getBindingFormatDesc", [&] { return port(index).layout.description(); });
  }
  int32_t getBindingComponentsPerElement(int32_t index) const noexcept override {
    return guarded(*this, "getBindingComponentsPerElement",
                   [&] { return port(index).layout.lanes(); });
  }
  int32_t getBindingBytesPerComponent(int32_t index) const noexcept override {
    return guarded(*this, "getBindingBytesPerComponent",
                   [&] { return static_cast<int32_t>(size_of(port(index).type)); });
  }
  int32_t getBindingVectorizedDim(int32_t index) const noexcept override {
    if (getBindingComponentsPerElement(index) <= 1) return -1;
    return static_cast<int32_t>(
        port(index).layout.channel_axis(getBindingDimensions(index).nbDims));
  }
  bool isShapeBinding(int32_t index) const noexcept override {
    return guarded(*this, "isShapeBinding", [&] { return port(index).decides_shape; });
  }
  bool isDebugTensor(const char* name) const noexcept override {
    return model_->limits.debug_tensors.contains(std::string(text_of(name)));
  }
  nv::DataType getBindingDataType(int32_t index) const noexcept override {
    return guarded(*this, "getBindingDataType", [&] { return type_of(port(index).type); });
  }
  nv::TensorIOMode getTensorIOMode(const char* name) const noexcept override {
    const int32_t index = model_->find(name);
    if (index < 0 || index >= model_->binding_count()) return nv::TensorIOMode::kNONE;
    return model_->ports[index].is_input ? nv::TensorIOMode::kINPUT : nv::TensorIOMode::kOUTPUT;
  }

  int32_t getNbOptimizationProfiles() const noexcept override { return model_->profile_count(); }
  nv::Dims getProfileDimensions(int32_t index, int32_t profile,
                                nv::OptProfileSelector select) const noexcept override {
    return guarded(*this, "getProfileDimensions", [&] {
      const Model::Port& input = port(index);
      if (!input.is_input) fail("'{}' is not an input", input.name);
      if (model_->limits.profiles.empty() && profile == 0) return model_->dims_for(input.shape);
      const Profile& chosen = element(model_->limits.profiles, profile, "profile");
      return dims_of(element(chosen.at(input.name), static_cast<int>(select), "selector"));
    });
  }

  const int64_t* getProfileTensorValuesV2(const char* name, int32_t profile,
                                          nv::OptProfileSelector select) const noexcept override {
    return guarded(*this, "getProfileTensorValues",
                   [&] { return values(std::string(text_of(name)), profile, select).data(); });
  }
  const int32_t* getProfileShapeValues(int32_t profile, int32_t index,
                                       nv::OptProfileSelector select) const noexcept override {
    return guarded(*this, "getProfileShapeValues", [&] {
      const Shape& wide = values(port(index).name, profile, select);
      const std::lock_guard lock(mutex_);
      return narrow_values_.try_emplace(&wide, wide.begin(), wide.end()).first->second.data();
    });
  }

  bool isRefittable() const noexcept override {
    return model_->engine.metadata().contains(kNetworkKey);
  }
  bool hasImplicitBatchDimension() const noexcept override { return model_->limits.max_batch > 0; }
  int32_t getMaxBatchSize() const noexcept override {
    return std::max(model_->limits.max_batch, 1);
  }
  const char* getName() const noexcept override { return model_->limits.name.c_str(); }
  int32_t getNbLayers() const noexcept override {
    return guarded(*this, "getNbLayers",
                   [&] { return static_cast<int32_t>(model_->steps().size()); });
  }
  size_t getDeviceMemorySize() const noexcept override {
    return guarded(*this, "getDeviceMemorySize", [&] { return model_->arena_bytes(); });
  }
  size_t getDeviceMemorySizeForProfile(int32_t profile) const noexcept override {
    return guarded(*this, "getDeviceMemorySizeForProfile",
                   [&] { return model_->arena_bytes(profile); });
  }
  nv::IExecutionContext* createExecutionContext(
      nv::ExecutionContextAllocationStrategy strategy) noexcept override {
    return guarded(*this, "createExecutionContext",
                   [&] { return new_context(model_, *this, strategy); });
  }
  nv::IEngineInspector* createEngineInspector() const noexcept override {
    return guarded(*this, "createEngineInspector", [&] { return new_inspector(model_, *this); });
  }
  nv::IHostMemory* serialize() const noexcept override {
    return guarded(*this, "serialize", [&] { return new_host_memory(model_->engine.serialize()); });
  }

 private:
  const Model::Port& port(int32_t binding) const { return model_->ports[model_->port_of(binding)]; }

  const Shape& values(const std::string& input, int32_t profile,
                      nv::OptProfileSelector select) const {
    const Profile& chosen = element(model_->limits.value_profiles, profile, "profile");
    if (!chosen.contains(input)) fail("profile {} has no values for '{}'", profile, input);
    return element(chosen.at(input), static_cast<int>(select), "selector");
  }

  std::shared_ptr<Model> model_;
  mutable std::mutex mutex_;
  mutable std::map<const Shape*, std::vector<int32_t>> narrow_values_;
};

}  // namespace

nv::ICudaEngine* new_engine(std::shared_ptr<Model> model) {
  return new CudaEngine(std::move(model));
}

const std::shared_ptr<Model>& model_of(nv::ICudaEngine& engine) {
  return static_cast<CudaEngine&>(engine).model();
}

}  // namespace ingot::trt
