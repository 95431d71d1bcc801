#include "shapes/bindings.h"

#include <algorithm>

#include "core/shape.h"
#include "shapes/free_shapes.h"

namespace ingot {
namespace {

Binding make_binding(const std::string& name, DataType type, const Shape& shape,
                     const Shape& default_shape) {
  return {name, type, shape, default_shape,
          has_free_size(default_shape) ? 0 : element_count(default_shape) * size_of(type)};
}

bool fits(const GraphInput& input, const Shape& shape) {
  return std::ranges::equal(input.shape, shape, [](int64_t declared, int64_t size) {
    return declared == size || (declared == kFree && size >= 0);
  });
}

Shape default_shape(const GraphInput& input, int64_t batch) {
  Shape shape = input.default_shape.empty() ? input.shape : input.default_shape;
  if (shape.empty()) return shape;
  if (batch != 0 && input.shape[0] != kFree && input.shape[0] != batch)
    fail("input '{}' is {}: its batch is fixed, and cannot be {}", input.name,
         to_string(input.shape), batch);
  if (batch != 0 || shape[0] == kFree) shape[0] = std::max<int64_t>(batch, 1);
  return shape;
}

}  // namespace

void check_shape(const GraphInput& input, const Shape& shape) {
  if (!fits(input, shape) || has_free_size(shape))
    fail("input '{}' was given the shape {}, but the model takes {}", input.name, to_string(shape),
         to_string(input.shape));
  with_error_context(fmt::format("input '{}'", input.name), [&] { element_count(shape); });
}

Shapes complete_shapes(const Graph& graph, const Shapes& given, int64_t batch) {
  if (batch < 0) fail("the batch size is {}; expected at least 1", batch);
  Shapes shapes;
  std::vector<std::string> names;
  for (const GraphInput& input : graph.inputs) {
    const auto found = given.find(input.name);
    shapes[input.name] = found == given.end() ? default_shape(input, batch) : found->second;
    Shape smallest = shapes[input.name];
    if (fits(input, smallest)) std::ranges::replace(smallest, kFree, 1);
    check_shape(input, smallest);
    names.push_back(input.name);
  }
  for (const auto& [name, shape] : given)
    if (!shapes.contains(name))
      fail("there is no input '{}'; the inputs are {}", name, quoted_list(names));
  return shapes;
}

Bindings::Bindings(const Graph& graph, const Shapes& defaults) {
  std::vector<GraphInput> declared = graph.inputs;
  bool has_one_shape = true;
  for (GraphInput& input : declared) {
    input.default_shape = defaults.at(input.name);
    inputs.push_back(make_binding(input.name, input.type, input.shape, input.default_shape));
    if (input.shape != input.default_shape) has_one_shape = false;
  }
  const TensorTypes at_default = infer_shapes_at(graph, defaults);
  const TensorTypes when_free = has_one_shape ? TensorTypes() : infer_free_shapes(graph, declared);
  const TensorTypes& in_general = has_one_shape ? at_default : when_free;
  for (const std::string& name : graph.outputs) {
    const TensorType& usual = at_default.at(name);
    outputs.push_back(make_binding(name, usual.type, in_general.at(name).shape, usual.shape));
  }
}

}  // namespace ingot
