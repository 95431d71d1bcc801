#include <algorithm>
#include <set>
#include <sstream>

#include "int8.h"
#include "runtime.h"
#include "translation.h"

namespace ingot::trt {
namespace {

using Flag = nv::BuilderFlag;

class OptimizationProfile final : public nv::IOptimizationProfile,
                                  public std::enable_shared_from_this<OptimizationProfile> {
 public:
  explicit OptimizationProfile(nv::ILogger* logger) : logger_(logger) {}

  bool setDimensions(const char* input, nv::OptProfileSelector select,
                     nv::Dims dims) noexcept override {
    return guarded(logger_, "setDimensions", [&] {
      const Shape shape = shape_of(dims);
      if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
        fail("{} has a size below 0", to_string(shape));
      element(shapes[std::string(text_of(input))], static_cast<int>(select), "selector") = shape;
      return true;
    });
  }

  nv::Dims getDimensions(const char* input, nv::OptProfileSelector select) const noexcept override {
    return guarded(logger_, "getDimensions", [&] {
      const auto found = shapes.find(std::string(text_of(input)));
      return found == shapes.end()
                 ? kInvalidDims
                 : dims_of(element(found->second, static_cast<int>(select), "selector"));
    });
  }

  bool isValid() const noexcept override {
    return succeeds(logger_, "isValid", [&] { check(); });
  }

  void check() const {
    for (const auto& [input, given] : shapes)
      if (!fits_within(given[0], given[1]) || !fits_within(given[1], given[2]))
        fail("the profile of '{}' needs kMIN <= kOPT <= kMAX, but has {}, {} and {}", input,
             to_string(given[0]), to_string(given[1]), to_string(given[2]));
  }

  Profile shapes;

 private:
  nv::ILogger* logger_;
};

/// Copies share the records.
class TimingCache final : public nv::ITimingCache {
 public:
  explicit TimingCache(std::shared_ptr<std::string> records) : records(std::move(records)) {}

  static constexpr std::string_view kSignature = "Ingot timing cache\n";

  nv::IHostMemory* serialize() const noexcept override {
    return guarded(nullptr, "serialize",
                   [&] { return new_host_memory(std::string(kSignature) + *records); });
  }
  bool combine(const ITimingCache& other, bool) noexcept override {
    const auto& theirs = static_cast<const TimingCache&>(other);
    return succeeds(nullptr, "combine", [&] { add(*theirs.records); });
  }
  bool reset() noexcept override {
    records->clear();
    return true;
  }

  /// A record is a line, and is kept once.
  void add(const std::string& more) const {
    std::set<std::string> lines;
    std::istringstream text(*records + '\n' + more);
    for (std::string line; std::getline(text, line);)
      if (!line.empty()) lines.insert(line);
    records->clear();
    for (const std::string& line : lines) *records += line + '\n';
  }

  std::shared_ptr<std::string> records;
};

class Config final : public nv::IBuilderConfig {
 public:
  explicit Config(nv::ILogger* logger) : logger_(logger) {}

  int32_t addOptimizationProfile(const nv::IOptimizationProfile* given) noexcept override {
    const bool is_added = succeeds(logger_, "addOptimizationProfile", [&] {
      if (!given) fail("the profile is null");
      const auto& profile = static_cast<const OptimizationProfile&>(*given);
      profile.check();
      profiles.push_back(profile.shared_from_this());
    });
    return is_added ? getNbOptimizationProfiles() - 1 : -1;
  }
  int32_t getNbOptimizationProfiles() const noexcept override {
    return static_cast<int32_t>(profiles.size());
  }

  nv::ITimingCache* createTimingCache(const void* blob, size_t size) const noexcept override {
    return guarded(logger_, "createTimingCache", [&] {
      const std::string_view text(static_cast<const char*>(blob), blob ? size : 0);
      const bool is_ours = text.starts_with(TimingCache::kSignature);
      if (!is_ours && !text.empty())
        log(Severity::warning,
            "the timing cache was not written by Ingot, so an empty one takes its place");
      const std::string_view records = is_ours ? text.substr(TimingCache::kSignature.size()) : "";
      return new TimingCache(std::make_shared<std::string>(records));
    });
  }
  bool setTimingCache(const nv::ITimingCache& given, bool) noexcept override {
    cache.emplace(static_cast<const TimingCache&>(given).records);
    return true;
  }
  const nv::ITimingCache* getTimingCache() const noexcept override {
    return cache ? &*cache : nullptr;
  }

