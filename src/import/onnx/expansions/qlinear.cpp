// Operators on 8-bit tensors become DequantizeLinear, the real operator and QuantizeLinear: the one
// form of a quantised model that the rest of the library knows. Among a node's inputs a scale
// follows its tensor, and a zero point its scale.
#include "import/onnx/expansions/expansions.h"
#include "import/onnx/upgrade.h"
#include "ops/onnx_types.h"

namespace ingot::onnx {
namespace {

/// As "Add" for "com.microsoft.QLinearAdd".
std::string real_operator(const Expansion& e) {
  constexpr std::string_view kPrefix = "QLinear";
  return e.node().op.substr(e.node().op.find(kPrefix) + kPrefix.size());
}

Name dequantized(Expansion& e, size_t input, int64_t axis = -1) {
  return e.add("DequantizeLinear",
               {e.input(input), e.input(input + 1), e.optional_input(input + 2)}, {{"axis", axis}});
}

/// Without a zero point the output has the type of the input at `model`.
void set_quantized_output(Expansion& e, const Name& real, size_t scale, size_t model = 0) {
  Attributes attributes;
  if (!e.has(scale + 1)) attributes["output_dtype"] = to_onnx_type(e.type_of(e.input(model)).type);
  e.set_output(
      e.add("QuantizeLinear", {real, e.input(scale), e.optional_input(scale + 1)}, attributes));
}

/// A convolution or a pooling of the first input, in either layout.
Name on_image(Expansion& e, const std::string& op, Names other_inputs) {
  const bool is_channels_last = e.flag("channels_last");
  const int64_t rank = is_channels_last ? e.rank_of(e.input(0)) : 0;
  const Name x = dequantized(e, 0);
  other_inputs.insert(other_inputs.begin(), is_channels_last ? e.move_axis(x, rank, -1, 1) : x);
  const Name y = e.add_main(op, other_inputs, e.other_attributes());
  return is_channels_last ? e.move_axis(y, rank, 1, -1) : y;
}

void unary(Expansion& e) { set_quantized_output(e, on_image(e, real_operator(e), {}), 3); }

void binary(Expansion& e) {
  set_quantized_output(e, e.add_main(real_operator(e), {dequantized(e, 0), dequantized(e, 3)}), 6);
}

void softmax(Expansion& e) {
  const Name x = dequantized(e, 0);
  const int64_t axis = e.integer("axis", -1);
  const bool flattens = e.integer("opset", kNewestOpset) < 13;
  const Name y = flattens ? flattening_softmax(e, "Softmax", x, e.input(0), axis)
                          : e.add_main("Softmax", {x}, {{"axis", axis}});
  set_quantized_output(e, y, 3);
}

void reduce_mean(Expansion& e) {
  const Names inputs = {dequantized(e, 0), e.ints(e.integers("axes"))};
  set_quantized_output(e, e.add_main("ReduceMean", inputs, e.other_attributes()), 3);
}

void concat(Expansion& e) {
  Names parts;
  for (size_t input = 2; input < e.node().inputs.size(); input += 3)
    parts.push_back(dequantized(e, input));
  set_quantized_output(e, e.add_main("Concat", parts, e.other_attributes()), 0, 2);
}

void where(Expansion& e) {
  const Name y = e.add_main("Where", {e.input(0), dequantized(e, 1), dequantized(e, 4)});
  set_quantized_output(e, y, 7, 1);
}

/// A bias is in 32-bit integers, on the grid of the products. Empty if there is none.
Name real_bias(Expansion& e, size_t input, float alpha) {
  if (!e.has(input)) return "";
  const Name input_scale = e.add("Mul", {e.input(1), e.constant(make_scalar(alpha))});
  const Name steps = e.reshape(e.add("Mul", {e.input(4), input_scale}), {-1});
  return e.add("DequantizeLinear", {e.input(input), steps}, {{"axis", -1}});
}

/// Whether the first factor has one known scale, and the second one or one for each output.
bool has_plain_scales(Expansion& e) {
  const Tensor* first = e.writer().constant(e.input(1));
  const Tensor* second = e.writer().constant(e.input(4));
  return first && first->size() == 1 && second && second->shape().size() <= 1;
}

/// The standard operator takes every kind of scale, and sums exactly.
void keep(Expansion& e) {
  e.set_output(e.add_main(e.node().op, e.first_inputs(9), e.other_attributes()));
}

void conv(Expansion& e) {
  if (e.node().op == "QLinearConv" && !has_plain_scales(e)) return keep(e);
  set_quantized_output(e, on_image(e, "Conv", {dequantized(e, 3, 0), real_bias(e, 8, 1)}), 6);
}

void matmul(Expansion& e) {
  if (!has_plain_scales(e)) return keep(e);
  binary(e);
}

/// Without a scale of its own the output is real.
void gemm(Expansion& e) {
  const int64_t output_axis = e.node().get<int64_t>("transB", 0) != 0 ? 0 : -1;
  const Names inputs = {dequantized(e, 0), dequantized(e, 3, output_axis),
                        real_bias(e, 6, e.node().get<float>("alpha", 1))};
  const Name y = e.add_main("Gemm", inputs, e.other_attributes());
  if (!e.has(7)) return e.set_output(y);
  set_quantized_output(e, y, 7);
}

}  // namespace

void add_qlinear_expanders(Expanders& table) {
  table["QLinearConv"] = conv;
  table["QLinearMatMul"] = matmul;
  table["com.microsoft.QGemm"] = gemm;
  table["com.microsoft.QLinearAdd"] = binary;
  table["com.microsoft.QLinearAveragePool"] = unary;
  table["com.microsoft.QLinearConcat"] = concat;
  table["com.microsoft.QLinearConv"] = conv;
  table["com.microsoft.QLinearGlobalAveragePool"] = unary;
  table["com.microsoft.QLinearLeakyRelu"] = unary;
  table["com.microsoft.QLinearMul"] = binary;
  table["com.microsoft.QLinearReduceMean"] = reduce_mean;
  table["com.microsoft.QLinearSigmoid"] = unary;
  table["com.microsoft.QLinearSoftmax"] = softmax;
  table["com.microsoft.QLinearWhere"] = where;
}

}  // namespace ingot::onnx
