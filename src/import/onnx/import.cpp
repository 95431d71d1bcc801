#include "import/onnx/import.h"

#include <array>
#include <set>

#include "core/limits.h"
#include "core/types.h"
#include "import/onnx/model_graph.h"
#include "import/onnx/order.h"
#include "import/onnx/parse.h"
#include "import/onnx/tensors.h"
#include "import/onnx/upgrade.h"
#include "ingot/log.h"
#include "ops/evaluate.h"
#include "ops/onnx_types.h"
#include "ops/refusal.h"

namespace ingot {
namespace onnx {
namespace {

template <class T>
using List = google::protobuf::RepeatedPtrField<T>;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// An operator of another domain carries it in its name, so that it is never taken for a built-in
/// one.
std::string operator_name(const NodeProto& node) {
  // ONNX Runtime's tools write these, with the standard meaning.
  static const std::set<std::string> kAliases = {"DequantizeLinear", "GatherND",       "Gelu",
                                                 "GridSample",       "QuantizeLinear", "Trilu"};
  const bool is_alias = node.domain() == "com.microsoft" && kAliases.contains(node.op_type());
  return is_standard(node.domain()) || is_alias ? node.op_type()
                                                : node.domain() + "." + node.op_type();
}

int64_t standard_opset(const List<OpsetProto>& opsets, int64_t fallback) {
  for (const OpsetProto& opset : opsets)
    if (is_standard(opset.domain())) return opset.version();
  return fallback;
}

/// An optional input is one that must be given.
const ValueInfoProto::Type& type_of_value(const ValueInfoProto& value) {
  return value.type().has_optional_type() ? value.type().optional_type().elem_type() : value.type();
}

Shape declared_shape(const ValueInfoProto& value, int64_t unknown) {
  Shape shape;
  for (const auto& size : type_of_value(value).tensor_type().shape().dim())
    shape.push_back(size.has_dim_value() && size.dim_value() >= 0 ? size.dim_value() : unknown);
  return shape;
}

/// The input of a body may lack a type, as the node gives it one.
GraphInput read_input(const ValueInfoProto& value, bool is_of_body) {
  const auto& tensor = type_of_value(value).tensor_type();
  if (is_of_body && tensor.elem_type() == 0) return {};
  if (value.has_type() && !type_of_value(value).has_tensor_type())
    fail("it is not a tensor; a sequence or a map cannot be an input");
  return {"", from_onnx_type(tensor.elem_type()), declared_shape(value, kFree)};
}

/// A loop that never runs takes the types of its stacked outputs from the file: see the operator.
Shape declared_output_types(const GraphProto& body) {
  Shape words;
  for (const ValueInfoProto& output : body.output()) {
    const Shape shape = declared_shape(output, 0);
    words.insert(words.end(), {output.type().tensor_type().elem_type(), std::ssize(shape)});
    words.insert(words.end(), shape.begin(), shape.end());
  }
  return words;
}

Tensor constant_value(const Node& node) {
  if (node.attributes.size() != 1 || node.outputs.size() != 1)
    fail("it must have one attribute and one output");
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* number = std::get_if<float>(&value)) return make_scalar(*number);
  if (const auto* number = std::get_if<int64_t>(&value)) return make_scalar(*number);
  if (const auto* numbers = std::get_if<std::vector<float>>(&value)) return make_vector(*numbers);
  if (const auto* numbers = std::get_if<std::vector<int64_t>>(&value)) return make_vector(*numbers);
  fail("element type string is not supported");
}

constexpr int kStringType = 8;

/// A classifier may hold its labels so, for an output that can be left out.
Node refusal_of_text(const std::string& tensor) {
  const std::string reason =
      fmt::format("tensor '{}': element type string is not supported", tensor);
  return {{std::string(kRefusal), "", {}, {tensor}, {{"reason", reason}}}};
}

/// The model's own graph, or one call of a function.
struct Scope {
  struct Argument {
    const AttributeProto* value;
    Scope* scope;
  };

  int64_t opset = kNewestOpset;
  /// Goes before the names of a function's nodes and tensors. Empty for the model's graph, whose
  /// names are kept.
  std::string prefix;
  std::map<std::string, std::string> names;
  std::map<std::string, Argument> attributes;
};

/// A graph whose nodes are still in the file's order.
struct Draft {
  Graph graph;
  std::vector<Node> nodes;

  void add_node(Node node, int64_t opset) {
    node.attributes[std::string(kOpsetAttribute)] = opset;
    nodes.push_back(std::move(node));
  }

