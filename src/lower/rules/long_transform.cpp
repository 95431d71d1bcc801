// Cooley and Tukey's step, once. A signal of length R * C is a matrix of R rows: a dense layer
// transforms each column, and then each row has a product of its own, with the twiddle factors in
// it. Bin r + R * c comes out in row r and column c.
#include "lower/rules/long_transform.h"

#include <complex>
#include <numbers>

#include "core/shape.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

/// Of either basis.
constexpr int64_t kMostFactorElements = 16 << 20;

/// The largest divisor that is at most the root, and whose basis is small enough.
int64_t columns_for(int64_t length) {
  int64_t columns = 1;
  for (int64_t i = 2; i * i <= length && 4 * length * i <= kMostFactorElements; ++i)
    if (length % i == 0) columns = i;
  return columns;
}

/// Matrices of `size` x `parts` rows and `size` x 2 columns, that multiply by complex numbers.
/// `turns(matrix, from, to)` gives each one's angle, in parts of the transform's length.
template <class Turns>
Tensor rotations(const LongTransform& transform, int64_t count, int64_t size, int64_t parts,
                 double scale, const Turns& turns) {
  const double whole_turn = (transform.is_inverse ? 2 : -2) * std::numbers::pi;
  std::vector<std::complex<float>> roots;
  for (int64_t i = 0; i < transform.length; ++i)
    roots.emplace_back(std::polar(scale, whole_turn * i / transform.length));

  const Tensor matrices(DataType::float32, {count, size * parts, size * 2});
  float* next = matrices.data<float>();
  for (int64_t matrix = 0; matrix < count; ++matrix)
    for (int64_t row = 0; row < size * parts; ++row)
      for (int64_t to = 0; to < size; ++to) {
        const std::complex<float> root = roots[turns(matrix, row / parts, to) % transform.length];
        const bool is_imaginary = row % parts == 1;
        *next++ = is_imaginary ? -root.imag() : root.real();
        *next++ = is_imaginary ? root.real() : root.imag();
      }
  return matrices;
}

/// The signals times their factors, at the transform's length.
View emit_fitted(StepBuilder& builder, const View& signals, const LongTransform& transform) {
  const size_t axis = signals.rank() - 2;
  const int64_t wanted = transform.factors ? transform.factors.size() : transform.length;
  const int64_t count = std::min(signals.shape[axis], wanted);
  View samples = signals.sliced(axis, 0, count);
  if (transform.factors) {
    const View factors = builder.constant(transform.factors.reshaped({wanted, 1}));
    Formula f(builder, samples.shape);
    const Symbol sample = f.read(samples);
    samples = f.emit(sample * f.read(factors.sliced(0, 0, count)), DataType::float32);
  }
  Shape shape = signals.shape;
  shape[axis] = transform.length;
  const View fitted = builder.allocate(DataType::float32, shape);
  builder.copy(samples, fitted.sliced(axis, 0, count));
  const View rest = fitted.sliced(axis, count, transform.length - count);
  builder.copy(builder.constant(make_scalar(0.0f)).broadcast(rest.shape), rest);
  return fitted;
}

}  // namespace

std::optional<View> emit_long_transform(StepBuilder& builder, const View& signals,
                                        const LongTransform& transform) {
  const int64_t length = transform.length;
  const int64_t columns = columns_for(length);
  const int64_t rows = length / columns;
  if (rows > kMostFactorElements / 4 / rows) return std::nullopt;
  const int64_t parts = signals.shape.back();
  const auto make_bases = [&] {
    const auto down = [&](int64_t, int64_t from, int64_t to) { return from * to * columns; };
    const auto across = [&](int64_t row, int64_t from, int64_t to) {
      return from * (row + rows * to);
    };
    const double scale = transform.is_inverse ? 1.0 / length : 1;
    return std::vector{
        rotations(transform, 1, rows, parts, 1, down).reshaped({rows * parts, rows * 2}),
        rotations(transform, rows, columns, 2, scale, across)};
  };
  const std::string recipe =
      fmt::format("bases of {}x{}, inverse {}", length, parts, transform.is_inverse);
  const std::vector<Tensor> bases =
      transform.owner ? builder.derived().get_all({transform.owner}, recipe, make_bases)
                      : make_bases();

  // A spectrum spans more orders of magnitude than float16's products would keep.
  builder.set_arithmetic(kFloat32);
  const View fitted = emit_fitted(builder, signals, transform);
  const int64_t count = fitted.size() / (length * parts);
  const View by_column = fitted.reshaped({count, rows, columns, parts})->transposed({0, 2, 1, 3});
  const View lines =
      *builder.dense(by_column, DataType::float32).reshaped({1, count * columns, rows * parts});
  const View halfway = emit_dense_layer(builder, lines, bases[0], false, {});
  const View by_row = halfway.reshaped({count, columns, rows, 2})->transposed({2, 0, 1, 3});
  const View matrices =
      *builder.dense(by_row, DataType::float32).reshaped({rows, count, columns * 2});
  const View bins = emit_product(builder, matrices, builder.constant(bases[1]));
  const View in_order = bins.reshaped({rows, count, columns, 2})->transposed({1, 2, 0, 3});
  const Shape shape = ops::joined(ops::head(signals.shape, signals.rank() - 2), Shape{length, 2});
  return builder.dense(in_order, DataType::float32).reshaped(shape);
}

}  // namespace ingot
