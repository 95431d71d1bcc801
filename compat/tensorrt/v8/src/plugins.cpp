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
    for (auto [entry, end] = prototypes_.equal_range(key); entry != end; ++entry)
      if (Plugin alive = entry->second.lock()) newest = std::move(alive);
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
  if (const Plugin prototype = registry().recall(prototype_key(attributes)))
    return clone_plugin(*prototype);
  const auto text = [&](std::string_view name) { return attribute<std::string>(attributes, name); };
  const std::string type = text("type"), version = text("version"), space = text("namespace"),
                    data = text("data");
  nv::IPluginCreator* creator =
      registry().getPluginCreator(type.c_str(), version.c_str(), space.c_str());
  if (!creator)
    fail(
        "no creator is registered for plugin '{}', version '{}', in namespace '{}'; link or load "
        "its library first",
        type, version, space);
  return own_plugin(creator->deserializePlugin(text("layer").c_str(), data.data(), data.size()));
}

/// An attribute as a plugin's field wants it.
Tensor field_value(const Attribute& value, nv::PluginFieldType declared) {
  const auto list = [](DataType type, const void* data, size_t count) {
    return Tensor(type, {static_cast<int64_t>(count)}, const_cast<void*>(data)).clone();
  };
  if (const auto* text = std::get_if<std::string>(&value))
    return list(DataType::uint8, text->c_str(), text->size() + 1);
  Tensor numbers;
  if (const auto* number = std::get_if<int64_t>(&value)) numbers = list(DataType::int64, number, 1);
  if (const auto* number = std::get_if<float>(&value)) numbers = list(DataType::float32, number, 1);
  if (const auto* all = std::get_if<Shape>(&value))
    numbers = list(DataType::int64, all->data(), all->size());
  if (const auto* all = std::get_if<std::vector<float>>(&value))
    numbers = list(DataType::float32, all->data(), all->size());
  if (const auto* tensor = std::get_if<Tensor>(&value)) numbers = *tensor;
  if (!numbers) fail("a plugin's field cannot take a list of strings");
  const bool is_real =
      declared == nv::PluginFieldType::kFLOAT32 ||
      (declared != nv::PluginFieldType::kINT32 &&
       (numbers.type() == DataType::float32 || numbers.type() == DataType::float16 ||
        numbers.type() == DataType::float64));
  return numbers.cast(is_real ? DataType::float32 : DataType::int32);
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

  using enum nv::PluginFieldType;
  std::vector<Tensor> values;
  std::vector<nv::PluginField> fields;
  const nv::PluginFieldCollection* declared = creator->getFieldNames();
  for (int32_t i = 0; declared && i < declared->nbFields; ++i) {
    const auto found = node.attributes.find(text_of(declared->fields[i].name));
    if (found == node.attributes.end()) continue;
    const Tensor& value = values.emplace_back(field_value(found->second, declared->fields[i].type));
    const bool is_text = value.type() == DataType::uint8;
    fields.emplace_back(found->first.c_str(), value.data(),
                        is_text                           ? kCHAR
                        : value.type() == DataType::int32 ? kINT32
                                                          : kFLOAT32,
                        value.size() - is_text);
  }
  const nv::PluginFieldCollection given{static_cast<int32_t>(fields.size()), fields.data()};
  return own_plugin(creator->createPlugin(node.name.c_str(), &given));
}

}  // namespace ingot::trt

nvinfer1::IPluginRegistry* nvinfer1::getPluginRegistry() noexcept {
  return &ingot::trt::registry();
}

bool initLibNvInferPlugins(void*, const char*) noexcept { return true; }
