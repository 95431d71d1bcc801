#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "device/backend.h"
#include "lower/derived_constants.h"

namespace ingot {

/// Integer q stands for the real number (q - zero_point) * scale.
struct Grid {
  float scale = 1;
  int zero_point = 0;

  bool operator==(const Grid&) const = default;
};

/// A real tensor that is held as 8-bit integers, or as float8.
struct Quantized {
  View view;
  Grid grid;
};

/// The integers behind known real weights, with one grid or one for each position along `axis`.
struct QuantizedWeights {
  Tensor values;
  Tensor scales;
  /// None stands for 0.
  Tensor zero_points;
  int64_t axis = 0;
};

/// What lowering rules work with: the node at hand, the views of its inputs, and ways to add
/// storage and steps.
class StepBuilder {
 public:
  StepBuilder(const Backend& backend, DerivedConstants& derived)
      : backend_(backend), derived_(derived) {}

  const Backend& backend() const { return backend_; }
  /// Whatever a rule computes from weights goes through this, so that it is done for one shape
  /// only.
  DerivedConstants& derived() const { return derived_; }
  /// That of the node at hand.
  const Arithmetic& arithmetic() const { return arithmetic_; }
  void set_arithmetic(const Arithmetic& arithmetic) { arithmetic_ = arithmetic; }
  DataType real_type() const { return arithmetic_.storage; }
  StepList& step_list() { return step_list_; }

  void add_input(const std::string& name, const TensorType& type, size_t binding);
  void add_output(const std::string& name, const Operand& operand);
  /// The arguments must outlive the calls below.
  void begin(const Node& node, const std::vector<Operand>& inputs,
             const std::vector<Operand>& outputs);

  const Node& node() const { return *node_; }
  const std::vector<Operand>& inputs() const { return *inputs_; }
  const Operand& output(size_t index = 0) const { return (*outputs_)[index]; }
  /// Whether the node asks for no output but its first.
  bool has_one_output() const;

  /// A quantised input is converted to real numbers.
  View input(size_t index);
  View constant(const Tensor& value);
  void set_output(const View& view, size_t index = 0);
  /// Gives the first output as `view` in the output's shape. If that takes a copy, later nodes can
  /// still ask for `view`, and a copy that none reads is dropped.
  void set_reshaped_output(View view);
  /// Null unless the input was copied so.
  const View* input_before_reshape(size_t index) const;
  /// Notes that the first output is `image` with each pixel repeated along both axes.
  void note_doubling(const View& image) { before_doubling_[node_->outputs[0]] = image; }
  /// Null unless the input is such an output.
  const View* input_before_doubling(size_t index) const;
  /// What `set_output` was given for the first output.
  const View& result() const { return views_.at(node_->outputs[0]); }

  void add_quantized_weights(const std::string& name, QuantizedWeights weights) {
    weights_[name] = std::move(weights);
  }
  void set_output(const Quantized& value) { quantized_[node_->outputs[0]] = value; }
  /// Null unless the input is held so.
  const Quantized* quantized_input(size_t index) const;
  const QuantizedWeights* quantized_weights(size_t index) const;
  /// Notes that a float32 view holds what the node's output would be cast to.
  void set_output_as_reals(const View& view) { as_reals_[node_->outputs[0]] = view; }
  /// Null unless the input has such a view.
  const View* input_as_reals(size_t index) const;
  /// Calls `rule`, to which `input(0)` gives the integers of the quantised first input.
  bool with_integer_input(const std::function<bool(StepBuilder&)>& rule);

  /// `order` lists the axes from the outermost; empty is row-major.
  View allocate(DataType type, const Shape& shape, std::vector<size_t> order = {});
  View allocate_channels_last(DataType type, const Shape& shape) {
    return allocate(type, shape, {0, 2, 3, 1});
  }
  /// Laid out as `model` is, if the ranks agree.
  View allocate_like(const View& model, DataType type, const Shape& shape);
  /// How a result that is about as large as `view`'s elements is stored: float32 stays so.
  DataType type_after(const View& view) const;
  /// The same for a result that is a real number even if those are integers.
  DataType real_type_after(const View& view) const;

  void emit(Step step);
  /// Emits an anchor with no epilogue yet, and gives `output`.
  View emit(Anchor anchor, std::vector<View> inputs, const View& output);
  /// Gives `to`.
  View copy(const View& from, const View& to);

  /// These copy only if they must.
  View dense(const View& view, DataType type);
  View channels_last(const View& view);
  View reshape(const View& view, const Shape& shape);

 private:
  View view_of(const std::string& name, const Operand& operand);
  View add_storage(Storage storage, DataType type, const Shape& shape);

  const Backend& backend_;
  DerivedConstants& derived_;
  Arithmetic arithmetic_ = kFloat32;
  StepList step_list_;
  std::unordered_map<std::string, View> views_;
  std::unordered_map<std::string, Quantized> quantized_;
  std::unordered_map<std::string, QuantizedWeights> weights_;
  std::unordered_map<std::string, View> as_reals_;
  std::unordered_map<std::string, View> before_reshape_;
  std::unordered_map<std::string, View> before_doubling_;
  bool gives_integers_ = false;
  const Node* node_ = nullptr;
  const std::vector<Operand>* inputs_ = nullptr;
  const std::vector<Operand>* outputs_ = nullptr;
};

/// Emits the conversion of integers on a grid to real numbers.
View dequantized(StepBuilder& builder, const View& view, const Grid& grid);

}  // namespace ingot