  void add_constant(const std::string& name, const Tensor& value) {
    if (!graph.constants.emplace(name, value).second) fail("tensor '{}' is defined twice", name);
  }
};

class Importer {
 public:
  Importer(ModelProto& model, const std::filesystem::path& folder)
      : model_(model), folder_(folder) {
    for (const FunctionProto& function : model.functions())
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
    reserve_names(model.graph());
  }

  OriginalModel read_model() {
    Scope scope{standard_opset(model_.opset_import(), kNewestOpset)};
    if (scope.opset > kNewestOpset)
      log(Severity::warning,
          fmt::format("the model's opset {} is read as {}, the newest that this Ingot knows",
                      scope.opset, kNewestOpset));
    Graph graph = read_graph(model_.graph(), scope, 0);
    return {std::move(graph), std::move(names_), model_.producer_name(), inputs_without_rank_};
  }

 private:
  void reserve_names(const GraphProto& graph) {
    for (const ValueInfoProto& input : graph.input()) names_.fresh(input.name());
    for (const TensorProto& tensor : graph.initializer()) names_.fresh(tensor.name());
    for (const SparseTensorProto& tensor : graph.sparse_initializer())
      names_.fresh(tensor.values().name());
    for (const NodeProto& node : graph.node()) {
      for (const std::string& name : node.output()) names_.fresh(name);
      for (const AttributeProto& attribute : node.attribute())
        if (attribute.has_g()) reserve_names(attribute.g());
    }
  }

  std::string resolve(const std::string& name, Scope& scope) {
    if (name.empty() || scope.prefix.empty()) return name;
    const auto [entry, is_new] = scope.names.try_emplace(name);
    if (is_new) entry->second = names_.fresh(scope.prefix + name);
    return entry->second;
  }

  Graph read_graph(const GraphProto& proto, Scope& scope, int depth) {
    Draft draft;
    Graph& graph = draft.graph;
    const auto add_initializer = [&](const std::string& name, const auto& tensor) {
      draft.add_constant(resolve(name, scope),
                         with_error_context(fmt::format("tensor '{}'", name),
                                            [&] { return shared_tensor(tensor); }));
    };
    for (const TensorProto& tensor : proto.initializer()) {
      if (tensor.data_type() == kStringType)
        draft.add_node(refusal_of_text(resolve(tensor.name(), scope)), kNewestOpset);
      else
        add_initializer(tensor.name(), tensor);
    }
    for (const SparseTensorProto& tensor : proto.sparse_initializer())
      add_initializer(tensor.values().name(), tensor);
    for (const ValueInfoProto& value : proto.input()) {
      const std::string name = resolve(value.name(), scope);
      if (graph.constant(name)) continue;
      graph.inputs.push_back(with_error_context(fmt::format("input '{}'", name),
                                                [&] { return read_input(value, depth > 0); }));
      graph.inputs.back().name = name;
      if (depth == 0 && !type_of_value(value).tensor_type().has_shape())
        inputs_without_rank_.insert(name);
    }
    for (const ValueInfoProto& value : proto.output())
      graph.outputs.push_back(resolve(value.name(), scope));

    read_nodes(proto.node(), scope, depth, draft);
    for (const size_t i : topological_order(draft.nodes))
      graph.nodes.push_back(std::move(draft.nodes[i]));
    return std::move(graph);
  }

  void read_nodes(const List<NodeProto>& protos, Scope& scope, int depth, Draft& draft) {
    check_nesting(depth);
    for (const NodeProto& proto : protos) {
      check_node_count(++node_count_);
      Node node{{operator_name(proto), proto.name().empty() ? "" : scope.prefix + proto.name()}};
      for (const std::string& name : proto.input()) node.inputs.push_back(resolve(name, scope));
      for (const std::string& name : proto.output()) node.outputs.push_back(resolve(name, scope));

      const auto function = functions_.find({proto.domain(), proto.op_type(), proto.overload()});
      if (function != functions_.end()) {
        Scope call =
            scope_of_call(*function->second, node, attributes_of(proto, scope), scope.opset);
        add_forwarded_outputs(*function->second, node, call, draft);
        read_nodes(function->second->node(), call, depth + 1, draft);
        continue;
      }
      with_error_context(node.title(), [&] {
        for (const auto& [name, argument] : attributes_of(proto, scope))
          read_attribute(name, argument, depth, node);
        if (node.op == "Constant") {
          const Tensor value = constant_value(node);
          return draft.add_constant(node.outputs.front(), value);
        }
        draft.add_node(std::move(node), scope.opset);
      });
    }
  }

