#include "arguments.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "console.h"

namespace trtexec {
namespace {

struct Section {
  std::string_view title;
  /// A name that ends in `=` needs a value.
  std::string_view options;
};

constexpr Section kSections[] = {
    {"Model",
     "onnx= deploy= model= output= uff= uffInput= uffNHWC loadEngine= plugins= staticPlugins= "
     "dynamicPlugins= setPluginsToSerialize= enablePluginOverride"},
    {"Build",
     "saveEngine= fp16 int8 best noTF32 stronglyTyped calib= minShapes= optShapes= maxShapes= "
     "profile= maxBatch= explicitBatch workspace= memPoolSize= inputIOFormats= "
     "outputIOFormats= layerPrecisions= layerOutputTypes= precisionConstraints= "
     "timingCacheFile= errorOnTimingCacheMiss noBuilderCache noCompilationCache "
     "builderOptimizationLevel= buildOnly skipInference markDebug= refit refitFromOnnx= "
     "stripWeights stripAllWeights weightless useDLACore= fp8 bf16 int4 safe restricted "
     "allowWeightStreaming"},
    {"Inference",
     "shapes= useProfile= batch= loadInputs= iterations= warmUp= duration= idleTime= streams= "
     "infStreams= noDataTransfers includeDataTransfers device= timeDeserialize timeRefit "
     "saveDebugTensors="},
    {"Reporting",
     "verbose avgRuns= percentile= dumpOutput dumpProfile dumpLayerInfo dumpRefit "
     "dumpOptimizationProfile dumpRawBindingsToFile exportTimes= exportOutput= exportProfile= "
     "exportLayerInfo= help"},
    {"Ignored",
     "useCudaGraph noCudaGraph useSpinWait noSpinWait threads exposeDMA separateProfileRun "
     "profilingVerbosity= nvtxMode= allowGPUFallback sparsity= tacticSources= strictTypes "
     "explicitPrecision directIO minTiming= avgTiming= heuristic preview= maxAuxStreams= "
     "versionCompatible vc excludeLeanRuntime leanDLLPath= useRuntime= tempdir= "
     "tempfileControls= ignoreParsedPluginLibs pi pluginInstanceNorm "
     "hardwareCompatibilityLevel= runtimePlatform= useManagedMemory sleepTime= minShapesCalib= "
     "optShapesCalib= maxShapesCalib= calibProfile= layerDeviceTypes= persistentCacheRatio= "
     "allocationStrategy= weightStreamingBudget= asyncFileReader cpuOnly "
     "decomposableAttentions= distributiveIndependence l2LimitForTiling= maxTactics= "
     "monitorMemory tilingOptimizationLevel= adjustForDLA uint8AsymmetricQuantizationDLA"},
};

/// Each title is the reason.
constexpr Section kRefusals[] = {
    {"Ingot does not use a DLA", "buildDLAStandalone reportCapabilityDLA"},
    {"Ingot has no safety runtime",
     "consistency serialized std safetyPlugins remoteAutoTuningConfig dumpKernelText"},
    {"fused tensors exist in no memory; name those to keep with --markDebug",
     "markUnfusedTensorsAsDebugTensors saveAllDebugTensors"},
    {"a plan belongs to no release of TensorRT; `ingot inspect` describes it",
     "getPlanVersionOnly"}};

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    parts.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

bool is_option(const std::string& name) {
  return std::ranges::any_of(kSections, [&](const Section& section) {
    return std::ranges::count(split(section.options, ' '), name) > 0;
  });
}

void check_is_not_refused(const std::string& name) {
  for (const auto& [reason, options] : kRefusals)
    if (std::ranges::count(split(options, ' '), name) > 0)
      fail("--{} is refused: {}", name, reason);
}

/// For a word that is no option as it stands.
const char* complaint_about(const std::string& name) {
  if (is_option(name + "=")) return "This option needs =value";
  if (is_option(name)) return "This option takes no value";
  return "Unknown option";
}

double parse_number(std::string_view text) {
  double value = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= 0 && value < 0x1p40))
    fail("'{}' is not a number of 0 or more", text);
  return value;
}

}  // namespace

Arguments::Arguments(int count, const char* const* words) {
  for (int i = 1; i < count; ++i) {
    const std::string word = words[i] == std::string_view("-h") ? "--help" : words[i];
    const size_t equals = word.find('=');
    const std::string name = word.starts_with("--") ? word.substr(2, equals - 2) : "";
    const bool has_value = equals != std::string::npos;
    check_is_not_refused(name);
    if (!is_option(has_value ? name + "=" : name)) fail("{}: {}", complaint_about(name), word);
    values_[name].push_back(has_value ? word.substr(equals + 1) : "");
    in_order_.emplace_back(name, values_[name].back());
  }
}

