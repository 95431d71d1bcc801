#include "precision.h"

namespace ingot::trt {
namespace {

/// bf16 is computed in float32, as float16 lacks its range.
bool needs_float32(nv::DataType type) {
  return type == nv::DataType::kFLOAT || type == nv::DataType::kBF16;
}

bool asks_for_float32(const Node& node) {
  if (node.precision && needs_float32(*node.precision)) return true;
  if (node.type == nv::LayerType::kIDENTITY || node.precision == nv::DataType::kINT8) return false;
  return std::ranges::any_of(node.output_types,
                             [](const auto& entry) { return needs_float32(entry.second); });
}

/// Those that ask for it and compute anything.
std::set<std::string> constrained_to_float32(const Translation& translation) {
  std::set<std::string> asked;
  std::set<std::string> found;
  for (const Node& node : translation.definition.nodes)
    if (asks_for_float32(node)) asked.insert(node.name);
  for (size_t i = 0; i < translation.network.layer_count(); ++i) {
    const std::string& name = translation.network.layer(i).name;
    if (!name.empty() && asked.contains(name)) found.insert(name);
  }
  return found;
}

void check_constraints(const Definition& network, const Config& config) {
  using enum nv::BuilderFlag;
  for (const Node& node : network.nodes) {
    const bool lacks_fp16 =
        node.precision == nv::DataType::kHALF && !config.getFlag(kFP16) && !config.getFlag(kINT8);
    const bool lacks_int8 = node.precision == nv::DataType::kINT8 && !config.getFlag(kINT8);
    if (lacks_fp16 || lacks_int8)
      fail("layer '{}' must be in {}, but {} is not set", node.name,
           to_string(type_of(*node.precision)), lacks_fp16 ? "kFP16" : "kINT8");
  }
}

/// The widest real type among the results, or else among the operands.
std::optional<DataType> computing_type(const Network& network, const Layer& layer) {
  for (const Names* tensors : {&layer.outputs, &layer.inputs}) {
    std::optional<DataType> found;
    for (const std::string& name : *tensors) {
      if (name.empty()) continue;
      const DataType type = network.type_of(name).type;
      if (is_real(type) && (!found || found == DataType::float16)) found = type;
    }
    if (found) return found;
  }
  return std::nullopt;
}

/// An engine in fp16, with every layer of another type as an exception.
void follow_types(const Network& network, Options& options) {
  std::set<std::string> wider;
  bool has_half = false;
  bool has_bodies = false;
  for (size_t i = 0; i < network.layer_count(); ++i) {
    const Layer& layer = network.layer(i);
    const std::optional<DataType> type = computing_type(network, layer);
    has_half |= type == DataType::float16;
    has_bodies |= layer.op == "Loop" || layer.op == "If" || layer.op == "Scan";
    if (type && type != DataType::float16) wider.insert(layer.name);
  }
  if (!has_half) return;
  if (has_bodies)
    return log(Severity::warning,
               "a strongly typed network with a loop or a conditional stores its float16 tensors, "
               "but computes in float32");
  options.precision = Precision::fp16;
  options.float32_layers.merge(wider);
}

}  // namespace

void choose_precision(const Translation& translation, const Config& config, Options& options) {
  using enum nv::BuilderFlag;
  const bool allows_fp16 = config.getFlag(kFP16) || config.getFlag(kINT8);
  options.precision = config.getFlag(kTF32) ? Precision::tf32 : Precision::fp32;
  if (translation.definition.is_strongly_typed) {
    if (allows_fp16)
      log(Severity::warning, "the network is strongly typed, so kFP16 and kINT8 have no effect");
    return follow_types(translation.network, options);
  }
  if (config.getFlag(kOBEY_PRECISION_CONSTRAINTS))
    check_constraints(translation.definition, config);
  if (allows_fp16) options.precision = Precision::fp16;
  options.float32_layers = constrained_to_float32(translation);
}

}  // namespace ingot::trt
