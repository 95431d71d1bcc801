// Plugins for a network: clones of a program's, and those that creators make for ONNX nodes.
#include "plugin.h"

#include "first_generation.h"

namespace ingot::trt {
namespace {

template <class Element>
Tensor tensor_from(DataType type, const Element* data, size_t count) {
  return Tensor(type, {static_cast<int64_t>(count)}, const_cast<Element*>(data)).clone();
}

/// Null unless the attribute holds numbers.
Tensor numbers_in(const Attribute& value) {
  if (std::holds_alternative<Tensor>(value)) return std::get<Tensor>(value);
  if (std::holds_alternative<int64_t>(value))
    return tensor_from(DataType::int64, &std::get<int64_t>(value), 1);
  if (std::holds_alternative<float>(value))
    return tensor_from(DataType::float32, &std::get<float>(value), 1);
  const auto* integers = std::get_if<Shape>(&value);
  if (integers) return tensor_from(DataType::int64, integers->data(), integers->size());
  const auto* reals = std::get_if<std::vector<float>>(&value);
  if (reals) return tensor_from(DataType::float32, reals->data(), reals->size());
  return {};
}

/// An attribute as a plugin's field wants it.
Tensor field_value(const Attribute& value, nv::PluginFieldType declared) {
  const auto* text = std::get_if<std::string>(&value);
  if (text) return tensor_from(DataType::uint8, text->c_str(), text->size() + 1);
  const Tensor numbers = numbers_in(value);
  if (!numbers) fail("a plugin's field cannot take a list of strings");
  if (declared == nv::PluginFieldType::kFLOAT32) return numbers.cast(DataType::float32);
  if (declared == nv::PluginFieldType::kINT32) return numbers.cast(DataType::int32);
  if (declared == nv::PluginFieldType::kINT64) return numbers.cast(DataType::int64);
  return numbers.cast(is_real(numbers.type()) ? DataType::float32 : DataType::int32);
}

/// For what `field_value` gave. A text's length leaves out its terminator.
nv::PluginField field_of(const std::string& name, const Tensor& value) {
  using enum nv::PluginFieldType;
  const auto length = static_cast<int32_t>(value.size());
  if (value.type() == DataType::uint8) return {name.c_str(), value.data(), kCHAR, length - 1};
  if (value.type() == DataType::int64) return {name.c_str(), value.data(), kINT64, length};
  return {name.c_str(), value.data(), value.type() == DataType::int32 ? kINT32 : kFLOAT32, length};
}

}  // namespace

std::shared_ptr<Plugin> clone_plugin(nv::detail::LayerSettings& settings) {
  if (settings.plugin_v1) return own_plugin(as_second_generation(*settings.plugin_v1), settings);
  if (settings.plugin_v3) return own_plugin(settings.plugin_v3->clone(), settings);
  return settings.plugin ? own_plugin(settings.plugin->clone(), settings) : nullptr;
}

nv::LayerType plugin_layer_type(const nv::detail::LayerSettings& settings) {
  if (settings.plugin_v1) return nv::LayerType::kPLUGIN;
  return settings.plugin_v3 ? nv::LayerType::kPLUGIN_V3 : nv::LayerType::kPLUGIN_V2;
}

std::shared_ptr<Plugin> create_plugin_for(const Layer& node, nv::detail::LayerSettings& settings) {
  const std::string type = node.op.substr(node.op.rfind('.') + 1);
  const auto version = attribute<std::string>(node.attributes, "plugin_version", "1");
  const auto space = attribute<std::string>(node.attributes, "plugin_namespace");
  nv::IPluginCreatorInterface* creator =
      nv::getPluginRegistry()->getCreator(type.c_str(), version.c_str(), space.c_str());
  auto* second = dynamic_cast<nv::IPluginCreator*>(creator);
  auto* third = dynamic_cast<nv::IPluginCreatorV3One*>(creator);
  if (!second && !third) return nullptr;

  std::vector<Tensor> values;
  std::vector<nv::PluginField> fields;
  const nv::PluginFieldCollection* declared =
      second ? second->getFieldNames() : third->getFieldNames();
  for (int32_t i = 0; declared && i < declared->nbFields; ++i) {
    const auto found = node.attributes.find(text_of(declared->fields[i].name));
    if (found == node.attributes.end()) continue;
    values.push_back(field_value(found->second, declared->fields[i].type));
    fields.push_back(field_of(found->first, values.back()));
  }
  const nv::PluginFieldCollection given{static_cast<int32_t>(fields.size()), fields.data()};
  if (second) return own_plugin(second->createPlugin(node.name.c_str(), &given), settings);

  const auto shape_inputs =
      attribute<Shape>(node.attributes, "tensorrt_plugin_shape_input_indices");
  const auto is_among_the_last = [&](int64_t input) {
    return input + shape_inputs.size() >= node.inputs.size();
  };
  if (!std::ranges::all_of(shape_inputs, is_among_the_last))
    fail("the shape inputs of node '{}' must be its last", node.name);
  settings.count = static_cast<nv::detail::Extent>(shape_inputs.size());
  return own_plugin(third->createPlugin(node.name.c_str(), &given, nv::TensorRTPhase::kBUILD),
                    settings);
}

}  // namespace ingot::trt
