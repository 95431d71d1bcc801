#include "ingot/network.h"

#include <algorithm>
#include <set>

#include "core/exhaustion.h"
#include "core/files.h"
#include "core/shape.h"
#include "engine/engine_state.h"
#include "import/caffe/import.h"
#include "import/model_file.h"
#include "import/onnx/import.h"
#include "import/onnx/model_graph.h"
#include "import/onnx/upgrade.h"
#include "plan/plan.h"
#include "shapes/symbolic_walk.h"

namespace ingot {

struct Network::State {
  struct Entry {
    /// Its node; none for an input or a constant.
    std::optional<size_t> maker;
  };

  Graph graph;
  /// Of the model that it was read from.
  std::map<std::string, std::string> metadata;
  std::unordered_map<std::string, Entry> tensors;
  size_t names_made = 0;
  FreeSizes free_sizes;
  /// Has the inputs, the constants, and the outputs of the layers whose types were needed so far.
  SymbolicWalk shapes{free_sizes};

  std::string fresh_name(const std::string& stem) {
    std::string name = stem;
    while (tensors.contains(name)) name = fmt::format("{}#{}", stem, ++names_made);
    return name;
  }

  void define(const std::string& name) {
    const bool is_new = tensors.emplace(name, Entry{}).second;
    if (!is_new) fail("tensor '{}' is defined twice", name);
  }

  void define_input(const GraphInput& input) {
    define(input.name);
    shapes.define_input(input);
  }

  void define_constant(const std::string& name, const Tensor& value) {
    define(name);
    shapes.define_constant(name, value);
  }

  const Entry& find(const std::string& name) const {
    const auto found = tensors.find(name);
    if (found == tensors.end()) fail("there is no tensor '{}'", name);
    return found->second;
  }

  Node& node(size_t index) {
    if (index >= graph.nodes.size())
      fail("there is no layer {}; the network has {}", index, graph.nodes.size());
    return graph.nodes[index];
  }

  void define_outputs(size_t index) {
    for (const std::string& name : graph.nodes[index].outputs)
      if (!name.empty()) tensors[name] = {index};
  }

  void forget_outputs(size_t first) {
    for (size_t i = first; i < graph.nodes.size(); ++i) {
      for (const std::string& name : graph.nodes[i].outputs) {
        tensors.erase(name);
        shapes.forget(name);
      }
    }
  }

  void check_new_outputs(const Layer& layer, const std::vector<std::string>& replaced = {}) const {
    const std::set<std::string_view> freed(replaced.begin(), replaced.end());
    std::set<std::string_view> seen;
    for (const std::string& name : layer.outputs) {
      if (name.empty()) continue;
      const bool is_repeated = !seen.insert(name).second;
      const bool is_taken = tensors.contains(name) && !freed.contains(name);
      if (is_repeated || is_taken) fail("tensor '{}' is defined twice", name);
    }
  }

  void append(Node node) {
    with_error_context(node.title(), [&] {
      for (const std::string& name : tensors_read(node)) find(name);
      check_new_outputs(node);
    });
    graph.nodes.push_back(std::move(node));
    define_outputs(graph.nodes.size() - 1);
  }

  void adopt(Graph imported) {
    graph = std::move(imported);
    for (const GraphInput& input : graph.inputs) define_input(input);
    for (const auto& [name, value] : graph.constants) define_constant(name, value);
    for (size_t i = 0; i < graph.nodes.size(); ++i) define_outputs(i);
  }

  /// The layers that a tensor comes from, back to tensors whose types are known. So asking after
  /// every new layer does not go over the whole network each time, and a faulty layer is an error
  /// only for what depends on it.
  Graph deciding_part(const std::string& tensor) const {
    std::set<size_t> layers;
    std::vector<std::string> wanted = {tensor};
    while (!wanted.empty()) {
      const std::string name = std::move(wanted.back());
      wanted.pop_back();
      if (shapes.tensors().contains(name)) continue;
      const size_t maker = *find(name).maker;
      const bool is_new = layers.insert(maker).second;
      if (is_new) std::ranges::move(tensors_read(graph.nodes[maker]), std::back_inserter(wanted));
    }
    Graph part;
    for (const size_t index : layers) part.nodes.push_back(graph.nodes[index]);
    return part;
  }

