#include "import/caffe/emitter.h"

#include <algorithm>
#include <numeric>

#include "core/limits.h"
#include "core/shape.h"
#include "core/types.h"
#include "ops/onnx_types.h"

namespace ingot::caffe {
namespace {

/// Older files pad every shape to four sizes: matrices with leading ones, and vectors on either
/// side.
bool is_stored_form_of(Shape stored, Shape wanted) {
  const bool is_vector = wanted.size() <= 1;
  for (Shape* shape : {&stored, &wanted}) {
    if (is_vector) std::erase(*shape, 1);
    while (!shape->empty() && shape->front() == 1) shape->erase(shape->begin());
  }
  return stored == wanted;
}

}  // namespace

Emitter::Emitter(Graph& graph, NameSource& names, const CaffeSource& source, const Layer& layer,
                 const std::vector<Tensor>* stored)
    : graph_(graph),
      names_(names),
      source_(source),
      layer_(layer),
      stored_(stored),
      first_node_(graph.nodes.size()) {}

Node& Emitter::append(const std::string& op, const Values& inputs, Attributes attributes,
                      size_t output_count) {
  Node node{{op, layer_.name(), {}, {}, std::move(attributes)}};
  for (const Value& input : inputs) node.inputs.push_back(input.name);
  while (node.outputs.size() < output_count)
    node.outputs.push_back(names_.fresh(layer_.name() + "/" + op));
  return graph_.nodes.emplace_back(std::move(node));
}

Values Emitter::add_many(const std::string& op, const Values& inputs, Attributes attributes,
                         size_t output_count) {
  const Node& node = append(op, inputs, std::move(attributes), output_count);
  std::vector<Operand> outputs =
      infer_outputs(node, std::vector<Operand>(inputs.begin(), inputs.end()));

  // Arithmetic on sizes is carried out, as later shapes depend on it.
  const auto is_known_sizes = [](const Value& x) { return x.value && x.type == DataType::int64; };
  if (std::ranges::all_of(inputs, is_known_sizes) && outputs[0].type == DataType::int64) {
    std::vector<Tensor> values;
    for (const Value& input : inputs) values.push_back(input.value);
    outputs[0].value = evaluate(node, values)[0];
  }
  Values results;
  for (size_t i = 0; i < output_count; ++i)
    results.push_back({outputs[i], node.outputs[i], inputs[0].moments});
  return results;
}

Value Emitter::add(const std::string& op, const Values& inputs, Attributes attributes) {
  return add_many(op, inputs, std::move(attributes), 1)[0];
}

Value Emitter::add_selection(const std::string& op, const Values& inputs, Attributes attributes) {
  return {{{inputs[0].type, inputs[0].shape}},
          append(op, inputs, std::move(attributes), 1).outputs[0]};
}

Values Emitter::add_claimed(const Values& inputs) {
  std::vector<Shape> input_shapes;
  for (const Value& input : inputs) input_shapes.push_back(input.shape);
  ingot::Layer claimed{.name = layer_.name()};
  const std::vector<Shape> shapes =
      source_.define(claimed, input_shapes, stored_ ? *stored_ : std::vector<Tensor>());
  parameters_taken_ = stored_count();
  const Node& node = append(claimed.op, inputs, claimed.attributes, shapes.size());
  Values results;
  for (size_t i = 0; i < shapes.size(); ++i)
    results.push_back({{{DataType::float32, shapes[i]}}, node.outputs[i], inputs[0].moments});
  return results;
}

Value Emitter::input(const Shape& shape) {
  graph_.inputs.push_back({names_.fresh(layer_.name() + "/input")});
  return {{{DataType::float32, shape}}, graph_.inputs.back().name};
}

void Emitter::set_outputs(const Values& outputs) {
  for (const Value& output : outputs) graph_.outputs.push_back(output.name);
}

Values Emitter::add_with_bodies(const std::string& op, const Values& inputs, Attributes attributes,
                                const std::map<std::string, Graph>& bodies, Values like) {
  Node& node = append(op, inputs, std::move(attributes), like.size());
  for (const auto& [role, body] : bodies) node.bodies[role] = std::make_shared<Graph>(body);
  for (size_t i = 0; i < like.size(); ++i) like[i].name = node.outputs[i];
  return like;
}

Value Emitter::constant(const Tensor& tensor) {
  const std::string name = names_.fresh(layer_.name() + "/constant");
  graph_.constants.emplace(name, tensor);
  return {{{tensor.type(), tensor.shape()}, tensor}, name};
}

Value Emitter::scalar(double value) { return constant(make_scalar(static_cast<float>(value))); }

Value Emitter::ints(const Ints& values) { return constant(make_vector(values)); }

Value Emitter::sizes(const Value& x, int64_t first, int64_t last) {
  return add("Shape", {x}, {{"start", first}, {"end", last}});
}

Value Emitter::reshape(const Value& x, const Values& parts) {
  return add("Reshape",
             {x, parts.size() == 1 ? parts[0] : add("Concat", parts, {{"axis", int64_t{0}}})});
}

Value Emitter::extend(const Value& x, int64_t rank) {
  return x.rank() >= rank ? x : add("Unsqueeze", {x, ints(axes_from(x.rank(), rank))});
}

Value Emitter::affine(Value x, double scale, double shift) {
  if (scale != 1) x = add("Mul", {x, scalar(scale)});
  if (shift != 0) x = add("Add", {x, scalar(shift)});
  return x;
}

Value Emitter::to_float(const Value& indices) {
  Value result = add("Cast", {indices}, {{"to", to_onnx_type(DataType::float32)}});
  if (indices.type == DataType::int64) result.exact_indices = indices.name;
  return result;
}

Value Emitter::to_indices(const Value& x) {
  if (!x.exact_indices.empty()) return {{{DataType::int64, x.shape}}, x.exact_indices};
  return add("Cast", {x}, {{"to", to_onnx_type(DataType::int64)}});
}

Tensor Emitter::parameter(const Shape& shape, Moments random) {
  const size_t index = parameters_taken_++;
  if (!stored_) {
    if (!source_.random_weights)
      fail("it has learned parameters; give the caffemodel, or ask for random weights");
    if (element_count(shape) > kMostMadeUpElements)
      fail("its weights are {}, but the limit for random ones is {}", to_string(shape),
           kMostMadeUpElements);
    return random_blob(shape, random, fmt::format("{}/{}", layer_.name(), index));
  }
  if (stored_->empty())
    fail("the caffemodel has no weights under this name; do the two files belong together?");
  if (index >= stored_->size())
    fail("it needs more blobs than the {} in the caffemodel", stored_->size());
  const Tensor& blob = (*stored_)[index];
  if (!is_stored_form_of(blob.shape(), shape))
    fail("its blob {} must be {}, but the caffemodel's is {}", index, to_string(shape),
         to_string(blob.shape()));
  return blob.reshaped(shape);
}

Tensor Emitter::filters(const Shape& shape, const Value& x) {
  // ReLU and max pooling add the same mean to every element. Left in, it swamps the part that
  // depends on the input, and a deep network gives nearly the same logits for all. Taken out
  // entirely, rounding errors grow from layer to layer.
  constexpr double kMeanKept = 0.6;
  const auto fan_in = static_cast<double>(element_count(shape, 1, shape.size()));
  const double kept = x.moments.mean > 0 && fan_in > 1 ? kMeanKept : 1;
  const double mean = kept * x.moments.mean;
  const Tensor weights = parameter(shape, {0, 1 / (fan_in * (mean * mean + x.moments.variance))});
  if (!stored_) scale_row_means(weights, kept);
  return weights;
}

Tensor Emitter::transposed_filters(const Shape& shape, const Value& x, double fan_in) {
  return parameter(shape,
                   {0, 1 / (fan_in * (x.moments.mean * x.moments.mean + x.moments.variance))});
}

void Emitter::finish(Values& tops, const std::vector<std::string>& names) {
  if (stored_ && parameters_taken_ < stored_->size())
    fail("it uses {} blobs, but the caffemodel has {} for it", parameters_taken_, stored_->size());
  for (size_t i = 0; i < tops.size(); ++i) {
    const auto own_nodes = std::span(graph_.nodes).subspan(first_node_);
    const auto makes_top = [&](const Node& node) {
      return std::ranges::count(node.outputs, tops[i].name) > 0;
    };
    if (std::ranges::none_of(own_nodes, makes_top)) {
      graph_.nodes.push_back({{"Identity", layer_.name(), {tops[i].name}, {names[i]}}});
    } else {
      for (Node& node : own_nodes) {
        std::ranges::replace(node.inputs, tops[i].name, names[i]);
        std::ranges::replace(node.outputs, tops[i].name, names[i]);
      }
    }
    tops[i].name = names[i];
  }
}

Ints axes_from(int64_t first, int64_t last) {
  Ints axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int64_t axis_of(const Value& x, int64_t axis) {
  return static_cast<int64_t>(resolve_axis(axis, x.shape.size()));
}

void require_image(const Value& x) {
  if (x.rank() != 4) fail("its bottom must be NxCxHxW, but is {}", to_string(x.shape));
}

}  // namespace ingot::caffe
