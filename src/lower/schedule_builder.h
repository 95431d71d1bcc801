#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "lower/backend.h"

namespace ingot {

/// What lowering rules work with: the node at hand, the views of its inputs, and ways to add storage and steps.
class ScheduleBuilder {
 public:
  /// `real_type` is how real activations are stored where their range allows.
  ScheduleBuilder(const Backend& backend, DataType real_type) : backend_(backend), real_type_(real_type) {}

  const Backend& backend() const { return backend_; }
  DataType real_type() const { return real_type_; }
  Schedule& schedule() { return schedule_; }

  void add_input(const std::string& name, const TensorType& type, size_t binding);
  void add_output(const std::string& name, const Operand& operand);
  /// The arguments must outlive the calls below.
  void begin(const Node& node, const std::vector<Operand>& inputs, const std::vector<Operand>& outputs);

  const Node& node() const { return *node_; }
  const std::vector<Operand>& inputs() const { return *inputs_; }
  const Operand& output(size_t index = 0) const { return (*outputs_)[index]; }
  /// Whether the node asks for no output but its first.
  bool has_one_output() const;

  View input(size_t index) { return view_of(node_->inputs[index], inputs()[index]); }
  View constant(const Tensor& value);
  void set_output(const View& view, size_t index = 0) { views_[node_->outputs[index]] = view; }

  /// `order` lists the axes from the outermost; empty is row-major.
  View allocate(DataType type, const Shape& shape, std::vector<size_t> order = {});
  View allocate_channels_last(DataType type, const Shape& shape) { return allocate(type, shape, {0, 2, 3, 1}); }
  /// Laid out as `model` is, if the ranks agree.
  View allocate_like(const View& model, DataType type, const Shape& shape);
  /// How a result that is about as large as `view`'s elements is stored: float32 stays so.
  DataType type_after(const View& view) const;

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
  DataType real_type_;
  Schedule schedule_;
  std::unordered_map<std::string, View> views_;
  const Node* node_ = nullptr;
  const std::vector<Operand>* inputs_ = nullptr;
  const std::vector<Operand>* outputs_ = nullptr;
};

/// The largest magnitude in a float32 tensor; NaN counts as beyond infinity.
float largest_magnitude(const Tensor& tensor);

}  // namespace ingot
