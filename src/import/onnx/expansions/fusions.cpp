// ONNX Runtime's optimiser joins a layer with its bias, its activation or its transposes. They are
// taken apart again, as lowering fuses more than that.
#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

Name with_conv_activation(Expansion& e, const Name& x) {
  const std::string op = e.text("activation", "");
  const std::vector<float> values = e.reals("activation_params");
  if (op.empty()) return x;
  if (op == "Clip") {
    if (values.size() != 2) fail("attribute 'activation_params' must hold Clip's two bounds");
    return e.add(op, {x, e.number_like(values[0], x), e.number_like(values[1], x)});
  }
  Attributes parameters;
  // HardSwish may come with those of the HardSigmoid that it was made from.
  if (op != "HardSwish" && !values.empty()) parameters["alpha"] = values[0];
  if (op != "HardSwish" && values.size() > 1) parameters["beta"] = values[1];
  return e.add(op, {x}, parameters);
}

Attributes conv_attributes(Expansion& e) {
  return e.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
}

void fused_conv(Expansion& e) {
  const Name y = e.add_main("Conv", e.first_inputs(3), conv_attributes(e));
  e.set_output(with_conv_activation(e, e.plus(y, e.optional_input(3))));
}

/// NhwcConv has its weights channels-last too, and NhwcFusedConv does not.
void channels_last_conv(Expansion& e) {
  Name weights = e.input(1);
  const int64_t rank = e.rank_of(weights);
  if (e.node().op.ends_with(".NhwcConv")) weights = e.move_axis(weights, rank, -1, 1);
  const Name x = e.move_axis(e.input(0), rank, -1, 1);
  const Name y = e.add_main("Conv", {x, weights, e.optional_input(2)}, conv_attributes(e));
  const Name sum = e.plus(e.move_axis(y, rank, 1, -1), e.optional_input(3));
  e.set_output(with_conv_activation(e, sum));
}

void channels_last_max_pool(Expansion& e) {
  const int64_t rank = 2 + std::ssize(e.node().get<Ints>("kernel_shape"));
  const Name x = e.move_axis(e.input(0), rank, -1, 1);
  e.set_output(e.move_axis(e.add_main("MaxPool", {x}, e.other_attributes()), rank, 1, -1));
}

Name with_product_activation(Expansion& e, const Name& x) {
  const std::string op = e.text("activation", "");
  Attributes parameters;
  constexpr std::string_view kPrefix = "activation_";
  for (const auto& [name, value] :
       e.attributes({"activation_alpha", "activation_axis", "activation_beta", "activation_gamma"}))
    parameters[name.substr(kPrefix.size())] = value;
  return op.empty() ? x : activation(e, op, x, parameters);
}

void fused_gemm(Expansion& e) {
  const Attributes attributes = e.attributes({"alpha", "beta", "transA", "transB"});
  e.set_output(with_product_activation(e, e.add_main("Gemm", e.first_inputs(3), attributes)));
}

/// `side` is "A" or "B". With transBatch the matrix's rows come before the batch.
Name oriented_factor(Expansion& e, size_t input, const std::string& side) {
  Name x = e.input(input);
  const bool has_rows_first = e.flag("transBatch" + side);
  const bool is_transposed = e.flag("trans" + side);
  if (!has_rows_first && !is_transposed) return x;
  const int64_t rank = e.rank_of(x);
  if (rank < 2) return x;
  if (has_rows_first) x = e.move_axis(x, rank, 0, -2);
  return is_transposed ? e.move_axis(x, rank, -1, -2) : x;
}

void fused_matmul(Expansion& e) {
  Name y = e.add_main("MatMul", {oriented_factor(e, 0, "A"), oriented_factor(e, 1, "B")});
  const float alpha = e.real("alpha", 1);
  if (alpha != 1) y = e.add("Mul", {y, e.number_like(alpha, y)});
  e.set_output(with_product_activation(e, y));
}

void bias_gelu(Expansion& e) { e.set_output(e.add_main("Gelu", {e.plus(e.input(0), e.input(1))})); }

Name tanh_gelu(Expansion& e, const Name& x) {
  return e.add("Gelu", {x}, {{"approximate", "tanh"}});
}

void fast_gelu(Expansion& e) {
  e.set_output(tanh_gelu(e, e.plus(e.input(0), e.optional_input(1))));
}

void gemm_fast_gelu(Expansion& e) {
  const Name product = e.add_main("MatMul", {e.input(0), e.input(1)});
  e.set_output(tanh_gelu(e, e.plus(product, e.optional_input(2))));
}

void quick_gelu(Expansion& e) {
  e.set_output(e.add_main("Swish", {e.input(0)}, {{"alpha", e.real("alpha", 1.702f)}}));
}

/// The second half of the last axis is the gate of the first.
void bias_split_gelu(Expansion& e) {
  const Name sum = e.plus(e.input(0), e.input(1));
  const Names halves = e.add_many("Split", {sum}, {{"axis", -1}, {"num_outputs", 2}}, 2);
  e.set_output(e.add_main("Mul", {halves[0], e.add("Gelu", {halves[1]})}));
}

void bias_add(Expansion& e) { e.set_output(e.plus(e.plus(e.input(0), e.input(1)), e.input(2))); }

void bias_softmax(Expansion& e) {
  e.attributes({"is_inner_broadcast"});  // the bias's shape tells
  const Name sum = e.plus(e.input(0), e.input(1));
  e.set_output(flattening_softmax(e, "Softmax", sum, e.input(0), e.integer("axis", 1)));
}

void bias_dropout(Expansion& e) {
  const Name sum = e.plus(e.input(0), e.input(1));
  const Name kept =
      e.add("Dropout", {sum, e.optional_input(3), e.optional_input(4)}, e.attributes({"seed"}));
  e.set_output(e.plus(kept, e.optional_input(2)));
}

}  // namespace

void add_fusion_expanders(Expanders& table) {
  table["com.microsoft.BiasAdd"] = bias_add;
  table["com.microsoft.BiasDropout"] = bias_dropout;
  table["com.microsoft.BiasGelu"] = bias_gelu;
  table["com.microsoft.BiasSoftmax"] = bias_softmax;
  table["com.microsoft.BiasSplitGelu"] = bias_split_gelu;
  table["com.microsoft.FastGelu"] = fast_gelu;
  table["com.microsoft.FusedConv"] = fused_conv;
  table["com.microsoft.FusedGemm"] = fused_gemm;
  table["com.microsoft.FusedMatMul"] = fused_matmul;
  table["com.microsoft.FusedMatMulActivation"] = fused_matmul;
  table["com.microsoft.GemmFastGelu"] = gemm_fast_gelu;
  table["com.microsoft.NhwcConv"] = channels_last_conv;
  table["com.microsoft.NhwcFusedConv"] = channels_last_conv;
  table["com.microsoft.NhwcMaxPool"] = channels_last_max_pool;
  table["com.microsoft.QuickGelu"] = quick_gelu;
  table["com.microsoft.TransposeMatMul"] = fused_matmul;
}

}  // namespace ingot::onnx
