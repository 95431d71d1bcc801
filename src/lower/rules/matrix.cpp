#include "core/shape.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

bool lower_matmul(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const Tensor& weights = builder.inputs()[1].value;
  View y;
  if (weights && weights.shape().size() <= 2) {
    const View x = builder.input(0);
    const size_t last = x.rank() - 1;
    y = weighs_a_softmax(builder, x, last, weights)
            ? emit_expectation(builder, x, last, weights, {})
            : emit_dense_layer(builder, x, weights, false, {});
  } else {
    View a = product_factor(builder, 0);
    View b = product_factor(builder, 1);
    if (a.rank() == 1) a = *a.reshaped({1, a.size()});
    if (b.rank() == 1) b = *b.reshaped({b.size(), 1});
    y = emit_product(builder, a, b);
  }
  builder.set_output(builder.reshape(y, builder.output().shape));
  return true;
}

/// Whether a Gemm's third input is known, and has one value for each column.
bool is_bias(const Tensor& addend, int64_t columns) {
  return addend.size() == columns && (addend.shape().empty() || addend.shape().back() == columns);
}

bool lower_gemm(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const Node& node = builder.node();
  const Shape& shape = builder.output().shape;
  const float alpha = node.get<float>("alpha", 1);
  const float beta = node.get<float>("beta", 1);
  auto oriented = [&](const View& view, const char* flag) {
    return node.get<int64_t>(flag, 0) ? view.transposed({1, 0}) : view;
  };

  const Tensor& weights = builder.inputs()[1].value;
  const bool has_bias = weights && node.has_input(2) && alpha == 1 && beta == 1 &&
                        is_bias(builder.inputs()[2].value, shape[1]);
  View y;
  if (weights) {
    const Tensor bias = has_bias ? builder.inputs()[2].value : Tensor();
    const View a = oriented(builder.input(0), "transA");
    const bool is_transposed = node.get<int64_t>("transB", 0) != 0;
    y = *emit_dense_layer(builder, a, weights, is_transposed, bias).reshaped(shape);
  } else {
    const View b = oriented(product_factor(builder, 1), "transB");
    const View a = oriented(product_factor(builder, 0), "transA");
    y = emit_product(builder, a, b);
  }
  const bool has_addend = node.has_input(2) && !has_bias;
  if (has_addend || alpha != 1) {
    Formula f(builder, shape);
    Symbol result = f.read(y);
    if (alpha != 1) result = result * alpha;
    if (has_addend) result = result + f.input(2) * beta;
    y = f.emit(result);
  }
  builder.set_output(y);
  return true;
}

}  // namespace

View emit_dense_layer(StepBuilder& builder, const View& x, const Tensor& weights, bool transposed,
                      const Tensor& bias) {
  const int64_t depth = x.shape.back();
  const int64_t columns = weights.size() / depth;
  const int64_t batch = x.rank() > 1 ? x.shape[0] : 1;
  const int64_t rows = x.size() / depth / batch;
  DerivedConstants& derived = builder.derived();
  Convolution convolution{.filter = {weights}};
  convolution.filter.strides = {transposed ? depth : 1, transposed ? 1 : columns};
  convolution.bias = bias ? derived.cast(bias, DataType::float32).reshaped({columns})
                          : derived.zeros_for(weights, columns);
  const View matrices = builder.reshape(x, {batch, rows, depth});
  const View image = matrices.reshaped({batch, 1, rows, depth})->transposed({0, 3, 1, 2});
  const View y =
      emit_convolution(builder, std::move(convolution), image, {batch, columns, 1, rows});
  return *y.transposed({0, 2, 3, 1}).reshaped({batch, rows, columns});
}

View emit_product(StepBuilder& builder, const View& a, const View& b) {
  const Shape leading = broadcast_shapes(Shape(a.shape.begin(), a.shape.end() - 2),
                                         Shape(b.shape.begin(), b.shape.end() - 2));
  auto with_leading = [&](int64_t rows, int64_t columns) {
    Shape shape = leading;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const int64_t rows = a.shape[a.rank() - 2];
  const int64_t depth = a.shape.back();
  const int64_t columns = b.shape.back();
  // Two wide factors are wide for a reason, such as being coordinates.
  const bool has_narrow_factor = is_half_width(a.type) || is_half_width(b.type);
  const bool all_are_wide = builder.real_type() == DataType::float32;
  const Arithmetic& arithmetic =
      has_narrow_factor || all_are_wide ? builder.arithmetic() : kFloat32;
  const View left = a.broadcast(with_leading(rows, depth));
  const View right = b.broadcast(with_leading(depth, columns));
  const View product = builder.allocate(arithmetic.storage, with_leading(rows, columns));
  return builder.emit(MatrixProduct{arithmetic}, {left, right}, product);
}

View product_factor(StepBuilder& builder, size_t index) {
  const View view = builder.input(index);
  const DataType type = builder.type_after(view);
  return view.type == type ? view : builder.dense(view, type);
}

void add_matrix_rules(Rules& rules) {
  rules["Gemm"] = lower_gemm;
  rules["MatMul"] = lower_matmul;
}

}  // namespace ingot
