#include <algorithm>

#include "NvCaffeParser.h"
#include "NvOnnxParser.h"
#include "ingot/model_file.h"
#include "trtexec.h"

namespace trtexec {
namespace {

std::string_view view_of(const nv::IHostMemory& memory) {
  return {static_cast<const char*>(memory.data()), memory.size()};
}

/// Has a cache and no batches.
class CachedRanges final : public nv::IInt8EntropyCalibrator2 {
 public:
  explicit CachedRanges(std::string cache) : cache_(std::move(cache)) {}
  int32_t getBatchSize() const override { return 1; }
  bool getBatch(void*[], const char*[], int32_t) override { return false; }
  const void* readCalibrationCache(size_t& length) override {
    length = cache_.size();
    return cache_.data();
  }
  void writeCalibrationCache(const void*, size_t) override {}

 private:
  std::string cache_;
};

void parse_model(const Arguments& arguments, nv::INetworkDefinition& network, Logger& logger) {
  if (arguments.has("onnx")) {
    const std::unique_ptr<nvonnxparser::IParser> parser(
        nvonnxparser::createParser(network, logger));
    if (arguments.has("enablePluginOverride"))
      parser->setFlag(nvonnxparser::OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE);
    const bool is_parsed = parser->parseFromFile(arguments.text("onnx").c_str(), 0);
    if (!is_parsed) fail("Failed to parse onnx file");
    return;
  }
  if (!arguments.has("output")) fail("A Caffe model needs at least one --output");
  const std::unique_ptr<nvcaffeparser1::ICaffeParser> parser(nvcaffeparser1::createCaffeParser());
  const std::string model = arguments.text("model");
  const auto* blobs =
      parser->parse(arguments.text("deploy").c_str(), model.empty() ? nullptr : model.c_str(),
                    network, nv::DataType::kFLOAT);
  if (!blobs) fail("Failed to parse caffe model or prototxt");
  for (const std::string& name : arguments.list("output")) {
    nv::ITensor* output = blobs->find(name.c_str());
    if (!output) fail("Could not find output blob '{}'", name);
    network.markOutput(*output);
  }
}

nv::INetworkDefinition* create_network(const Arguments& arguments, nv::IBuilder& builder) {
  using enum nv::NetworkDefinitionCreationFlag;
  if (arguments.has("stronglyTyped"))
    return builder.createNetworkV2(1U << static_cast<int>(kSTRONGLY_TYPED));
  const bool is_explicit = arguments.has("explicitBatch");
  return is_explicit ? builder.createNetworkV2(1U << static_cast<int>(kEXPLICIT_BATCH))
                     : builder.createNetwork();
}

void set_options(const Arguments& arguments, nv::IBuilderConfig& config) {
  using enum nv::BuilderFlag;
  constexpr std::pair<const char*, nv::BuilderFlag> kFlags[] = {
      {"fp16", kFP16},
      {"int8", kINT8},
      {"best", kFP16},
      {"best", kINT8},
      {"refit", kREFIT},
      {"fp8", kFP8},
      {"bf16", kBF16},
      {"safe", kSAFETY_SCOPE},
      {"restricted", kSAFETY_SCOPE},
      {"int4", kINT4},
      {"stripWeights", kSTRIP_PLAN},
      {"stripAllWeights", kSTRIP_PLAN},
      {"weightless", kSTRIP_PLAN},
      {"allowWeightStreaming", kWEIGHT_STREAMING},
      {"noBuilderCache", kDISABLE_TIMING_CACHE},
      {"noCompilationCache", kDISABLE_COMPILATION_CACHE},
      {"errorOnTimingCacheMiss", kERROR_ON_TIMING_CACHE_MISS}};
  for (const auto& [name, flag] : kFlags)
    if (arguments.has(name)) config.setFlag(flag);
  if (arguments.has("noTF32")) config.clearFlag(kTF32);
  if (arguments.text("precisionConstraints") == "obey") config.setFlag(kOBEY_PRECISION_CONSTRAINTS);
  if (!has_calibration_cache(arguments)) config.setFlag(kINGOT_STAND_IN_RANGES);
  if (arguments.has("calib") && !has_calibration_cache(arguments))
    warn("There is no calibration cache '{}', and no data to make one from",
         arguments.text("calib"));
  if (arguments.has("setPluginsToSerialize"))
    warn("A plan holds no plugin libraries; give them again to load it");
  if (arguments.has("workspace"))
    config.setMaxWorkspaceSize(parse_bytes(arguments.text("workspace")));
  const auto pools = arguments.pairs("memPoolSize");
  if (pools.contains("workspace")) config.setMaxWorkspaceSize(parse_bytes(pools.at("workspace")));
  if (arguments.has("useDLACore")) config.setDefaultDeviceType(nv::DeviceType::kDLA);
  config.setBuilderOptimizationLevel(
      static_cast<int32_t>(arguments.number("builderOptimizationLevel", 3)));
}

std::unique_ptr<nv::ICudaEngine> build_engine(const Arguments& arguments, Logger& logger) {
  const double start = now_ms();
  const std::unique_ptr<nv::IBuilder> builder(nv::createInferBuilder(logger));
  const std::unique_ptr<nv::INetworkDefinition> network(create_network(arguments, *builder));
  const std::unique_ptr<nv::IBuilderConfig> config(builder->createBuilderConfig());
  builder->setMaxBatchSize(
      static_cast<int32_t>(arguments.number("maxBatch", arguments.number("batch", 1))));
  parse_model(arguments, *network, logger);
  edit_network(arguments, *network);
  add_profiles(arguments, *builder, *network, *config);
  set_options(arguments, *config);
  CachedRanges ranges(has_calibration_cache(arguments) ? read_file(arguments.text("calib")) : "");
  if (has_calibration_cache(arguments)) config->setInt8Calibrator(&ranges);

  const std::string cache_path = arguments.text("timingCacheFile");
  const std::string known = std::filesystem::exists(cache_path) ? read_file(cache_path) : "";
  const std::unique_ptr<nv::ITimingCache> cache(
      config->createTimingCache(known.data(), known.size()));
  config->setTimingCache(*cache, true);
  std::unique_ptr<nv::ICudaEngine> engine(builder->buildEngineWithConfig(*network, *config));
  if (!engine) fail("Engine could not be created from network");
  info("Engine built in {:g} sec.", seconds_since(start));

  // Any other file, such as one of TensorRT's, is left as it is.
  const std::unique_ptr<nv::IHostMemory> records(cache->serialize());
  const bool is_ours = known.empty() || known.starts_with("Ingot timing cache\n");
  if (!cache_path.empty() && is_ours) write_file(cache_path, view_of(*records));
  return engine;
}

std::unique_ptr<nv::ICudaEngine> load_engine(const std::string& path, Logger& logger) {
  const double start = now_ms();
  const std::string plan = read_file(path);
  const std::unique_ptr<nv::IRuntime> runtime(nv::createInferRuntime(logger));
  std::unique_ptr<nv::ICudaEngine> engine(runtime->deserializeCudaEngine(plan.data(), plan.size()));
  if (!engine) fail("Engine deserialization failed");
  info("Engine loaded in {:g} sec.", seconds_since(start));
  return engine;
}

void time_deserialization(const nv::ICudaEngine& engine, Logger& logger) {
  constexpr int kRounds = 5;
  const std::unique_ptr<nv::IHostMemory> plan(engine.serialize());
  if (!plan) fail("Engine serialization failed");
  const std::unique_ptr<nv::IRuntime> runtime(nv::createInferRuntime(logger));
  const double start = now_ms();
  for (int round = 0; round < kRounds; ++round) {
    const std::unique_ptr<nv::ICudaEngine> loaded(
        runtime->deserializeCudaEngine(plan->data(), plan->size()));
    if (!loaded) fail("Engine deserialization failed");
  }
  info("Average deserialization time = {:g} ms over {} iterations", (now_ms() - start) / kRounds,
       kRounds);
}

}  // namespace

std::unique_ptr<nv::ICudaEngine> make_engine(const Arguments& arguments, Logger& logger) {
  if (arguments.has("uff"))
    fail("Ingot does not read UFF; convert the TensorFlow graph with tf2onnx, and give --onnx");
  const bool is_loaded = arguments.has("loadEngine");
  if (!is_loaded && arguments.has("onnx") == arguments.has("deploy"))
    fail("Give one of --onnx, --deploy and --loadEngine");
  if (arguments.has("saveEngine")) ingot::check_plan_destination(arguments.text("saveEngine"));
  auto engine = is_loaded ? load_engine(arguments.text("loadEngine"), logger)
                          : build_engine(arguments, logger);
  refit(arguments, *engine, logger);
  if (arguments.has("timeDeserialize")) time_deserialization(*engine, logger);
  if (arguments.has("saveEngine")) {
    const std::unique_ptr<nv::IHostMemory> plan(engine->serialize());
    if (!plan) fail("Engine serialization failed");
    write_file(arguments.text("saveEngine"), view_of(*plan));
  }
  return engine;
}

}  // namespace trtexec
