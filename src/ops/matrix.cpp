#include <cmath>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

/// [batch..., rows, depth] times [batch..., depth, columns], with vectors widened to matrices.
struct ProductShapes {
  Sizes batch_a;
  Sizes batch_b;
  Sizes batch;
  Size rows;
  Size depth;
  Size columns;
};

ProductShapes product_of(const ShapeCall& call) {
  call.expect_least_rank(0, 1);
  call.expect_least_rank(1, 1);
  const Sizes a = call.rank(0) == 1 ? joined({1}, call.sizes(0)) : call.sizes(0);
  const Sizes b = call.rank(1) == 1 ? joined(call.sizes(1), {1}) : call.sizes(1);
  const Size rows = a.end()[-2];
  const Size depth = b.end()[-2];
  if (surely_differ(a.back(), depth))
    fail("cannot multiply {} by {}", to_string(call.sizes(0)), to_string(call.sizes(1)));
  const Sizes batch_a = head(a, a.size() - 2);
  const Sizes batch_b = head(b, b.size() - 2);
  return {batch_a, batch_b, broadcast_sizes(batch_a, batch_b), rows, depth, b.back()};
}

Types matmul_types(const ShapeCall& call) {
  const ProductShapes product = product_of(call);
  Sizes sizes = product.batch;
  if (call.rank(0) > 1) sizes.push_back(product.rows);
  if (call.rank(1) > 1) sizes.push_back(product.columns);
  return {{call.type(0), sizes}};
}

/// For each matrix of the result, which one of an operand goes into it.
Ints matrix_numbers(const Shape& own_batch, const Shape& batch) {
  Ints numbers(element_count(own_batch));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<int64_t>(i);
  return to_vector<int64_t>(broadcast_to(make_tensor(own_batch, numbers), batch));
}

template <class T, class Sum>
Results multiply(const Call& call) {
  const ProductShapes product = product_of(call);
  const int64_t rows = product.rows.number();
  const int64_t depth = product.depth.number();
  const int64_t columns = product.columns.number();
  const Shape batch = to_numbers(product.batch);
  const Tensor a = call.value(0).cast(type_of<T>());
  const Tensor b = call.value(1).cast(type_of<T>());
  const Tensor c(type_of<Sum>(), call.output_shape());
  const Ints numbers_a = matrix_numbers(to_numbers(product.batch_a), batch);
  const Ints numbers_b = matrix_numbers(to_numbers(product.batch_b), batch);
  Sum* sums = c.data<Sum>();
  for (size_t matrix = 0; matrix < numbers_a.size(); ++matrix) {
    const T* left = a.data<T>() + numbers_a[matrix] * rows * depth;
    for (int64_t i = 0; i < rows; ++i, sums += columns) {
      const T* right = b.data<T>() + numbers_b[matrix] * depth * columns;
      for (int64_t k = 0; k < depth; ++k, right += columns) {
        const Sum factor = *left++;
        for (int64_t j = 0; j < columns; ++j) sums[j] += factor * right[j];
      }
    }
  }
  return {c};
}

Results matmul(const Call& call) {
  if (call.type(0) == DataType::float64) return multiply<double, double>(call);
  return is_floating(call.type(0)) ? multiply<float, double>(call)
                                   : multiply<uint64_t, uint64_t>(call);
}

Types gemm_types(const ShapeCall& call) {
  call.expect_rank(0, 2);
  call.expect_rank(1, 2);
  const bool flips_a = call.flag("transA");
  const bool flips_b = call.flag("transB");
  const Sizes& a = call.sizes(0);
  const Sizes& b = call.sizes(1);
  if (surely_differ(a[!flips_a], b[flips_b]))
    fail("cannot multiply {}{} by {}{}", to_string(a), flips_a ? " transposed" : "", to_string(b),
         flips_b ? " transposed" : "");
  const Sizes sizes = {a[flips_a], b[!flips_b]};
  call.expect_broadcast_to(2, sizes);
  return {{call.type(0), sizes}};
}

/// alpha A B + beta C
Results gemm(const Call& call) {
  const DataType type = call.type(0) == DataType::float16 ? DataType::float32 : call.type(0);
  const auto flipped = [](const Tensor& matrix, bool flips) {
    return flips ? transposed(matrix, {1, 0}) : matrix;
  };
  const auto scaled = [&](const Tensor& x, std::string_view factor) {
    return compute("Mul", {x.cast(DataType::float64), make_scalar<double>(call.real(factor, 1))});
  };
  const Tensor a = call.value(0).cast(type);
  const Tensor b = call.value(1).cast(type);
  // A B' = (B A')', which spares transposing the weights.
  const bool swaps = call.flag("transB");
  const Tensor left = flipped(a, call.flag("transA") != swaps);
  const Tensor product =
      swaps ? flipped(compute("MatMul", {b, left}), true) : compute("MatMul", {left, b});
  const Tensor y = scaled(product, "alpha");
  return {call.has(2) ? compute("Add", {y, scaled(call.value(2), "beta")}) : y};
}

Types det_types(const ShapeCall& call) {
  call.expect_least_rank(0, 2);
  if (surely_differ(call.sizes(0).back(), call.sizes(0).end()[-2]))
    call.reject(0, "hold square matrices");
  return {{call.type(0), head(call.sizes(0), call.rank(0) - 2)}};
}

/// By elimination with partial pivoting, which destroys the matrix.
double determinant(double* m, int64_t n) {
  double result = 1;
  for (int64_t k = 0; k < n && result != 0; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i)
      if (std::abs(m[i * n + k]) > std::abs(m[pivot * n + k])) pivot = i;
    if (pivot != k) std::swap_ranges(m + k * n, m + (k + 1) * n, m + pivot * n);
    result *= pivot == k ? m[k * n + k] : -m[k * n + k];
    for (int64_t i = k + 1; i < n; ++i)
      for (int64_t j = k + 1; j < n; ++j)
        m[i * n + j] -= m[i * n + k] / m[k * n + k] * m[k * n + j];
  }
  return result;
}

Results det(const Call& call) {
  const int64_t n = call.shape(0).back();
  const Tensor x = call.doubles(0).clone();
  const Tensor y(DataType::float64, call.output_shape());
  for (int64_t i = 0; i < y.size(); ++i)
    y.data<double>()[i] = determinant(x.data<double>() + i * n * n, n);
  return {y};
}

}  // namespace

std::vector<Operator> matrix_operators() {
  return {
      {"MatMul", "A:number B:A", "Y", "", matmul_types, matmul},
      {"Gemm", "A:real B:A C?:A", "Y", "alpha:float beta:float transA:flag transB:flag", gemm_types,
       gemm},
      {"Det", "X:real", "Y", "", det_types, det},
  };
}

}  // namespace ingot::ops