  TensorType type_of(const std::string& tensor) {
    const Graph part = deciding_part(tensor);
    check_operators(part);
    for (const Node& node : part.nodes) shapes.walk(node);
    return shapes[tensor].declared_type();
  }
};

Network::Network() : state_(std::make_unique<State>()) {}
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

Network Network::open(const std::filesystem::path& model, const Options& options) {
  const Bytes bytes = read_file(model);
  Network network;
  with_error_context(model.string(), [&] {
    Graph graph = reporting_exhaustion([&] { return import_model(model, bytes.view, options); });
    select_outputs(graph, options.outputs);
    network.state_->adopt(std::move(graph));
    network.state_->metadata = model_metadata(bytes.view);
  });
  return network;
}

Network Network::from_onnx(std::string_view bytes, const std::filesystem::path& folder) {
  if (identify_model(bytes) != ModelFormat::onnx) fail("this is a Caffe model or a plan, not ONNX");
  Network network;
  network.state_->adopt(reporting_exhaustion([&] { return import_onnx(bytes, folder); }));
  network.state_->metadata = model_metadata(bytes);
  return network;
}

Network Network::from_onnx_node(Layer node, const std::vector<TensorType>& inputs) {
  if (inputs.size() != node.inputs.size())
    fail("the node has {} inputs, but {} types were given", node.inputs.size(), inputs.size());
  Graph graph{.outputs = node.outputs};
  for (size_t i = 0; i < inputs.size(); ++i)
    graph.inputs.push_back({node.inputs[i], inputs[i].type, inputs[i].shape});
  node.attributes[std::string(onnx::kOpsetAttribute)] = onnx::kNewestOpset;
  graph.nodes.push_back({std::move(node)});
  NameSource names(graph);
  Graph read = onnx::graph_of_model({std::move(graph), std::move(names)}, {});
  check_operators(read);
  Network network;
  network.state_->adopt(std::move(read));
  return network;
}

Network Network::from_caffe(std::string_view prototxt, std::optional<std::string_view> caffemodel,
                            bool inner_product_4d, const CaffeOverrides& overrides) {
  if (with_error_context("the prototxt", [&] { return identify_model(prototxt); }) !=
      ModelFormat::prototxt)
    fail("what was given as the prototxt is a caffemodel, an ONNX model or a plan");
  if (caffemodel && with_error_context("the caffemodel", [&] {
                      return identify_model(*caffemodel);
                    }) != ModelFormat::caffemodel)
    fail("what was given as the caffemodel is a prototxt, an ONNX model or a plan");
  const CaffeSource source{.prototxt = prototxt,
                           .caffemodel = caffemodel,
                           .random_weights = !caffemodel,
                           .keep_inner_product_4d = inner_product_4d,
                           .claims = overrides.claims,
                           .define = overrides.define};
  Network network;
  network.state_->adopt(reporting_exhaustion([&] { return import_caffe(source); }));
  return network;
}

Network Network::deserialize(std::string_view plan) {
  Plan read = reporting_exhaustion([&] { return read_plan(Bytes::copy_of(plan)); });
  Network network;
  network.state_->adopt(std::move(read.graph));
  network.state_->metadata = std::move(read.metadata);
  return network;
}

std::string Network::serialize() const {
  return reporting_exhaustion(
      [&] { return write_plan({.graph = state_->graph, .metadata = state_->metadata}); });
}

bool Network::supports(const std::string& op) { return is_known_operator(op); }

std::string Network::add_input(Input input) {
  if (input.name.empty()) input.name = state_->fresh_name("input");
  if (std::ranges::any_of(input.shape, [](int64_t size) { return size < kFree; }))
    fail("input '{}' is {}, but a size must be free or at least 0", input.name,
         to_string(input.shape));
  if (!input.default_shape.empty() && input.default_shape.size() != input.shape.size())
    fail("input '{}' is {}, but its default is {}", input.name, to_string(input.shape),
         to_string(input.default_shape));
  const GraphInput added{input.name, input.type, input.shape, input.default_shape};
  state_->define_input(added);
  state_->graph.inputs.push_back(added);
  return input.name;
}

std::string Network::add_constant(const Tensor& value, const std::string& name) {
  std::string chosen = name.empty() ? state_->fresh_name("constant") : name;
  if (!value) fail("constant '{}' has no tensor", chosen);
  state_->define_constant(chosen, value);
  state_->graph.constants[chosen] = value;
  return chosen;
}

std::string Network::add(const std::string& op, std::vector<std::string> inputs,
                         Attributes attributes) {
  std::string output = state_->fresh_name(op);
  add_layer({op, output, std::move(inputs), {output}, std::move(attributes)});
  return output;
}

void Network::add_layer(Layer layer) { state_->append({std::move(layer)}); }

void Network::add_layer(Layer layer, const Network& source, size_t index) {
  state_->append({std::move(layer), source.state_->node(index).bodies});
}

void Network::add_layer(Layer layer, const std::map<std::string, const Network*>& subgraphs) {
  Node node{std::move(layer)};
  for (const auto& [attribute, subgraph] : subgraphs) {
    Graph body = subgraph->state_->graph;
    std::erase_if(body.inputs,
                  [&](const GraphInput& input) { return state_->tensors.contains(input.name); });
    node.bodies[attribute] = std::make_shared<const Graph>(std::move(body));
  }
  state_->append(std::move(node));
}

void Network::set_layer(size_t index, Layer layer) {
  Node& node = state_->node(index);
  for (const std::string& name : layer.inputs)
    if (!name.empty() && state_->find(name).maker >= index)
      fail("'{}' is not made before layer {}", name, index);
  state_->check_new_outputs(layer, node.outputs);
  state_->forget_outputs(index);
  static_cast<Layer&>(node) = std::move(layer);
  for (size_t i = index; i < layer_count(); ++i) state_->define_outputs(i);
}

void Network::truncate(size_t count) {
  state_->forget_outputs(count);
  state_->graph.nodes.resize(std::min(count, layer_count()));
}

void Network::set_outputs(std::vector<std::string> tensors) {
  std::set<std::string_view> seen;
  for (const std::string& name : tensors) {
    state_->find(name);
    const bool is_new = seen.insert(name).second;
    if (!is_new) fail("output '{}' is named twice", name);
  }
  state_->graph.outputs = std::move(tensors);
}

std::vector<Network::Input> Network::inputs() const {
  std::vector<Input> inputs;
  for (const GraphInput& input : state_->graph.inputs)
    inputs.push_back({input.name, input.type, input.shape, input.default_shape});
  return inputs;
}

const std::vector<std::string>& Network::outputs() const { return state_->graph.outputs; }

const Tensors& Network::constants() const { return state_->graph.constants; }

size_t Network::layer_count() const { return state_->graph.nodes.size(); }

const Layer& Network::layer(size_t index) const { return state_->node(index); }

TensorType Network::type_of(const std::string& tensor) const { return state_->type_of(tensor); }

Engine Engine::build(const Network& network, const Options& options) {
  Options with_metadata = options;
  const auto& metadata = network.state_->metadata;
  with_metadata.metadata.insert(metadata.begin(), metadata.end());  // the options' entries stay
  return State::build(network.state_->graph, with_metadata);
}

}  // namespace ingot
