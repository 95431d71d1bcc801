#include "vision/pipeline/node_writer.h"

namespace ingot::vision {

Value NodeWriter::along(int64_t axis, const char* op, std::vector<Value> inputs) {
  return add(op, std::move(inputs), {{"axis", axis}});
}

Value NodeWriter::ints(Ints values) {
  return network.add_constant(Tensor(DataType::int64, {std::ssize(values)}, values.data()).clone());
}

Value NodeWriter::floats(Floats values, Shape shape) {
  if (shape.empty()) shape = {std::ssize(values)};
  return network.add_constant(Tensor(DataType::float32, shape, values.data()).clone());
}

Value NodeWriter::cast(const Value& x, DataType type) {
  return add("CastLike", {x, network.add_constant(Tensor(type, {1}))});
}

Value NodeWriter::reshape(const Value& x, Ints shape) {
  return add("Reshape", {x, ints(std::move(shape))});
}

Value NodeWriter::slice(const Value& x, int64_t axis, int64_t first, int64_t end) {
  return add("Slice", {x, ints({first}), ints({end}), ints({axis})});
}

Value NodeWriter::transpose(const Value& x, Ints order) {
  return add("Transpose", {x}, {{"perm", std::move(order)}});
}

Value NodeWriter::first_of(const Binding& output) {
  const Value batch = network.add_input({output.name, output.type, output.shape});
  const Value first = slice(cast(batch, DataType::float32), 0, 0, 1);
  return reshape(first, {output.shape.begin() + 1, output.shape.end()});
}

void NodeWriter::set_output(const Value& x, const std::string& name) {
  network.add_layer({"Identity", name, {x}, {name}});
  network.set_outputs({name});
}

}  // namespace ingot::vision
