#include "translation.h"

#include <algorithm>

namespace ingot::trt {

int64_t cast_code(DataType type) {
  constexpr int64_t kCodes[] = {1, 10, 11, 3, 2, 5, 4, 6, 12, 7, 13, 9};
  return kCodes[static_cast<size_t>(type)];
}

Translation::Translation(Definition& definition, std::optional<int32_t> max_batch)
    : definition(definition), max_batch(max_batch) {
  if (!is_draft()) {
    for (const Value* value : definition.inputs) ++uses_[value->name];
    for (const Value* value : definition.outputs)
      if (!value->input) ++uses_[value->name];
    for (const auto& [name, count] : uses_)
      if (count > 1 || name.empty())
        fail("each input and output needs a name of its own, but '{}' is not", name);
  }
  // Subgraphs read these by name, unseen.
  for (const Value* value : definition.inputs) name_of(*value);
  for (const Value& value : definition.values)
    if (value.constant) name_of(value);
}

std::string Translation::fresh_name(const std::string& stem) {
  std::string name = stem.empty() ? "tensor" : stem;
  while (uses_.contains(name)) {
    ++uses_[stem];
    name = fmt::format("{}#{}", stem, uses_[stem]);
  }
  uses_[name] = 1;
  return name;
}

std::string Translation::cast(const std::string& tensor, DataType type, std::string result) {
  if (result.empty()) result = fresh_name(tensor);
  network.add_layer({"Cast", result, {tensor}, {result}, {{"to", cast_code(type)}}});
  return result;
}

/// An output that needs no conversion has its binding's name.
std::string Translation::choose_name(const Value& value) {
  const bool is_binding = !is_draft() && value.isNetworkOutput() &&
                          definition.binding_type_of(value) == definition.type_of(value).type;
  return is_binding ? value.name : fresh_name(value.name);
}

void Translation::write_input(const Value& value) {
  auto [type, shape] = *value.input;
  if (definition.is_implicit) shape.insert(shape.begin(), is_draft() ? 1 : kFree);
  if (is_draft()) {
    names_[&value] = network.add_input({fresh_name(value.name), type, shape});
    return;
  }
  const DataType bound = definition.binding_type_of(value);
  network.add_input({value.name, bound, shape});
  names_[&value] = bound == type ? value.name : cast(value.name, type);
}

std::string Translation::name_of(const Value& value) {
  if (value.maker)
    write(*value.maker);
  else if (!names_.contains(&value) && value.input)
    write_input(value);
  else if (!names_.contains(&value))
    names_[&value] = network.add_constant(value.constant, choose_name(value));
  if (!names_.contains(&value)) fail("layer '{}' depends on its own output", value.maker->name);
  return names_[&value];
}

void Translation::write(const Node& node) {
  if (begun_.contains(&node)) return;
  begun_.insert(&node);
  std::optional<size_t> first_layer;
  try {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const Value* value : node.inputs) inputs.push_back(value ? name_of(*value) : "");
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
    if (node.origin && !node.origin->is_edited) {
      const Layer& layer = node.origin->layer();
      network.add_layer({layer.op, node.name, inputs, outputs, layer.attributes},
                        *node.origin->model, node.origin->index);
    } else {
      if (node.origin && !node.origin->is_described)
        fail("the settings of this parsed {} cannot be changed; add a layer in its place",
             node.origin->layer().op);
      inputs.resize(node.visible_inputs());
      write_layer(*this, node, inputs, outputs);
    }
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
  std::vector<std::string> outputs;
  for (const Value* value : definition.outputs) {
    const std::string name = name_of(*value);
    if (name != value->name && !value->input)
      cast(name, definition.binding_type_of(*value), value->name);
    outputs.push_back(value->name);
  }
  network.set_outputs(std::move(outputs));
}

}  // namespace ingot::trt
