#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;

const std::string kBoth = "bidirectional";

struct RecurrentLayer {
  std::string op;
  int64_t positions;
  int64_t samples;
  int64_t units;
  Attributes attributes;
  bool has_bias = true;
  bool has_initial_states = false;
  bool has_peepholes = false;
  /// None if empty.
  std::vector<int32_t> lengths;
};

Names add_layer(GraphBuilder& g, const RecurrentLayer& layer) {
  constexpr int64_t kFeatures = 4;  // so few leave the dense layer few tactics to go through
  const Node node{{.op = layer.op, .attributes = layer.attributes}};
  const bool is_lstm = layer.op == "LSTM";
  const bool is_batch_first = node.has("layout");
  const int64_t directions = node.get<std::string>("direction", "") == kBoth ? 2 : 1;
  const int64_t lines = (is_lstm ? 4 : layer.op == "GRU" ? 3 : 1) * layer.units;
  auto input = [&](int64_t outer, int64_t width) {
    return g.input(is_batch_first ? Shape{layer.samples, outer, width}
                                  : Shape{outer, layer.samples, width});
  };
  auto initial = [&] { return layer.has_initial_states ? input(directions, layer.units) : ""; };

  const float deviation = 0.7f / std::sqrt(static_cast<float>(layer.units));
  Names inputs{input(layer.positions, kFeatures),
               g.random({directions, lines, kFeatures}, 0.45f),
               g.random({directions, lines, layer.units}, deviation),
               layer.has_bias ? g.random({directions, 2 * lines}, 0.3f) : "",
               layer.lengths.empty() ? "" : g.constant(make_vector(layer.lengths)),
               initial()};
  if (is_lstm) {
    inputs.push_back(initial());
    inputs.push_back(layer.has_peepholes ? g.random({directions, 3 * layer.units}, 0.5f) : "");
  }
  return g.add_many(layer.op, inputs, layer.attributes, is_lstm ? 3 : 2);
}

KernelCase recurrent_case(const std::string& name, const RecurrentLayer& layer) {
  return {name, [=](GraphBuilder& g) { return add_layer(g, layer); }};
}

/// As PyTorch writes them, with the directions side by side between the layers.
Names stacked_layers(GraphBuilder& g) {
  const Attributes both{{"direction", kBoth}};
  const std::string first = add_layer(g, {"LSTM", 4, 2, 24, both})[0];
  const std::string by_sample = g.add("Transpose", {first}, {{"perm", Ints{0, 2, 1, 3}}});
  const std::string joined = g.add("Reshape", {by_sample, g.ints({0, 0, -1})});
  const Names inputs{joined, g.random({2, 30, 48}, 0.2f), g.random({2, 30, 10}, 0.2f)};
  return {g.add_many("GRU", inputs, both, 2)[1]};
}

}  // namespace

std::vector<KernelCase> recurrence_cases() {
  using Reals = std::vector<float>;
  return {
      recurrent_case("lstm_of_a_text_reader", {"LSTM", 3, 1, 256, {{"direction", kBoth}}}),
      recurrent_case("lstm_with_everything",
                     {.op = "LSTM",
                      .positions = 6,
                      .samples = 5,
                      .units = 37,
                      .attributes = {{"direction", kBoth}, {"layout", int64_t{1}}, {"clip", 1.5f}},
                      .has_initial_states = true,
                      .has_peepholes = true,
                      .lengths = {6, 0, 3, 1, 5}}),
      recurrent_case(
          "lstm_with_coupled_gates",
          {.op = "LSTM",
           .positions = 1,
           .samples = 2,
           .units = 128,
           .attributes = {{"input_forget", int64_t{1}},
                          {"activations", Names{"HardSigmoid", "Softsign", "ScaledTanh"}},
                          {"activation_alpha", Reals{0.3f, 1.2f}},
                          {"activation_beta", Reals{0.4f, 0.7f}}},
           .has_bias = false,
           .has_initial_states = true}),
      recurrent_case("gru_that_resets_first",
                     {.op = "GRU",
                      .positions = 5,
                      .samples = 14,
                      .units = 70,
                      .attributes = {{"direction", std::string("reverse")}},
                      .has_initial_states = true,
                      .lengths = {5, 4, 0, 1, 2, 3, 5, 5, 5, 1, 0, 2, 4, 5}}),
      recurrent_case("gru_that_resets_last",
                     {"GRU", 2, 2, 300, {{"linear_before_reset", int64_t{1}}}}),
      recurrent_case(
          "rnn_with_unlike_directions",
          {"RNN", 7, 3, 5, {{"direction", kBoth}, {"activations", Names{"Relu", "Elu"}}}}),
      recurrent_case("rnn_of_one_unit", {"RNN", 9, 4, 1, {{"activations", Names{"Softplus"}}}}),
      {"stacked_recurrent_layers", stacked_layers},
  };
}

}  // namespace ingot::test
