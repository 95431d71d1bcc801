#include "definition.h"

#include <algorithm>
#include <cmath>

#include "shape_tensors.h"
#include "translation.h"

namespace ingot::trt {

void Value::setDimensions(nv::Dims dims) noexcept {
  succeeds(network, "setDimensions", [&] {
    if (!input) fail("'{}' is not an input, so its dimensions follow from the layers", name);
    input->shape = shape_of(dims);
    network.changed();
  });
}

nv::Dims Value::getDimensions() const noexcept {
  return guarded(network, "getDimensions",
                 [&] { return dims_of(network.type_of(*this).shape, network.is_implicit); });
}

void Value::setType(nv::DataType type) noexcept {
  succeeds(network, "setType", [&] {
    if (network.is_strongly_typed && type != getType()) {
      if (!input)
        fail("the network is strongly typed, so the type of '{}' follows from its layer", name);
      input->type = type_of(type);
      network.changed();
    }
    binding_type = type_of(type);
  });
}

nv::DataType Value::getType() const noexcept {
  return guarded(network, "getType", [&] { return type_of(network.binding_type_of(*this)); });
}

bool Value::isNetworkOutput() const noexcept {
  return std::ranges::count(network.outputs, this) > 0;
}

bool Value::setDynamicRange(float min, float max) noexcept {
  return guarded(network, "setDynamicRange", [&] {
    if (!std::isfinite(min) || !std::isfinite(max) || min > max)
      fail("[{}, {}] is no range for '{}'", min, max, name);
    set_range(std::pair(min, max));
    return true;
  });
}

void Value::set_range(std::optional<std::pair<float, float>> bounds) {
  range = bounds;
  if (!may_be_quantised) return;
  input->type = range ? DataType::float32 : DataType::int8;
  network.changed();
}

std::optional<float> Value::magnitude() const {
  if (!range) return std::nullopt;
  return std::max(std::abs(range->first), std::abs(range->second));
}

bool Value::isShapeTensor() const noexcept {
  return guarded(network, "isShapeTensor", [&] {
    return could_be_shape(network.type_of(*this).shape) && network.shape_tensors().contains(this);
  });
}

void Value::setLocation(nv::TensorLocation location) noexcept {
  succeeds(network, "setLocation", [&] {
    if (location == nv::TensorLocation::kHOST && location != getLocation())
      fail("'{}' stays in device memory, as its values decide no shape", name);
  });
}

void Value::setBroadcastAcrossBatch(bool broadcasts) noexcept {
  succeeds(network, "setBroadcastAcrossBatch", [&] {
    if (broadcasts) fail("'{}' has the batch, as every input does", name);
  });
}

const char* Value::getDimensionName(int32_t axis) const noexcept {
  const auto found = dimension_names.find(axis);
  return found == dimension_names.end() || found->second.empty() ? nullptr : found->second.c_str();
}

Definition::Definition(const Reporting& maker, nv::IBuilder& builder, bool is_implicit,
                       bool is_strongly_typed)
    : is_implicit(is_implicit), is_strongly_typed(is_strongly_typed), builder_(builder) {
  reportLike(maker);
}

Definition::~Definition() = default;

nv::ITensor* Definition::addInput(const char* input_name, nv::DataType type,
                                  nv::Dims dims) noexcept {
  return guarded(*this, "addInput", [&] {
    const Shape shape = shape_of(dims);
    const int64_t least = is_implicit ? 0 : kFree;
    if (std::ranges::any_of(shape, [&](int64_t size) { return size < least; }))
      fail(
          "input '{}' is {}; only a network with an explicit batch may have sizes of -1, and none "
          "may have less",
          text_of(input_name), to_string(shape));
    // Unless it is strongly typed, layers compute on float32, whose precision the builder's flags
    // lower.
    const DataType given = trt::type_of(type);
    const DataType computed = is_real(given) && !is_strongly_typed ? DataType::float32 : given;
    Value& value = add_input(std::string(text_of(input_name)), {computed, shape});
    value.binding_type = given;
    value.may_be_quantised = given == DataType::int8 && !is_strongly_typed;
    return &value;
  });
}

Value& Definition::add_input(const std::string& input_name, const TensorType& type) {
  if (input_name.empty()) fail("an input needs a name");
  if (std::ranges::count(inputs, input_name, &Value::name) > 0)
    fail("there is an input '{}' already", input_name);
  Value& value = values.emplace_back(*this, input_name);
  value.input = type;
  inputs.push_back(&value);
  return value;
}

void Definition::markOutput(nv::ITensor& tensor) noexcept {
  // Programs pass on what `find` returned without looking, so the compiler must not assume that
  // there is a tensor.
  nv::ITensor* volatile address = &tensor;
  succeeds(*this, "markOutput", [&] {
    Value& value = own(address);
    if (!value.isNetworkOutput()) outputs.push_back(&value);
  });
}

nv::ITensor* Definition::getInput(int32_t index) const noexcept {
  return guarded(*this, "getInput", [&] { return element(inputs, index, "input"); });
}

nv::ITensor* Definition::getOutput(int32_t index) const noexcept {
  return guarded(*this, "getOutput", [&] { return element(outputs, index, "output"); });
}

nv::ILayer* Definition::getLayer(int32_t index) const noexcept {
  return guarded(*this, "getLayer", [&] { return element(nodes, index, "layer").facade.get(); });
}

nv::NetworkDefinitionCreationFlags Definition::getFlags() const noexcept {
  using enum nv::NetworkDefinitionCreationFlag;
  const uint32_t batch_flag = is_implicit ? 0 : nv::detail::bit(kEXPLICIT_BATCH);
  return batch_flag | (is_strongly_typed ? nv::detail::bit(kSTRONGLY_TYPED) : 0);
}

bool Definition::markDebug(nv::ITensor& tensor) noexcept {
  return succeeds(*this, "markDebug", [&] {
    if (!isDebugTensor(tensor)) debug_tensors.push_back(&own(&tensor));
  });
}

bool Definition::isDebugTensor(const nv::ITensor& tensor) const noexcept {
  return std::ranges::count(debug_tensors, &tensor) > 0;
}

bool Definition::setWeightsName(nv::Weights weights, const char* text) noexcept {
  return succeeds(*this, "setWeightsName", [&] {
    if (!weights.values || text_of(text).empty()) fail("it needs both weights and a name");
    weights_names[weights.values] = text;
  });
}

std::vector<Value*> Definition::bound_outputs() const {
  std::vector<Value*> all = outputs;
  for (Value* value : debug_tensors)
    if (!value->isNetworkOutput() && !value->input) all.push_back(value);
  return all;
}

Value& Definition::own(nv::ITensor* tensor) {
  if (!tensor) fail("the tensor is null");
  auto& value = static_cast<Value&>(*tensor);
  if (&value.network != this) fail("tensor '{}' belongs to another network", value.name);
  return value;
}

Node& Definition::add_node(nv::LayerType type, std::vector<Value*> node_inputs,
                           const Settings& settings, size_t output_count) {
  Node& node = nodes.emplace_back(*this, type);
  node.inputs = std::move(node_inputs);
  node.settings = settings;
  for (size_t i = 0; i < output_count; ++i) {
    const std::string suffix = i == 0 ? "_output" : fmt::format("_output_{}", i);
    Value& output = values.emplace_back(*this, node.name + suffix);
    output.maker = &node;
    node.outputs.push_back(&output);
  }
  return node;
}

Translation& Definition::draft() {
  if (!draft_) {
    draft_ = std::make_unique<Translation>(*this, Target());
    drafted_ = 0;
  }
  return *draft_;
}

std::set<const Value*> Definition::shape_tensors() {
  if (is_implicit) return {};
  std::vector<std::string> needed;
  for (const Value* output : bound_outputs()) needed.push_back(draft().name_of(*output));
  const std::set<std::string> names = tensors_that_decide_shapes(draft().network, needed);
  std::set<const Value*> found;
  for (const Value& value : values) {
    const std::string* drafted_name = draft().find(value);
    if (drafted_name && names.contains(*drafted_name)) found.insert(&value);
  }
  return found;
}

TensorType Definition::type_of(const Value& value) {
  draft();
  // Parsed layers are complete, and one pass over them all is cheaper than a pass for each.
  if (value.maker && value.maker->origin && !draft_->is_writing())
    for (; drafted_ < nodes.size(); ++drafted_)
      if (nodes[drafted_].origin) draft_->write(nodes[drafted_]);
  return draft_->network.type_of(draft_->name_of(value));
}

DataType Definition::binding_type_of(const Value& value) {
  if (value.binding_type) return *value.binding_type;
  const Node* maker = value.maker;
  if (maker && maker->type == nv::LayerType::kCAST && !maker->origin)
    return trt::type_of(static_cast<nv::DataType>(maker->settings.operation));
  const DataType type = type_of(value).type;
  switch (type) {
    case DataType::float64: return DataType::float32;
    case DataType::int16:
    case DataType::uint16: return DataType::int32;
    case DataType::uint32:
    case DataType::uint64:
    case DataType::int64: return kIsVersion10 ? DataType::int64 : DataType::int32;
    default: return type;
  }
}

void Definition::changed() { draft_.reset(); }

void Definition::changed(const Node& node) {
  if (draft_) draft_->retract(node);
  if (node.origin) drafted_ = 0;
}

}  // namespace ingot::trt
