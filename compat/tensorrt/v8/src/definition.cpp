#include "definition.h"

#include <algorithm>
#include <cmath>

#include "translation.h"

namespace ingot::trt {

void Value::setDimensions(nv::Dims dims) noexcept {
  guarded(network.logger, "setDimensions", [&] {
    if (!input) fail("'{}' is not an input, so its dimensions follow from the layers", name);
    input->shape = shape_of(dims);
    network.changed();
  });
}

nv::Dims Value::getDimensions() const noexcept {
  return guarded(network.logger, "getDimensions",
                 [&] { return dims_of(network.type_of(*this).shape, network.is_implicit); });
}

void Value::setType(nv::DataType type) noexcept {
  guarded(network.logger, "setType", [&] { binding_type = type_of(type); });
}

nv::DataType Value::getType() const noexcept {
  return guarded(network.logger, "getType",
                 [&] { return type_of(network.binding_type_of(*this)); });
}

bool Value::isNetworkOutput() const noexcept {
  return std::ranges::count(network.outputs, this) > 0;
}

bool Value::setDynamicRange(float min, float max) noexcept {
  return guarded(network.logger, "setDynamicRange", [&] {
    if (!std::isfinite(min) || !std::isfinite(max) || min > max)
      fail("[{}, {}] is no range for '{}'", min, max, name);
    range = {min, max};
    return true;
  });
}

Definition::Definition(nv::ILogger* logger, bool is_implicit)
    : logger(logger), is_implicit(is_implicit) {}
Definition::~Definition() = default;

nv::ITensor* Definition::addInput(const char* input_name, nv::DataType type,
                                  nv::Dims dims) noexcept {
  return guarded(logger, "addInput", [&] {
    const Shape shape = shape_of(dims);
    const int64_t least = is_implicit ? 0 : kFree;
    if (std::ranges::any_of(shape, [&](int64_t size) { return size < least; }))
      fail(
          "input '{}' is {}; only a network with an explicit batch may have sizes of -1, and none "
          "may have less",
          text_of(input_name), to_string(shape));
    // Layers compute on float32, whose precision the builder's flags lower.
    const DataType given = trt::type_of(type);
    const DataType computed = given == DataType::float16 ? DataType::float32 : given;
    Value& value = add_input(std::string(text_of(input_name)), {computed, shape});
    value.binding_type = given;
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
  guarded(logger, "markOutput", [&] {
    Value& value = own(address);
    if (!value.isNetworkOutput()) outputs.push_back(&value);
  });
}

nv::ITensor* Definition::getInput(int32_t index) const noexcept {
  return guarded(logger, "getInput", [&] { return element(inputs, index, "input"); });
}

nv::ITensor* Definition::getOutput(int32_t index) const noexcept {
  return guarded(logger, "getOutput", [&] { return element(outputs, index, "output"); });
}

nv::ILayer* Definition::getLayer(int32_t index) const noexcept {
  return guarded(logger, "getLayer", [&] { return element(nodes, index, "layer").facade.get(); });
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

TensorType Definition::type_of(const Value& value) {
  if (!draft_) {
    draft_ = std::make_unique<Translation>(*this, std::nullopt);
    drafted_ = 0;
  }
  // Parsed layers are complete, and one pass over them all is cheaper than a pass for each.
  if (value.maker && value.maker->origin && !draft_->is_writing())
    for (; drafted_ < nodes.size(); ++drafted_)
      if (nodes[drafted_].origin) draft_->write(nodes[drafted_]);
  return draft_->network.type_of(draft_->name_of(value));
}

DataType Definition::binding_type_of(const Value& value) {
  if (value.binding_type) return *value.binding_type;
  // Programs for version 8 have no 64-bit types.
  const DataType type = type_of(value).type;
  if (type == DataType::int64) return DataType::int32;
  if (type == DataType::float64) return DataType::float32;
  return type;
}

void Definition::changed() { draft_.reset(); }

void Definition::changed(const Node& node) {
  if (draft_) draft_->retract(node);
  if (node.origin) drafted_ = 0;
}

}  // namespace ingot::trt
