// Plugins and creators that are written in Python. Each method goes, by its name, to the one
// function of `_plugin_bridge.py`, which knows the object by a key.
#include <array>
#include <stdexcept>

#include "table.h"

namespace ingot::trt::python {
namespace {

using Dispatch = int64_t (*)(int64_t key, const char* method, const int64_t* arguments);

template <class Value>
int64_t as_word(Value value) {
  if constexpr (std::is_pointer_v<Value>)
    return reinterpret_cast<int64_t>(value);
  else
    return static_cast<int64_t>(value);
}

/// Python keeps the object for as long as this lives.
class Bridge {
 public:
  Bridge(Dispatch dispatch, int64_t key, const char* name, const char* version, const char* space)
      : dispatch_(dispatch), key_(key), name_(name), version_(version), space_(space) {}
  ~Bridge() { dispatch_(key_, "release", nullptr); }
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;

 protected:
  /// For where no exception may be thrown. Python's still reaches the program.
  void tell(const char* method) const { dispatch_(key_, method, nullptr); }

  template <class Result = int32_t, class... Arguments>
  Result ask(const char* method, Arguments... arguments) const {
    const std::array<int64_t, sizeof...(Arguments)> words{as_word(arguments)...};
    const int64_t result = dispatch_(key_, method, words.data());
    if (result == kRaised) throw std::runtime_error(name_ + "." + method + " raised an exception");
    if constexpr (std::is_pointer_v<Result>)
      return reinterpret_cast<Result>(result);
    else
      return static_cast<Result>(result);
  }

 private:
  Dispatch dispatch_;
  int64_t key_;

 protected:
  std::string name_;
  std::string version_;
  std::string space_;
};

using Desc = nv::PluginTensorDesc;
using Range = nv::DynamicPluginTensorDesc;

class SecondGeneration final : public nv::IPluginV2DynamicExt, Bridge {
 public:
  using Bridge::Bridge;

  const char* getPluginType() const override { return name_.c_str(); }
  const char* getPluginVersion() const override { return version_.c_str(); }
  const char* getPluginNamespace() const override { return space_.c_str(); }
  void setPluginNamespace(const char* space) override { space_ = space; }
  int32_t getNbOutputs() const override { return ask("num_outputs"); }
  IPluginV2DynamicExt* clone() const override { return ask<IPluginV2DynamicExt*>("clone"); }
  void destroy() override {
    tell("destroy");
    delete this;
  }
  int32_t initialize() override { return ask("initialize"); }
  void terminate() override { tell("terminate"); }
  size_t getSerializationSize() const override { return ask<size_t>("serialize"); }
  void serialize(void* buffer) const override { ask("copy_serialized", buffer); }

