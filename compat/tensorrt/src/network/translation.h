#pragma once

#include <unordered_map>
#include <unordered_set>

#include "definition.h"
#include "plan_limits.h"

namespace ingot::trt {

class Prototype;
using Names = std::vector<std::string>;
using NodeSet = std::unordered_set<const Node*>;

/// What a definition is written for.
struct Target {
  /// Null for a draft, which answers questions about shapes: its implicit batch is 1, its bindings
  /// are plain, and it does not copy weights.
  const Limits* limits = nullptr;
  /// In place of the inputs' declared ones.
  Shapes input_shapes;
  /// Of the inputs that decide shapes, where they are known.
  Shapes input_values;
  /// Whether bindings are linear, and real numbers are not in int8, as a calibrator's are.
  bool has_plain_bindings = false;
  /// For int8 bindings that have no range of their own.
  Ranges binding_ranges;
};

/// A constant that holds a program's weights.
struct WrittenWeights {
  std::string constant;
  const Node* node;
  nv::WeightsRole role;
  nv::Weights given;
};

/// Writes a definition as an Ingot network, each layer after those that it reads.
class Translation {
 public:
  Translation(Definition& definition, const Target& target);
  /// For the body of a loop or a branch, which takes what is not `inside` from `outer`.
  Translation(Translation& outer, const NodeSet& inside);

  bool is_draft() const { return !target.limits; }
  bool is_writing() const { return begun_.size() > written_.size(); }
  /// Writes what the tensor needs, and gives its name.
  std::string name_of(const Value& value);
  /// The name of a tensor that was written, else null.
  const std::string* find(const Value& value) const {
    return names_.contains(&value) ? &names_.at(&value) : nullptr;
  }
  void write(const Node& node);
  /// Takes back the layer and those written after it.
  void retract(const Node& node);
  /// Writes all that the outputs need, and converts them to their bindings' types and formats.
  void finish();
  /// Whether a tensor that was written depends on an input.
  bool varies(const Value& value) const { return value.input || varying_.contains(value.maker); }
  /// Whether the binding holds real numbers in int8.
  bool is_quantised(const Value& value) const;

  /// Takes the layer as written, with these outputs.
  void assume(const Node& node, const Names& outputs);
  /// Has these layers written again when they are next needed.
  void forget(const NodeSet& nodes);
  /// The name for a tensor that is about to be written.
  std::string choose_name(const Value& value);
  std::string fresh_name(const std::string& stem);

  // Each of these adds a layer or a constant, and gives the result's name.
  std::string add(std::string_view op, const std::string& layer, Names inputs,
                  Attributes attributes = {});
  std::string constant(const Tensor& value, const std::string& layer);
  std::string ints(Shape values, const std::string& layer);
  std::string cast(const std::string& tensor, DataType type, std::string result = "");

  /// A draft in which the inputs have a profile's shapes and values; without one, the target's.
  Translation& sample(std::optional<size_t> profile = {}, nv::OptProfileSelector select = {});
  /// The outermost network's translation.
  Translation& root() { return outer_ ? outer_->root() : *this; }

  Definition& definition;
  const Target target;
  Network network;
  /// In a loop's body, the tensor that counts the iterations.
  std::string iteration;
  // The root has these for its bodies too.
  std::vector<std::shared_ptr<Prototype>> plugins;
  std::vector<WrittenWeights> weights;
  std::map<std::string, Layout> layouts;

 private:
  void write_parsed(const Node& node, Names inputs, const Names& outputs);
  std::string take_from_outer(const Value& value);

  // In bindings.cpp.
  void check_binding_names();
  bool needs_conversion(const Value& output) const;
  DataType binding_type(const Value& value) const;
  Layout layout_of(const Value& value, const Shape& shape);
  std::string step_of(const Value& value);
  std::string add_carriers(const Value& input);
  void write_input(const Value& value);
  void write_output(const Value& value);

  struct Written {
    const Node* node;
    size_t first_layer;
  };
  Translation* outer_ = nullptr;
  NodeSet inside_;
  std::vector<Written> written_;
  NodeSet begun_;
  NodeSet varying_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<const Value*, std::string> retired_;
  std::unordered_map<std::string, int> uses_;
  std::unordered_set<const Value*> bound_outputs_;
  std::map<std::pair<std::optional<size_t>, nv::OptProfileSelector>, std::unique_ptr<Translation>>
      samples_;
};

/// Appends the Ingot layers that do what the node's settings say.
void write_layer(Translation& out, const Node& node, const Names& inputs, const Names& outputs);
/// Appends a Loop or an If, which gives all the outputs of the scope.
void write_scope(Translation& out, const Scope& scope);
/// Whether a tensor leaves a loop or a conditional through the layer.
bool is_exit(const Node& node);

/// ONNX's number for the type, as Cast takes it.
int64_t cast_code(DataType type);

}  // namespace ingot::trt
