// IRNNv2Layer, as one of Ingot's recurrent operators for each of its layers.
#include "layer_writer.h"

namespace ingot::trt {
namespace {

constexpr std::string_view kRecurrentOperators[] = {"RNN", "RNN", "LSTM", "GRU"};

int32_t direction_count(const Settings& settings) { return settings.is_reversed ? 2 : 1; }

/// As the operator has them.
std::vector<nv::RNNGateType> gates_in_order(const Settings& settings) {
  using enum nv::RNNGateType;
  switch (static_cast<nv::RNNOperation>(settings.operation)) {
    case nv::RNNOperation::kLSTM: return {kINPUT, kOUTPUT, kFORGET, kCELL};
    case nv::RNNOperation::kGRU: return {kUPDATE, kRESET, kHIDDEN};
    default: return {kINPUT};
  }
}

Attributes recurrent_attributes(const Settings& settings) {
  Attributes attributes{{"hidden_size", int64_t{settings.count}},
                        {"direction", settings.is_reversed ? "bidirectional" : "forward"}};
  const auto operation = static_cast<nv::RNNOperation>(settings.operation);
  if (operation == nv::RNNOperation::kRELU)
    attributes["activations"] = Names(direction_count(settings), "Relu");
  if (operation == nv::RNNOperation::kGRU) attributes["linear_before_reset"] = int64_t{1};
  return attributes;
}

}  // namespace

/// Directions x (gates * hidden) x depth.
std::string LayerWriter::gate_weights(int32_t layer, bool of_input, int64_t depth) {
  const Shape shape{settings.count, depth};
  const bool skips = layer == 0 && of_input &&
                     settings.second_operation == static_cast<int32_t>(nv::RNNInputMode::kSKIP);
  const int32_t directions = direction_count(settings);
  Names parts;
  for (int32_t index = layer * directions; index < (layer + 1) * directions; ++index) {
    for (const nv::RNNGateType gate : gates_in_order(settings)) {
      const auto found = node.gates.find({index, gate, of_input, nv::WeightsRole::kKERNEL});
      if (skips)
        parts.push_back(add("EyeLike", {constant(Tensor(real_type(), shape))}));
      else if (found != node.gates.end())
        parts.push_back(
            constant(found->second, shape, "the matrix of a gate", nv::WeightsRole::kANY));
      else if (out.is_draft())
        parts.push_back(constant(Tensor(real_type(), shape)));
      else
        fail("gate {} of its layer {} has no weights", static_cast<int>(gate), index);
    }
  }
  return add("Reshape", {concatenate(parts), ints({directions, -1, depth})});
}

/// Directions x (2 * gates * hidden).
std::string LayerWriter::gate_biases(int32_t layer) {
  const int32_t directions = direction_count(settings);
  Names parts;
  for (int32_t index = layer * directions; index < (layer + 1) * directions; ++index) {
    for (const bool of_input : {true, false}) {
      for (const nv::RNNGateType gate : gates_in_order(settings)) {
        const auto found = node.gates.find({index, gate, of_input, nv::WeightsRole::kBIAS});
        parts.push_back(found == node.gates.end()
                            ? constant(Tensor(real_type(), {settings.count}))
                            : constant(found->second, {settings.count}, "the bias of a gate",
                                       nv::WeightsRole::kANY));
      }
    }
  }
  return add("Reshape", {concatenate(parts), ints({directions, -1})});
}

/// The dimensions before the last two are all the batch. The operators have it second.
std::string LayerWriter::recurrent() {
  const Shape input = type(0).shape;
  if (std::ssize(input) < 2 + batch_ || input.back() < 1)
    fail("the input is {}, but must end in a length and a fixed depth", to_string(input));
  const Names given = with_common_batch(in);
  const int64_t directions = direction_count(settings);
  const auto batch_second = [&](const std::string& x) {
    const std::string last_two = add("Shape", {x}, {{"start", int64_t{-2}}});
    return add("Transpose", {add("Reshape", {x, concatenate({ints({-1}), last_two})})},
               {{"perm", Shape{1, 0, 2}}});
  };
  const auto batch_first = [&](const std::string& x) {
    const std::string y = add("Transpose", {x}, {{"perm", Shape{1, 0, 2}}});
    return add("Reshape", {y, concatenate({add("Shape", {in[0]}, {{"end", int64_t{-2}}}),
                                           add("Shape", {y}, {{"start", int64_t{1}}})})});
  };
  const size_t state_count =
      settings.operation == static_cast<int32_t>(nv::RNNOperation::kLSTM) ? 2 : 1;
  if (outputs.size() != 1 + state_count) fail("its operation cannot change to or from kLSTM");

  std::string x = batch_second(given[0]);
  std::vector<Names> last_states(state_count);
  for (int32_t layer = 0; layer < settings.groups; ++layer) {
    const int64_t depth = layer == 0 ? input.back() : directions * settings.count;
    Names operands{x, gate_weights(layer, true, depth), gate_weights(layer, false, settings.count),
                   gate_biases(layer), has(3) ? add("Reshape", {given[3], ints({-1})}) : ""};
    for (size_t state = 1; state <= state_count; ++state) {
      const Shape first{layer * directions};
      operands.push_back(has(state) ? add("Slice", {batch_second(given[state]), ints(first),
                                                    ints({first[0] + directions})})
                                    : "");
    }
    const Names results =
        add(chosen(kRecurrentOperators), operands, 1 + state_count, recurrent_attributes(settings));
    x = add("Reshape", {add("Transpose", {results[0]}, {{"perm", Shape{0, 2, 1, 3}}}),
                        ints({0, 0, directions * settings.count})});
    for (size_t state = 0; state < state_count; ++state)
      last_states[state].push_back(results[1 + state]);
  }
  for (size_t state = 0; state < state_count; ++state)
    give(1 + state, batch_first(concatenate(last_states[state])));
  return batch_first(x);
}

}  // namespace ingot::trt