  /// A reference to an attribute that the function's caller left out leaves this one out too.
  static std::map<std::string, Scope::Argument> attributes_of(const NodeProto& proto,
                                                              Scope& scope) {
    std::map<std::string, Scope::Argument> arguments;
    for (const AttributeProto& attribute : proto.attribute()) {
      if (attribute.ref_attr_name().empty())
        arguments[attribute.name()] = {&attribute, &scope};
      else if (const auto found = scope.attributes.find(attribute.ref_attr_name());
               found != scope.attributes.end())
        arguments[attribute.name()] = found->second;
    }
    return arguments;
  }

  Scope scope_of_call(const FunctionProto& function, const Node& caller,
                      std::map<std::string, Scope::Argument> attributes, int64_t opset) {
    if (caller.inputs.size() > function.input_size() ||
        caller.outputs.size() > function.output_size())
      fail("{} has more inputs or outputs than its function", caller.title());
    Scope call{standard_opset(function.opset_import(), opset),
               (caller.name.empty() ? function.name() : caller.name) + "/",
               {},
               std::move(attributes)};
    for (const AttributeProto& fallback : function.attribute_proto())
      call.attributes.emplace(fallback.name(), Scope::Argument{&fallback, &defaults_});
    for (int i = 0; i < function.input_size(); ++i)
      call.names[function.input(i)] = caller.has_input(i) ? caller.inputs[i] : "";
    for (int i = 0; i < function.output_size(); ++i)
      if (caller.has_output(i)) call.names.emplace(function.output(i), caller.outputs[i]);
    return call;
  }

  /// For a function that returns one of its inputs, or one tensor twice.
  static void add_forwarded_outputs(const FunctionProto& function, const Node& caller, Scope& call,
                                    Draft& draft) {
    for (int i = 0; i < function.output_size(); ++i) {
      if (!caller.has_output(i) || call.names[function.output(i)] == caller.outputs[i]) continue;
      draft.add_node(
          {{"Identity", caller.name, {call.names[function.output(i)]}, {caller.outputs[i]}}},
          kNewestOpset);
    }
  }

  void read_attribute(const std::string& name, const Scope::Argument& argument, int depth,
                      Node& node) {
    const AttributeProto& proto = *argument.value;
    // What matters about an unknown operator is its name, which `check_operators` reports with the
    // others.
    if (proto.type() == AttributeProto::OTHER && !is_known_operator(node.op)) return;
    if (proto.type() != AttributeProto::GRAPH) {
      node.attributes[name] = with_error_context(fmt::format("attribute '{}'", name),
                                                 [&] { return read_value(proto); });
      return;
    }
    node.bodies[name] = std::make_shared<Graph>(read_graph(proto.g(), *argument.scope, depth + 1));
    if (node.op == "Loop" || node.op == "Scan")
      node.attributes["body_output_types"] = declared_output_types(proto.g());
  }

  /// The calls of a function share its tensors.
  Tensor shared_tensor(const TensorProto& proto) {
    Tensor& tensor = tensors_[&proto];
    // The model is ours to change, and no tensor of it is read again.
    if (!tensor) tensor = take_tensor(const_cast<TensorProto&>(proto), folder_);
    return tensor;
  }

  Tensor shared_tensor(const SparseTensorProto& proto) {
    Tensor& tensor = tensors_[&proto];
    if (!tensor) tensor = read_tensor(proto, folder_);
    return tensor;
  }

  Attribute read_value(const AttributeProto& proto) {
    switch (proto.type()) {
      case AttributeProto::FLOAT: return proto.f();
      case AttributeProto::INT: return proto.i();
      case AttributeProto::STRING: return proto.s();
      case AttributeProto::TENSOR: return shared_tensor(proto.t());
      case AttributeProto::SPARSE_TENSOR: return shared_tensor(proto.sparse_tensor());
      case AttributeProto::FLOATS:
        return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case AttributeProto::INTS:
        return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case AttributeProto::STRINGS:
        return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      default: fail("its type is not supported");
    }
  }

  ModelProto& model_;
  const std::filesystem::path& folder_;
  /// By domain, name and overload.
  std::map<std::array<std::string, 3>, const FunctionProto*> functions_;
  /// What the default values of functions' attributes are read in.
  Scope defaults_;
  NameSource names_;
  std::set<std::string> inputs_without_rank_;
  std::map<const void*, Tensor> tensors_;
  size_t node_count_ = 0;
};

}  // namespace
}  // namespace onnx

Graph import_onnx(std::string_view bytes, const std::filesystem::path& folder,
                  const Shapes& shapes) {
  onnx::ModelProto model = onnx::parse_model(bytes);
  Graph graph = onnx::graph_of_model(onnx::Importer(model, folder).read_model(), shapes);
  check_structure(graph);
  return graph;
}

}  // namespace ingot
