#include "int8.h"
#include "precision.h"
#include "profiles.h"
#include "runtime/model.h"
#include "tactic_control.h"

namespace ingot::trt {
namespace {

using Flag = nv::BuilderFlag;

/// Shows a build's stages to a monitor, as phases within one for the whole.
class Phases {
 public:
  explicit Phases(nv::IProgressMonitor* monitor) : monitor_(monitor) {
    if (monitor_) monitor_->phaseStart(kWhole, nullptr, 1);
  }
  ~Phases() {
    if (!monitor_) return;
    end_stage();
    monitor_->phaseFinish(kWhole);
  }

  void show(const Progress& progress) {
    if (!monitor_ || progress.total == 0) return;
    const auto done = static_cast<int32_t>(progress.done);
    if (progress.stage != stage_ || done < done_ || progress.total != total_) {
      end_stage();
      stage_ = progress.stage;
      total_ = progress.total;
      monitor_->phaseStart(stage_.c_str(), kWhole, static_cast<int32_t>(total_));
    }
    if (done > done_) complete(stage_.c_str(), done - 1);
    done_ = done;
  }

  void finish() {
    end_stage();
    if (monitor_) complete(kWhole, 0);
  }

 private:
  static constexpr const char* kWhole = "building the engine";

  void complete(const char* phase, int32_t step) {
    if (!monitor_->stepComplete(phase, step)) fail("the progress monitor cancelled the build");
  }

  void end_stage() {
    if (!stage_.empty()) monitor_->phaseFinish(stage_.c_str());
    stage_.clear();
    done_ = 0;
  }

  nv::IProgressMonitor* monitor_;
  std::string stage_;
  int32_t done_ = 0;
  size_t total_ = 0;
};

std::vector<Refittable> refittable_weights(const Translation& translation) {
  const Definition& network = translation.definition;
  std::map<const void*, std::string> names = network.weights_names;
  std::vector<Refittable> all;
  for (const Value& value : network.values) {
    if (!value.constant) continue;
    const auto renamed = network.weights_names.find(value.constant.data());
    const std::string& name = renamed == network.weights_names.end() ? value.name : renamed->second;
    names[value.constant.data()] = name;
    all.push_back({name, "", nv::WeightsRole::kANY, *translation.find(value)});
  }
  for (const Node& node : network.nodes) {
    if (!node.origin || node.origin->is_edited) continue;
    for (size_t i = node.visible_inputs(); i < node.inputs.size(); ++i)
      all.push_back({"", node.name, i == 1 ? nv::WeightsRole::kKERNEL : nv::WeightsRole::kBIAS,
                     *translation.find(*node.inputs[i])});
  }
  for (const WrittenWeights& written : translation.weights)
    if (translation.network.constants().contains(written.constant))
      all.push_back(
          {names[written.given.values], written.node->name, written.role, written.constant});
  return all;
}

void warn_of_assertions(const Definition& network) {
  for (const Node& node : network.nodes)
    if (node.type == nv::LayerType::kASSERTION)
      log(Severity::warning, fmt::format("Ingot does not check the assertion \"{}\"", node.text));
}

class Builder final : public nv::IBuilder {
 public:
  explicit Builder(nv::ILogger& logger) : current_logger_(logger) {
    reportTo(&logger);
    own_.emplace(*this);
  }

  nv::INetworkDefinition* createNetwork() noexcept override {
    return guarded(*this, "createNetwork",
                   [&] { return new Definition(*this, *this, true, false); });
  }

