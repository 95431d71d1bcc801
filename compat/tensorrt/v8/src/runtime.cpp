#include "runtime.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::trt {
namespace {

/// Callers allocate an output as batch times sample, but a Caffe layer may move or merge the first
/// axis. So a sample is what a batch of one gives, and the largest batch must fit in its multiple.
void size_outputs_by_sample(const Engine& engine, int32_t max_batch,
                            std::vector<Model::Port>& ports) {
  Context context = engine.create_context();
  for (Model::Port& port : ports) {
    Shape sample = port.shape;
    if (port.is_input) {
      element(sample, 0, "batch axis") = 1;
      context.set_shape(port.name, sample);
      continue;
    }
    sample = context.shape(port.name);
    if (!is_fixed(sample)) continue;
    if (element_count(port.shape) > max_batch * element_count(sample))
      fail("output '{}' grows faster than the batch, so the batch must be explicit", port.name);
    if (sample.empty() || sample[0] != 1) sample.insert(sample.begin(), 1);
    port.shape = sample;
  }
}

}  // namespace

Model::Model(Engine built, nv::ILogger* logger, std::vector<Plugin> plugins)
    : plugins(std::move(plugins)),
      engine(std::move(built)),
      logger(logger),
      is_on_gpu(engine.device().kind == Device::Kind::cuda) {
  const std::optional<Limits> stored = Limits::load(engine.metadata());
  is_native = !stored;
  limits = stored.value_or(Limits());
  for (const auto* list : {&engine.inputs(), &engine.outputs()})
    for (const Binding& binding : *list) {
      const bool shows_default = is_native || limits.max_batch > 0;
      ports.push_back({binding.name, list == &engine.inputs(), binding.type,
                       shows_default ? binding.default_shape : binding.shape});
    }
  if (limits.max_batch > 0) size_outputs_by_sample(engine, limits.max_batch, ports);
  for (int32_t profile = 0; profile < profile_count(); ++profile)
    for (const Port& port : ports)
      binding_names.push_back(profile == 0 ? port.name
                                           : fmt::format("{} [profile {}]", port.name, profile));
}

int32_t Model::find(const char* name) const {
  const auto found = std::ranges::find(ports, text_of(name), &Port::name);
  return found == ports.end() ? -1 : static_cast<int32_t>(found - ports.begin());
}

int32_t Model::index_of(const char* name) const {
  const int32_t index = find(name);
  if (index >= 0) return index;
  std::vector<std::string> known;
  for (const Port& port : ports) known.push_back(fmt::format("'{}'", port.name));
  fail("there is no input or output '{}'; there are {}", text_of(name), fmt::join(known, ", "));
}

int32_t Model::port_of(int32_t binding) const {
  element(binding_names, binding, "binding");
  return binding % static_cast<int32_t>(ports.size());
}

size_t Model::arena_bytes() const {
  std::call_once(arena_known_, [&] {
    Context context = engine.create_context();
    arena_bytes_ = context.arena_bytes();
    for (const Profile& profile : limits.profiles) {
      for (const auto& [name, shapes] : profile) context.set_shape(name, shapes[2]);
      arena_bytes_ = std::max(arena_bytes_, context.arena_bytes());
    }
  });
  return arena_bytes_;
}

void decline_allocator(nv::ILogger* logger, const nv::IGpuAllocator* allocator) noexcept {
  if (allocator)
    report(logger, Level::kWARNING,
           "Ingot does not call an IGpuAllocator; setDeviceMemory gives a context your memory");
}

