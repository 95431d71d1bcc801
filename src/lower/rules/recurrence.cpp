// LSTM, GRU and RNN. What the input adds to the gates is one dense layer over all positions and
// directions, and a Recurrence does the rest.
#include "core/shape.h"
#include "core/types.h"
#include "lower/rules/recurrent_cells.h"
#include "lower/rules/rules.h"
#include "ops/arrays.h"
#include "ops/recurrent.h"

namespace ingot::recurrent {
namespace {

/// The dense layer's bias, and a Recurrence's unit weights. `biases` and `peepholes` may be absent.
std::vector<Tensor> unit_constants(const Node& node, const Shape& weights_shape,
                                   const Tensor& biases, const Tensor& peepholes) {
  const int64_t directions = weights_shape[0];
  const int64_t lines = weights_shape[1];
  const int64_t units = weights_shape[2];
  const Shape unit_shape{directions, Recurrence::kUnitWeights, units};
  const Tensor unit_weights = peepholes ? peepholes.cast(DataType::float32).reshaped(unit_shape)
                                        : Tensor(DataType::float32, unit_shape);
  const Tensor bias(DataType::float32, {directions * lines});
  if (!biases) return {bias, unit_weights};

  const std::vector<float> both = to_vector<float>(biases);
  const int64_t summed_lines = resets_after_product(node) ? kGruCandidate * units : lines;
  for (int64_t direction = 0; direction < directions; ++direction) {
    const float* of_input = both.data() + direction * 2 * lines;
    const float* of_state = of_input + lines;
    float* sums = bias.data<float>() + direction * lines;
    for (int64_t line = 0; line < lines; ++line)
      sums[line] = line < summed_lines ? of_input[line] + of_state[line] : of_input[line];
    float* kept_apart = unit_weights.data<float>() + direction * Recurrence::kUnitWeights * units;
    std::copy(of_state + summed_lines, of_state + lines, kept_apart);
  }
  return {bias, unit_weights};
}

/// The builder's node, with its tensors in a Recurrence's order of axes.
class RecurrentLayer {
 public:
  explicit RecurrentLayer(StepBuilder& builder)
      : builder_(builder),
        node_(builder.node()),
        is_batch_first_(node_.get<int64_t>("layout", 0) != 0),
        positions_(builder.inputs()[kX].shape[is_batch_first_ ? 1 : 0]),
        samples_(builder.inputs()[kX].shape[is_batch_first_ ? 0 : 1]),
        directions_(direction_count(node_)),
        units_(builder.inputs()[kR].shape[2]) {}

  void lower() {
    const Step step = whole_step();
    const bool has_one_cell = activations_of(node_, 0) == activations_of(node_, directions_ - 1);
    if (has_one_cell) {
      builder_.emit(step);
    } else {
      for (const int64_t direction : {0, 1}) builder_.emit(one_direction(step, direction));
    }

    const View& sequence = step.outputs[Recurrence::kSequence];
    set_output(0, is_batch_first_ ? swapped(sequence) : sequence.transposed({0, 2, 1, 3}));
    set_output(1, in_either_layout(step.outputs[Recurrence::kLastState]));
    set_output(2, in_either_layout(step.outputs[Recurrence::kLastCell]));
  }

 private:
  static View swapped(View view) {
    std::swap(view.shape[0], view.shape[1]);
    std::swap(view.strides[0], view.strides[1]);
    return view;
  }
  /// From the node's layout to that with the batch second, or back.
  View in_either_layout(const View& view) const { return is_batch_first_ ? swapped(view) : view; }

  Tensor known(Input input) const {
    return node_.has_input(input) ? builder_.inputs()[input].value : Tensor();
  }
  void set_output(size_t index, const View& view) {
    if (node_.has_output(index)) builder_.set_output(view, index);
  }

