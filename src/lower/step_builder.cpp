#include "lower/step_builder.h"

#include <algorithm>
#include <numeric>

#include "core/shape.h"
#include "core/types.h"

namespace ingot {

View StepBuilder::add_storage(Storage storage, DataType type, const Shape& shape) {
  const auto id = static_cast<StorageId>(step_list_.storage.size());
  const View whole{id, type, 0, shape, dense_strides(shape)};
  storage.whole = whole;
  storage.bytes = element_count(shape) * size_of(type);
  step_list_.storage.push_back(std::move(storage));
  return whole;
}

void StepBuilder::add_input(const std::string& name, const TensorType& type, size_t binding) {
  views_[name] =
      add_storage({.kind = Storage::Kind::input, .binding = binding}, type.type, type.shape);
}

void StepBuilder::add_output(const std::string& name, const Operand& operand) {
  node_ = nullptr;
  const View to = add_storage({.kind = Storage::Kind::output, .binding = step_list_.outputs.size()},
                              operand.type, operand.shape);
  step_list_.outputs.push_back(operand);
  const View from = view_of(name, operand);
  if (is_narrow(operand.type))
    emit({.anchor = Opaque{{{"Identity", name, {name}, {name}}}},
          .inputs = {from},
          .outputs = {to}});
  else
    copy(from, to);
}

void StepBuilder::begin(const Node& node, const std::vector<Operand>& inputs,
                        const std::vector<Operand>& outputs) {
  node_ = &node;
  inputs_ = &inputs;
  outputs_ = &outputs;
}

bool StepBuilder::has_one_output() const {
  return node_->has_output(0) && std::all_of(node_->outputs.begin() + 1, node_->outputs.end(),
                                             std::mem_fn(&std::string::empty));
}

View StepBuilder::view_of(const std::string& name, const Operand& operand) {
  if (operand.value) return constant(operand.value);
  const auto found = quantized_.find(name);
  // What is held as float8 is there as real numbers too.
  if (found == quantized_.end() || !is_byte(found->second.view.type)) return views_.at(name);
  return dequantized(*this, found->second.view, found->second.grid);
}

View StepBuilder::input(size_t index) {
  if (index == 0 && gives_integers_) return quantized_input(0)->view;
  return view_of(node_->inputs[index], inputs()[index]);
}

void StepBuilder::set_output(const View& view, size_t index) {
  views_[node_->outputs[index]] = view;
  quantized_.erase(node_->outputs[index]);
  as_reals_.erase(node_->outputs[index]);
  before_reshape_.erase(node_->outputs[index]);
}

void StepBuilder::set_reshaped_output(View view) {
  set_output(reshape(view, output().shape));
  const bool has_copied = result().storage != view.storage;
  if (has_copied && !gives_integers_) before_reshape_[node_->outputs[0]] = std::move(view);
}

const View* StepBuilder::input_before_reshape(size_t index) const {
  const auto found = before_reshape_.find(node_->inputs[index]);
  return found == before_reshape_.end() || gives_integers_ ? nullptr : &found->second;
}

const View* StepBuilder::input_before_doubling(size_t index) const {
  const auto found = before_doubling_.find(node_->inputs[index]);
  return found == before_doubling_.end() || gives_integers_ ? nullptr : &found->second;
}

const Quantized* StepBuilder::quantized_input(size_t index) const {
  const auto found = quantized_.find(node_->inputs[index]);
  return found == quantized_.end() ? nullptr : &found->second;
}

const QuantizedWeights* StepBuilder::quantized_weights(size_t index) const {
  const auto found = weights_.find(node_->inputs[index]);
  return found == weights_.end() ? nullptr : &found->second;
}

const View* StepBuilder::input_as_reals(size_t index) const {
  const auto found = as_reals_.find(node_->inputs[index]);
  return found == as_reals_.end() ? nullptr : &found->second;
}

bool StepBuilder::with_integer_input(const std::function<bool(StepBuilder&)>& rule) {
  gives_integers_ = true;
  const bool succeeded = rule(*this);
  gives_integers_ = false;
  return succeeded;
}

View StepBuilder::constant(const Tensor& value) {
  View view = add_storage({.kind = Storage::Kind::constant, .constant = value}, value.type(),
                          value.shape());
  // A constant then broadcasts over a batch of 1 as over any other, and one kernel serves both.
  for (size_t axis = 0; axis < view.rank(); ++axis)
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  return view;
}

View StepBuilder::allocate(DataType type, const Shape& shape, std::vector<size_t> order) {
  if (order.empty()) {
    order.resize(shape.size());
    std::iota(order.begin(), order.end(), 0);
  }
  Shape stored;
  for (const size_t axis : order) stored.push_back(shape[axis]);
  const bool is_image = order == std::vector<size_t>{0, 2, 3, 1};
  if (is_image) stored.back() = round_up(stored.back(), backend_.channel_alignment(type));
  View view = add_storage({}, type, stored).transposed(inverse_order(order));
  view.shape = shape;
  step_list_.storage.back().whole = view;
  return view;
}

View StepBuilder::allocate_like(const View& model, DataType type, const Shape& shape) {
  const bool has_layout = model.rank() == shape.size() && std::ranges::count(model.strides, 0) == 0;
  return allocate(type, shape, has_layout ? model.axis_order() : std::vector<size_t>{});
}

DataType StepBuilder::type_after(const View& view) const {
  return is_half_width(view.type) ? real_type() : view.type;
}

DataType StepBuilder::real_type_after(const View& view) const {
  return computed_as(view.type) == DataType::float32 ? type_after(view) : DataType::float32;
}

void StepBuilder::emit(Step step) {
  if (node_) step.layers = {layer_name(*node_)};
  if (step.as<Opaque>() || step.output().size() > 0) step_list_.steps.push_back(std::move(step));
}

View StepBuilder::emit(Anchor anchor, std::vector<View> inputs, const View& output) {
  emit({.anchor = std::move(anchor),
        .inputs = std::move(inputs),
        .epilogue = {{{.function = Function::anchor, .type = computed_as(output.type)}}},
        .outputs = {output}});
  return output;
}

View StepBuilder::copy(const View& from, const View& to) {
  emit(copy_step(from, to));
  return to;
}

View StepBuilder::dense(const View& view, DataType type) {
  if (view.is_dense() && view.type == type) return view;
  return copy(view, allocate(type, view.shape));
}

View StepBuilder::channels_last(const View& view) {
  const DataType type = type_after(view);
  View regular = view.with_regular_strides();
  if (type == view.type && regular.is_channels_last()) return regular;
  return copy(view, allocate_channels_last(type, view.shape));
}

View StepBuilder::reshape(const View& view, const Shape& shape) {
  const std::optional<View> without_copy = view.reshaped(shape);
  if (without_copy) return *without_copy;

  // A channel shuffle stays channels-last.
  const bool has_whole_rows = view.shape.back() > 1 && view.strides.back() == 1;
  const bool stays_image =
      shape.size() == 4 && !has_whole_rows && view.axis_order().back() != view.rank() - 1;
  if (stays_image) {
    View image = allocate_channels_last(type_after(view), shape);
    const std::optional<View> target = image.reshaped(view.shape);
    if (target) {
      copy(view, *target);
      return image;
    }
  }
  const View row_major = copy(view, allocate(type_after(view), view.shape));
  return *row_major.reshaped(shape);
}

}  // namespace ingot
