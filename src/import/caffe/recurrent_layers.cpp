// Time is the first axis of these layers' bottoms. The second bottom is 0 where a sequence starts,
// and 1 where it continues.
#include "core/shape.h"
#include "core/types.h"
#include "import/caffe/layers.h"
#include "ops/arrays.h"

namespace ingot::caffe {
namespace {

/// A layer in the terms of ONNX's operator.
struct Recurrence {
  std::string op;
  int64_t hidden_size = 0;
  /// Time x batch x features, and time x batch x 1.
  Value x;
  Value continues;
  /// The operator's W, R and B.
  Values weights;
  /// Each is 1 x batch x hidden.
  Values states;

  /// Runs `steps`, of which only the first may start a sequence. Gives the last states, and then
  /// every step's output.
  Values run(Emitter& out, const Value& steps, const Value& first_continues, Values from) const {
    Values inputs = {steps, weights[0], weights[1], weights[2], Value()};
    for (const Value& state : from) inputs.push_back(out.add("Mul", {state, first_continues}));
    Values results = out.add_many(op, inputs, {{"hidden_size", hidden_size}}, 1 + from.size());
    results.push_back(out.add("Squeeze", {results.front(), out.ints({1})}));
    results.erase(results.begin());
    return results;
  }

  Values run_unbroken(Emitter& out) const {
    return run(out, x, out.add("Gather", {continues, out.ints({0})}), states);
  }

  Values run_step_by_step(Emitter& out, const Values& like) const {
    Graph body;
    Emitter inner = out.for_body(body);
    Values carried;
    for (const Value& state : states) carried.push_back(inner.input(state.shape));
    const Value step = inner.input(ops::tail(x.shape, 1));
    const Value step_continues = inner.input(ops::tail(continues.shape, 1));
    Values results =
        run(inner, inner.add("Unsqueeze", {step, inner.ints({0})}), step_continues, carried);
    results.back() = inner.add("Squeeze", {results.back(), inner.ints({0})});
    inner.set_outputs(results);

    Values inputs = states;
    inputs.insert(inputs.end(), {x, continues});
    return out.add_with_bodies("Scan", inputs, {{"num_scan_inputs", 2}}, {{"body", body}}, like);
  }