  Step whole_step() {
    DerivedConstants& derived = builder_.derived();
    const Tensor weights = known(kR);
    const std::vector<Tensor> constants = derived.get_all(
        {weights, known(kBias), known(kPeepholes)},
        fmt::format("unit constants {}", resets_after_product(node_)),
        [&] { return unit_constants(node_, weights.shape(), known(kBias), known(kPeepholes)); });

    Recurrence recurrence = cell_of(builder_, 0);
    recurrence.weights = derived.cast(weights, DataType::float32);
    recurrence.unit_weights = constants[1];
    const bool is_narrow = builder_.arithmetic() == kFloat16 && suits_float16(weights, derived);
    recurrence.arithmetic = is_narrow ? kFloat16 : kFloat32;
    recurrence.is_reverse = node_.get<std::string>("direction", "forward") == "reverse";
    const View lengths = checked_lengths(recurrence);
    const View gates = emit_given_gates(constants[0]);
    return {.anchor = std::move(recurrence),
            .inputs = {gates, initial(kInitialHidden), initial(kInitialCell), lengths},
            .epilogue = {{{.function = Function::anchor}}},
            .outputs = {allocate_sequence(), allocate_state(), allocate_state(), allocate_state()}};
  }

  View emit_given_gates(const Tensor& bias) {
    const View x = builder_.input(kX);
    const View product = emit_dense_layer(builder_, x, known(kW), true, bias);
    const Shape shape{x.shape[0], x.shape[1], directions_, bias.size() / directions_};
    return in_either_layout(*product.reshaped(shape));
  }

  Shape state_shape() const { return {directions_, samples_, units_}; }
  View allocate_state() { return builder_.allocate(DataType::float32, state_shape()); }

  /// With the directions side by side, as the next layer reads them.
  View allocate_sequence() {
    const std::vector<size_t> batch_first{1, 0, 2, 3};
    return builder_.allocate(builder_.real_type(), {positions_, samples_, directions_, units_},
                             is_batch_first_ ? batch_first : std::vector<size_t>{});
  }

  View initial(Input input) {
    if (!node_.has_input(input)) return builder_.constant(Tensor(DataType::float32, state_shape()));
    return builder_.dense(in_either_layout(builder_.input(input)), DataType::float32);
  }

  View checked_lengths(Recurrence& recurrence) {
    if (!node_.has_input(kLengths)) {
      const auto whole = static_cast<int32_t>(positions_);
      return builder_.constant(make_vector(std::vector<int32_t>(samples_, whole)));
    }
    std::vector<IndexCheck>& checks = builder_.step_list().index_checks;
    recurrence.check = checks.size();
    checks.push_back({node_.title(), positions_, "a sequence has length {} of {}"});
    const View lengths = builder_.input(kLengths);
    return builder_.dense(lengths, lengths.type);
  }

  /// The part of `step` that is in one direction, with that direction's own activations.
  Step one_direction(Step step, int64_t direction) {
    auto own_part = [&](const Tensor& both) {
      return builder_.derived().get({both}, fmt::format("direction {}", direction),
                                    [&] { return ops::sliced(both, 0, direction, 1); });
    };
    auto& recurrence = std::get<Recurrence>(step.anchor);
    const Recurrence cell = cell_of(builder_, direction);
    recurrence.next_cell = cell.next_cell;
    recurrence.next_state = cell.next_state;
    recurrence.weights = own_part(recurrence.weights);
    recurrence.unit_weights = own_part(recurrence.unit_weights);
    recurrence.is_reverse = direction == 1;
    for (std::vector<View>* views : {&step.inputs, &step.outputs}) {
      for (View& view : *views) {
        const bool is_sequence = view.rank() == 4;
        const bool is_state = view.rank() == 3;
        if (is_sequence || is_state) view = view.sliced(is_sequence ? 2 : 0, direction, 1);
      }
    }
    return step;
  }

  StepBuilder& builder_;
  const Node& node_;
  bool is_batch_first_;
  int64_t positions_;
  int64_t samples_;
  int64_t directions_;
  int64_t units_;
};

bool lower_recurrent(StepBuilder& builder) {
  auto is_known = [&](Input input) {
    return !builder.node().has_input(input) || builder.inputs()[input].value;
  };
  const bool has_known_weights =
      std::ranges::all_of(std::array{kW, kR, kBias, kPeepholes}, is_known);
  const bool counts_in_32_bits = element_count(builder.inputs()[kX].shape, 0, 2) < INT32_MAX / 2;
  if (!is_real(builder) || !has_known_weights || !counts_in_32_bits) return false;
  RecurrentLayer(builder).lower();
  return true;
}

}  // namespace
}  // namespace ingot::recurrent

namespace ingot {

void add_recurrence_rules(Rules& rules) {
  for (const char* op : {"GRU", "LSTM", "RNN"}) rules[op] = recurrent::lower_recurrent;
}

}  // namespace ingot
