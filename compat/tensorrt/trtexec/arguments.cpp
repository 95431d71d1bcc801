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

constexpr Section kSections[] = {{"Model",
                                  "onnx= deploy= model= output= uff= uffInput= uffNHWC loadEngine= "
                                  "plugins= staticPlugins= dynamicPlugins="},
                                 {"Build",
                                  "saveEngine= fp16 int8 best calib= minShapes= optShapes= "
                                  "maxShapes= maxBatch= explicitBatch workspace= "
                                  "memPoolSize= inputIOFormats= outputIOFormats= layerPrecisions= "
                                  "timingCacheFile= builderOptimizationLevel= "
                                  "buildOnly skipInference useDLACore= refit fp8 bf16 safe"},
                                 {"Inference",
                                  "shapes= batch= loadInputs= iterations= warmUp= duration= "
                                  "idleTime= streams= infStreams= noDataTransfers "
                                  "includeDataTransfers device="},
                                 {"Reporting",
                                  "verbose avgRuns= percentile= dumpOutput dumpProfile "
                                  "dumpLayerInfo exportTimes= exportOutput= exportProfile= "
                                  "exportLayerInfo= help"},
                                 {"Ignored",
                                  "useCudaGraph noCudaGraph useSpinWait noSpinWait threads "
                                  "exposeDMA separateProfileRun profilingVerbosity= "
                                  "nvtxMode= allowGPUFallback noTF32 sparsity= tacticSources= "
                                  "precisionConstraints= layerOutputTypes= strictTypes "
                                  "stronglyTyped directIO minTiming= avgTiming= noBuilderCache "
                                  "heuristic preview= maxAuxStreams= versionCompatible "
                                  "hardwareCompatibilityLevel= useManagedMemory sleepTime="}};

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
    if (!is_option(has_value ? name + "=" : name)) fail("{}: {}", complaint_about(name), word);
    values_[name].push_back(has_value ? word.substr(equals + 1) : "");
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

std::map<std::string, nvinfer1::Dims> Arguments::shapes(const std::string& name) const {
  std::map<std::string, nvinfer1::Dims> shapes;
  for (const auto& [tensor, sizes] : pairs(name)) {
    nvinfer1::Dims dims{};
    for (const std::string& size : split(sizes == "scalar" ? "" : sizes, 'x')) {
      const double value = parse_number(size);
      if (dims.nbDims == nvinfer1::Dims::MAX_DIMS || value > INT32_MAX ||
          value != std::floor(value))
        fail("--{}: '{}' is not a shape", name, sizes);
      dims.d[dims.nbDims] = static_cast<int32_t>(value);
      ++dims.nbDims;
    }
    shapes[tensor] = dims;
  }
  return shapes;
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
  return text;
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
