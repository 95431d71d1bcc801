#include "engine/random_graph.h"

#include <numeric>

#include "ops/arrays.h"
#include "ops/onnx_types.h"
#include "support/graph_builder.h"

namespace ingot::test {
namespace {

using Name = std::string;

Tensor input_value(const GraphInput& input, const Shape& shape) {
  const unsigned seed = std::accumulate(input.name.begin(), input.name.end(), 0u);
  return random_tensor(shape, seed, input.type == DataType::float32 ? 1 : 3).cast(input.type);
}

/// Each move proposes a few nodes on top of a tensor. They are run at once, and taken back if they
/// do not fit it.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  Graph generate() {
    const Shape image = {between(1, 3), channels(), between(1, 12), between(1, 12)};
    const Shape shape = chance(70) ? image : ops::tail(image, between(0, 3));
    for (int64_t i = between(1, 2); i > 0; --i) pool_.push_back(input(shape, DataType::float32));
    const size_t inputs = pool_.size(), wanted = inputs + between(1, 12);
    while (pool_.size() < wanted) try_move();

    graph_.outputs = {pool_.back()};
    for (size_t i = 0; i + 1 < pool_.size(); ++i)
      if (chance(i < inputs ? 2 : 12)) graph_.outputs.push_back(pool_[i]);
    const int64_t free_axes = one_of<int64_t>({0, 1, 1, 4});
    for (GraphInput& input : graph_.inputs)
      for (int64_t axis = 0; axis < std::min(free_axes, std::ssize(input.shape)); ++axis)
        if (axis != 1) input.shape[axis] = kFree;
    return graph_;
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int percent) { return between(1, 100) <= percent; }
  template <class T = const char*>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  int64_t channels() { return one_of<int64_t>({1, 2, 3, 4, 6, 8, 8, 16, 17, 24, 32}); }
  Ints several(int64_t count, int64_t low, int64_t high) {
    Ints values(count);
    for (int64_t& value : values) value = between(low, high);
    return values;
  }
  Ints shuffled_axes(const Name& x) {
    Ints axes(rank(x));
    std::iota(axes.begin(), axes.end(), 0);
    for (int64_t i = 1; i < rank(x); ++i) std::swap(axes[i], axes[between(0, i)]);
    return axes;
  }

  Shape shape(const Name& x) const { return values_.at(x).shape(); }
  int64_t rank(const Name& x) const { return std::ssize(shape(x)); }
  void require_rank(const Name& x, int64_t least) const {
    if (rank(x) < least) fail("too few axes");
  }
  int64_t axis_of(const Name& x) {
    require_rank(x, 1);
    return between(0, rank(x) - 1);
  }

  Name named(const Name& stem, const Tensor& value) {
    return values_.emplace(names_.fresh(stem), value).first->first;
  }
  Name input(const Shape& shape, DataType type) {
    GraphInput input{names_.fresh("x"), type, shape, shape};
    values_[input.name] = input_value(input, shape);
    return graph_.inputs.emplace_back(input).name;
  }
  Name constant(const Tensor& value) {
    return graph_.constants.emplace(named("c", value), value).first->first;
  }
  Name ints(const Ints& values) { return constant(make_vector(values)); }
  Name scalar(float value) { return constant(make_scalar(value)); }
  Name weights(const Shape& shape, int64_t fan_in = 1) {
    return constant(random_tensor(shape, random_(), 1 / std::sqrt(static_cast<float>(fan_in))));
  }
  Name add(const std::string& op, const std::vector<Name>& inputs,
           const Attributes& attributes = {}, size_t outputs = 1) {
    Node node{{op, "", inputs, {}, attributes}};
    while (node.outputs.size() < outputs) node.outputs.push_back(names_.fresh(op));
    std::vector<Tensor> arguments;
    for (const Name& name : inputs) arguments.push_back(name.empty() ? Tensor() : values_.at(name));
    const std::vector<Tensor> results = evaluate(node, arguments);
    for (size_t i = 0; i < outputs; ++i) values_[node.outputs[i]] = results[i];
    return one_of(graph_.nodes.emplace_back(node).outputs);
  }

