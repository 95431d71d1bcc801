// What a unit of an LSTM, a GRU or an RNN computes in a round, as the formulas of a Recurrence.
#include "lower/rules/recurrent_cells.h"

#include <map>

#include "lower/formula.h"
#include "ops/recurrent.h"

namespace ingot::recurrent {
namespace {

Symbol apply(const Activation& activation, Symbol x) {
  using Definition = Symbol (*)(Symbol x, float alpha, float beta);
  static const std::map<std::string_view, Definition> definitions = {
      {"sigmoid", [](Symbol x, float, float) { return sigmoid(x); }},
      {"tanh", [](Symbol x, float, float) { return tanh(x); }},
      {"relu", [](Symbol x, float, float) { return max(x, 0); }},
      {"softsign", [](Symbol x, float, float) { return x / (abs(x) + 1); }},
      {"softplus", [](Symbol x, float, float) { return softplus(x); }},
      {"leakyrelu", [](Symbol x, float a, float) { return select(x < 0, x * a, x); }},
      {"thresholdedrelu", [](Symbol x, float a, float) { return select(a < x, x, x.like(0)); }},
      {"elu", [](Symbol x, float a, float) { return select(x < 0, (exp(x) - 1) * a, x); }},
      {"affine", [](Symbol x, float a, float b) { return x * a + b; }},
      {"scaledtanh", [](Symbol x, float a, float b) { return tanh(x * b) * a; }},
      {"hardsigmoid", [](Symbol x, float a, float b) { return min(max(x * a + b, 0), 1); }},
  };
  return definitions.at(activation.name)(x, activation.alpha, activation.beta);
}

/// One formula of a unit, in the terms of ONNX's definitions.
class Unit {
 public:
  Unit(StepBuilder& builder, int64_t direction)
      : formula_(builder, {}), activations_(activations_of(builder.node(), direction)) {}

  const Node& node() const { return formula_.node(); }
  const Expression& expression() const { return formula_.expression(); }

  Symbol state() { return formula_.operand(Recurrence::kState); }
  Symbol cell() { return formula_.operand(Recurrence::kCell); }
  Symbol given(int gate) { return formula_.operand(Recurrence::kGiven + gate); }
  Symbol product(int gate) { return formula_.operand(Recurrence::kProduct + gate); }
  Symbol weight(int index) { return formula_.operand(Recurrence::kUnitWeight + index); }
  Symbol sum(int gate) { return given(gate) + product(gate); }

  Symbol f(Symbol x) const { return apply(activations_[0], clipped(x)); }
  Symbol g(Symbol x) const { return apply(activations_[1], clipped(x)); }
  Symbol h(Symbol x) const { return apply(activations_[2], x); }

 private:
  Symbol clipped(Symbol x) const {
    if (!node().has("clip")) return x;
    const float limit = node().get<float>("clip");
    return min(max(x, -limit), limit);
  }

  Formula formula_;
  std::vector<Activation> activations_;
};

Symbol lstm_gate(Unit& unit, LstmGate gate) {
  const Symbol sum = unit.sum(gate);
  return unit.f(unit.node().has_input(kPeepholes) ? unit.weight(gate) * unit.cell() + sum : sum);
}

Symbol lstm_cell(Unit& unit) {
  const Symbol in = lstm_gate(unit, kIn);
  const bool couples_gates = unit.node().get<int64_t>("input_forget", 0) != 0;
  const Symbol forget = couples_gates ? 1 - in : lstm_gate(unit, kForget);
  return forget * unit.cell() + in * unit.g(unit.sum(kLstmCandidate));
}

Symbol lstm_state(Unit& unit) { return lstm_gate(unit, kOut) * unit.h(unit.cell()); }

/// A GRU's cell is what its reset gate lets through.
Symbol gru_cell(Unit& unit) {
  const Symbol reset = unit.f(unit.sum(kReset));
  if (!resets_after_product(unit.node())) return reset * unit.state();
  return reset * (unit.product(kGruCandidate) + unit.weight(0));
}

Symbol gru_state(Unit& unit) {
  const Symbol update = unit.f(unit.sum(kUpdate));
  const Symbol recalled =
      resets_after_product(unit.node()) ? unit.cell() : unit.product(kGruCandidate);
  const Symbol candidate = unit.g(unit.given(kGruCandidate) + recalled);
  return (1 - update) * candidate + update * unit.state();
}

Symbol rnn_cell(Unit& unit) { return unit.sum(0); }
Symbol rnn_state(Unit& unit) { return unit.f(unit.cell()); }

}  // namespace

bool resets_after_product(const Node& node) {
  return node.get<int64_t>("linear_before_reset", 0) != 0;
}

Recurrence cell_of(StepBuilder& builder, int64_t direction) {
  auto expression_of = [&](Symbol (*define)(Unit&)) {
    Unit unit(builder, direction);
    define(unit);
    return unit.expression();
  };
  const Node& node = builder.node();
  const int64_t gates = gate_count(node);
  if (node.op == "LSTM") return {gates, gates, expression_of(lstm_cell), expression_of(lstm_state)};
  if (node.op == "RNN") return {gates, gates, expression_of(rnn_cell), expression_of(rnn_state)};
  const int64_t early_gates = resets_after_product(node) ? gates : int64_t{kGruCandidate};
  return {gates, early_gates, expression_of(gru_cell), expression_of(gru_state)};
}

}  // namespace ingot::recurrent
