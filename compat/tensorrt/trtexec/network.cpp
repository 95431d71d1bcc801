// The arguments that are about a network's bindings, layers and shapes.
#include <fmt/format.h>

#include <array>
#include <limits>

#include "trtexec.h"

namespace trtexec {
namespace {

nv::DataType parse_type(const std::string& name) {
  using enum nv::DataType;
  const std::map<std::string, nv::DataType> types = {
      {"fp32", kFLOAT},  {"fp16", kHALF}, {"bf16", kBF16},   {"fp8", kFP8},  {"int32", kINT32},
      {"int64", kINT64}, {"int8", kINT8}, {"uint8", kUINT8}, {"bool", kBOOL}};
  if (!types.contains(name))
    fail("'{}' is not a type; expected fp32, fp16, bf16, fp8, int64, int32, int8, uint8 or bool",
         name);
  return types.at(name);
}

/// The parts between plus signs.
std::vector<std::string> alternatives(const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, '+');) parts.push_back(part);
  return parts;
}

nv::TensorFormats parse_formats(const std::string& text) {
  constexpr std::string_view kNames[] = {"chw",      "chw2",  "hwc8",   "chw4", "chw16",
                                         "chw32",    "dhwc8", "cdhw32", "hwc",  "dla_linear",
                                         "dla_hwc4", "hwc16", "dhwc"};
  nv::TensorFormats formats = 0;
  for (const std::string& name : alternatives(text)) {
    const auto found = std::ranges::find(kNames, name);
    if (found == std::end(kNames))
      fail("'{}' is not a format; expected one of {}", name, fmt::join(kNames, ", "));
    formats |= 1U << (found - kNames);
  }
  return formats;
}

/// Each is `type:formats`. A single one serves every tensor.
void set_formats(const Arguments& arguments, nv::INetworkDefinition& network, bool of_inputs) {
  const std::vector<std::string> formats =
      arguments.list(of_inputs ? "inputIOFormats" : "outputIOFormats");
  const int32_t count = of_inputs ? network.getNbInputs() : network.getNbOutputs();
  if (formats.size() > 1 && formats.size() != count)
    fail("There are {} formats for {} tensors", formats.size(), count);
  for (int32_t i = 0; i < count && !formats.empty(); ++i) {
    const std::string& format = formats[formats.size() == 1 ? 0 : i];
    const size_t colon = format.find(':');
    if (colon == std::string::npos)
      fail("'{}' is not of the form type:format, as is fp16:chw", format);
    nv::ITensor& tensor = of_inputs ? *network.getInput(i) : *network.getOutput(i);
    const nv::DataType type = parse_type(format.substr(0, colon));
    tensor.setType(type);
    tensor.setAllowedFormats(parse_formats(format.substr(colon + 1)));
    // With no range to go by, a step is 1.
    if (type == nv::DataType::kINT8 && !has_calibration_cache(arguments))
      tensor.setDynamicRange(-127, 127);
  }
}

/// Calls `apply` with each layer that the option names, and its value for that layer.
template <class Apply>
void for_named_layers(const Arguments& arguments, const std::string& option,
                      nv::INetworkDefinition& network, const Apply& apply) {
  const auto wanted = arguments.pairs(option);
  auto unused = wanted;
  for (int32_t i = 0; i < network.getNbLayers(); ++i) {
    nv::ILayer& layer = *network.getLayer(i);
    const std::string* value = find_matching(wanted, layer.getName());
    if (value) apply(layer, *value);
    std::erase_if(unused, [&](const auto& entry) { return matches(entry.first, layer.getName()); });
  }
  for (const auto& [name, value] : unused) warn("There is no layer '{}'", name);
}

void set_output_types(nv::ILayer& layer, const std::string& text) {
  const std::vector<std::string> types = alternatives(text);
  if (types.size() != 1 && types.size() != layer.getNbOutputs())
    fail("There are {} types for the {} outputs of layer '{}'", types.size(), layer.getNbOutputs(),
         layer.getName());
  for (int32_t i = 0; i < layer.getNbOutputs(); ++i) {
    const nv::DataType own = layer.getOutputType(i);
    if (own == nv::DataType::kFLOAT || own == nv::DataType::kHALF)
      layer.setOutputType(i, parse_type(types[types.size() == 1 ? 0 : i]));
  }
}

