// The experimental operators of ONNX's first years. Models that were converted from Core ML, CNTK
// or Caffe2 still have them.
#include "import/onnx/expansions/expansions.h"
#include "ops/onnx_types.h"

namespace ingot::onnx {
namespace {

Name times(Expansion& e, const Name& x, float factor) {
  return e.add("Mul", {x, e.number_like(factor, x)});
}

void affine(Expansion& e) {
  const Name scaled = times(e, e.input(0), e.real("alpha", 1));
  e.set_output(e.add("Add", {scaled, e.number_like(e.real("beta", 0), scaled)}));
}

void scale(Expansion& e) { e.set_output(times(e, e.input(0), e.real("scale", 1))); }

void image_scaler(Expansion& e) {
  const Name scaled = times(e, e.input(0), e.real("scale", 1));
  const std::vector<float> bias = e.reals("bias");
  if (bias.empty()) return e.set_output(scaled);
  const Name per_channel = e.reshape(e.constant(make_vector(bias)), {-1, 1, 1});
  e.set_output(e.add("Add", {scaled, e.add("CastLike", {per_channel, scaled})}));
}

void scaled_activation(Expansion& e) {
  e.set_output(activation(e, e.node().op, e.input(0), e.attributes({"alpha", "beta"})));
}

/// The border is left, top, right and bottom. A `scale` is the result's height and width.
void crop(Expansion& e) {
  const Ints border = e.integers("border");
  const Ints size = e.integers("scale");
  if (border.size() != 4 || (!size.empty() && size.size() != 2))
    fail("attribute 'border' must have 4 values, and 'scale' 2");
  const Name starts = e.ints({border[1], border[0]});
  const Name whole = e.add("Shape", {e.input(0)}, {{"start", 2}});
  const Name ends = size.empty() ? e.add("Sub", {whole, e.ints({border[3], border[2]})})
                                 : e.add("Add", {starts, e.ints(size)});
  e.set_output(e.add_main("Slice", {e.input(0), starts, ends, e.ints({2, 3})}));
}

void constant_fill(Expansion& e) {
  const DataType type = from_onnx_type(e.integer("dtype", to_onnx_type(DataType::float32)));
  const Tensor value = make_scalar(e.real("value", 0)).cast(type);
  const bool is_input_a_shape = e.flag("input_as_shape");
  Name shape = e.ints(e.integers("shape"));
  if (e.has(0))
    shape = is_input_a_shape ? e.cast(e.input(0), DataType::int64) : e.add("Shape", {e.input(0)});
  shape = e.concat({shape, e.ints(e.integers("extra_shape"))}, 0);
  e.set_output(e.add_main("ConstantOfShape", {shape}, {{"value", value}}));
}

}  // namespace

Name activation(Expansion& e, const std::string& op, const Name& x, const Attributes& parameters) {
  if (op != "ScaledTanh" && op != "ParametricSoftplus") return e.add(op, {x}, parameters);
  const Node node{{.attributes = parameters}};
  const Name inner = times(e, x, node.get<float>("beta"));
  const Name curve = e.add(op == "ScaledTanh" ? "Tanh" : "Softplus", {inner});
  return times(e, curve, node.get<float>("alpha"));
}

void add_withdrawn_expanders(Expanders& table) {
  table["Affine"] = affine;
  table["ConstantFill"] = constant_fill;
  table["Crop"] = crop;
  table["ImageScaler"] = image_scaler;
  table["ParametricSoftplus"] = scaled_activation;
  table["Scale"] = scale;
  table["ScaledTanh"] = scaled_activation;
}

}  // namespace ingot::onnx