  /// Most callers start sequences only at the first step, for which one operator does all.
  Values run(Emitter& out) const {
    Graph unbroken;
    Emitter fast = out.for_body(unbroken);
    const Values results = run_unbroken(fast);
    fast.set_outputs(results);
    Graph broken;
    Emitter slow = out.for_body(broken);
    slow.set_outputs(run_step_by_step(slow, results));

    const Value later = out.add("Slice", {continues, out.ints({1}), out.sizes(continues, 0, 1)});
    const Value breaks = out.add("ReduceL1", {out.affine(later, 1, -1)}, {{"keepdims", 0}});
    const Value is_unbroken = out.add("Equal", {breaks, out.scalar(0)});
    return out.add_with_bodies("If", {is_unbroken}, {},
                               {{"then_branch", unbroken}, {"else_branch", broken}}, results);
  }
};

/// Takes the blobs up to the recurrent weights. `gate_order` has the place in them of each of the
/// operator's gates.
Recurrence read_recurrence(Emitter& out, const Values& in, const std::string& op,
                           const Ints& gate_order, size_t state_count) {
  const RecurrentParam& param = out.layer().recurrent_param();
  const int64_t hidden = param.num_output();
  if (hidden < 1) fail("num_output must be positive");
  if (in[0].rank() < 2 || in[1].shape != ops::head(in[0].shape, 2))
    fail("its bottoms must be TxNx... and TxN, but are {} and {}", to_string(in[0].shape),
         to_string(in[1].shape));
  const size_t least_bottoms = 2 + (param.expose_hidden() ? state_count : 0);
  if (in.size() < least_bottoms || in.size() > least_bottoms + 1)
    fail("it has {} bottoms, but needs {} or {}", in.size(), least_bottoms, least_bottoms + 1);

  Recurrence layer{op, hidden, out.reshape(in[0], {out.ints({0, 0, -1})}), out.extend(in[1], 3)};
  const int64_t rows = hidden * std::ssize(gate_order);
  Tensor input_weights = out.filters({rows, layer.x.shape[2]}, in[0]);
  const Tensor bias = out.bias({rows});
  if (in.size() > least_bottoms) {
    // A third bottom is an input that is the same at every step.
    const Value fixed = out.add("Flatten", {in[2]});
    const Value repeated = out.add("Expand", {fixed, out.sizes(layer.continues, 0, 3)});
    layer.x = out.add("Concat", {layer.x, repeated}, {{"axis", 2}});
    input_weights =
        ops::concatenated({input_weights, out.filters({rows, fixed.shape[1]}, fixed)}, 1);
  }
  const Tensor state_weights = out.filters({rows, hidden}, Value());

  const auto reordered = [&](const Tensor& blob, const Shape& shape) {
    const Tensor by_gates =
        blob.reshaped({std::ssize(gate_order), blob.size() / std::ssize(gate_order)});
    return ops::taken(by_gates, 0, gate_order).reshaped(shape);
  };
  const Tensor no_bias(DataType::float32, {1, rows});
  layer.weights = {out.constant(reordered(input_weights, {1, rows, layer.x.shape[2]})),
                   out.constant(reordered(state_weights, {1, rows, hidden})),
                   out.constant(ops::concatenated({reordered(bias, {1, rows}), no_bias}, 1))};

  if (param.expose_hidden()) {
    layer.states.assign(in.end() - static_cast<int>(state_count), in.end());
  } else {
    const Value shape = out.add(
        "Concat", {out.ints({1}), out.sizes(in[1], 1, 2), out.ints({hidden})}, {{"axis", 0}});
    layer.states.assign(state_count, out.add("ConstantOfShape", {shape}));
  }
  return layer;
}

/// The output, and then the last states if the layer exposes them.
Values recurrent_tops(const Emitter& out, const Value& y, const Values& results) {
  Values tops = {y};
  if (out.layer().recurrent_param().expose_hidden())
    tops.insert(tops.end(), results.begin(), results.end() - 1);
  return tops;
}

/// Caffe's gates are i, f, o, g, and the operator's i, o, f, g.
Values lstm(Emitter& out, const Values& in) {
  const Values results = read_recurrence(out, in, "LSTM", {0, 2, 1, 3}, 2).run(out);
  return recurrent_tops(out, results.back(), results);
}

/// Its output is a dense layer and a tanh of the state.
Values rnn(Emitter& out, const Values& in) {
  const Recurrence layer = read_recurrence(out, in, "RNN", {0}, 1);
  const Values results = layer.run(out);
  const Tensor weights = out.filters({layer.hidden_size, layer.hidden_size}, Value());
  const Value product =
      out.add("MatMul", {results.back(), out.constant(ops::transposed(weights, {1, 0}))});
  const Value sum = out.add("Add", {product, out.constant(out.bias({layer.hidden_size}))});
  return recurrent_tops(out, out.add("Tanh", {sum}), results);
}

/// The second bottom for whole sequences, as text recognisers make it.
Values continuation_indicator(Emitter& out, const Values&) {
  const ContinuationIndicatorParam& param = out.layer().continuation_indicator_param();
  if (param.time_step() < 1 || param.batch_size() < 1)
    fail("time_step and batch_size must be positive");
  const Value times =
      out.add("Range", {out.scalar(0), out.scalar(param.time_step()), out.scalar(1)});
  const Value continues = out.add("Min", {times, out.scalar(1)});
  return {out.add("Expand", {out.extend(continues, 2), out.ints({1, param.batch_size()})})};
}

constexpr LayerType kRecurrentLayers[] = {
    {"ContinuationIndicator", continuation_indicator, {0}},
    {"LSTM", lstm, {2, 5}, {1, 3}},
    {"RNN", rnn, {2, 4}, {1, 2}},
};

}  // namespace

std::span<const LayerType> recurrent_layers() { return kRecurrentLayers; }

}  // namespace ingot::caffe
