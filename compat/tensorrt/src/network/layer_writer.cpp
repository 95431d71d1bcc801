// What all kinds of layers share, and those that are one operator.
#include <bit>

#include "layer_writer.h"
#include "plugins/plugin.h"

namespace ingot::trt {

LayerWriter::LayerWriter(Translation& out, const Node& node, const Names& inputs,
                         const Names& outputs)
    : out(out),
      node(node),
      settings(node.settings),
      in(inputs),
      outputs(outputs),
      batch_(out.definition.is_implicit) {}

void write_layer(Translation& out, const Node& node, const Names& inputs, const Names& outputs) {
  LayerWriter(out, node, inputs, outputs).write();
}

void LayerWriter::write() {
  if (node.plugin) return node.plugin->write(*this);
  require_real_input();
  const size_t first = out.network.layer_count();
  const std::string result = compute();
  // The last layer gives the output its name, so that no copy stands between.
  const size_t count = out.network.layer_count();
  if (count == first || out.network.layer(count - 1).outputs != Names{result})
    return give(0, result);
  Layer last = out.network.layer(count - 1);
  last.outputs = {outputs[0]};
  out.network.set_layer(count - 1, std::move(last));
}

std::string LayerWriter::compute() {
  using enum nv::LayerType;
  switch (node.type) {
    case kCONVOLUTION: return convolution(false);
    case kDECONVOLUTION: return convolution(true);
    case kPOOLING: return pooling();
    case kFULLY_CONNECTED: return fully_connected();
    case kACTIVATION: return activation();
    case kSCALE: return scale();
    case kELEMENTWISE: return elementwise();
    case kPADDING: return padding();
    case kSHUFFLE: return shuffle();
    case kSLICE: return slice();
    case kTOPK: return top_k();
    case kGATHER: return gather();
    case kSCATTER: return scatter();
    case kMATRIX_MULTIPLY: return matrix_multiply();
    case kRESIZE: return resize();
    case kGRID_SAMPLE: return grid_sample();
    case kNORMALIZATION: return normalization();
    case kATTENTION_INPUT: return attention();
    case kRAGGED_SOFTMAX: return ragged_softmax();
    case kFILL: return fill();
    case kQUANTIZE: return quantize();
    case kDEQUANTIZE: return dequantize();
    case kNMS: return suppress_non_maxima();
    case kRNN_V2: return recurrent();
    case kUNARY: return add(chosen(kUnary), in);
    case kSOFTMAX: return add("Softmax", in, {{"axis", only_axis()}});
    case kCONCATENATION: return concatenate(with_common_batch(in_one_type()), axis());
    case kPARAMETRIC_RELU: return add("PRelu", in_one_type());
    case kSELECT: return add("Where", in_one_type(1));
    case kCONSTANT:
      return constant(settings.weights, batched(shape_of(settings.size), 1), "the constant",
                      nv::WeightsRole::kCONSTANT);
    case kCAST: return convert(in[0], type_of(static_cast<nv::DataType>(settings.operation)));
    case kIDENTITY: return identity();
    case kREDUCE:
      return add(chosen(kReductions), {in[0], ints(axes())},
                 {{"keepdims", int64_t{settings.keeps_dimensions}}});
    case kLRN:
      return add("LRN", in,
                 {{"size", int64_t{settings.count}},
                  {"alpha", settings.alpha},
                  {"beta", settings.beta},
                  {"bias", settings.bias}});
    default: require_explicit("this kind of layer");
  }
  switch (node.type) {
    case kSHAPE: return cast(add("Shape", in), kIsVersion10 ? DataType::int64 : DataType::int32);
    case kONE_HOT: return add("OneHot", {in[0], in[2], in[1]}, {{"axis", axis()}});
    case kNON_ZERO: return cast(add("NonZero", in), type_of(settings.type));
    case kEINSUM: return add("Einsum", in_one_type(), {{"equation", node.text}});
    case kSQUEEZE: return add("Squeeze", {in[0], as_sizes(in[1])});
    case kUNSQUEEZE: return add("Unsqueeze", {in[0], as_sizes(in[1])});
    case kCUMULATIVE:
      return add("CumSum", in,
                 {{"exclusive", int64_t{settings.is_exclusive}},
                  {"reverse", int64_t{settings.is_reversed}}});
    case kREVERSE_SEQUENCE:
      return add("ReverseSequence", in,
                 {{"batch_axis", int64_t{settings.operation}}, {"time_axis", axis()}});
    case kROTARY_EMBEDDING:
      return add("RotaryEmbedding", in,
                 {{"interleaved", int64_t{settings.is_interleaved}},
                  {"rotary_embedding_dim", int64_t{settings.count}}});
    default: return boundary();
  }
}

std::string LayerWriter::add(std::string_view op, Names inputs, Attributes attributes) {
  return out.add(op, node.name, std::move(inputs), std::move(attributes));
}

Names LayerWriter::add(std::string_view op, Names inputs, size_t output_count,
                       Attributes attributes) {
  Names results;
  while (results.size() < output_count)
    results.push_back(out.fresh_name(fmt::format("{}/{}", node.name, op)));
  out.network.add_layer(
      {std::string(op), node.name, std::move(inputs), results, std::move(attributes)});
  return results;
}

void LayerWriter::give(size_t output, const std::string& y) {
  out.network.add_layer({"Identity", node.name, {y}, {outputs[output]}});
}

std::string LayerWriter::constant(const Tensor& value) { return out.constant(value, node.name); }
std::string LayerWriter::ints(Shape values) { return out.ints(std::move(values), node.name); }
std::string LayerWriter::scalar(float value) { return scalar(value, real_type()); }

std::string LayerWriter::scalar(long double value, DataType type) {
  if (is_real(type)) {
    auto real = static_cast<double>(value);
    return constant(Tensor(DataType::float64, {}, &real).cast(type).clone());
  }
  auto integer = static_cast<int64_t>(value);
  return constant(Tensor(DataType::int64, {}, &integer).cast(type).clone());
}

std::string LayerWriter::constant(const nv::Weights& weights, const Shape& shape,
                                  std::string_view what, nv::WeightsRole role) {
  if (weights.count != element_count(shape) || (weights.count > 0 && !weights.values))
    fail("{} has {} values, but must have {}, as {}", what, weights.values ? weights.count : 0,
         element_count(shape), to_string(shape));
  Tensor value = tensor_of(weights, shape);
  const bool keeps_type = role == nv::WeightsRole::kCONSTANT && out.definition.is_strongly_typed;
  if (is_real(value.type()) && !keeps_type) value = value.cast(real_type());
  if (out.is_draft()) return constant(value);
  const std::string name = constant(value.data() == weights.values ? value.clone() : value);
  out.root().weights.push_back({name, &node, role, weights});
  return name;
}

std::string LayerWriter::cast(const std::string& x, DataType type) {
  return add("Cast", {x}, {{"to", cast_code(type)}});
}

std::string LayerWriter::convert(const std::string& x, DataType type) {
  const std::string y = cast(x, type);
  const bool only_rounds =
      is_real(type) && type != DataType::float32 && !out.definition.is_strongly_typed;
  return only_rounds ? cast(y, DataType::float32) : y;
}

std::string LayerWriter::as_sizes(const std::string& x) {
  return add("Reshape", {cast(x, DataType::int64), ints({-1})});
}

std::string LayerWriter::concatenate(const Names& parts, int64_t axis) {
  return add("Concat", parts, {{"axis", axis}});
}

std::string LayerWriter::positions(const std::string& count, int64_t along, int64_t rank) {
  Shape shape(rank, 1);
  shape[along] = -1;
  const std::string line =
      add("Range", {scalar(0, DataType::int64), count, scalar(1, DataType::int64)});
  return rank == 1 ? line : add("Reshape", {line, ints(shape)});
}

TensorType LayerWriter::type(size_t input) const {
  return out.definition.type_of(*node.inputs[input]);
}

DataType LayerWriter::real_type() const {
  const DataType first = has(0) ? type(0).type : DataType::float32;
  return is_real(first) ? first : DataType::float32;
}

/// A parsed model has tensors of types that a program does not see, such as int64 before
/// version 10.
Names LayerWriter::in_one_type(size_t first) {
  DataType widest = type(first).type;
  for (size_t i = first; i < in.size(); ++i)
    if (is_real(type(i).type) == is_real(widest) && size_of(type(i).type) > size_of(widest))
      widest = type(i).type;
  Names operands = in;
  for (size_t i = first; i < in.size(); ++i)
    if (type(i).type != widest && is_real(type(i).type) == is_real(widest))
      operands[i] = cast(in[i], widest);
  return operands;
}

/// A draft lets an int8 input pass, as its range may be set later.
void LayerWriter::require_real_input() {
  using enum nv::LayerType;
  constexpr nv::LayerType kOnReals[] = {kCONVOLUTION, kDECONVOLUTION, kFULLY_CONNECTED,
                                        kSCALE,       kSOFTMAX,       kLRN};
  if (std::ranges::count(kOnReals, node.type) == 0 || type(0).type != DataType::int8) return;
  if (!out.is_draft())
    fail("its input is int8, which stands for real numbers only after setDynamicRange");
  in[0] = cast(in[0], DataType::float32);
}

Shape LayerWriter::batched(Shape values, int64_t first) const {
  if (batch_) values.insert(values.begin(), first);
  return values;
}

Shape LayerWriter::axes() const {
  if (settings.axes == 0) fail("no axis is chosen");
  Shape axes;
  for (int bit = 0; bit < 32; ++bit)
    if (settings.axes >> bit & 1) axes.push_back(bit + batch_);
  return axes;
}

int64_t LayerWriter::only_axis() const {
  if (!std::has_single_bit(settings.axes))
    fail("the axes are {:#x}, but exactly one bit must be set", settings.axes);
  return axes()[0];
}

void LayerWriter::require_explicit(std::string_view what) const {
  if (batch_) fail("{} needs a network with an explicit batch", what);
}

std::string LayerWriter::times(const std::string& x, float factor) {
  return factor == 1 ? x : add("Mul", {x, scalar(factor)});
}

Names LayerWriter::with_common_batch(Names tensors) {
  if (!batch_ || out.is_draft() || out.definition.inputs.empty()) return tensors;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!has(i) || out.varies(*node.inputs[i])) continue;
    const std::string batch =
        add("Shape", {out.name_of(*out.definition.inputs[0])}, {{"end", int64_t{1}}});
    const std::string ones = ints(Shape(rank(i) - 1, 1));
    tensors[i] = add("Expand", {tensors[i], concatenate({batch, ones})});
  }
  return tensors;
}

}  // namespace ingot::trt
