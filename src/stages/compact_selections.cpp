#include "stages/compact_selections.h"

#include "ops/onnx_types.h"
#include "shapes/symbolic_walk.h"
#include "stages/folding.h"
#include "stages/graph_writer.h"

namespace ingot {
namespace {

bool is_selection(const Node& node) { return node.op == "NonZero" || node.op == "Compress"; }

/// The flat positions of the elements that are set.
std::string positions_in(GraphWriter& writer, const Node& node, const std::string& mask) {
  const std::string padded = writer.fresh_name("positions");
  const std::string count = writer.fresh_name("count");
  writer.append({{"Compact", layer_name(node), {mask}, {padded, count}}});
  return writer.add("Slice", {padded, writer.integers({0}), count});
}

void write_non_zero(GraphWriter& writer, const Node& node, int64_t rank) {
  const std::string& x = node.inputs[0];
  const std::string mask = writer.add("Cast", {x}, {{"to", to_onnx_type(DataType::boolean)}});
  const std::string positions = positions_in(writer, node, mask);
  if (rank == 1) {
    writer.add("Unsqueeze", {positions, writer.integers({0})}, {}, node.outputs[0]);
    return;
  }

  // A row for each axis: position / stride % size.
  const auto as_column = [&](const std::string& list) {
    return writer.add("Unsqueeze", {list, writer.integers({1})});
  };
  std::vector<std::string> each_stride;
  for (int64_t axis = 0; axis < rank; ++axis)
    each_stride.push_back(writer.product_of_sizes(x, axis + 1, rank));
  const std::string strides = as_column(writer.add("Concat", each_stride, {{"axis", int64_t{0}}}));
  const std::string sizes = as_column(writer.sizes(x, 0, rank));
  const std::string steps = writer.add("Div", {positions, strides});
  const std::string laps = writer.add("Div", {steps, sizes});
  const std::string steps_in_laps = writer.add("Mul", {laps, sizes});
  writer.add("Sub", {steps, steps_in_laps}, {}, node.outputs[0]);
}

void write_compress(GraphWriter& writer, const Node& node) {
  std::string data = node.inputs[0];
  if (!node.has("axis")) data = writer.add("Reshape", {data, writer.integers({-1})});
  const std::string positions = positions_in(writer, node, node.inputs[1]);
  writer.add("Gather", {data, positions}, {{"axis", node.get<int64_t>("axis", 0)}},
             node.outputs[0]);
}

/// The rank of the tensor whose elements select; 0 if inputs can change it.
int64_t rank_of_mask(const Node& node, const SymbolicWalk& walk) {
  const TracedTensor& mask = walk[node.inputs.back()];
  return mask.rank_may_change ? 0 : std::ssize(mask.sizes);
}

}  // namespace

Graph compact_selections(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_selection)) return graph;
  FreeSizes free_sizes;
  SymbolicWalk walk(free_sizes);
  for (const GraphInput& input : graph.inputs) walk.define_input(input);
  walk.walk(graph);

  GraphWriter writer(graph);
  std::unordered_set<std::string> known;
  for (const auto& [name, value] : graph.constants) known.insert(name);
  for (const Node& node : graph.nodes) {
    const bool is_known = folds(node, known);
    if (is_known) known.insert(node.outputs.begin(), node.outputs.end());
    const bool selects_in_the_run = is_selection(node) && !is_known && node.has_output(0);
    const int64_t rank = selects_in_the_run ? rank_of_mask(node, walk) : 0;
    writer.begin_layer(layer_name(node));
    if (node.op == "NonZero" && rank > 0)
      write_non_zero(writer, node, rank);
    else if (node.op == "Compress" && rank == 1)
      write_compress(writer, node);
    else
      writer.append(node);
  }
  return writer.finish();
}

}  // namespace ingot
