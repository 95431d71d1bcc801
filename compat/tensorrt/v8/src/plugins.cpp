// The registry of creators, and how a plugin is kept in a layer's attributes.
#include "plugins.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "NvInferPlugin.h"
#include "plugin_instance.h"

namespace ingot::trt {
namespace {

constexpr const char* kPluginOperator = "TensorRtPlugin";

class Registry final : public nv::IPluginRegistry {
 public:
  bool registerCreator(nv::IPluginCreator& creator, const char* space) noexcept override {
    const std::lock_guard lock(mutex_);
    if (getPluginCreator(creator.getPluginName(), creator.getPluginVersion(), space)) return false;
    creator.setPluginNamespace(space ? space : "");
    creators_.push_back(&creator);
    spaces_[&creator] = text_of(space);
    return true;
  }

  bool deregisterCreator(const nv::IPluginCreator& creator) noexcept override {
    const std::lock_guard lock(mutex_);
    return std::erase(creators_, &creator) > 0;
  }

  nv::IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept override {
    const std::lock_guard lock(mutex_);
    if (count) *count = static_cast<int32_t>(creators_.size());
    return creators_.data();
  }

  nv::IPluginCreator* getPluginCreator(const char* name, const char* version,
                                       const char* space) noexcept override {
    const std::lock_guard lock(mutex_);
    for (nv::IPluginCreator* creator : creators_)
      if (text_of(creator->getPluginName()) == text_of(name) &&
          text_of(creator->getPluginVersion()) == text_of(version) &&
          spaces_[creator] == text_of(space))
        return creator;
    return nullptr;
  }

  void remember(const std::string& key, const Plugin& prototype) {
    const std::lock_guard lock(mutex_);
    std::erase_if(prototypes_, [](const auto& entry) { return entry.second.expired(); });
    prototypes_.emplace(key, prototype);
  }

  /// The newest that is still alive.
  Plugin recall(const std::string& key) {
    const std::lock_guard lock(mutex_);
    Plugin newest;
    const auto [first, end] = prototypes_.equal_range(key);
    for (auto entry = first; entry != end; ++entry) {
      Plugin alive = entry->second.lock();
      if (alive) newest = std::move(alive);
    }
    return newest;
  }

