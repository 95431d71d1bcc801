#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/error.h"
#include "ingot/layer.h"

namespace ingot {

struct Graph;

struct Node : Layer {
  /// The branches of If and the bodies of Loop and Scan, by attribute name. They may read the outer
  /// graph's tensors.
  std::map<std::string, std::shared_ptr<const Graph>> bodies;

  bool has_input(size_t index) const { return index < inputs.size() && !inputs[index].empty(); }
  bool has_output(size_t index) const { return index < outputs.size() && !outputs[index].empty(); }
  bool has(std::string_view attribute) const { return attributes.contains(attribute); }

  /// `T` is one of Attribute's types. Throws if the attribute is missing or of another type.
  template <class T>
  const T& get(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) fail("attribute '{}' is missing", attribute);
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    fail("attribute '{}' has the wrong type", attribute);
  }
  template <class T>
  T get(std::string_view attribute, std::type_identity_t<T> fallback) const {
    return has(attribute) ? get<T>(attribute) : fallback;
  }

  /// As in "Conv 'conv1'", for messages.
  std::string title() const;
};

/// Its own name, else its first output's.
const std::string& layer_name(const Node& node);

struct GraphInput {
  std::string name;
  DataType type = DataType::float32;
  /// The sizes that are fixed, and `kFree` for the others.
  Shape shape;
  /// Where a free size has a declared value, as all of a Caffe input's do. Empty, or of the same
  /// rank as `shape`.
  Shape default_shape;
};

/// A device-independent network. Each tensor has one name, and is an input, a constant or the
/// output of one node.
struct Graph {
  std::vector<GraphInput> inputs;
  /// Any tensors, inputs and constants among them.
  std::vector<std::string> outputs;
  /// Each node comes after those whose outputs it reads.
  std::vector<Node> nodes;
  std::map<std::string, Tensor> constants;

  /// Null if `name` is not a constant.
  const Tensor* constant(const std::string& name) const;
};

/// The tensors that a node reads: its inputs, then those of the outer graph that its bodies use.
std::vector<std::string> tensors_read(const Node& node);

/// How often each tensor is read; being an output counts once.
std::unordered_map<std::string, int> count_readers(const Graph& graph);

/// Throws unless every tensor is defined once, before it is read. A body may also read the `outer`
/// tensors.
void check_structure(const Graph& graph, const std::vector<std::string>& outer = {});

/// Makes `names` the outputs, unless there are none. An unknown name is an error that lists the
/// known ones.
void select_outputs(Graph& graph, const std::vector<std::string>& names);

/// Hands out tensor names that a graph does not use.
class NameSource {
 public:
  NameSource() = default;
  explicit NameSource(const Graph& graph);

  /// `stem` itself if that is unused, else `stem` with a number.
  std::string fresh(const std::string& stem);

 private:
  void reserve_names_of(const Graph& graph);
  std::unordered_map<std::string, int> uses_;
};

}  // namespace ingot
