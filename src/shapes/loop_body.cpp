#include "shapes/loop_body.h"

#include "ops/control_flow.h"

namespace ingot {
namespace {

/// Of walks over one body. The last one has every size of the state free, and so settles them.
constexpr size_t kMostRounds = 5;
/// Within this many loops only the last round is made, as the rounds of nested loops multiply.
constexpr size_t kDeepestRounds = 2;

/// A tensor that passes from one iteration to the next, and which of its sizes are known to change
/// on the way.
class State {
 public:
  explicit State(TracedTensor first) : tensor_(std::move(first)), changes_(tensor_.sizes.size()) {}

  const TracedTensor& tensor() const { return tensor_; }

  /// Makes it cover what the body gave for it. False if it did already.
  bool widen(const TracedTensor& next, FreeSizes& free_sizes) {
    if (next.rank_may_change || next.sizes.size() != tensor_.sizes.size()) {
      const bool is_news = !tensor_.rank_may_change;
      tensor_.rank_may_change = true;
      free_all(free_sizes);
      return is_news;
    }
    bool has_widened = false;
    for (size_t axis = 0; axis < changes_.size(); ++axis) {
      if (changes_[axis] || surely_equal(tensor_.sizes[axis], next.sizes[axis])) continue;
      free(axis, free_sizes);
      has_widened = true;
    }
    return has_widened;
  }

  void free_all(FreeSizes& free_sizes) {
    for (size_t axis = 0; axis < changes_.size(); ++axis) free(axis, free_sizes);
  }

  /// After the loop, where its changing sizes are none of those that an iteration saw.
  TracedTensor final_tensor(const TracedTensor& last, FreeSizes& free_sizes) {
    if (tensor_.rank_may_change)
      return traced_type(last.type, free_sizes.unknown_sizes(last.sizes.size()), true);
    for (size_t axis = 0; axis < changes_.size(); ++axis)
      if (changes_[axis]) free(axis, free_sizes);
    return tensor_;
  }

 private:
  void free(size_t axis, FreeSizes& free_sizes) {
    changes_[axis] = true;
    tensor_.sizes[axis] = free_sizes.symbols().unknown();
  }

  TracedTensor tensor_;
  std::vector<bool> changes_;
};

void make_doubtful(TracedTensors& tensors, FreeSizes& free_sizes) {
  for (TracedTensor& tensor : tensors)
    tensor = traced_type(tensor.type, free_sizes.unknown_sizes(tensor.sizes.size()), true);
}

/// For a body that breaks a rule, which is no fault until it runs.
TracedTensors declared_outputs(const LoopBody& body, FreeSizes& free_sizes) {
  TracedTensors outputs;
  for (size_t i = 0; i < body.graph.outputs.size(); ++i) {
    const TensorType declared = ops::declared_type(body.node, i);
    outputs.push_back(traced_type(declared.type, to_sizes(declared.shape)));
  }
  std::copy_n(body.inputs.begin() + body.first_state_input, body.carried,
              outputs.begin() + body.first_state_output);
  make_doubtful(outputs, free_sizes);
  return outputs;
}

}  // namespace

TracedTensors outputs_of_any_iteration(const SymbolicWalk& walk, LoopBody body) {
  FreeSizes& free_sizes = walk.free_sizes();
  std::vector<State> states;
  for (size_t i = 0; i < body.carried; ++i)
    states.emplace_back(body.inputs[body.first_state_input + i]);

  TracedTensors outputs;
  bool is_settled = false;
  const size_t first_round = walk.loop_depth() < kDeepestRounds ? 1 : kMostRounds;
  for (size_t round = first_round; round <= kMostRounds && !is_settled; ++round) {
    for (size_t i = 0; i < states.size(); ++i) {
      if (round == kMostRounds) states[i].free_all(free_sizes);
      body.inputs[body.first_state_input + i] = states[i].tensor();
    }
    try {
      outputs = walk.walk_body(body.graph, body.inputs);
    } catch (const Error&) {
      return declared_outputs(body, free_sizes);
    }
    is_settled = true;
    for (size_t i = 0; i < states.size(); ++i) {
      const bool has_widened = states[i].widen(outputs[body.first_state_output + i], free_sizes);
      if (has_widened) is_settled = false;
    }
  }

  for (size_t i = 0; i < states.size(); ++i) {
    TracedTensor& output = outputs[body.first_state_output + i];
    output = states[i].final_tensor(output, free_sizes);
  }
  // A rank still changed in the last round, which may have reached any output.
  if (!is_settled) make_doubtful(outputs, free_sizes);
  return outputs;
}

}  // namespace ingot
