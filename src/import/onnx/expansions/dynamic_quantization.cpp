// What ONNX Runtime's tools make of DynamicQuantizeLinear and the integer products after it.
#include "import/onnx/expansions/attention.h"
#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

struct Factor {
  Name integers;
  Name scale;
  /// May be empty.
  Name zero_point;
};

Factor factor_at(Expansion& e, size_t integers, size_t scale, size_t zero_point) {
  return {e.input(integers), e.input(scale), e.optional_input(zero_point)};
}

/// In the form that the quantiser writes before the optimiser joins it.
Name scaled_product(Expansion& e, const Factor& a, const Factor& b, const Name& bias) {
  const Name sums = e.add("MatMulInteger", {a.integers, b.integers, a.zero_point, b.zero_point});
  const Name scale =
      e.add("Mul", {e.cast(a.scale, DataType::float32), e.cast(b.scale, DataType::float32)});
  const Name product = e.add("Mul", {e.cast(sums, DataType::float32), scale});
  return e.plus(e.add("CastLike", {product, b.scale}), bias);
}

void dynamic_matmul(Expansion& e) {
  const Names a = e.add_many("DynamicQuantizeLinear", {e.input(0)}, {}, 3);
  e.set_output(scaled_product(e, {a[0], a[1], a[2]}, factor_at(e, 1, 2, 3), e.optional_input(4)));
}

void integer_matmul(Expansion& e) {
  const Factor a = factor_at(e, 0, 2, 4);
  const Factor b = factor_at(e, 1, 3, 5);
  e.set_output(scaled_product(e, a, b, e.optional_input(6)));
}

void quantized_attention(Expansion& e) {
  const Factor x = factor_at(e, 0, 3, 6);
  const Factor weights = factor_at(e, 1, 4, 7);
  attend_packed(e, scaled_product(e, x, weights, e.input(2)), 5, 8, "");
}

/// They are stored as directions x inputs x gates, with a scale for each direction or each gate.
Name lstm_weights(Expansion& e, const Factor& weights) {
  const auto spread = [&](const Name& x) {
    return e.reshape(e.cast(x, DataType::float32), {0, -1, 1});
  };
  const Name integers = e.cast(e.transpose(weights.integers, {0, 2, 1}), DataType::float32);
  const Name steps =
      weights.zero_point.empty() ? integers : e.add("Sub", {integers, spread(weights.zero_point)});
  return e.add("Mul", {steps, spread(weights.scale)});
}

/// ONNX Runtime also rounds the input and each step's state to 8 bits, which this leaves out.
void dynamic_lstm(Expansion& e) {
  Names inputs = e.first_inputs(8);
  const Name input_weights = lstm_weights(e, factor_at(e, 1, 8, 9));
  const Name state_weights = lstm_weights(e, factor_at(e, 2, 10, 11));
  inputs[1] = input_weights;
  inputs[2] = state_weights;
  const Names outputs = e.add_many("LSTM", inputs, e.other_attributes(), e.node().outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) e.set_output(outputs[i], i);
}

}  // namespace

void add_dynamic_quantization_expanders(Expanders& table) {
  table["com.microsoft.DynamicQuantizeLSTM"] = dynamic_lstm;
  table["com.microsoft.DynamicQuantizeMatMul"] = dynamic_matmul;
  table["com.microsoft.MatMulIntegerToFloat"] = integer_matmul;
  table["com.microsoft.QAttention"] = quantized_attention;
}

}  // namespace ingot::onnx