  std::vector<std::shared_ptr<const OptimizationProfile>> profiles;
  std::optional<TimingCache> cache;

 private:
  nv::ILogger* logger_;
};

void warn_of_unmet_requests(const Config& config) {
  const auto warn_if = [](bool condition, std::string_view message) {
    if (condition) log(Severity::warning, message);
  };
  warn_if(config.getDefaultDeviceType() == nv::DeviceType::kDLA || config.getDLACore() >= 0,
          "Ingot does not use a DLA; every layer runs on the GPU");
  warn_if(config.getFlag(Flag::kREFIT),
          "Ingot's engines cannot be refitted; build again with the new weights");
  warn_if(config.getFlag(Flag::kSAFETY_SCOPE),
          "Ingot is not certified for safety; kSAFETY_SCOPE has no effect");
  warn_if(config.getFlag(Flag::kFP8) || config.getFlag(Flag::kBF16),
          "Ingot has neither fp8 nor bf16; those flags have no effect");
}

/// Those of the layers with `setPrecision(kFLOAT)` that compute anything.
std::set<std::string> float32_layers(const Definition& definition, const Network& translated) {
  std::set<std::string> asked;
  std::set<std::string> found;
  for (const Node& node : definition.nodes)
    if (node.precision == nv::DataType::kFLOAT) asked.insert(node.name);
  for (size_t i = 0; i < translated.layer_count(); ++i) {
    const std::string& name = translated.layer(i).name;
    if (!name.empty() && asked.contains(name)) found.insert(name);
  }
  return found;
}

void check_formats(const Definition& network) {
  for (const auto* list : {&network.inputs, &network.outputs})
    for (const Value* value : *list)
      if ((value->formats & 1) == 0)
        fail("'{}' does not allow TensorFormat::kLINEAR, the only one that bindings have",
             value->name);
}

/// Checks the profile against the inputs, and completes it with those whose shapes are fixed.
Profile complete_profile(const Definition& network, const OptimizationProfile& given) {
  given.check();
  Profile profile = given.shapes;
  for (const auto& [name, shapes] : profile)
    if (std::ranges::count(network.inputs, name, &Value::name) == 0)
      fail("a profile names '{}', which is not an input", name);
  for (const Value* input : network.inputs) {
    const Shape& declared = input->input->shape;
    if (!profile.contains(input->name) && !is_fixed(declared))
      fail("a profile lacks input '{}', which is {}", input->name, to_string(declared));
    profile.try_emplace(input->name, std::array{declared, declared, declared});
    const auto allows = [](int64_t fixed, int64_t size) { return fixed == kFree || fixed == size; };
    for (const Shape& shape : profile.at(input->name))
      if (!std::ranges::equal(declared, shape, allows))
        fail("a profile has {} for input '{}', which is {}", to_string(shape), input->name,
             to_string(declared));
  }
  return profile;
}

/// The best shapes of each profile; for an implicit batch, the largest batch and a single sample.
std::vector<Shapes> shapes_to_tune(const Definition& network, const Limits& limits) {
  std::vector<Shapes> all;
  for (const Profile& profile : limits.profiles) {
    all.emplace_back();
    for (const auto& [name, shapes] : profile) all.back()[name] = shapes[1];
  }
  if (limits.max_batch == 0) return all;
  for (const int32_t batch : std::set<int32_t, std::greater<>>{limits.max_batch, 1}) {
    all.emplace_back();
    for (const Value* input : network.inputs) {
      Shape shape = input->input->shape;
      shape.insert(shape.begin(), batch);
      all.back()[input->name] = shape;
    }
  }
  return all;
}

class Builder final : public nv::IBuilder {
 public:
  explicit Builder(nv::ILogger& logger) : logger_(&logger), own_(&logger) {}

