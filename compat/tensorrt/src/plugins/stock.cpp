// The creators of the stock plugins. Such a plugin only carries its fields to a network.
#include <deque>
#include <mutex>
#include <sstream>

#include "NvInferPlugin.h"
#include "plugin.h"
#include "stock_kinds.h"

namespace ingot::trt {
namespace {

class StockPlugin final : public nv::IPluginV2, public Plugin {
 public:
  StockPlugin(const StockKind& kind, Attributes fields, std::string space)
      : kind_(kind), fields_(std::move(fields)), space_(std::move(space)) {}

  size_t output_count() const override { return kind_.outputs; }
  void write(LayerWriter& writer) const override {
    if (writer.in.size() < kind_.least_inputs || std::ranges::count(writer.in, "") > 0)
      fail("{} needs {} inputs", kind_.name, kind_.least_inputs);
    const Names results = kind_.write(writer, kind_, fields_);
    for (size_t i = 0; i < results.size(); ++i) writer.give(i, results[i]);
  }

  const char* getPluginType() const override { return kind_.name; }
  const char* getPluginVersion() const override { return kind_.version; }
  int32_t getNbOutputs() const override { return kind_.outputs; }
  void setPluginNamespace(const char* space) override { space_ = text_of(space); }
  const char* getPluginNamespace() const override { return space_.c_str(); }
  IPluginV2* clone() const override { return new StockPlugin(*this); }
  void destroy() override { delete this; }

  // It does not run by itself, and is not in a plan.
  nv::Dims getOutputDimensions(int32_t, const nv::Dims*, int32_t) override { return kInvalidDims; }
  bool supportsFormat(nv::DataType, nv::PluginFormat) const override { return false; }
  void configureWithFormat(const nv::Dims*, int32_t, const nv::Dims*, int32_t, nv::DataType,
                           nv::PluginFormat, int32_t) override {}
  int32_t initialize() override { return -1; }
  void terminate() override {}
  size_t getWorkspaceSize(int32_t) const override { return 0; }
  size_t getSerializationSize() const override { return 0; }
  void serialize(void*) const override {}

 private:
  const StockKind& kind_;
  Attributes fields_;
  std::string space_;
};

/// A field that does not say its type has the declared one.
Tensor numbers_of(const nv::PluginField& field, nv::PluginFieldType declared) {
  using enum nv::PluginFieldType;
  const std::map<nv::PluginFieldType, DataType> types = {
      {kFLOAT16, DataType::float16}, {kFLOAT32, DataType::float32}, {kFLOAT64, DataType::float64},
      {kINT8, DataType::int8},       {kINT16, DataType::int16},     {kINT32, DataType::int32},
      {kINT64, DataType::int64}};
  const auto type = types.find(field.type == kUNKNOWN ? declared : field.type);
  if (type == types.end() || !field.data) fail("field '{}' must hold numbers", field.name);
  return {type->second, {std::max(field.length, 1)}, const_cast<void*>(field.data)};
}

Attribute attribute_of(const nv::PluginField& field, nv::PluginFieldType declared) {
  const Tensor numbers = numbers_of(field, declared);
  if (declared == nv::PluginFieldType::kINT32)
    return *numbers.cast(DataType::int64).data<int64_t>();
  const Tensor reals = numbers.cast(DataType::float32);
  if (reals.size() == 1) return *reals.data<float>();
  return std::vector<float>(reals.data<float>(), reals.data<float>() + reals.size());
}

class StockCreator final : public nv::IPluginCreator {
 public:
  explicit StockCreator(const StockKind& kind) : kind_(kind) {
    declare(kind.integer_fields, nv::PluginFieldType::kINT32);
    declare(kind.real_fields, nv::PluginFieldType::kFLOAT32);
    collection_ = {static_cast<int32_t>(fields_.size()), fields_.data()};
  }

  const char* getPluginName() const override { return kind_.name; }
  const char* getPluginVersion() const override { return kind_.version; }
  const nv::PluginFieldCollection* getFieldNames() override { return &collection_; }
  void setPluginNamespace(const char* space) override { space_ = text_of(space); }
  const char* getPluginNamespace() const override { return space_.c_str(); }
  nv::IPluginV2* deserializePlugin(const char*, const void*, size_t) override { return nullptr; }

  nv::IPluginV2* createPlugin(const char*, const nv::PluginFieldCollection* given) override {
    return guarded(::getLogger(), kind_.name, [&] {
      Attributes attributes;
      for (int32_t i = 0; given && i < given->nbFields; ++i) {
        const nv::PluginField& field = given->fields[i];
        const auto known = std::ranges::find(names_, text_of(field.name));
        if (known == names_.end())
          log(Severity::warning,
              fmt::format("{} has no field '{}'", kind_.name, text_of(field.name)));
        else
          attributes[*known] = attribute_of(field, fields_[known - names_.begin()].type);
      }
      return new StockPlugin(kind_, attributes, space_);
    });
  }

 private:
  void declare(const char* names, nv::PluginFieldType type) {
    std::istringstream words(names);
    for (std::string name; words >> name;)
      fields_.emplace_back(names_.emplace_back(name).c_str(), nullptr, type, 1);
  }

  const StockKind& kind_;
  std::deque<std::string> names_;
  std::vector<nv::PluginField> fields_;
  nv::PluginFieldCollection collection_{};
  std::string space_;
};

}  // namespace

std::shared_ptr<Plugin> own_stock_plugin(nv::IPluginV2* plugin) {
  auto* stock = dynamic_cast<StockPlugin*>(plugin);
  return stock ? std::shared_ptr<StockPlugin>(stock) : nullptr;
}

}  // namespace ingot::trt

bool initLibNvInferPlugins(void* logger, const char* space) noexcept {
  using namespace ingot::trt;
  return succeeds(static_cast<nvinfer1::ILogger*>(logger), "initLibNvInferPlugins", [&] {
    static std::mutex mutex;
    // Never destroyed, like the registry that points to them.
    static auto* creators = new std::deque<StockCreator>;
    const std::lock_guard lock(mutex);
    nvinfer1::IPluginRegistry& registry = *nvinfer1::getPluginRegistry();
    for (const StockKind& kind : stock_kinds())
      if (!registry.getCreator(kind.name, kind.version, space))
        registry.registerCreator(creators->emplace_back(kind), space);
  });
}
