#include "stages/bodies.h"

#include <algorithm>

#include "ops/control_flow.h"
#include "ops/evaluate.h"

namespace ingot {
namespace {

using Names = std::unordered_set<std::string>;

/// Whether a shape in the body follows from the elements of its inputs, or of the `changing`
/// tensors around it.
bool shapes_follow_values(const Graph& body, Names changing) {
  for (const GraphInput& input : body.inputs) changing.insert(input.name);
  const auto changes = [&](const std::string& name) { return changing.contains(name); };
  for (const Node& node : body.nodes) {
    const bool reads_only_shapes = node.op == "Shape" || node.op == "Size";
    if (reads_only_shapes || std::ranges::none_of(tensors_read(node), changes)) continue;
    if (node.bodies.empty() && has_data_dependent_shape(node)) return true;
    for (const size_t input : shape_deciding_inputs(node))
      if (changes(node.inputs[input])) return true;
    for (const auto& [role, inner] : node.bodies)
      if (shapes_follow_values(*inner, changing)) return true;
    changing.insert(node.outputs.begin(), node.outputs.end());
  }
  return false;
}

void check_bodies(const Node& node) {
  const size_t outputs = node.outputs.size();
  size_t first_required_input = 0;
  if (node.op == "If") {
    if (node.inputs.size() != 1) fail("it needs one condition");
    ops::body_of(node, "then_branch", 0, outputs);
    ops::body_of(node, "else_branch", 0, outputs);
  } else {
    ops::body_of(node, "body", 2 + ops::carried_count(node), 1 + outputs);
    first_required_input = 2;
  }
  for (size_t i = first_required_input; i < node.inputs.size(); ++i)
    if (!node.has_input(i)) fail("input {} is left out", i);
  for (const auto& [role, body] : node.bodies) check_structure(*body, captured_tensors(body));
}

}  // namespace

std::vector<std::string> captured_tensors(const std::shared_ptr<const Graph>& body) {
  Node holder;
  holder.bodies["body"] = body;
  return tensors_read(holder);
}

bool has_bodies_to_lower(const Node& node) {
  if (node.op != "If" && node.op != "Loop") return false;
  try {
    check_bodies(node);
  } catch (const Error&) {
    return false;
  }
  // A program for each iteration would cost far more than the reference kernels do.
  return node.op == "If" || !shapes_follow_values(*node.bodies.at("body"), {});
}

}  // namespace ingot
