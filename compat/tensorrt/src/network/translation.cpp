#include "translation.h"

#include <algorithm>

namespace ingot::trt {

int64_t cast_code(DataType type) {
  constexpr int64_t kCodes[] = {1,  10, 11, 3,  2,  5,  4,  6,  12, 7,  13, 9,
                                16, 17, 18, 19, 20, 24, 23, 22, 21, 26, 25};
  return element(kCodes, static_cast<int>(type), "type");
}

Translation::Translation(Definition& definition, const Target& target)
    : definition(definition), target(target) {
  if (!is_draft()) check_binding_names();
  // Subgraphs read these by name, unseen.
  for (const Value* value : definition.inputs) name_of(*value);
  for (const Value& value : definition.values)
    if (value.constant) name_of(value);
}

Translation::Translation(Translation& outer, const NodeSet& inside)
    : definition(outer.definition), target(outer.target), outer_(&outer), inside_(inside) {}

std::string Translation::fresh_name(const std::string& stem) {
  if (outer_) return outer_->fresh_name(stem);
  std::string name = stem.empty() ? "tensor" : stem;
  while (uses_.contains(name)) {
    ++uses_[stem];
    name = fmt::format("{}#{}", stem, uses_[stem]);
  }
  uses_[name] = 1;
  return name;
}

std::string Translation::add(std::string_view op, const std::string& layer, Names inputs,
                             Attributes attributes) {
  std::string output = fresh_name(fmt::format("{}/{}", layer, op));
  network.add_layer({std::string(op), layer, std::move(inputs), {output}, std::move(attributes)});
  return output;
}

std::string Translation::constant(const Tensor& value, const std::string& layer) {
  return network.add_constant(value, fresh_name(layer + "/constant"));
}

std::string Translation::ints(Shape values, const std::string& layer) {
  return constant(Tensor(DataType::int64, {std::ssize(values)}, values.data()).clone(), layer);
}

std::string Translation::cast(const std::string& tensor, DataType type, std::string result) {
  if (result.empty()) result = fresh_name(tensor);
  network.add_layer({"Cast", result, {tensor}, {result}, {{"to", cast_code(type)}}});
  return result;
}

Translation& Translation::sample(std::optional<size_t> profile, nv::OptProfileSelector select) {
  std::unique_ptr<Translation>& made = samples_[{profile, select}];
  if (made) return *made;
  Target drafted{.input_shapes = target.input_shapes, .input_values = target.input_values};
  if (profile) {
    drafted.input_shapes = shapes_at(target.limits->profiles.at(*profile), select);
    drafted.input_values = shapes_at(target.limits->value_profiles.at(*profile), select);
  }
  made = std::make_unique<Translation>(definition, drafted);
  return *made;
}

/// An output that needs no conversion has its binding's name.
std::string Translation::choose_name(const Value& value) {
  const bool is_binding = bound_outputs_.contains(&value) && !needs_conversion(value);
  return is_binding ? value.name : fresh_name(value.name);
}

std::string Translation::take_from_outer(const Value& value) {
  if (!names_.contains(&value)) names_[&value] = network.add_input({outer_->name_of(value)});
  return names_[&value];
}

std::string Translation::name_of(const Value& value) {
  if (outer_ && !inside_.contains(value.maker)) return take_from_outer(value);
  if (value.maker)
    write(*value.maker);
  else if (!names_.contains(&value) && value.input)
    write_input(value);
  else if (!names_.contains(&value))
    names_[&value] = network.add_constant(value.constant, choose_name(value));
  if (!names_.contains(&value)) fail("layer '{}' depends on its own output", value.maker->name);
  return names_[&value];
}

void Translation::write_parsed(const Node& node, Names inputs, const Names& outputs) {
  const Node::Origin& origin = *node.origin;
  const Layer& layer = origin.layer();
  if (!origin.is_edited)
    return network.add_layer({layer.op, node.name, inputs, outputs, layer.attributes},
                             *origin.model, origin.index);
  if (!origin.is_described)
    fail("the settings of this parsed {} cannot be changed; add a layer in its place", layer.op);
  inputs.resize(node.visible_inputs());
  write_layer(*this, node, inputs, outputs);
}

void Translation::write(const Node& node) {
  if (begun_.contains(&node)) return;
  begun_.insert(&node);
  if (!is_draft() && is_exit(node)) return write_scope(*this, *node.scope);
  std::optional<size_t> first_layer;
  try {
    Names inputs;
    Names outputs;
    for (const Value* value : node.inputs) {
      // A recurrence's second input belongs to the next iteration.
      if (node.type == nv::LayerType::kRECURRENCE && !inputs.empty()) break;
      inputs.push_back(value ? name_of(*value) : "");
    }
    // After a retraction a tensor takes its old name again, which a subgraph may know it by.
    for (const Value* value : node.outputs) {
      if (!value)
        outputs.emplace_back();
      else if (retired_.contains(value))
        outputs.push_back(retired_[value]);
      else
        outputs.push_back(choose_name(*value));
    }
    first_layer = network.layer_count();
    if (node.origin)
      write_parsed(node, inputs, outputs);
    else
      write_layer(*this, node, inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) names_[node.outputs[i]] = outputs[i];
    const auto is_varying = [&](const Value* value) { return value && varies(*value); };
    if (std::ranges::any_of(node.inputs, is_varying)) varying_.insert(&node);
    written_.push_back({&node, *first_layer});
  } catch (const Error& error) {
    begun_.erase(&node);
    if (!first_layer) throw;
    network.truncate(*first_layer);
    fail("layer '{}': {}", node.name, error.what());
  }
}

void Translation::assume(const Node& node, const Names& outputs) {
  begun_.insert(&node);
  for (size_t i = 0; i < outputs.size(); ++i) names_[node.outputs[i]] = outputs[i];
}

void Translation::forget(const NodeSet& nodes) {
  for (const Node* node : nodes) {
    begun_.erase(node);
    for (const Value* output : node->outputs) names_.erase(output);
  }
}

void Translation::retract(const Node& node) {
  while (begun_.contains(&node)) {
    const Written last = written_.back();
    written_.pop_back();
    begun_.erase(last.node);
    varying_.erase(last.node);
    network.truncate(last.first_layer);
    for (const Value* value : last.node->outputs) retired_.insert(names_.extract(value));
  }
}

void Translation::finish() {
  if (definition.outputs.empty()) fail("the network has no outputs; call markOutput");
  for (const Node& node : definition.nodes)
    if (node.origin) write(node);
  Names outputs;
  for (const Value* value : definition.bound_outputs()) {
    if (!value->input) write_output(*value);
    outputs.push_back(value->name);
  }
  network.set_outputs(std::move(outputs));
}

}  // namespace ingot::trt
