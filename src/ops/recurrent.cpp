#include "ops/recurrent.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "ops/arrays.h"

namespace ingot::recurrent {
namespace {

using Names = std::vector<std::string>;

struct Definition {
  std::string_view name;
  double (*function)(double x, double alpha, double beta);
  /// The defaults, if the function takes them.
  std::optional<float> alpha;
  std::optional<float> beta;
};

constexpr Definition kDefinitions[] = {
    {"sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"tanh", [](double x, double, double) { return std::tanh(x); }},
    {"relu", [](double x, double, double) { return std::max(x, 0.0); }},
    {"softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"softplus", [](double x, double,
                    double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
    {"leakyrelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01f},
    {"thresholdedrelu", [](double x, double a, double) { return x > a ? x : 0; }, 1.0f},
    {"elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1.0f},
    {"affine", [](double x, double a, double b) { return a * x + b; }, 1.0f, 0.0f},
    {"scaledtanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 1.0f, 1.0f},
    {"hardsigmoid", [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); },
     0.2f, 0.5f},
};

const Definition& definition_of(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) letter |= 'a' - 'A';
  const auto* found = std::ranges::find(kDefinitions, lower, &Definition::name);
  if (found == std::end(kDefinitions)) fail("activation '{}' is unknown", name);
  return *found;
}

Names usual_activations(const Node& node) {
  if (node.op == "LSTM") return {"Sigmoid", "Tanh", "Tanh"};
  return node.op == "GRU" ? Names{"Sigmoid", "Tanh"} : Names{"Tanh"};
}

}  // namespace

int64_t gate_count(const Node& node) {
  if (node.op == "LSTM") return 4;
  return node.op == "GRU" ? 3 : 1;
}

int64_t direction_count(const Node& node) {
  return node.get<std::string>("direction", "forward") == "bidirectional" ? 2 : 1;
}

std::vector<Activation> activations_of(const Node& node, int64_t direction) {
  const Names usual = usual_activations(node);
  Names names;
  for (int64_t i = 0; i < direction_count(node); ++i)
    names.insert(names.end(), usual.begin(), usual.end());
  const size_t count = names.size();
  names = node.get<Names>("activations", names);
  if (names.size() < count) fail("it has {} activations, but needs {}", names.size(), count);

  // Alphas and betas go, in order, to the functions that take them.
  const auto alphas = node.get<std::vector<float>>("activation_alpha", {});
  const auto betas = node.get<std::vector<float>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> all;
  for (const std::string& name : std::span(names).first(count)) {
    const Definition& definition = definition_of(name);
    Activation activation{definition.name, definition.alpha.value_or(0),
                          definition.beta.value_or(0)};
    if (definition.alpha && alpha != alphas.end()) activation.alpha = *alpha++;
    if (definition.beta && beta != betas.end()) activation.beta = *beta++;
    all.push_back(activation);
  }
  const auto first = all.begin() + direction * std::ssize(usual);
  return {first, first + std::ssize(usual)};
}

namespace {

using namespace ops;
using Vector = std::vector<double>;

struct Dimensions {
  int64_t gates;
  int64_t directions;
  int64_t hidden;
  Size steps;
  Size batch;
  bool is_batch_first;

  explicit Dimensions(const ShapeCall& call)
      : gates(gate_count(call.node)),
        directions(direction_count(call.node)),
        is_batch_first(call.flag("layout")) {
    call.expect_rank(kX, 3);
    call.expect_rank(kR, 3);
    steps = call.sizes(kX)[is_batch_first];
    batch = call.sizes(kX)[!is_batch_first];
    hidden =
        call.count("hidden_size", call.node.has("hidden_size") ? 0 : call.sizes(kR)[2].number());
  }
};

Types recurrent_types(const ShapeCall& call) {
  const Dimensions sizes(call);
  const auto [gates, directions, hidden, steps, batch, is_batch_first] = sizes;
  const Sizes state =
      is_batch_first ? Sizes{batch, directions, hidden} : Sizes{directions, batch, hidden};
  call.expect_shape(kW, {directions, gates * hidden, call.sizes(kX)[2]});
  call.expect_shape(kR, {directions, gates * hidden, hidden});
  call.expect_shape(kBias, {directions, 2 * gates * hidden});
  call.expect_shape(kLengths, {batch});
  call.expect_shape(kInitialHidden, state);
  call.expect_shape(kInitialCell, state);
  call.expect_shape(kPeepholes, {directions, 3 * hidden});
  if (!(call.real("clip", 1) > 0)) fail("attribute 'clip' must be positive");
  activations_of(call.node, 0);
  const Sizes all = is_batch_first ? Sizes{batch, steps, directions, hidden}
                                   : Sizes{steps, directions, batch, hidden};
  return {{call.type(0), all}, {call.type(0), state}, {call.type(0), state}};
}

/// One direction's weights, which take a sequence's state one step on.
class Cell {
 public:
  Cell(const Call& call, const Dimensions& sizes, int64_t direction)
      : gates_(sizes.gates),
        hidden_(sizes.hidden),
        clip_(call.real("clip", HUGE_VALF)),
        couples_gates_(call.flag("input_forget")),
        resets_last_(call.flag("linear_before_reset")),
        activations_(activations_of(call.node, direction)) {
    const auto own = [&](size_t input, int64_t size) {
      return call.has(input) ? to_vector<double>(sliced(call.value(input), 0, direction, 1))
                             : Vector(size);
    };
    w_ = own(kW, 0);
    r_ = own(kR, 0);
    bias_ = own(kBias, 2 * gates_ * hidden_);
    peepholes_ = own(kPeepholes, 3 * hidden_);
    for (const Activation& activation : activations_)
      definitions_.push_back(&definition_of(activation.name));
  }

  void step(std::span<const double> x, std::span<double> h, std::span<double> c) const {
    const Vector before(h.begin(), h.end());
    if (gates_ == 4) return step_lstm(x, before, h, c);
    if (gates_ == 3) return step_gru(x, before, h);
    for (int64_t i = 0; i < hidden_; ++i)
      h[i] = activate(0, from_input(0, i, x) + from_state(0, i, before));
  }

 private:
  double from_input(int64_t gate, int64_t unit, std::span<const double> x) const {
    const int64_t line = gate * hidden_ + unit;
    return std::inner_product(x.begin(), x.end(), w_.begin() + line * std::ssize(x), bias_[line]);
  }
  double from_state(int64_t gate, int64_t unit, const Vector& h) const {
    const int64_t line = gate * hidden_ + unit;
    return std::inner_product(h.begin(), h.end(), r_.begin() + line * hidden_,
                              bias_[gates_ * hidden_ + line]);
  }
  double apply(size_t which, double x) const {
    return definitions_[which]->function(x, activations_[which].alpha, activations_[which].beta);
  }
  double activate(size_t which, double x) const {
    return apply(which, std::clamp(x, -clip_, clip_));
  }

  void step_lstm(std::span<const double> x, const Vector& before, std::span<double> h,
                 std::span<double> c) const {
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto sum = [&](LstmGate gate) {
        return from_input(gate, i, x) + from_state(gate, i, before);
      };
      const auto opening = [&](LstmGate gate) {
        return activate(0, sum(gate) + peepholes_[gate * hidden_ + i] * c[i]);
      };
      const double in = opening(kIn);
      const double forget = couples_gates_ ? 1 - in : opening(kForget);
      c[i] = forget * c[i] + in * activate(1, sum(kLstmCandidate));
      h[i] = opening(kOut) * apply(2, c[i]);
    }
  }

  void step_gru(std::span<const double> x, const Vector& before, std::span<double> h) const {
    const auto opening = [&](GruGate gate, int64_t i) {
      return activate(0, from_input(gate, i, x) + from_state(gate, i, before));
    };
    Vector reset(hidden_);
    Vector after_reset(hidden_);
    for (int64_t i = 0; i < hidden_; ++i) {
      reset[i] = opening(kReset, i);
      after_reset[i] = reset[i] * before[i];
    }
    for (int64_t i = 0; i < hidden_; ++i) {
      const double recalled = resets_last_ ? reset[i] * from_state(kGruCandidate, i, before)
                                           : from_state(kGruCandidate, i, after_reset);
      const double update = opening(kUpdate, i);
      h[i] = (1 - update) * activate(1, from_input(kGruCandidate, i, x) + recalled) +
             update * before[i];
    }
  }

  int64_t gates_;
  int64_t hidden_;
  double clip_;
  bool couples_gates_;
  bool resets_last_;
  std::vector<Activation> activations_;
  std::vector<const Definition*> definitions_;
  Vector w_;
  Vector r_;
  Vector bias_;
  Vector peepholes_;
};

Results run_sequences(const Call& call) {
  const Dimensions sizes(call);
  const int64_t directions = sizes.directions;
  const int64_t batch = sizes.batch.number();
  const int64_t steps = sizes.steps.number();
  const auto flipped = [&](const Tensor& t) {
    return sizes.is_batch_first ? transposed(t, {1, 0, 2}) : t;
  };
  const auto initial = [&](size_t input) {
    return call.has(input) ? flipped(call.doubles(input)).clone()
                           : Tensor(DataType::float64, {directions, batch, sizes.hidden});
  };
  const Tensor x = flipped(call.doubles(kX));
  const Tensor h = initial(kInitialHidden);
  const Tensor c = initial(kInitialCell);
  const Tensor y(DataType::float64, {steps, directions, batch, sizes.hidden});
  const Ints lengths = call.has(kLengths) ? call.ints(kLengths) : Ints(batch, steps);
  for (int64_t direction = 0; direction < directions; ++direction) {
    const Cell cell(call, sizes, direction);
    const bool is_reverse = direction == 1 || call.text("direction", "forward") == "reverse";
    for (int64_t n = 0; n < batch; ++n) {
      if (lengths[n] < 0 || lengths[n] > steps)
        fail("a sequence has length {} of {}", lengths[n], steps);
      const std::span<double> state = row<double>(h, direction * batch + n);
      for (int64_t i = 0; i < lengths[n]; ++i) {
        const int64_t t = is_reverse ? lengths[n] - 1 - i : i;
        cell.step(row<double>(x, t * batch + n), state, row<double>(c, direction * batch + n));
        std::ranges::copy(state, row<double>(y, (t * directions + direction) * batch + n).begin());
      }
    }
  }
  return {sizes.is_batch_first ? transposed(y, {2, 0, 1, 3}) : y, flipped(h), flipped(c)};
}

}  // namespace
}  // namespace ingot::recurrent

namespace ingot::ops {

#define INGOT_RECURRENT_INPUTS "X:real W:X R:X B?:X sequence_lens?:index initial_h?:X"
#define INGOT_RECURRENT_ATTRIBUTES                                                 \
  "activation_alpha:floats activation_beta:floats activations:strings clip:float " \
  "direction:forward|reverse|bidirectional hidden_size:int layout:flag"

std::vector<Operator> recurrent_operators() {
  using namespace recurrent;
  return {
      {"RNN", INGOT_RECURRENT_INPUTS, "Y? Y_h?", INGOT_RECURRENT_ATTRIBUTES, recurrent_types,
       run_sequences},
      {"GRU", INGOT_RECURRENT_INPUTS, "Y? Y_h?",
       INGOT_RECURRENT_ATTRIBUTES " linear_before_reset:flag", recurrent_types, run_sequences},
      {"LSTM", INGOT_RECURRENT_INPUTS " initial_c?:X P?:X", "Y? Y_h? Y_c?",
       INGOT_RECURRENT_ATTRIBUTES " input_forget:flag", recurrent_types, run_sequences},
  };
}

}  // namespace ingot::ops