  void try_move() {
    using Move = Name (Generator::*)(const Name&);
    const Move move = one_of<Move>(
        {&Generator::activate, &Generator::activate, &Generator::combine, &Generator::combine,
         &Generator::combine, &Generator::convolve, &Generator::convolve, &Generator::pool,
         &Generator::multiply, &Generator::normalize, &Generator::reduce, &Generator::transpose,
         &Generator::reshape, &Generator::cut, &Generator::join, &Generator::resample,
         &Generator::attend, &Generator::spell_out, &Generator::use_integers});
    const Graph before = graph_;
    try {
      const Name y = (this->*move)(chance(65) ? pool_.back() : one_of(pool_));
      const std::vector<float> values = to_vector<float>(values_.at(y));
      if (values.size() > 40'000 || (values.empty() && chance(90))) fail("too large or too small");
      if (!std::ranges::all_of(values, [](float value) { return std::abs(value) < 30; }))
        fail("out of range");
      pool_.push_back(y);
    } catch (const Error&) {
      graph_ = before;
    }
  }

  Name activate(const Name& x) {
    if (chance(5)) return add("Celu", {x}, {{"alpha", one_of<float>({2, -4})}});
    if (chance(15)) return add("Clip", {x, chance(80) ? scalar(-0.5f) : "", scalar(1.5f)});
    return add(one_of({"Relu", "Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish",
                       "HardSigmoid", "Gelu", "Elu", "Softplus", "Abs", "Neg", "Erf", "Sin", "Atan",
                       "Identity", "Dropout"}),
               {x});
  }

  /// An earlier tensor or a constant that broadcasts to `x`.
  Name partner(const Name& x) {
    std::vector<Name> alike = pool_;
    std::erase_if(alike, [&](const Name& other) { return other == x || shape(other) != shape(x); });
    if (!alike.empty() && chance(60)) return one_of(alike);
    if (chance(30)) return one_of(pool_);
    Shape sizes = ops::tail(shape(x), between(0, rank(x)));
    const bool is_per_channel = chance(50);
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
      if (is_per_channel ? axis + rank(x) - std::ssize(sizes) != 1 : chance(50)) sizes[axis] = 1;
    return weights(sizes);
  }

  Name combine(const Name& x) {
    const Name other = partner(x);
    if (chance(8)) return add("Where", {add("Less", {x, other}), other, x});
    if (chance(8)) return add("Div", {x, add("Add", {add("Abs", {other}), scalar(1)})});
    const char* op =
        one_of({"Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "PRelu", "Sum"});
    return chance(70) ? add(op, {x, other}) : add(op, {other, x});
  }

  Attributes window(const Shape& size) {
    const int64_t axes = std::ssize(size);
    Attributes attributes = {{"kernel_shape", size}, {"strides", several(axes, 1, between(1, 2))}};
    Ints pads = ops::joined(size, size);
    const bool keeps_size = chance(50);
    for (int64_t& pad : pads) pad = keeps_size ? pad / 2 : between(0, pad - 1);
    attributes["pads"] = pads;
    return attributes;
  }

  Name convolve(const Name& x) {
    require_rank(x, 3);
    const int64_t inputs = shape(x)[1],
                  groups = one_of<int64_t>({1, 1, 1, 2, std::max<int64_t>(inputs, 1)});
    const int64_t outputs =
        chance(40) ? inputs : groups * (groups > 2 ? between(1, 2) : channels());
    const Shape size =
        chance(70) ? Shape(rank(x) - 2, one_of<int64_t>({1, 3})) : several(rank(x) - 2, 1, 4);
    Attributes attributes = window(size);
    attributes["group"] = groups;
    if (chance(15)) attributes["dilations"] = several(rank(x) - 2, 1, 2);
    const bool spreads = chance(15);
    const Shape filters = ops::joined(
        spreads ? Shape{inputs, outputs / groups} : Shape{outputs, inputs / groups}, size);
    const Name w = weights(filters, 1 + inputs / groups * element_count(size));
    return add(spreads ? "ConvTranspose" : "Conv", {x, w, chance(70) ? weights({outputs}) : ""},
               attributes);
  }

  Name pool(const Name& x) {
    require_rank(x, 3);
    if (chance(25)) return add(one_of({"GlobalAveragePool", "GlobalMaxPool"}), {x});
    Attributes attributes = window(several(rank(x) - 2, 1, 3));
    attributes["ceil_mode"] = between(0, 1);
    if (chance(50)) return add("MaxPool", {x}, attributes);
    attributes["count_include_pad"] = between(0, 1);
    return add("AveragePool", {x}, attributes);
  }

  Name swap_last_axes(const Name& x) {
    require_rank(x, 2);
    Ints order(rank(x));
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.end()[-1], order.end()[-2]);
    return add("Transpose", {x}, {{"perm", order}});
  }

  Name multiply(const Name& x) {
    require_rank(x, 2);
    const int64_t depth = shape(x).back(), rows = shape(x).end()[-2], outputs = channels();
    if (chance(20)) return add("MatMul", {x, swap_last_axes(add("Tanh", {partner(x)}))});
    if (chance(25)) {
      const char* equation =
          one_of({"...ik,...jk->...ji", "...ij,...ij->...i", "a...b,a...c->cab", "...ij,...kj"});
      return add("Einsum", {x, add("Tanh", {partner(x)})}, {{"equation", equation}});
    }
    if (chance(15)) return add("MatMul", {weights({outputs, rows}, rows + 1), x});
    if (chance(60)) return add("MatMul", {x, weights({depth, outputs}, depth + 1)});
    const Name matrix = add("Flatten", {x});
    const int64_t features = shape(matrix)[1], flips = between(0, 1);
    const Name w =
        weights(flips ? Shape{outputs, features} : Shape{features, outputs}, features + 1);
    return add("Gemm", {matrix, w, weights({outputs})},
               {{"transB", flips}, {"alpha", one_of<float>({1, 0.5})}});
  }

  Name normalize(const Name& x) {
    require_rank(x, 2);
    const Shape each = {shape(x)[1]};
    // A small epsilon would magnify the rounding errors of values that are all but equal.
    Attributes attributes = {{"epsilon", 0.1f}};
    switch (between(0, 6)) {
      case 0: return add(one_of({"Softmax", "LogSoftmax"}), {x}, {{"axis", axis_of(x)}});
      case 1: return add("LRN", {x}, {{"size", between(1, 5)}, {"alpha", 0.3f}});
      case 2: return add("InstanceNormalization", {x, weights(each), weights(each)}, attributes);
      case 3:
        attributes["num_groups"] = between(1, 4);
        return add("GroupNormalization", {x, weights(each), weights(each)}, attributes);
      case 4: {
        const int64_t axis = axis_of(x);
        attributes["axis"] = axis;
        return add(one_of({"LayerNormalization", "RMSNormalization"}),
                   {x, weights(ops::tail(shape(x), axis))}, attributes);
      }
      default:
        return add("BatchNormalization",
                   {x, weights(each), weights(each), weights(each), add("Abs", {weights(each)})},
                   attributes);
    }
  }

  Name reduce(const Name& x) {
    const Name axes = ints(ops::head(shuffled_axes(x), std::min(between(1, 2), rank(x))));
    return add(one_of({"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2"}), {x, axes},
               {{"keepdims", between(0, 1)}});
  }

  Name transpose(const Name& x) {
    if (chance(15)) return add("SpaceToDepth", {x}, {{"blocksize", int64_t{2}}});
    if (chance(25))
      return add("DepthToSpace", {x},
                 {{"blocksize", int64_t{2}}, {"mode", one_of({"DCR", "CRD"})}});
    const Ints order =
        rank(x) == 4 && chance(50) ? one_of<Ints>({{0, 2, 3, 1}, {0, 3, 1, 2}}) : shuffled_axes(x);
    return add("Transpose", {x}, {{"perm", order}});
  }

  Name reshape(const Name& x) {
    if (chance(15)) return add("Unsqueeze", {x, ints({between(0, rank(x))})});
    if (chance(15)) return add("Squeeze", {x, ints({axis_of(x)})});
    if (chance(20)) return add("Reshape", {x, add("Shape", {one_of(pool_)})});
    const int64_t axis = axis_of(x), taken = std::min(between(1, 2), rank(x) - axis);
    const Shape parts = one_of<Shape>({{-1}, {2, -1}, {-1, 2}, {-1, 3}});
    return add("Reshape", {x, ints(ops::joined(ops::joined(Shape(axis, 0), parts),
                                               ops::tail(shape(x), axis + taken)))});
  }

  Name cut(const Name& x) {
    const int64_t axis = axis_of(x), size = shape(x)[axis];
    if (chance(30)) return add("Split", {x}, {{"axis", axis}}, between(1, 3));
    if (chance(15)) {
      const int64_t count = between(1, 4), depth = between(1, 2);
      return add("GatherND",
                 {x, constant(make_tensor({count, depth}, several(count * depth, -2, 1)))});
    }
    if (chance(30)) {
      const Shape sizes = several(between(0, 2), 1, 3);
      return add("Gather",
                 {x, constant(make_tensor(sizes, several(element_count(sizes), -size, size)))},
                 {{"axis", axis}});
    }
    const int64_t step = one_of<int64_t>({1, 1, 2, -1, -2}), start = between(0, size / 2),
                  end = between(size / 2, size + 1);
    return add("Slice", {x, ints({step > 0 ? start : end}), ints({step > 0 ? end : start}),
                         ints({axis}), ints({step})});
  }

  Name join(const Name& x) {
    std::vector<Name> parts = {x};
    for (int64_t i = between(0, 2); i > 0; --i)
      parts.insert(parts.begin() + between(0, 1), chance(40)   ? one_of(pool_)
                                                  : chance(50) ? activate(x)
                                                               : convolve(x));
    return add("Concat", parts, {{"axis", chance(60) ? 1 : axis_of(x)}});
  }

  Name resample(const Name& x) {
    if (chance(15)) return add("Tile", {x, ints(several(rank(x), 1, 2))});
    if (chance(15)) return add("Expand", {x, add("Shape", {one_of(pool_)})});
    const Ints axes = rank(x) == 4 && chance(70) ? Ints{2, 3} : Ints{axis_of(x)};
    if (chance(50))
      return add("Pad",
                 {x, ints(several(2 * std::ssize(axes), chance(20) ? -1 : 0, 2)),
                  chance(30) ? scalar(1) : "", ints(axes)},
                 {{"mode", one_of({"constant", "constant", "reflect", "edge"})}});
    const Name scales =
        constant(make_vector(std::vector(axes.size(), one_of<float>({0.5, 1.5, 2}))));
    return add("Resize", {x, "", scales},
               {{"axes", axes},
                {"mode", one_of({"nearest", "linear", "cubic"})},
                {"coordinate_transformation_mode",
                 one_of({"half_pixel", "asymmetric", "align_corners"})}});
  }

  Name attend(const Name& x) {
    const Name queries = add("Tanh", {x}), keys = chance(50) ? x : partner(x),
               values = chance(50) ? x : partner(x);
    if (rank(x) >= 3 && chance(40)) {
      const int64_t heads = between(1, 2), length = shape(x).end()[-2];
      const Name mask = chance(50) ? weights({one_of<int64_t>({1, length}), length}) : "";
      return add("Attention", {queries, keys, values, mask},
                 {{"is_causal", between(0, 1)}, {"q_num_heads", heads}, {"kv_num_heads", heads}});
    }
    Name scores = add("MatMul", {queries, swap_last_axes(keys)});
    if (chance(70))
      scores = chance(50) ? add("Div", {scores, scalar(4)}) : add("Mul", {scores, scalar(0.25f)});
    if (chance(50)) scores = add("Add", {scores, partner(scores)});
    return add("MatMul", {add("Softmax", {scores}), values});
  }

  /// GELU, SiLU or a layer norm as exporters write them. Other nodes may read what is in between.
  Name spell_out(const Name& x) {
    if (chance(30)) return add("Mul", {x, add("Sigmoid", {x})});
    if (chance(40)) {
      const Name erf =
          add("Erf", {add("Div", {x, scalar(one_of<float>({1.4142135f, 1.4142135f, 2}))})});
      return add("Mul", {add("Mul", {x, add("Add", {erf, scalar(1)})}), scalar(0.5f)});
    }
    const Name axes = ints({chance(70) ? -1 : axis_of(x)}),
               centred = add("Sub", {x, add("ReduceMean", {x, axes})});
    const Name variance = add("ReduceMean", {add("Pow", {centred, scalar(2)}), axes});
    const Name y = add("Div", {centred, add("Sqrt", {add("Add", {variance, scalar(0.1f)})})});
    return chance(30) ? add("Add", {y, centred})
                      : add("Add", {add("Mul", {y, partner(y)}), partner(y)});
  }

  /// Masks, indices and shapes that come from an integer input, where nothing is rounded.
  Name use_integers(const Name& x) {
    const int64_t axis = axis_of(x);
    const DataType type = one_of<DataType>({DataType::int64, DataType::int32});
    const auto integer = [&](int64_t value) { return constant(make_scalar(value).cast(type)); };
    const Name k = input(ops::tail(shape(x), axis), type);
    const Name mask =
        add("Greater", {add(one_of({"Add", "Mul", "Div"}), {k, integer(2)}), integer(0)});
    switch (between(0, 3)) {
      case 0: return add("Where", {mask, x, partner(x)});
      case 1:
        return add("Mul", {x, add("Cast", {mask}, {{"to", to_onnx_type(DataType::float32)}})});
      case 2: return add("Compress", {x, add("Reshape", {mask, ints({-1})})}, {{"axis", axis}});
      default:
        return add("Gather", {x, add("Clip", {k, integer(-1), integer(shape(x)[axis] - 1)})},
                   {{"axis", axis}});
    }
  }

  std::mt19937 random_;
  Graph graph_;
  NameSource names_;
  Tensors values_;
  /// The real tensors that moves build on.
  std::vector<Name> pool_;
};

std::string to_text(const Attribute& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  if (const auto* number = std::get_if<float>(&value)) return fmt::format("{}", *number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  std::string list;
  for (const int64_t number : std::get<Ints>(value))
    list += fmt::format("{}{}", list.empty() ? "" : ",", number);
  return list;
}

}  // namespace

Graph random_graph(unsigned seed) { return Generator(seed).generate(); }

Tensors random_inputs(const Graph& graph, int64_t growth) {
  Tensors tensors;
  for (const GraphInput& input : graph.inputs) {
    Shape shape = input.default_shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (input.shape[axis] == kFree) shape[axis] += growth;
    tensors[input.name] = input_value(input, shape);
  }
  return tensors;
}

double error_of(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type() || got.shape() != expected.shape()) return INFINITY;
  const std::vector<double> a = to_vector<double>(got), b = to_vector<double>(expected);
  double error = 0, norm = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    error += (a[i] - b[i]) * (a[i] - b[i]);
    norm += b[i] * b[i];
  }
  return error == 0 ? 0 : std::sqrt(error / std::max(norm, static_cast<double>(a.size())));
}

std::string listing(const Graph& graph) {
  std::string text;
  for (const GraphInput& input : graph.inputs)
    text += fmt::format("{}: {} as {}\n", input.name, to_string(input.shape),
                        to_string(input.default_shape));
  for (const Node& node : graph.nodes) {
    text += fmt::format("{} =", quoted_list(node.outputs));
    for (const Name& name : node.inputs) {
      const Tensor* constant = graph.constant(name);
      if (!constant)
        text += fmt::format(" '{}'", name);
      else
        text += is_floating(constant->type()) ? " <" + to_string(constant->shape()) + ">"
                                              : " [" + to_text(to_vector<int64_t>(*constant)) + "]";
    }
    for (const auto& [name, value] : node.attributes)
      text += fmt::format(" {}={}", name, to_text(value));
    text += "\n";
  }
  return text + "outputs: " + quoted_list(graph.outputs);
}

}  // namespace ingot::test