  nv::DataType getOutputDataType(int32_t index, const nv::DataType* inputs,
                                 int32_t in) const override {
    return ask<nv::DataType>("get_output_datatype", index, inputs, in);
  }
  nv::DimsExprs getOutputDimensions(int32_t index, const nv::DimsExprs* inputs, int32_t in,
                                    nv::IExprBuilder& builder) override {
    nv::DimsExprs output{};
    ask("get_output_dimensions", index, inputs, in, &builder, &output);
    return output;
  }
  bool supportsFormatCombination(int32_t position, const Desc* tensors, int32_t in,
                                 int32_t out) override {
    return ask<bool>("supports_format_combination", position, tensors, in, out);
  }
  void configurePlugin(const Range* inputs, int32_t in, const Range* outputs,
                       int32_t out) override {
    ask("configure_plugin", inputs, in, outputs, out);
  }
  size_t getWorkspaceSize(const Desc* inputs, int32_t in, const Desc* outputs,
                          int32_t out) const override {
    return ask<size_t>("get_workspace_size", inputs, in, outputs, out);
  }
  int32_t enqueue(const Desc* of_inputs, const Desc* of_outputs, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t stream) override {
    return ask("enqueue", of_inputs, of_outputs, inputs, outputs, workspace, stream);
  }
};

class ThirdGeneration final : public nv::IPluginV3,
                              nv::IPluginV3OneCore,
                              nv::IPluginV3OneBuildV2,
                              nv::IPluginV3OneRuntime,
                              Bridge {
 public:
  using Bridge::Bridge;

  nv::IPluginCapability* getCapabilityInterface(nv::PluginCapabilityType type) override {
    if (type == nv::PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == nv::PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuildV2*>(this);
    return static_cast<IPluginV3OneRuntime*>(this);
  }
  IPluginV3* clone() override { return ask<IPluginV3*>("clone"); }

  const char* getPluginName() const override { return name_.c_str(); }
  const char* getPluginVersion() const override { return version_.c_str(); }
  const char* getPluginNamespace() const override { return space_.c_str(); }

  int32_t getNbOutputs() const override { return ask("num_outputs"); }
  int32_t getOutputDataTypes(nv::DataType* outputs, int32_t out, const nv::DataType* inputs,
                             int32_t in) const override {
    return ask("get_output_data_types", outputs, out, inputs, in);
  }
  int32_t getOutputShapes(const nv::DimsExprs* inputs, int32_t in, const nv::DimsExprs* shapes,
                          int32_t shape_count, nv::DimsExprs* outputs, int32_t out,
                          nv::IExprBuilder& builder) override {
    return ask("get_output_shapes", inputs, in, shapes, shape_count, outputs, out, &builder);
  }
  bool supportsFormatCombination(int32_t position, const Range* tensors, int32_t in,
                                 int32_t out) override {
    return ask<bool>("supports_format_combination", position, tensors, in, out);
  }
  int32_t configurePlugin(const Range* inputs, int32_t in, const Range* outputs,
                          int32_t out) override {
    return ask("configure_plugin", inputs, in, outputs, out);
  }
  size_t getWorkspaceSize(const Range* inputs, int32_t in, const Range* outputs,
                          int32_t out) const override {
    return ask<size_t>("get_workspace_size", inputs, in, outputs, out);
  }
  int32_t getNbTactics() override { return ask("get_valid_tactics", 0, 0); }
  int32_t getValidTactics(int32_t* tactics, int32_t count) override {
    return ask("get_valid_tactics", tactics, count) == count ? 0 : -1;
  }
  int32_t getAliasedInput(int32_t output) override { return ask("get_aliased_input", output); }

  int32_t setTactic(int32_t tactic) override { return ask("set_tactic", tactic); }
  int32_t onShapeChange(const Desc* inputs, int32_t in, const Desc* outputs, int32_t out) override {
    return ask("on_shape_change", inputs, in, outputs, out);
  }
  int32_t enqueue(const Desc* of_inputs, const Desc* of_outputs, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t stream) override {
    return ask("enqueue", of_inputs, of_outputs, inputs, outputs, workspace, stream);
  }
  IPluginV3* attachToContext(nv::IPluginResourceContext*) override {
    return ask<IPluginV3*>("attach_to_context");
  }
  const nv::PluginFieldCollection* getFieldsToSerialize() override {
    return ask<nv::PluginFieldCollection*>("get_fields_to_serialize");
  }
};

template <class Interface>
class AnyCreator : public Interface, protected Bridge {
 public:
  using Bridge::Bridge;

  const char* getPluginName() const override { return name_.c_str(); }
  const char* getPluginVersion() const override { return version_.c_str(); }
  const char* getPluginNamespace() const override { return space_.c_str(); }
  const nv::PluginFieldCollection* getFieldNames() override {
    return ask<nv::PluginFieldCollection*>("field_names");
  }
};

class SecondCreator final : public AnyCreator<nv::IPluginCreator> {
 public:
  using AnyCreator::AnyCreator;

  void setPluginNamespace(const char* space) override { space_ = space; }
  nv::IPluginV2* createPlugin(const char* name, const nv::PluginFieldCollection* fields) override {
    return ask<nv::IPluginV2*>("create_plugin", name, fields);
  }
  nv::IPluginV2* deserializePlugin(const char* name, const void* data, size_t bytes) override {
    return ask<nv::IPluginV2*>("deserialize_plugin", name, data, bytes);
  }
};

class ThirdCreator final : public AnyCreator<nv::IPluginCreatorV3One> {
 public:
  using AnyCreator::AnyCreator;

  nv::IPluginV3* createPlugin(const char* name, const nv::PluginFieldCollection* fields,
                              nv::TensorRTPhase phase) override {
    return ask<nv::IPluginV3*>("create_plugin", name, fields, phase);
  }
};

template <class Interface, class Made>
Interface* make_bridged(Dispatch dispatch, int64_t key, const char* name, const char* version,
                        const char* space) {
  return new Made(dispatch, key, name, version, space);
}

}  // namespace

std::vector<Entry> plugin_calls() {
  using namespace nvinfer1;
  return {function_entry("makePluginV2", &make_bridged<IPluginV2, SecondGeneration>),
          function_entry("makePluginV3", &make_bridged<IPluginV3, ThirdGeneration>),
          function_entry("makeCreatorV2", &make_bridged<IPluginCreatorInterface, SecondCreator>),
          function_entry("makeCreatorV3", &make_bridged<IPluginCreatorInterface, ThirdCreator>),
          FUNCTION("deleteCreator", [](IPluginCreatorInterface* creator) { delete creator; }),
          METHOD(IPluginRegistry, registerCreator),
          METHOD(IPluginRegistry, deregisterCreator),
          METHOD(IExprBuilder, constant),
          METHOD(IExprBuilder, operation),
          METHOD(IExprBuilder, declareSizeTensor),
          METHOD(IDimensionExpr, isConstant),
          METHOD(IDimensionExpr, getConstantValue),
          METHOD(IDimensionExpr, isSizeTensor)};
}

}  // namespace ingot::trt::python