 private:
  mutable std::recursive_mutex mutex_;
  std::vector<nv::IPluginCreator*> creators_;
  std::map<const nv::IPluginCreator*, std::string> spaces_;
  std::multimap<std::string, std::weak_ptr<nv::IPluginV2>> prototypes_;
};

Registry& registry() {
  // Never destroyed, as creators deregister when the program ends.
  static auto* instance = new Registry;
  return *instance;
}

std::string prototype_key(const Attributes& attributes) {
  std::string key;
  for (const char* name : {"type", "version", "namespace", "layer", "data"})
    key += attribute<std::string>(attributes, name) + '\0';
  return key;
}

PluginLayer plugin_layer(const Plugin& prototype, const std::string& name, std::string data,
                         int32_t max_batch) {
  register_plugin_operator();
  Layer layer{.op = kPluginOperator,
              .attributes = {{"type", std::string(text_of(prototype->getPluginType()))},
                             {"version", std::string(text_of(prototype->getPluginVersion()))},
                             {"namespace", std::string(text_of(prototype->getPluginNamespace()))},
                             {"layer", name},
                             {"data", std::move(data)},
                             {"max_batch", int64_t{max_batch}}}};
  registry().remember(prototype_key(layer.attributes), prototype);
  return {std::move(layer), prototype};
}

Plugin restore_plugin(const Attributes& attributes) {
  const Plugin prototype = registry().recall(prototype_key(attributes));
  if (prototype) return clone_plugin(*prototype);
  const auto text = [&](std::string_view name) { return attribute<std::string>(attributes, name); };
  const std::string type = text("type");
  const std::string version = text("version");
  const std::string space = text("namespace");
  const std::string data = text("data");
  nv::IPluginCreator* creator =
      registry().getPluginCreator(type.c_str(), version.c_str(), space.c_str());
  if (!creator)
    fail(
        "no creator is registered for plugin '{}', version '{}', in namespace '{}'; link or load "
        "its library first",
        type, version, space);
  return own_plugin(creator->deserializePlugin(text("layer").c_str(), data.data(), data.size()));
}

template <class Element>
Tensor list_of(DataType type, const Element* data, size_t count) {
  return Tensor(type, {static_cast<int64_t>(count)}, const_cast<Element*>(data)).clone();
}

/// Null unless the attribute holds numbers.
Tensor numbers_in(const Attribute& value) {
  if (std::holds_alternative<Tensor>(value)) return std::get<Tensor>(value);
  if (std::holds_alternative<int64_t>(value))
    return list_of(DataType::int64, &std::get<int64_t>(value), 1);
  if (std::holds_alternative<float>(value))
    return list_of(DataType::float32, &std::get<float>(value), 1);
  const auto* integers = std::get_if<Shape>(&value);
  if (integers) return list_of(DataType::int64, integers->data(), integers->size());
  const auto* reals = std::get_if<std::vector<float>>(&value);
  if (reals) return list_of(DataType::float32, reals->data(), reals->size());
  return {};
}

/// An attribute as a plugin's field wants it.
Tensor field_value(const Attribute& value, nv::PluginFieldType declared) {
  const auto* text = std::get_if<std::string>(&value);
  if (text) return list_of(DataType::uint8, text->c_str(), text->size() + 1);
  const Tensor numbers = numbers_in(value);
  if (!numbers) fail("a plugin's field cannot take a list of strings");
  if (declared == nv::PluginFieldType::kFLOAT32) return numbers.cast(DataType::float32);
  if (declared == nv::PluginFieldType::kINT32) return numbers.cast(DataType::int32);
  const bool is_real = numbers.type() == DataType::float32 || numbers.type() == DataType::float16 ||
                       numbers.type() == DataType::float64;
  return numbers.cast(is_real ? DataType::float32 : DataType::int32);
}

/// For what `field_value` gave. A text's length leaves out its terminator.
nv::PluginField field_of(const std::string& name, const Tensor& value) {
  using enum nv::PluginFieldType;
  const auto length = static_cast<int32_t>(value.size());
  if (value.type() == DataType::uint8) return {name.c_str(), value.data(), kCHAR, length - 1};
  return {name.c_str(), value.data(), value.type() == DataType::int32 ? kINT32 : kFLOAT32, length};
}

}  // namespace

Plugin own_plugin(nv::IPluginV2* plugin) {
  if (!plugin) fail("a plugin's creator or its clone() returned null");
  return {plugin, [](nv::IPluginV2* owned) { owned->destroy(); }};
}

Plugin clone_plugin(const nv::IPluginV2& plugin) { return own_plugin(plugin.clone()); }

PluginLayer draft_plugin_layer(const Plugin& plugin) {
  return plugin_layer(plugin, "", fmt::format("{}", static_cast<const void*>(plugin.get())), 0);
}

PluginLayer saved_plugin_layer(const nv::IPluginV2& plugin, const std::string& name,
                               const std::vector<TensorType>& inputs, int32_t max_batch) {
  const Plugin prototype = clone_plugin(plugin);
  if (std::ranges::all_of(inputs, is_fixed, &TensorType::shape))
    PluginInstance(prototype, max_batch).configure(inputs);
  std::string data(prototype->getSerializationSize(), '\0');
  prototype->serialize(data.data());
  return plugin_layer(prototype, name, std::move(data), max_batch);
}

void register_plugin_operator() {
  register_custom_layer(kPluginOperator, "1", [](const Attributes& attributes) {
    return std::make_unique<PluginInstance>(restore_plugin(attributes),
                                            attribute<int64_t>(attributes, "max_batch"));
  });
}

Plugin create_plugin_for(const Layer& node) {
  const std::string type = node.op.substr(node.op.rfind('.') + 1);
  const auto version = attribute<std::string>(node.attributes, "plugin_version", "1");
  const auto space = attribute<std::string>(node.attributes, "plugin_namespace");
  nv::IPluginCreator* creator =
      registry().getPluginCreator(type.c_str(), version.c_str(), space.c_str());
  if (!creator) return nullptr;

  std::vector<Tensor> values;
  std::vector<nv::PluginField> fields;
  const nv::PluginFieldCollection* declared = creator->getFieldNames();
  for (int32_t i = 0; declared && i < declared->nbFields; ++i) {
    const auto found = node.attributes.find(text_of(declared->fields[i].name));
    if (found == node.attributes.end()) continue;
    values.push_back(field_value(found->second, declared->fields[i].type));
    fields.push_back(field_of(found->first, values.back()));
  }
  const nv::PluginFieldCollection given{static_cast<int32_t>(fields.size()), fields.data()};
  return own_plugin(creator->createPlugin(node.name.c_str(), &given));
}

}  // namespace ingot::trt

nvinfer1::IPluginRegistry* nvinfer1::getPluginRegistry() noexcept {
  return &ingot::trt::registry();
}

bool initLibNvInferPlugins(void*, const char*) noexcept { return true; }
