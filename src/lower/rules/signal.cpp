// A Fourier transform of moderate length is a dense layer, whose weights the reference kernel gives
// as the transforms of unit impulses.
#include "core/shape.h"
#include "core/types.h"
#include "lower/rules/long_transform.h"
#include "lower/rules/rules.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

/// Enough for a real signal of 2,048 samples. A longer one goes in two steps.
constexpr int64_t kMostBasisElements = 5'000'000;

/// One for each number of a signal: count x samples x parts.
Tensor unit_impulses(int64_t samples, int64_t parts) {
  const int64_t count = samples * parts;
  const Tensor impulses(DataType::float32, {count, samples, parts});
  for (int64_t i = 0; i < count; ++i) impulses.data<float>()[i * count + i] = 1;
  return impulses;
}

/// `signals` is ... x samples x parts. `transform` gets unit impulses, and depends on `sources` and
/// on the node's flags. Gives the numbers of each result in a row.
std::optional<View> emit_transform_by_basis(StepBuilder& builder, const View& signals,
                                            int64_t columns, const std::vector<Tensor>& sources,
                                            const std::function<Tensor(const Tensor&)>& transform) {
  const int64_t samples = signals.shape[signals.rank() - 2];
  const int64_t parts = signals.shape.back();
  const int64_t depth = samples * parts;
  if (depth * std::max(depth, columns) > kMostBasisElements) return std::nullopt;
  const Node& node = builder.node();
  const std::string recipe =
      fmt::format("{} of {}x{} to {}, inverse {}, onesided {}", node.op, samples, parts, columns,
                  node.get<int64_t>("inverse", 0), node.get<int64_t>("onesided", -1));
  const auto compute = [&] {
    return transform(unit_impulses(samples, parts)).reshaped({depth, columns});
  };
  // With no constant to tie it to, the length may be free, and a basis for each would pile up.
  const bool is_kept = std::ranges::any_of(sources, [](const Tensor& x) { return bool(x); });
  const Tensor basis = is_kept ? builder.derived().get(sources, recipe, compute) : compute();

  // A spectrum spans more orders of magnitude than float16's products would keep.
  builder.set_arithmetic(kFloat32);
  const View dense = builder.dense(signals, DataType::float32);
  const View rows = *dense.reshaped({1, dense.size() / depth, depth});
  return emit_dense_layer(builder, rows, basis, false, {});
}

/// No tensor if the input is left out.
Tensor known_input(const StepBuilder& builder, size_t input) {
  return builder.node().has_input(input) ? builder.inputs()[input].value : Tensor();
}

/// In the inverse of half a spectrum, each bin that stands for its mirror image too counts twice.
Tensor factors_of_half_spectrum(int64_t length) {
  std::vector<float> factors(length / 2 + 1, 2);
  factors.front() = 1;
  if (length % 2 == 0) factors.back() = 1;
  return make_vector(factors);
}

/// Gives the first bins and parts, as many as `shape` ends in.
std::optional<View> emit_transform_in_steps(StepBuilder& builder, const View& signals,
                                            const LongTransform& transform, const Shape& shape) {
  const std::optional<View> whole = emit_long_transform(builder, signals, transform);
  if (!whole) return std::nullopt;
  const size_t bins = shape.size() - 2;
  return whole->sliced(bins, 0, shape[bins]).sliced(bins + 1, 0, shape.back());
}

std::optional<View> emit_long_dft(StepBuilder& builder, const View& signals, const Shape& shape) {
  const Tensor length = known_input(builder, 1);
  const bool is_inverse = builder.node().get<int64_t>("inverse", 0) != 0;
  LongTransform transform{shape.end()[-2], is_inverse, {}, length};
  if (!is_inverse)
    transform.length = length ? to_vector<int64_t>(length)[0] : signals.shape.end()[-2];
  if (is_inverse && builder.node().get<int64_t>("onesided", 0) != 0)
    transform.factors = factors_of_half_spectrum(transform.length);
  return emit_transform_in_steps(builder, signals, transform, shape);
}

bool lower_dft(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const View x = builder.input(0);
  const Tensor length = known_input(builder, 1);
  const Tensor given_axis = known_input(builder, 2);
  const size_t axis = resolve_axis(given_axis ? to_vector<int64_t>(given_axis)[0] : -2, x.rank());
  std::vector<size_t> order = ops::axis_range(0, x.rank());
  order.erase(order.begin() + axis);
  order.insert(order.end() - 1, axis);
  Shape shape;
  for (const size_t from : order) shape.push_back(builder.output().shape[from]);

  const auto transform = [&](const Tensor& impulses) {
    return ops::compute("DFT", {impulses, length}, builder.node().attributes);
  };
  const int64_t columns = builder.output().shape[axis] * shape.back();
  // A length that cuts or pads the signal does not fix the signal's own.
  const int64_t whole = length ? to_vector<int64_t>(length)[0] : 0;
  const bool fixes_size = x.shape[axis] == whole || x.shape[axis] == whole / 2 + 1;
  const View signals = x.transposed(order);
  std::optional<View> y = emit_transform_by_basis(builder, signals, columns,
                                                  {fixes_size ? length : Tensor()}, transform);
  if (!y) y = emit_long_dft(builder, signals, shape);
  if (y) builder.set_output(builder.reshape(*y, shape).transposed(inverse_order(order)));
  return y.has_value();
}

bool lower_stft(StepBuilder& builder) {
  const Tensor step = known_input(builder, 1);
  const Tensor window = known_input(builder, 2);
  const Tensor length = known_input(builder, 3);
  if (!is_real(builder) || (builder.node().has_input(2) && !window)) return false;
  const Shape& shape = builder.output().shape;
  const int64_t samples = window ? window.size() : to_vector<int64_t>(length)[0];

  // The frames overlap in the signal's own memory.
  View frames = builder.input(0);
  if (frames.rank() == 2) frames = *frames.reshaped({frames.shape[0], frames.shape[1], 1});
  const int64_t hop = shape[1] > 1 ? to_vector<int64_t>(step)[0] : 1;
  frames.strides.insert(frames.strides.begin() + 1, hop * frames.strides[1]);
  frames.shape = {shape[0], shape[1], samples, frames.shape[2]};

  const auto transform = [&](const Tensor& impulses) {
    const Tensor real_window = window ? window.cast(DataType::float32) : window;
    return ops::compute("STFT", {impulses, step, real_window, length}, builder.node().attributes);
  };
  std::optional<View> y =
      emit_transform_by_basis(builder, frames, shape[2] * 2, {window, length}, transform);
  if (!y) {
    const Tensor factors = window ? builder.derived().cast(window, DataType::float32) : window;
    y = emit_transform_in_steps(builder, frames,
                                {samples, false, factors, window ? window : length}, shape);
  }
  if (y) builder.set_output(builder.reshape(*y, shape));
  return y.has_value();
}

}  // namespace

void add_signal_rules(Rules& rules) {
  rules["DFT"] = lower_dft;
  rules["STFT"] = lower_stft;
}

}  // namespace ingot
