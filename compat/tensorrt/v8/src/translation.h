#pragma once

#include <unordered_map>
#include <unordered_set>

#include "definition.h"

namespace ingot::trt {

/// Writes a definition as an Ingot network, each layer after those that it reads.
class Translation {
 public:
  /// A draft answers questions about shapes: its implicit batch is 1, and it does not copy weights.
  Translation(Definition& definition, std::optional<int32_t> max_batch);

  bool is_draft() const { return !max_batch; }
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
  /// Writes all that the outputs need, and converts them to their bindings' types.
  void finish();
  /// Whether a tensor that was written depends on an input.
  bool varies(const Value& value) const { return value.input || varying_.contains(value.maker); }
  std::string fresh_name(const std::string& stem);
  std::string cast(const std::string& tensor, DataType type, std::string result = "");

  Definition& definition;
  const std::optional<int32_t> max_batch;
  Network network;
  /// What an engine needs to make instances of its plugins, whether or not they have creators.
  std::vector<std::shared_ptr<nv::IPluginV2>> plugins;

 private:
  std::string choose_name(const Value& value);
  void write_input(const Value& value);

  struct Written {
    const Node* node;
    size_t first_layer;
  };
  std::vector<Written> written_;
  std::unordered_set<const Node*> begun_;
  std::unordered_set<const Node*> varying_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<const Value*, std::string> retired_;
  std::unordered_map<std::string, int> uses_;
};

/// Appends the Ingot layers that do what the node's settings say.
void write_layer(Translation& out, const Node& node, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs);

/// ONNX's number for the type, as Cast takes it.
int64_t cast_code(DataType type);

}  // namespace ingot::trt
