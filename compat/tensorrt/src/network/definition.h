#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "support.h"

namespace ingot::trt {

class Definition;
class Plugin;
class Translation;
using Settings = nv::detail::LayerSettings;

/// A tensor of a network that is being defined.
struct Value final : nv::ITensor {
  Value(Definition& network, std::string name) : network(network), name(std::move(name)) {}

  void setName(const char* text) noexcept override { name = text_of(text); }
  const char* getName() const noexcept override { return name.c_str(); }
  void setDimensions(nv::Dims dims) noexcept override;
  nv::Dims getDimensions() const noexcept override;
  void setType(nv::DataType type) noexcept override;
  nv::DataType getType() const noexcept override;
  bool isNetworkInput() const noexcept override { return input.has_value(); }
  bool isNetworkOutput() const noexcept override;
  void setAllowedFormats(nv::TensorFormats allowed) noexcept override { formats = allowed; }
  nv::TensorFormats getAllowedFormats() const noexcept override { return formats; }
  bool setDynamicRange(float min, float max) noexcept override;
  bool dynamicRangeIsSet() const noexcept override { return range.has_value(); }
  void resetDynamicRange() noexcept override { set_range(std::nullopt); }
  float getDynamicRangeMin() const noexcept override { return range ? range->first : 0; }
  float getDynamicRangeMax() const noexcept override { return range ? range->second : 0; }
  bool isShapeTensor() const noexcept override;
  void setLocation(nv::TensorLocation location) noexcept override;
  void setBroadcastAcrossBatch(bool broadcasts) noexcept override;
  void setDimensionName(int32_t axis, const char* text) noexcept override {
    dimension_names[axis] = text_of(text);
  }
  const char* getDimensionName(int32_t axis) const noexcept override;

  void set_range(std::optional<std::pair<float, float>> bounds);
  /// The larger magnitude of its range.
  std::optional<float> magnitude() const;

  Definition& network;
  std::string name;
  /// It is one of these three. An input's shape has no implicit batch.
  Node* maker = nullptr;
  std::optional<TensorType> input;
  Tensor constant;

  std::optional<DataType> binding_type;
  nv::TensorFormats formats = 1;
  std::optional<std::pair<float, float>> range;
  /// An input that `addInput` made int8. It stands for real numbers once it has a range.
  bool may_be_quantised = false;
  std::map<int32_t, std::string> dimension_names;
};

/// A loop or a conditional.
struct Scope {
  virtual ~Scope() = default;

  std::string name;
  /// The layers through which tensors enter and leave it, and those that steer it.
  std::vector<Node*> boundary;
};

/// A layer of a network that is being defined.
struct Node {
  /// A layer of a parsed model. It is passed on as it is, unless its settings are changed.
  struct Origin {
    std::shared_ptr<const Network> model;
    size_t index = 0;
    /// Whether the settings say all that the layer does, and so can stand in for it.
    bool is_described = false;
    bool is_edited = false;
    /// How many of the last inputs are weights, which the settings show instead.
    size_t hidden_inputs = 0;

    const Layer& layer() const { return model->layer(index); }
  };

  Node(Definition& network, nv::LayerType type);

  Definition& network;
  nv::LayerType type;
  std::unique_ptr<nv::ILayer> facade;
  std::string name;
  /// Null for one that is left out.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  Settings settings;
  std::optional<Origin> origin;
  std::shared_ptr<Plugin> plugin;
  /// Of a layer on its boundary.
  Scope* scope = nullptr;
  /// An equation or a message.
  std::string text;
  std::string metadata;
  /// A recurrent layer's, by layer, gate, whether they apply to the input, and role.
  std::map<std::tuple<int32_t, nv::RNNGateType, bool, nv::WeightsRole>, nv::Weights> gates;
  std::optional<nv::DataType> precision;
  std::map<int32_t, nv::DataType> output_types;

  size_t visible_inputs() const { return inputs.size() - (origin ? origin->hidden_inputs : 0); }
};

class Definition final : public nv::INetworkDefinition {
 public:
  /// It reports like `maker`. The builder may be destroyed first.
  Definition(const Reporting& maker, nv::IBuilder& builder, bool is_implicit,
             bool is_strongly_typed);
  ~Definition() override;

