#pragma once

#include <set>

#include "core/types.h"
#include "import/onnx/graph_writer.h"

namespace ingot::onnx {

using Ints = std::vector<int64_t>;
/// Of a tensor.
using Name = std::string;
using Names = std::vector<Name>;

/// Spells one node of the file in Ingot's operators. It notes which inputs and attributes were
/// asked for, so that one which a newer tool has added is refused and not passed over.
class Expansion {
 public:
  Expansion(GraphWriter& writer, const Node& node) : writer_(writer), node_(node) {}

  const Node& node() const { return node_; }
  GraphWriter& writer() const { return writer_; }

  // The node's inputs.

  bool has(size_t position) const { return node_.has_input(position); }
  Name input(size_t position);
  /// Empty if it is left out.
  Name optional_input(size_t position);
  /// Those in [0, count), with gaps.
  Names first_inputs(size_t count);
  const Tensor& constant_input(size_t position);
  const Container& container_input(size_t position);
  /// Of a tensor that the file names. Throws if it is unknown.
  TensorType type_of(const Name& tensor) const;
  int64_t rank_of(const Name& tensor) const { return std::ssize(type_of(tensor).shape); }

  // Its attributes.

  int64_t integer(std::string_view name, int64_t fallback);
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  /// A required one, in [1, 2^31).
  int64_t count(std::string_view name);
  float real(std::string_view name, float fallback);
  std::string text(std::string_view name, const std::string& fallback);
  Ints integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  /// Those of them that the node has, to hand on or to pass over.
  Attributes attributes(std::initializer_list<std::string_view> names);
  /// All that were not asked for yet, for an operator that checks them itself.
  Attributes other_attributes();
  /// Throws if the attribute has another value than this one, which is its default.
  void require(std::string_view name, int64_t value);

  // New nodes and constants.

  Name add(const std::string& op, Names inputs, Attributes attributes = {});
  /// The one that does the node's main work, and so takes its name.
  Name add_main(const std::string& op, Names inputs, Attributes attributes = {});
  Names add_many(const std::string& op, Names inputs, Attributes attributes, size_t output_count);
  Name constant(const Tensor& value);
  Name ints(const Ints& values) { return constant(make_vector(values)); }
  Name scalar(int64_t value) { return constant(make_scalar(value)); }
  /// A scalar of the same type as `model`.
  Name number_like(float value, const Name& model);
  Name cast(const Name& x, DataType type);
  Name reshape(const Name& x, const Ints& shape) { return add("Reshape", {x, ints(shape)}); }
  Name unsqueeze(const Name& x, const Ints& axes) { return add("Unsqueeze", {x, ints(axes)}); }
  Name transpose(const Name& x, const Ints& order);
  /// The same with the axis at `from` moved to `to`.
  Name move_axis(const Name& x, int64_t rank, int64_t from, int64_t to);
  Name concat(Names parts, int64_t axis) {
    return add("Concat", std::move(parts), {{"axis", axis}});
  }
  /// x + y, or just x if there is no y.
  Name plus(const Name& x, const Name& y) { return y.empty() ? x : add("Add", {x, y}); }
  /// As a vector of one element.
  Name size_of(const Name& x, int64_t axis);
  /// 0, 1, 2 and so on, up to one element of int64.
  Name positions(const Name& count) { return add("Range", {scalar(0), count, scalar(1)}); }

  void set_output(const Name& value, size_t position = 0);
  void set_output(Container value);
  /// Writes the new nodes. Throws if the node has an input or an attribute that was not asked for.
  void finish();
  /// Writes them with no such check.
  void flush();

 private:
  template <class T>
  T attribute(std::string_view name, const T& fallback);
  Name fresh_name(std::string_view role) const;
  /// Gives the outputs their names in the file.
  void name_outputs();

  GraphWriter& writer_;
  const Node& node_;
  std::set<size_t> asked_inputs_;
  std::set<std::string, std::less<>> asked_attributes_;
  std::vector<Node> parts_;
  std::map<size_t, Name> outputs_;
};

}  // namespace ingot::onnx
