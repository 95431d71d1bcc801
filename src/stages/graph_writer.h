#pragma once

#include <utility>

#include "core/types.h"
#include "graph/graph.h"

namespace ingot {

/// Builds a graph that has the inputs and constants of another, and nodes of its own.
class GraphWriter {
 public:
  explicit GraphWriter(const Graph& original)
      : graph_{original.inputs, original.outputs, {}, original.constants}, names_(original) {}

  /// The nodes that `add` makes from now on belong to this layer.
  void begin_layer(const std::string& layer) { layer_ = layer; }
  std::string fresh_name(const std::string& role) { return names_.fresh(layer_ + "/" + role); }

  void append(Node node) { graph_.nodes.push_back(std::move(node)); }
  /// Gives the output, which has a new name unless it is given one.
  std::string add(const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {}, std::string output = "") {
    if (output.empty()) output = fresh_name(op);
    append({{op, layer_, std::move(inputs), {output}, std::move(attributes)}});
    return output;
  }

  std::string constant(const Tensor& value, std::string name = "") {
    if (name.empty()) name = fresh_name("constant");
    graph_.constants.emplace(name, value);
    return name;
  }
  std::string integers(const std::vector<int64_t>& values) { return constant(make_vector(values)); }

  /// The sizes of the axes in [first, last).
  std::string sizes(const std::string& tensor, int64_t first, int64_t last) {
    return add("Shape", {tensor}, {{"start", first}, {"end", last}});
  }
  /// Their product, as a list of one.
  std::string product_of_sizes(const std::string& tensor, int64_t first, int64_t last) {
    return first == last ? integers({1}) : add("ReduceProd", {sizes(tensor, first, last)});
  }

  std::string flat(const std::string& tensor) { return add("Reshape", {tensor, integers({-1})}); }
  std::string unsqueezed(const std::string& tensor, int64_t axis) {
    return add("Unsqueeze", {tensor, integers({axis})});
  }

  /// What has been written so far.
  const Graph& graph() const { return graph_; }
  Graph finish() { return std::move(graph_); }

 private:
  Graph graph_;
  NameSource names_;
  std::string layer_;
};

}  // namespace ingot
