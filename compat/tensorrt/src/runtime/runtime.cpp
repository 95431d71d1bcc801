#include "model.h"

namespace ingot::trt {
namespace {

/// The tactics of a plan are taken as they are. Only one that was tuned on another device is tuned
/// again.
Engine load_engine(const void* plan, size_t size) {
  Options options{.device = choose_device(), .tune = false, .workspace_limit = SIZE_MAX};
  std::optional<Engine> engine = Engine::deserialize(plan, size, options);
  const std::string tuned_on = Limits::load(engine->metadata()).value_or(Limits()).tuned_on;
  if (tuned_on.empty() || tuned_on == current_device_name()) return *engine;
  engine.reset();
  options.tune = true;
  return Engine::deserialize(plan, size, options);
}

std::string read_to_end(const std::function<int64_t(char*, int64_t)>& read) {
  std::string all;
  std::string piece(size_t{1} << 20, '\0');
  while (true) {
    const int64_t count = read(piece.data(), std::ssize(piece));
    if (count <= 0) return all;
    all.append(piece, 0, count);
  }
}

class Runtime final : public nv::IRuntime {
 public:
  explicit Runtime(nv::ILogger& logger) : current_logger_(logger) { reportTo(&logger); }

  nv::ICudaEngine* deserializeCudaEngine(const void* plan, size_t size,
                                         nv::IPluginFactory* factory) noexcept override {
    return guarded(*this, "deserializeCudaEngine", [&] {
      const PrototypeCollector plugins(factory);
      const Engine engine = load_engine(plan, size);
      return new_engine(std::make_shared<Model>(engine, plugins.found, *this, getGpuAllocator()));
    });
  }

  nv::ICudaEngine* deserializeCudaEngine(nv::IStreamReader& reader) noexcept override {
    return read_and_load([&](char* to, int64_t bytes) { return reader.read(to, bytes); });
  }

  nv::ICudaEngine* deserializeCudaEngine(nv::IStreamReaderV2& reader) noexcept override {
    return read_and_load([&](char* to, int64_t bytes) { return reader.read(to, bytes, nullptr); });
  }

  void setDLACore(int32_t core) noexcept override {
    if (core >= 0)
      report(*this, Level::kWARNING, "Ingot does not use a DLA; every layer runs on the GPU");
  }

  nv::IRuntime* loadRuntime(const char*) noexcept override {
    return nv::createInferRuntime(*getLogger());
  }

 private:
  nv::ICudaEngine* read_and_load(const std::function<int64_t(char*, int64_t)>& read) {
    return guarded(*this, "deserializeCudaEngine", [&] {
      const std::string plan = read_to_end(read);
      return deserializeCudaEngine(plan.data(), plan.size(), nullptr);
    });
  }

  CurrentLogger current_logger_;
};

}  // namespace
}  // namespace ingot::trt

nvinfer1::IRuntime* nvinfer1::createInferRuntime(ILogger& logger) noexcept {
  return ingot::trt::guarded(&logger, "createInferRuntime",
                             [&] { return new ingot::trt::Runtime(logger); });
}

void* createInferRuntime_INTERNAL(void* logger, int32_t version) noexcept {
  if (!ingot::trt::is_our_version(logger, version)) return nullptr;
  return nvinfer1::createInferRuntime(*static_cast<nvinfer1::ILogger*>(logger));
}