std::string Arguments::text(const std::string& name) const {
  return has(name) ? values_.at(name).back() : "";
}

double Arguments::number(const std::string& name, double fallback) const {
  const double value = has(name) ? parse_number(text(name)) : fallback;
  if (value > INT32_MAX) fail("--{}={} is too large", name, text(name));
  return value;
}

std::vector<std::string> Arguments::list(const std::string& name) const {
  std::vector<std::string> parts;
  if (has(name))
    for (const std::string& value : values_.at(name))
      std::ranges::move(split(value, ','), std::back_inserter(parts));
  return parts;
}

std::vector<double> Arguments::numbers(const std::string& name) const {
  std::vector<double> values;
  std::ranges::transform(list(name), std::back_inserter(values), parse_number);
  return values;
}

std::map<std::string, std::string> Arguments::pairs(const std::string& name) const {
  std::map<std::string, std::string> pairs;
  for (const std::string& part : list(name)) {
    const size_t colon = part.rfind(':');
    if (colon == std::string::npos) fail("--{} takes name:value, but has '{}'", name, part);
    std::string key = part.substr(0, colon);
    const bool is_quoted =
        key.size() > 1 && key.front() == key.back() && (key[0] == '\'' || key[0] == '"');
    if (is_quoted) key = key.substr(1, key.size() - 2);
    pairs[key] = part.substr(colon + 1);
  }
  return pairs;
}

ingot::Shapes Arguments::shapes(const std::string& name) const {
  ingot::Shapes shapes;
  for (const auto& [tensor, sizes] : pairs(name)) {
    ingot::Shape& shape = shapes[tensor];
    for (const std::string& size : split(sizes == "scalar" ? "" : sizes, 'x')) {
      const double value = parse_number(size);
      if (value != std::floor(value)) fail("--{}: '{}' is not a shape", name, sizes);
      shape.push_back(static_cast<int64_t>(value));
    }
  }
  return shapes;
}

std::vector<Arguments> Arguments::profiles() const {
  if (!has("profile")) return {*this};
  std::map<size_t, Arguments> by_index;
  Arguments* current = nullptr;
  for (const auto& [name, value] : in_order_) {
    if (name == "profile")
      current = &by_index.try_emplace(static_cast<size_t>(parse_number(value)), Arguments())
                     .first->second;
    if (name != "minShapes" && name != "optShapes" && name != "maxShapes") continue;
    if (!current) fail("--{} comes before the first --profile", name);
    current->values_[name].push_back(value);
  }
  std::vector<Arguments> all;
  for (const auto& [index, arguments] : by_index) {
    if (index != all.size()) fail("There is no --profile={}", all.size());
    all.push_back(arguments);
  }
  return all;
}

std::vector<std::string> Arguments::given(std::string_view section) const {
  std::vector<std::string> lines;
  const Section& found = *std::ranges::find(kSections, section, &Section::title);
  for (std::string name : split(found.options, ' ')) {
    std::erase(name, '=');
    if (has(name))
      for (const std::string& value : values_.at(name))
        lines.push_back(fmt::format("{}: {}", name, value.empty() ? "Enabled" : value));
  }
  return lines;
}

std::string Arguments::help() {
  std::string text =
      "Builds and times an engine with Ingot, taking the options of TensorRT's trtexec.\n";
  for (const auto& [title, options] : kSections) {
    text += fmt::format("\n=== {} Options ===\n", title);
    for (const std::string& name : split(options, ' '))
      text += fmt::format("  --{}{}\n", name, name.ends_with('=') ? "<value>" : "");
  }
  text += "\n=== Refused Options ===\n";
  for (const auto& [reason, options] : kRefusals)
    for (const std::string& name : split(options, ' '))
      text += fmt::format("  --{}: {}\n", name, reason);
  return text;
}

bool matches(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == pattern.npos) return pattern == name;
  return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
         name.ends_with(pattern.substr(star + 1));
}

size_t parse_bytes(const std::string& given) {
  const std::string text = given.ends_with("iB") ? given.substr(0, given.size() - 2) : given;
  const size_t unit = text.empty() ? std::string::npos : std::string_view("BKMG").find(text.back());
  const bool has_unit = unit != std::string::npos;
  const double amount = parse_number(has_unit ? text.substr(0, text.size() - 1) : text);
  const int exponent = has_unit ? 10 * static_cast<int>(unit) : 20;
  const double bytes = std::ldexp(amount, exponent);
  return static_cast<size_t>(std::min(bytes, 0x1p60));
}

}  // namespace trtexec