namespace {

class CudaEngine final : public nv::ICudaEngine {
 public:
  explicit CudaEngine(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  int32_t getNbBindings() const noexcept override {
    return static_cast<int32_t>(model_->binding_names.size());
  }
  int32_t getNbIOTensors() const noexcept override {
    return static_cast<int32_t>(model_->ports.size());
  }

  int32_t getBindingIndex(const char* name) const noexcept override {
    const std::vector<std::string>& names = model_->binding_names;
    const auto found = std::ranges::find(names, text_of(name));
    if (found != names.end()) return static_cast<int32_t>(found - names.begin());
    guarded(model_->logger, "getBindingIndex", [&] { model_->index_of(name); });
    return -1;
  }

  const char* getBindingName(int32_t index) const noexcept override {
    return guarded(model_->logger, "getBindingName",
                   [&] { return element(model_->binding_names, index, "binding").c_str(); });
  }
  bool bindingIsInput(int32_t index) const noexcept override {
    return guarded(model_->logger, "bindingIsInput", [&] { return port(index).is_input; });
  }
  nv::Dims getBindingDimensions(int32_t index) const noexcept override {
    return guarded(model_->logger, "getBindingDimensions",
                   [&] { return model_->dims_for(port(index).shape); });
  }
  nv::DataType getBindingDataType(int32_t index) const noexcept override {
    return guarded(model_->logger, "getBindingDataType", [&] { return type_of(port(index).type); });
  }
  nv::TensorIOMode getTensorIOMode(const char* name) const noexcept override {
    const int32_t index = model_->find(name);
    if (index < 0) return nv::TensorIOMode::kNONE;
    return model_->ports[index].is_input ? nv::TensorIOMode::kINPUT : nv::TensorIOMode::kOUTPUT;
  }

  int32_t getNbOptimizationProfiles() const noexcept override { return model_->profile_count(); }
  nv::Dims getProfileDimensions(int32_t index, int32_t profile,
                                nv::OptProfileSelector select) const noexcept override {
    return guarded(model_->logger, "getProfileDimensions", [&] {
      const Model::Port& input = port(index);
      if (!input.is_input) fail("'{}' is not an input", input.name);
      if (model_->limits.profiles.empty() && profile == 0) return model_->dims_for(input.shape);
      const Profile& chosen = element(model_->limits.profiles, profile, "profile");
      return dims_of(element(chosen.at(input.name), static_cast<int>(select), "selector"));
    });
  }

  bool hasImplicitBatchDimension() const noexcept override { return model_->limits.max_batch > 0; }
  int32_t getMaxBatchSize() const noexcept override {
    return std::max(model_->limits.max_batch, 1);
  }
  const char* getName() const noexcept override { return model_->limits.name.c_str(); }
  int32_t getNbLayers() const noexcept override {
    return guarded(model_->logger, "getNbLayers", [&] {
      return static_cast<int32_t>(model_->engine.create_context().steps().size());
    });
  }
  size_t getDeviceMemorySize() const noexcept override {
    return guarded(model_->logger, "getDeviceMemorySize", [&] { return model_->arena_bytes(); });
  }
  nv::IExecutionContext* createExecutionContext(
      nv::ExecutionContextAllocationStrategy) noexcept override {
    return guarded(model_->logger, "createExecutionContext", [&] { return new_context(model_); });
  }
  nv::IEngineInspector* createEngineInspector() const noexcept override {
    return guarded(model_->logger, "createEngineInspector", [&] { return new_inspector(model_); });
  }
  nv::IHostMemory* serialize() const noexcept override {
    return guarded(model_->logger, "serialize",
                   [&] { return new_host_memory(model_->engine.serialize()); });
  }

 private:
  const Model::Port& port(int32_t binding) const { return model_->ports[model_->port_of(binding)]; }

  std::shared_ptr<const Model> model_;
};

class Runtime final : public nv::IRuntime {
 public:
  explicit Runtime(nv::ILogger& logger) : logger_(&logger) { register_plugin_operator(); }

  nv::ICudaEngine* deserializeCudaEngine(const void* plan, size_t size,
                                         nv::IPluginFactory*) noexcept override {
    return guarded(logger_, "deserializeCudaEngine", [&] {
      const Options options{.device = choose_device(), .workspace_limit = SIZE_MAX};
      return new_engine(Engine::deserialize(plan, size, options), logger_);
    });
  }

  nv::ICudaEngine* deserializeCudaEngine(nv::IStreamReader& reader) noexcept override {
    return guarded(logger_, "deserializeCudaEngine", [&] {
      std::string plan;
      std::string piece(size_t{1} << 20, '\0');
      while (true) {
        const int64_t count = reader.read(piece.data(), std::ssize(piece));
        if (count <= 0) break;
        plan.append(piece, 0, count);
      }
      return deserializeCudaEngine(plan.data(), plan.size(), nullptr);
    });
  }

  void setDLACore(int32_t core) noexcept override {
    if (core >= 0)
      report(logger_, Level::kWARNING, "Ingot does not use a DLA; every layer runs on the GPU");
  }
  void setGpuAllocator(nv::IGpuAllocator* allocator) noexcept override {
    decline_allocator(logger_, allocator);
  }
  nv::ILogger* getLogger() const noexcept override { return logger_; }

 private:
  nv::ILogger* logger_;
};

}  // namespace

nv::ICudaEngine* new_engine(std::shared_ptr<const Model> model) {
  return new CudaEngine(std::move(model));
}

nv::ICudaEngine* new_engine(Engine engine, nv::ILogger* logger, std::vector<Plugin> plugins) {
  return new_engine(std::make_shared<Model>(std::move(engine), logger, std::move(plugins)));
}

}  // namespace ingot::trt

nvinfer1::IRuntime* nvinfer1::createInferRuntime(ILogger& logger) noexcept {
  return ingot::trt::guarded(&logger, "createInferRuntime",
                             [&] { return new ingot::trt::Runtime(logger); });
}

nvinfer1::IRefitter* nvinfer1::createInferRefitter(ICudaEngine&, ILogger& logger) noexcept {
  ingot::trt::report(&logger, ILogger::Severity::kERROR,
                     "Ingot's engines cannot be refitted; build again with the new weights");
  return nullptr;
}
