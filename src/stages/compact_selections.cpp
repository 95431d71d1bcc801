#include "stages/compact_selections.h"

#include <algorithm>

#include "stages/selections.h"

namespace ingot {
namespace {

bool has_selection(const Graph& graph) {
  const auto is_in_body = [](const auto& body) { return has_selection(*body.second); };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return is_selection(node) || std::ranges::any_of(node.bodies, is_in_body);
  });
}

void write_cut_selection(GraphWriter& writer, const Node& node) {
  writer.begin_layer(layer_name(node));
  Selection selection = write_selection(writer, node, false);
  selection.positions =
      writer.add("Slice", {selection.positions, writer.integers({0}), selection.count});
  write_selected(writer, node, selection, false, node.outputs[0]);
}

}  // namespace

Graph compact_selections(const Graph& graph) {
  if (!has_selection(graph)) return graph;
  GraphWriter writer(graph);
  for (Node node : graph.nodes) {
    for (auto& [role, body] : node.bodies)
      body = std::make_shared<Graph>(compact_selections(*body));
    if (is_selection(node))
      write_cut_selection(writer, node);
    else
      writer.append(std::move(node));
  }
  return writer.finish();
}

}  // namespace ingot