  nv::INetworkDefinition* createNetworkV2(
      nv::NetworkDefinitionCreationFlags flags) noexcept override {
    return guarded(logger_, "createNetworkV2", [&] { return new Definition(logger_, flags == 0); });
  }
  nv::IBuilderConfig* createBuilderConfig() noexcept override {
    return guarded(logger_, "createBuilderConfig", [&] { return new Config(logger_); });
  }
  nv::IOptimizationProfile* createOptimizationProfile() noexcept override {
    return guarded(logger_, "createOptimizationProfile", [&] {
      return profiles_.emplace_back(std::make_shared<OptimizationProfile>(logger_)).get();
    });
  }

  nv::ICudaEngine* buildEngineWithConfig(nv::INetworkDefinition& network,
                                         nv::IBuilderConfig& config) noexcept override {
    return guarded(logger_, "building the engine", [&] {
      return build(static_cast<Definition&>(network), static_cast<Config&>(config));
    });
  }
  nv::IHostMemory* buildSerializedNetwork(nv::INetworkDefinition& network,
                                          nv::IBuilderConfig& config) noexcept override {
    const std::unique_ptr<nv::ICudaEngine> engine(buildEngineWithConfig(network, config));
    return engine ? engine->serialize() : nullptr;
  }

  bool platformHasFastFp16() const noexcept override {
    return guarded(logger_, "platformHasFastFp16", cuda_device_count) > 0;
  }
  bool platformHasFastInt8() const noexcept override { return platformHasFastFp16(); }
  void setGpuAllocator(nv::IGpuAllocator* allocator) noexcept override {
    decline_allocator(logger_, allocator);
  }
  nv::ILogger* getLogger() const noexcept override { return logger_; }

 private:
  nv::IBuilderConfig& own() const noexcept override { return own_; }

  Limits limits_of(const Definition& network, const Config& config) const {
    Limits limits{network.name, network.is_implicit ? getMaxBatchSize() : 0};
    if (network.is_implicit && limits.max_batch < 1)
      fail("the largest batch is {}, but must be at least 1", limits.max_batch);
    if (network.is_implicit && !config.profiles.empty())
      fail("optimisation profiles need a network that was created with kEXPLICIT_BATCH");
    for (const auto& profile : config.profiles)
      limits.profiles.push_back(complete_profile(network, *profile));
    for (const Value* input : network.inputs)
      if (limits.profiles.empty() && !is_fixed(input->input->shape))
        log(Severity::warning,
            fmt::format("input '{}' is {}, but there is no optimisation profile to tune for",
                        input->name, to_string(input->input->shape)));
    return limits;
  }

  nv::ICudaEngine* build(Definition& network, const Config& config) const {
    check_formats(network);
    const Limits limits = limits_of(network, config);
    warn_of_unmet_requests(config);
    Translation translation(network, limits.max_batch);
    translation.finish();

    const bool uses_cache = config.cache && !config.getFlag(Flag::kDISABLE_TIMING_CACHE);
    Options options;
    options.device = choose_device();
    const bool allows_fp16 = config.getFlag(Flag::kFP16) || config.getFlag(Flag::kINT8);
    options.precision = allows_fp16 ? Precision::fp16 : Precision::fp32;
    options.shapes = shapes_to_tune(network, limits);
    options.tune = config.getBuilderOptimizationLevel() > 0;
    if (uses_cache) options.tuning_records = *config.cache->records;
    options.workspace_limit = config.getMaxWorkspaceSize();
    limits.store(options.metadata);
    options.float32_layers = float32_layers(network, translation.network);
    options.int8.stand_in_ranges = config.getFlag(Flag::kINGOT_STAND_IN_RANGES);
    if (config.getFlag(Flag::kINT8)) request_int8(translation, config.getInt8Calibrator(), options);
    const Engine engine = Engine::build(translation.network, options);
    write_calibration_cache(engine, config.getInt8Calibrator(), options);
    if (uses_cache) config.cache->add(engine.tuning_records());
    return new_engine(engine, logger_, std::move(translation.plugins));
  }

  nv::ILogger* logger_;
  mutable Config own_;
  std::vector<std::shared_ptr<OptimizationProfile>> profiles_;
};

}  // namespace
}  // namespace ingot::trt

nvinfer1::IBuilder* nvinfer1::createInferBuilder(ILogger& logger) noexcept {
  return ingot::trt::guarded(&logger, "createInferBuilder",
                             [&] { return new ingot::trt::Builder(logger); });
}
