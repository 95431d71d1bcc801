#include "import/onnx/expansion.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/shape.h"
#include "ops/onnx_types.h"

namespace ingot::onnx {

Name Expansion::input(size_t position) {
  if (!has(position)) fail("input {} is missing", position);
  return optional_input(position);
}

Name Expansion::optional_input(size_t position) {
  if (!has(position)) return "";
  asked_inputs_.insert(position);
  const Name& name = node_.inputs[position];
  if (writer_.container(name)) fail("input '{}' must be a tensor", name);
  return name;
}

Names Expansion::first_inputs(size_t count) {
  Names names;
  for (size_t i = 0; i < std::min(count, node_.inputs.size()); ++i)
    names.push_back(optional_input(i));
  return names;
}

const Tensor& Expansion::constant_input(size_t position) {
  const Name name = input(position);
  if (const Tensor* value = writer_.constant(name)) return *value;
  const TracedTensor* computed = writer_.traced(name);
  if (!computed || !computed->value) fail("input '{}' must be a constant", name);
  return computed->value;
}

const Container& Expansion::container_input(size_t position) {
  const Container* container = has(position) ? writer_.container(node_.inputs[position]) : nullptr;
  if (!container) fail("input '{}' must be a sequence", input(position));
  asked_inputs_.insert(position);
  return *container;
}

TensorType Expansion::type_of(const Name& tensor) const {
  const std::optional<TensorType> type = writer_.type(tensor);
  if (!type) fail("the rank of '{}' is needed, but the nodes before do not tell it", tensor);
  return *type;
}

template <class T>
T Expansion::attribute(std::string_view name, const T& fallback) {
  asked_attributes_.emplace(name);
  return node_.get<T>(name, fallback);
}

int64_t Expansion::integer(std::string_view name, int64_t fallback) {
  return attribute(name, fallback);
}

int64_t Expansion::count(std::string_view name) {
  const int64_t value = integer(name, node_.get<int64_t>(name));
  if (value < 1 || value > std::numeric_limits<int32_t>::max())
    fail("attribute '{}' is {}, but must be positive and below 2^31", name, value);
  return value;
}

float Expansion::real(std::string_view name, float fallback) { return attribute(name, fallback); }

std::string Expansion::text(std::string_view name, const std::string& fallback) {
  return attribute(name, fallback);
}

Ints Expansion::integers(std::string_view name) { return attribute<Ints>(name, {}); }

std::vector<float> Expansion::reals(std::string_view name) {
  return attribute<std::vector<float>>(name, {});
}

Attributes Expansion::attributes(std::initializer_list<std::string_view> names) {
  Attributes chosen;
  for (const std::string_view name : names) {
    asked_attributes_.emplace(name);
    const auto found = node_.attributes.find(name);
    if (found != node_.attributes.end()) chosen.insert(*found);
  }
  return chosen;
}

Attributes Expansion::other_attributes() {
  Attributes others;
  for (const auto& [name, value] : node_.attributes)
    if (asked_attributes_.insert(name).second) others[name] = value;
  return others;
}

void Expansion::require(std::string_view name, int64_t value) {
  const int64_t given = integer(name, value);
  if (given != value) fail("attribute '{}' is {}, but only {} is supported", name, given, value);
}

Name Expansion::fresh_name(std::string_view role) const {
  const std::string& stem = node_.has_output(0) ? node_.outputs[0] : node_.op;
  return writer_.model().names.fresh(fmt::format("{}/{}", stem, role));
}

Names Expansion::add_many(const std::string& op, Names inputs, Attributes attributes,
                          size_t output_count) {
  Names outputs;
  while (outputs.size() < output_count) outputs.push_back(fresh_name(op));
  const std::string name = node_.name.empty() ? "" : node_.name + "/" + op;
  while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
  parts_.push_back({{op, name, std::move(inputs), outputs, std::move(attributes)}});
  return outputs;
}

Name Expansion::add(const std::string& op, Names inputs, Attributes attributes) {
  return add_many(op, std::move(inputs), std::move(attributes), 1).front();
}

Name Expansion::add_main(const std::string& op, Names inputs, Attributes attributes) {
  const Name result = add(op, std::move(inputs), std::move(attributes));
  parts_.back().name = node_.name;
  return result;
}

Name Expansion::constant(const Tensor& value) {
  return writer_.add_constant(layer_name(node_) + "/constant", value);
}

Name Expansion::number_like(float value, const Name& model) {
  return add("CastLike", {constant(make_scalar(value)), model});
}

Name Expansion::cast(const Name& x, DataType type) {
  return add("Cast", {x}, {{"to", to_onnx_type(type)}});
}

Name Expansion::transpose(const Name& x, const Ints& order) {
  return add("Transpose", {x}, {{"perm", order}});
}

Name Expansion::move_axis(const Name& x, int64_t rank, int64_t from, int64_t to) {
  const auto source = static_cast<int64_t>(resolve_axis(from, rank));
  const auto target = static_cast<int64_t>(resolve_axis(to, rank));
  if (source == target) return x;
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + source);
  order.insert(order.begin() + target, source);
  return transpose(x, order);
}

Name Expansion::size_of(const Name& x, int64_t axis) {
  return add("Gather", {add("Shape", {x}), ints({axis})});
}

void Expansion::set_output(const Name& value, size_t position) {
  if (node_.has_output(position)) outputs_[position] = value;
}

void Expansion::set_output(Container value) {
  if (node_.outputs.size() != 1) fail("it has {} outputs, but needs 1", node_.outputs.size());
  writer_.add_container(node_.outputs[0], std::move(value));
}

void Expansion::name_outputs() {
  std::set<Name> made;
  for (const Node& part : parts_) made.insert(part.outputs.begin(), part.outputs.end());
  std::map<Name, Name> new_names;
  for (const auto& [position, value] : outputs_) {
    const Name& output = node_.outputs[position];
    const bool is_renamed = made.contains(value) && new_names.emplace(value, output).second;
    if (!is_renamed) parts_.push_back({{"Identity", node_.name, {value}, {output}}});
  }
  for (Node& part : parts_)
    for (Names* names : {&part.inputs, &part.outputs})
      for (Name& name : *names)
        if (new_names.contains(name)) name = new_names[name];
}

void Expansion::flush() {
  name_outputs();
  for (Node& part : parts_) writer_.emit(std::move(part));
  parts_.clear();
  outputs_.clear();
}

void Expansion::finish() {
  for (size_t i = 0; i < node_.inputs.size(); ++i)
    if (has(i) && !asked_inputs_.contains(i))
      fail("input {} ('{}') is not supported", i, node_.inputs[i]);
  for (const auto& [name, value] : node_.attributes)
    if (!asked_attributes_.contains(name)) fail("attribute '{}' is not supported", name);

  // Tools name outputs that only training reads.
  Node unmade{{node_.op, node_.name}};
  for (size_t i = 0; i < node_.outputs.size(); ++i)
    if (node_.has_output(i) && !outputs_.contains(i) && !writer_.container(node_.outputs[i]))
      unmade.outputs.push_back(node_.outputs[i]);
  flush();
  if (unmade.outputs.empty()) return;
  writer_.emit_refusal(unmade, fmt::format("{}: output {} is not supported", node_.title(),
                                           quoted_list(unmade.outputs)));
}

}  // namespace ingot::onnx
