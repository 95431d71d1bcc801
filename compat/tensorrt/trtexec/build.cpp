#include <algorithm>
#include <chrono>

#include "NvCaffeParser.h"
#include "NvOnnxParser.h"
#include "ingot/model_file.h"
#include "trtexec.h"

namespace trtexec {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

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

nv::DataType parse_type(const std::string& name) {
  using enum nv::DataType;
  const std::map<std::string, nv::DataType> types = {
      {"fp32", kFLOAT}, {"fp16", kHALF},   {"int32", kINT32}, {"int64", kINT64},
      {"int8", kINT8},  {"uint8", kUINT8}, {"bool", kBOOL}};
  if (!types.contains(name))
    fail("'{}' is not a type; expected fp32, fp16, int64, int32, int8, uint8 or bool", name);
  return types.at(name);
}

void parse_model(const Arguments& arguments, nv::INetworkDefinition& network, Logger& logger) {
  if (arguments.has("onnx")) {
    const std::unique_ptr<nvonnxparser::IParser> parser(
        nvonnxparser::createParser(network, logger));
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

/// Each format is `type:layouts`. A single one serves every tensor.
void set_formats(const std::vector<std::string>& formats, nv::INetworkDefinition& network,
                 bool of_inputs) {
  const int32_t count = of_inputs ? network.getNbInputs() : network.getNbOutputs();
  if (formats.size() > 1 && formats.size() != count)
    fail("There are {} formats for {} tensors", formats.size(), count);
  for (int32_t i = 0; i < count && !formats.empty(); ++i) {
    const std::string& format = formats[formats.size() == 1 ? 0 : i];
    const size_t colon = format.find(':');
    const std::string layouts =
        colon == std::string::npos ? "" : "+" + format.substr(colon + 1) + "+";
    if (layouts.find("+chw+") == std::string::npos)
      fail("The format '{}' does not allow chw, the only layout that bindings have", format);
    nv::ITensor* tensor = of_inputs ? network.getInput(i) : network.getOutput(i);
    tensor->setType(parse_type(format.substr(0, colon)));
  }
}

void set_precisions(const Arguments& arguments, nv::INetworkDefinition& network) {
  const auto wanted = arguments.pairs("layerPrecisions");
  auto unused = wanted;
  unused.erase("*");
  for (int32_t i = 0; i < network.getNbLayers(); ++i) {
    nv::ILayer& layer = *network.getLayer(i);
    const auto found = wanted.find(wanted.contains(layer.getName()) ? layer.getName() : "*");
    if (found != wanted.end()) layer.setPrecision(parse_type(found->second));
    unused.erase(layer.getName());
  }
  for (const auto& [name, type] : unused)
    print_line(Severity::kWARNING, fmt::format("There is no layer '{}'", name));
}

void add_profile(const Arguments& arguments, nv::IBuilder& builder, nv::INetworkDefinition& network,
                 nv::IBuilderConfig& config) {
  auto best = arguments.shapes(arguments.has("optShapes") ? "optShapes" : "shapes");
  for (int32_t i = 0; i < network.getNbInputs(); ++i) {
    const nv::ITensor& input = *network.getInput(i);
    nv::Dims dims = input.getDimensions();
    if (best.contains(input.getName()) || std::count(dims.d, dims.d + dims.nbDims, -1) == 0)
      continue;
    if (arguments.shapes("maxShapes").contains(input.getName()))
      fail("Input '{}' has --maxShapes but no --optShapes", input.getName());
    std::replace(dims.d, dims.d + dims.nbDims, -1, 1);
    best[input.getName()] = dims;
    print_line(
        Severity::kWARNING,
        fmt::format("No shape was given for input '{}', so its free sizes are 1", input.getName()));
  }
  if (best.empty()) return;
  nv::IOptimizationProfile& profile = *builder.createOptimizationProfile();
  for (const auto& [name, dims] : best)
    for (const auto select :
         {nv::OptProfileSelector::kMIN, nv::OptProfileSelector::kOPT, nv::OptProfileSelector::kMAX})
      profile.setDimensions(name.c_str(), select, dims);
  for (const auto& [name, dims] : arguments.shapes("minShapes"))
    profile.setDimensions(name.c_str(), nv::OptProfileSelector::kMIN, dims);
  for (const auto& [name, dims] : arguments.shapes("maxShapes"))
    profile.setDimensions(name.c_str(), nv::OptProfileSelector::kMAX, dims);
  const int32_t index = config.addOptimizationProfile(&profile);
  if (index < 0) fail("The shapes do not make a profile");
}

void set_options(const Arguments& arguments, nv::IBuilderConfig& config) {
  using enum nv::BuilderFlag;
  constexpr std::pair<const char*, nv::BuilderFlag> kFlags[] = {
      {"fp16", kFP16},   {"int8", kINT8}, {"best", kFP16}, {"best", kINT8},
      {"refit", kREFIT}, {"fp8", kFP8},   {"bf16", kBF16}, {"safe", kSAFETY_SCOPE}};
  for (const auto& [name, flag] : kFlags)
    if (arguments.has(name)) config.setFlag(flag);
  if (!arguments.has("calib")) config.setFlag(kINGOT_STAND_IN_RANGES);
  if (arguments.has("workspace"))
    config.setMaxWorkspaceSize(parse_bytes(arguments.text("workspace")));
  const auto pools = arguments.pairs("memPoolSize");
  if (pools.contains("workspace")) config.setMaxWorkspaceSize(parse_bytes(pools.at("workspace")));
  if (arguments.has("useDLACore")) config.setDefaultDeviceType(nv::DeviceType::kDLA);
  config.setBuilderOptimizationLevel(
      static_cast<int32_t>(arguments.number("builderOptimizationLevel", 3)));
}

std::unique_ptr<nv::ICudaEngine> build_engine(const Arguments& arguments, Logger& logger) {
  const Clock::time_point start = Clock::now();
  const std::unique_ptr<nv::IBuilder> builder(nv::createInferBuilder(logger));
  const std::unique_ptr<nv::INetworkDefinition> network(
      builder->createNetworkV2(arguments.has("explicitBatch")));
  const std::unique_ptr<nv::IBuilderConfig> config(builder->createBuilderConfig());
  builder->setMaxBatchSize(
      static_cast<int32_t>(arguments.number("maxBatch", arguments.number("batch", 1))));
  parse_model(arguments, *network, logger);
  set_formats(arguments.list("inputIOFormats"), *network, true);
  set_formats(arguments.list("outputIOFormats"), *network, false);
  set_precisions(arguments, *network);
  add_profile(arguments, *builder, *network, *config);
  set_options(arguments, *config);
  CachedRanges ranges(arguments.has("calib") ? read_file(arguments.text("calib")) : "");
  if (arguments.has("calib")) config->setInt8Calibrator(&ranges);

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
  const Clock::time_point start = Clock::now();
  const std::string plan = read_file(path);
  const std::unique_ptr<nv::IRuntime> runtime(nv::createInferRuntime(logger));
  std::unique_ptr<nv::ICudaEngine> engine(runtime->deserializeCudaEngine(plan.data(), plan.size()));
  if (!engine) fail("Engine deserialization failed");
  info("Engine loaded in {:g} sec.", seconds_since(start));
  return engine;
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
  if (arguments.has("saveEngine")) {
    const std::unique_ptr<nv::IHostMemory> plan(engine->serialize());
    if (!plan) fail("Engine serialization failed");
    write_file(arguments.text("saveEngine"), view_of(*plan));
  }
  return engine;
}

}  // namespace trtexec