  nv::INetworkDefinition* createNetworkV2(
      nv::NetworkDefinitionCreationFlags flags) noexcept override {
    // Before version 10 that bit, beside kEXPLICIT_BATCH, is kEXPLICIT_PRECISION, which means
    // nothing.
    const uint32_t strongly_typed =
        nv::detail::bit(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
    const bool is_strongly_typed =
        kIsVersion10 ? (flags & strongly_typed) != 0 : flags == strongly_typed;
    const bool is_implicit = !kIsVersion10 && flags == 0;
    return guarded(*this, "createNetworkV2",
                   [&] { return new Definition(*this, *this, is_implicit, is_strongly_typed); });
  }

  nv::IBuilderConfig* createBuilderConfig() noexcept override {
    return guarded(*this, "createBuilderConfig", [&] { return new Config(*this); });
  }

  nv::IOptimizationProfile* createOptimizationProfile() noexcept override {
    return guarded(*this, "createOptimizationProfile", [&] {
      return profiles_.emplace_back(std::make_shared<OptimizationProfile>(getLogger())).get();
    });
  }

  nv::ICudaEngine* buildEngineWithConfig(nv::INetworkDefinition& network,
                                         nv::IBuilderConfig& config) noexcept override {
    return guarded(*this, "building the engine", [&] {
      return build(static_cast<Definition&>(network), static_cast<Config&>(config));
    });
  }

  nv::IHostMemory* buildSerializedNetwork(nv::INetworkDefinition& network,
                                          nv::IBuilderConfig& config) noexcept override {
    const std::unique_ptr<nv::ICudaEngine> engine(buildEngineWithConfig(network, config));
    return engine ? engine->serialize() : nullptr;
  }

  bool buildSerializedNetworkToStream(nv::INetworkDefinition& network, nv::IBuilderConfig& config,
                                      nv::IStreamWriter& writer) noexcept override {
    const std::unique_ptr<nv::IHostMemory> plan(buildSerializedNetwork(network, config));
    return plan && succeeds(*this, "writing the plan", [&] {
             const auto bytes = static_cast<int64_t>(plan->size());
             const int64_t written = writer.write(plan->data(), bytes);
             if (written != bytes) fail("the stream took {} of {} bytes", written, bytes);
           });
  }

  bool isNetworkSupported(const nv::INetworkDefinition& given,
                          const nv::IBuilderConfig& config) const noexcept override {
    return succeeds(*this, "isNetworkSupported", [&] {
      auto& network = static_cast<Definition&>(const_cast<nv::INetworkDefinition&>(given));
      const Limits limits =
          limits_of(network, static_cast<const Config&>(config), getMaxBatchSize());
      Translation translation(network, target_for(limits));
      translation.finish();
      for (const std::string& output : translation.network.outputs())
        translation.network.type_of(output);
    });
  }

  bool platformHasFastFp16() const noexcept override {
    return guarded(*this, "platformHasFastFp16", [] { return cuda_device_count() > 0; });
  }
  bool platformHasFastInt8() const noexcept override { return platformHasFastFp16(); }
  bool platformHasTf32() const noexcept override { return platformHasFastFp16(); }

 private:
  nv::IBuilderConfig& own() const noexcept override { return *own_; }

  static Options common_options(const Config& config, Phases& phases) {
    Options options;
    options.device = choose_device();
    options.tune = config.getBuilderOptimizationLevel() > 0 || TacticControl::is_wanted(config);
    options.workspace_limit = config.getMaxWorkspaceSize();
    options.use_cache = !config.getFlag(Flag::kDISABLE_COMPILATION_CACHE);
    if (config.uses_cache()) options.tuning_records = config.cache->records();
    options.progress = [&phases](const Progress& progress) { phases.show(progress); };
    return options;
  }

  static Engine build_engine(const Network& network, const Options& options, const Config& config) {
    std::optional<TacticControl> control;
    if (TacticControl::is_wanted(config)) control.emplace(config);
    const Engine engine = Engine::build(network, options);
    if (control) control->report();
    // A selector's choices must not pass for the fastest in later builds.
    const bool fills_cache = config.uses_cache() && !config.getAlgorithmSelector();
    const bool missed_cache = fills_cache && config.cache->add_records(engine.tuning_records());
    if (missed_cache && config.getFlag(Flag::kERROR_ON_TIMING_CACHE_MISS))
      fail("the timing cache lacked some of the layers");
    return engine;
  }

  nv::ICudaEngine* build(Definition& network, const Config& config) const {
    Phases phases(config.getProgressMonitor());
    Limits limits = limits_of(network, config, getMaxBatchSize());
    config.warn_of_unmet_requests();
    warn_of_assertions(network);
    Options options = common_options(config, phases);
    Target target = target_for(limits);
    std::optional<Int8Request> int8;
    if (config.getFlag(Flag::kINT8) && !network.is_strongly_typed) {
      int8.emplace(network, config);
      int8->calibrate_apart_if_needed(target, options);
    }
    Translation translation(network, target);
    translation.finish();
    choose_precision(translation, config, options);
    if (int8) int8->apply(translation, options);

    limits.layouts = translation.layouts;
    if (options.tune) limits.tuned_on = current_device_name();
    if (config.allows_refit()) {
      limits.weights = refittable_weights(translation);
      limits.float32_layers = options.float32_layers;
      limits.workspace_bytes =
          static_cast<int64_t>(std::min<size_t>(options.workspace_limit, INT64_MAX));
      options.metadata[kNetworkKey] = translation.network.serialize();
    }
    limits.store(options.metadata);
    options.shapes = limits.shapes_to_tune(translation.network);
    const PrototypeCollector plugins;
    const Engine engine = build_engine(translation.network, options, config);
    if (int8) int8->write_cache(engine);
    phases.finish();
    return new_engine(std::make_shared<Model>(engine, plugins.found, *this, getGpuAllocator()));
  }

  CurrentLogger current_logger_;
  mutable std::optional<Config> own_;
  std::vector<std::shared_ptr<OptimizationProfile>> profiles_;
};

}  // namespace
}  // namespace ingot::trt

nvinfer1::IBuilder* nvinfer1::createInferBuilder(ILogger& logger) noexcept {
  return ingot::trt::guarded(&logger, "createInferBuilder",
                             [&] { return new ingot::trt::Builder(logger); });
}

void* createInferBuilder_INTERNAL(void* logger, int32_t version) noexcept {
  if (!ingot::trt::is_our_version(logger, version)) return nullptr;
  return nvinfer1::createInferBuilder(*static_cast<nvinfer1::ILogger*>(logger));
}
