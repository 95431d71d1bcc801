#include "core/shape.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

/// x [..., K] times known weights, [K, N] or [N, K], as a 1x1 convolution. Gives [batch, rows, N].
View emit_dense_layer(StepBuilder& builder, const View& x, const Tensor& weights, bool transposed,
                      const Tensor& bias) {
  const int64_t depth = x.shape.back(), columns = weights.size() / depth;
  const int64_t batch = x.rank() > 1 ? x.shape[0] : 1, rows = x.size() / depth / batch;
  DerivedConstants& derived = builder.derived();
  Convolution convolution{.filter = {weights}};
  convolution.filter.strides = {transposed ? depth : 1, transposed ? 1 : columns};
  convolution.bias = bias ? derived.cast(bias, DataType::float32).reshaped({columns})
                          : derived.zeros_for(weights, columns);
  const View image = builder.reshape(x, {batch, rows, depth})
                         .reshaped({batch, 1, rows, depth})
                         ->transposed({0, 3, 1, 2});
  const View y =
      emit_convolution(builder, std::move(convolution), image, {batch, columns, 1, rows});
  return *y.transposed({0, 2, 3, 1}).reshaped({batch, rows, columns});
}

bool lower_matmul(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const Tensor& weights = builder.inputs()[1].value;
  View y;
  if (weights && weights.shape().size() <= 2) {
    y = emit_dense_layer(builder, builder.input(0), weights, false, {});
  } else {
    const View a = product_factor(builder, 0), b = product_factor(builder, 1);
    y = emit_product(builder, a.rank() == 1 ? *a.reshaped({1, a.size()}) : a,
                     b.rank() == 1 ? *b.reshaped({b.size(), 1}) : b);
  }
  builder.set_output(builder.reshape(y, builder.output().shape));
  return true;
}

bool lower_gemm(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const Node& node = builder.node();
  const Shape& shape = builder.output().shape;
  const float alpha = node.get<float>("alpha", 1), beta = node.get<float>("beta", 1);
  auto oriented = [&](const View& view, const char* flag) {
    return node.get<int64_t>(flag, 0) ? view.transposed({1, 0}) : view;
  };

  bool adds = node.has_input(2);
  View y;
  if (const Tensor& weights = builder.inputs()[1].value) {
    Tensor bias = adds && alpha == 1 && beta == 1 ? builder.inputs()[2].value : Tensor();
    if (bias.size() != shape[1] || (!bias.shape().empty() && bias.shape().back() != shape[1]))
      bias = {};
    adds &= !bias;
    y = *emit_dense_layer(builder, oriented(builder.input(0), "transA"), weights,
                          node.get<int64_t>("transB", 0), bias)
             .reshaped(shape);
  } else {
    y = emit_product(builder, oriented(product_factor(builder, 0), "transA"),
                     oriented(product_factor(builder, 1), "transB"));
  }
  if (adds || alpha != 1) {
    Formula f(builder, shape);
    const Symbol product = alpha == 1 ? f.read(y) : f.read(y) * alpha;
    y = f.emit(adds ? product + f.input(2) * beta : product);
  }
  builder.set_output(y);
  return true;
}

}  // namespace

View emit_product(StepBuilder& builder, const View& a, const View& b) {
  const Shape leading = broadcast_shapes(Shape(a.shape.begin(), a.shape.end() - 2),
                                         Shape(b.shape.begin(), b.shape.end() - 2));
  auto with_leading = [&](int64_t rows, int64_t columns) {
    Shape shape = leading;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const int64_t rows = a.shape[a.rank() - 2], depth = a.shape.back(), columns = b.shape.back();
  // Two wide factors are wide for a reason, such as being coordinates.
  const bool narrow = a.type == DataType::float16 || b.type == DataType::float16;
  const Arithmetic& arithmetic = narrow ? builder.arithmetic() : kFloat32;
  return builder.emit(
      MatrixProduct{arithmetic},
      {a.broadcast(with_leading(rows, depth)), b.broadcast(with_leading(depth, columns))},
      builder.allocate(arithmetic.storage, with_leading(rows, columns)));
}

View product_factor(StepBuilder& builder, size_t index) {
  const View view = builder.input(index);
  return view.type == builder.type_after(view) ? view
                                               : builder.dense(view, builder.type_after(view));
}

void add_matrix_rules(Rules& rules) {
  rules["Gemm"] = lower_gemm;
  rules["MatMul"] = lower_matmul;
}

}  // namespace ingot