  nv::ITensor* addInput(const char* name, nv::DataType type, nv::Dims dims) noexcept override;
  void markOutput(nv::ITensor& tensor) noexcept override;
  void unmarkOutput(nv::ITensor& tensor) noexcept override { std::erase(outputs, &tensor); }
  int32_t getNbInputs() const noexcept override { return static_cast<int32_t>(inputs.size()); }
  nv::ITensor* getInput(int32_t index) const noexcept override;
  int32_t getNbOutputs() const noexcept override { return static_cast<int32_t>(outputs.size()); }
  nv::ITensor* getOutput(int32_t index) const noexcept override;
  int32_t getNbLayers() const noexcept override { return static_cast<int32_t>(nodes.size()); }
  nv::ILayer* getLayer(int32_t index) const noexcept override;
  void setName(const char* text) noexcept override { name = text_of(text); }
  const char* getName() const noexcept override { return name.c_str(); }
  bool hasImplicitBatchDimension() const noexcept override { return is_implicit; }
  nv::NetworkDefinitionCreationFlags getFlags() const noexcept override;
  nv::IBuilder& getBuilder() const noexcept override { return builder_; }
  bool markDebug(nv::ITensor& tensor) noexcept override;
  bool unmarkDebug(nv::ITensor& tensor) noexcept override {
    return std::erase(debug_tensors, &tensor) > 0;
  }
  bool isDebugTensor(const nv::ITensor& tensor) const noexcept override;
  bool setWeightsName(nv::Weights weights, const char* text) noexcept override;
  nv::ILoop* addLoop() noexcept override;
  nv::IIfConditional* addIfConditional() noexcept override;

  /// Throws if the tensor is null or another network's.
  Value& own(nv::ITensor* tensor);
  Value& add_input(const std::string& name, const TensorType& type);
  Node& add_node(nv::LayerType type, std::vector<Value*> inputs, const Settings& settings,
                 size_t output_count);
  /// Adds a layer for a program: null, and logged, if that fails.
  Node* add_layer(nv::LayerType type, const std::vector<nv::ITensor*>& inputs,
                  const Settings& settings) noexcept;
  /// The outputs, and then the debug tensors that are none of them.
  std::vector<Value*> bound_outputs() const;
  /// The inputs and layers' outputs whose values decide the shape of something that an output
  /// needs.
  std::set<const Value*> shape_tensors();
  /// With the implicit batch, as 1.
  TensorType type_of(const Value& value);
  /// The type that a program sees.
  DataType binding_type_of(const Value& value);
  void changed(const Node& node);
  /// For a change that any layer may depend on.
  void changed();

  bool is_implicit;
  const bool is_strongly_typed;
  std::string name = "Unnamed Network 0";
  std::deque<Value> values;
  std::deque<Node> nodes;
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  /// Tells a parser whether the network still exists.
  const std::shared_ptr<int> lifetime = std::make_shared<int>();
  std::vector<Value*> debug_tensors;
  std::vector<std::unique_ptr<Scope>> scopes;
  /// By the address of the values.
  std::map<const void*, std::string> weights_names;

 private:
  nv::IBuilder& builder_;
  Translation& draft();

  std::unique_ptr<Translation> draft_;
  size_t drafted_ = 0;
};

/// Null unless a plugin is to serve this layer of a parsed model. It fills in the settings.
using PluginFinder = std::function<std::shared_ptr<Plugin>(const Layer&, Settings&)>;

/// Adds a parsed model's inputs, constants and layers, and gives its tensors by name.
std::map<std::string, Value*> add_model(Definition& network,
                                        const std::shared_ptr<const Network>& model,
                                        const PluginFinder& plugin_for);

/// With the default alpha and beta.
Settings activation_settings(nv::ActivationType type);

// The operators that do what each enumerator says; empty where it takes more than one.
inline constexpr std::string_view kActivations[] = {
    "Relu",     "Sigmoid", "Tanh", "LeakyRelu",   "Elu", "Selu",
    "Softsign", "",        "",     "HardSigmoid", "",    "ThresholdedRelu"};
inline constexpr std::string_view kElementWise[] = {"Add", "Mul",   "Max",     "Min", "Sub",
                                                    "Div", "Pow",   "",        "And", "Or",
                                                    "Xor", "Equal", "Greater", "Less"};
inline constexpr std::string_view kUnary[] = {
    "Exp",   "Log",  "Sqrt", "Reciprocal", "Abs",   "Neg",   "Sin",   "Cos",   "Tan",
    "Sinh",  "Cosh", "Asin", "Acos",       "Atan",  "Asinh", "Acosh", "Atanh", "Ceil",
    "Floor", "Erf",  "Not",  "Sign",       "Round", "IsInf", "IsNaN"};
inline constexpr std::string_view kReductions[] = {"ReduceSum", "ReduceProd", "ReduceMax",
                                                   "ReduceMin", "ReduceMean"};

}  // namespace ingot::trt