void mark_debug_tensors(std::vector<std::string> names, nv::INetworkDefinition& network) {
  const auto mark = [&](nv::ITensor& tensor) {
    if (std::erase(names, tensor.getName()) > 0) network.markDebug(tensor);
  };
  for (int32_t i = 0; i < network.getNbInputs(); ++i) mark(*network.getInput(i));
  for (int32_t i = 0; i < network.getNbLayers(); ++i)
    for (int32_t output = 0; output < network.getLayer(i)->getNbOutputs(); ++output)
      mark(*network.getLayer(i)->getOutput(output));
  if (!names.empty()) fail("--markDebug names '{}', which is no tensor", names[0]);
}

void check_name_inputs(const ingot::Shapes& shapes, nv::INetworkDefinition& network) {
  for (const auto& [pattern, shape] : shapes) {
    bool is_found = false;
    for (int32_t i = 0; i < network.getNbInputs(); ++i)
      is_found |= matches(pattern, network.getInput(i)->getName());
    if (!is_found) fail("A shape is given for '{}', which is not an input", pattern);
  }
}

/// For an input that decides a shape, the "shape" is its values. Returns whether it needs a
/// profile.
bool add_to_profile(const std::array<ingot::Shapes, 3>& given, const nv::ITensor& input,
                    nv::IOptimizationProfile& profile) {
  const std::string name = input.getName();
  const bool has_values = input.isShapeTensor();
  ingot::Shape best = shape_of(input.getDimensions());
  const ingot::Shape* named = find_matching(given[1], name);
  if (named) {
    best = *named;
  } else {
    if (!has_values && std::ranges::count(best, -1) == 0) return false;
    if (find_matching(given[2], name)) fail("Input '{}' has --maxShapes but no --optShapes", name);
    if (has_values) best.assign(ingot::element_count(best), -1);
    std::ranges::replace(best, -1, 1);
    warn("No shape was given for input '{}', so its {} are 1", name,
         has_values ? "values" : "free sizes");
  }
  for (int i = 0; i < 3; ++i) {
    const ingot::Shape* own = find_matching(given[i], name);
    const ingot::Shape& shape = own ? *own : best;
    const auto select = static_cast<nv::OptProfileSelector>(i);
    if (has_values)
      profile.setShapeValuesV2(name.c_str(), select, shape.data(),
                               static_cast<int32_t>(shape.size()));
    else
      profile.setDimensions(name.c_str(), select, dims_of(shape));
  }
  return true;
}

}  // namespace

nv::Dims dims_of(const ingot::Shape& shape) {
  nv::Dims dims{};
  for (const int64_t size : shape) {
    if (dims.nbDims == nv::Dims::MAX_DIMS || size > std::numeric_limits<nv::detail::Extent>::max())
      fail("'{}' is too large a shape", ingot::to_string(shape));
    dims.d[dims.nbDims] = static_cast<nv::detail::Extent>(size);
    ++dims.nbDims;
  }
  return dims;
}

void edit_network(const Arguments& arguments, nv::INetworkDefinition& network) {
  set_formats(arguments, network, true);
  set_formats(arguments, network, false);
  for_named_layers(
      arguments, "layerPrecisions", network,
      [](nv::ILayer& layer, const std::string& type) { layer.setPrecision(parse_type(type)); });
  for_named_layers(arguments, "layerOutputTypes", network, set_output_types);
  mark_debug_tensors(arguments.list("markDebug"), network);
}

void add_profiles(const Arguments& all, nv::IBuilder& builder, nv::INetworkDefinition& network,
                  nv::IBuilderConfig& config) {
  for (const Arguments& arguments : all.profiles()) {
    const std::array given{arguments.shapes("minShapes"),
                           arguments.shapes(arguments.has("optShapes") ? "optShapes" : "shapes"),
                           arguments.shapes("maxShapes")};
    for (const ingot::Shapes& shapes : given) check_name_inputs(shapes, network);
    nv::IOptimizationProfile& profile = *builder.createOptimizationProfile();
    bool is_needed = false;
    for (int32_t i = 0; i < network.getNbInputs(); ++i)
      is_needed |= add_to_profile(given, *network.getInput(i), profile);
    if (is_needed && config.addOptimizationProfile(&profile) < 0)
      fail("The shapes do not make a profile");
  }
}

}  // namespace trtexec
