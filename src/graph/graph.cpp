#include "graph/graph.h"

#include <algorithm>

#include "core/limits.h"

namespace ingot {
namespace {

std::vector<std::string> tensor_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const GraphInput& input : graph.inputs) names.push_back(input.name);
  for (const auto& [name, tensor] : graph.constants) names.push_back(name);
  for (const Node& node : graph.nodes)
    for (const std::string& name : node.outputs)
      if (!name.empty()) names.push_back(name);
  return names;
}

/// For a table of its tensors, which is slow to grow once it no longer fits the cache.
size_t table_size(const Graph& graph) { return 2 * (graph.nodes.size() + graph.constants.size()); }

void check_size(const Graph& graph, size_t depth, size_t& nodes) {
  check_nesting(depth);
  check_node_count(nodes += graph.nodes.size());
  for (const Node& node : graph.nodes)
    for (const auto& [role, body] : node.bodies) check_size(*body, depth + 1, nodes);
}

void check_input(const GraphInput& input) {
  if (!input.default_shape.empty() && input.default_shape.size() != input.shape.size())
    fail("it is {}, but its default is {}", to_string(input.shape), to_string(input.default_shape));
  for (Shape smallest : {input.shape, input.default_shape}) {
    std::ranges::replace(smallest, kFree, 1);
    element_count(smallest);
  }
}

void check_named_once(const std::vector<std::string>& outputs) {
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : outputs) {
    const bool is_new = seen.insert(name).second;
    if (!is_new) fail("output '{}' is named twice", name);
  }
}

}  // namespace

const std::string& layer_name(const Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string Node::title() const { return fmt::format("{} '{}'", op, layer_name(*this)); }

const Tensor* Graph::constant(const std::string& name) const {
  const auto found = constants.find(name);
  return found == constants.end() ? nullptr : &found->second;
}

std::vector<std::string> tensors_read(const Node& node) {
  std::vector<std::string> names;
  for (const std::string& name : node.inputs)
    if (!name.empty()) names.push_back(name);
  for (const auto& [role, body] : node.bodies) {
    const std::vector<std::string> own = tensor_names(*body);
    std::unordered_set<std::string> seen(own.begin(), own.end());
    auto capture = [&](const std::vector<std::string>& read) {
      for (const std::string& name : read)
        if (seen.insert(name).second) names.push_back(name);
    };
    for (const Node& inner : body->nodes) capture(tensors_read(inner));
    capture(body->outputs);
  }
  return names;
}

std::unordered_map<std::string, int> count_readers(const Graph& graph) {
  std::unordered_map<std::string, int> readers(table_size(graph));
  for (const Node& node : graph.nodes)
    for (const std::string& name : tensors_read(node)) ++readers[name];
  for (const std::string& name : graph.outputs) ++readers[name];
  return readers;
}

void check_structure(const Graph& graph, const std::vector<std::string>& outer) {
  size_t nodes = 0;
  check_size(graph, 0, nodes);
  std::unordered_set<std::string> defined(table_size(graph));
  auto define = [&](const std::string& name) {
    if (name.empty()) fail("an input or a constant has no name");
    if (!defined.insert(name).second) fail("tensor '{}' is defined twice", name);
  };
  const std::unordered_set<std::string_view> visible(outer.begin(), outer.end());
  auto is_defined = [&](const std::string& name) {
    return defined.contains(name) || visible.contains(name);
  };
  for (const GraphInput& input : graph.inputs) {
    define(input.name);
    with_error_context(fmt::format("input '{}'", input.name), [&] { check_input(input); });
  }
  for (const auto& [name, tensor] : graph.constants) define(name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : tensors_read(node))
      if (!is_defined(name))
        fail("{} reads '{}', which nothing before it makes", node.title(), name);
    for (const std::string& name : node.outputs)
      if (!name.empty()) define(name);
  }
  if (graph.outputs.empty()) fail("the network has no outputs");
  for (const std::string& name : graph.outputs)
    if (!is_defined(name)) fail("output '{}' is made by no layer", name);
}

void select_outputs(Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::vector<std::string> known = tensor_names(graph);
  const std::unordered_set<std::string_view> is_known(known.begin(), known.end());
  check_named_once(names);
  for (const std::string& name : names) {
    if (is_known.contains(name)) continue;
    std::erase_if(known, [&](const std::string& other) { return graph.constants.contains(other); });
    std::ranges::reverse(known);
    fail("there is no tensor '{}'; from the last one back, there are {}", name, quoted_list(known));
  }
  graph.outputs = names;
}

NameSource::NameSource(const Graph& graph) : uses_(table_size(graph)) { reserve_names_of(graph); }

void NameSource::reserve_names_of(const Graph& graph) {
  for (const std::string& name : tensor_names(graph)) uses_.emplace(name, 1);
  for (const Node& node : graph.nodes)
    for (const auto& [role, body] : node.bodies) reserve_names_of(*body);
}

std::string NameSource::fresh(const std::string& stem) {
  std::string name = stem;
  while (!uses_.emplace(name, 1).second) name = fmt::format("{}#{}", stem, ++uses_[stem]);
  return name;
}

}  // namespace ingot
