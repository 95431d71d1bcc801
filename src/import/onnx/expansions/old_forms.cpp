// Forms of standard operators that today's definitions do not cover.
#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

void old_softmax(Expansion& e) {
  const Name x = e.input(0);
  e.set_output(flattening_softmax(e, e.node().op, x, x, e.integer("axis", 1)));
}

/// Before opset 21 the scale and the bias had a value for each group, not for each channel.
void old_group_norm(Expansion& e) {
  const Name x = e.input(0);
  const Name groups = e.reshape(x, {0, e.count("num_groups"), -1});
  const Name y =
      e.add("InstanceNormalization", {groups, e.input(1), e.input(2)}, e.attributes({"epsilon"}));
  e.set_output(e.add("Reshape", {y, e.add("Shape", {x})}));
}

/// A model that was exported without leaving training mode normalises by the statistics of the
/// batch.
void training_batch_norm(Expansion& e) {
  e.attributes({"training_mode"});
  const Name x = e.reshape(e.input(0), {0, 0, -1});
  const Name axes = e.ints({0, 2});
  const Name kept_mean = e.add("ReduceMean", {x, axes});
  const Name centred = e.add("Sub", {x, kept_mean});
  const Name mean = e.add("Squeeze", {kept_mean, axes});
  const Name squares = e.add("Mul", {centred, centred});
  const Name variance = e.add("ReduceMean", {squares, axes}, {{"keepdims", 0}});
  e.set_output(e.add_main("BatchNormalization",
                          {e.input(0), e.input(1), e.input(2), mean, variance},
                          e.attributes({"epsilon"})));

  const float rate = 1 - e.real("momentum", 0.9f);
  const auto updated = [&](const Name& running, const Name& of_batch) {
    const Name change = e.add("Sub", {e.add("CastLike", {of_batch, running}), running});
    return e.add("Add", {running, e.add("Mul", {change, e.number_like(rate, running)})});
  };
  e.set_output(updated(e.input(3), mean), 1);
  e.set_output(updated(e.input(4), variance), 2);
}

/// With `spatial` 0, opsets 7 and 8 may have statistics for each element of a sample.
void batch_norm_per_element(Expansion& e) {
  e.attributes({"spatial", "momentum"});
  if (e.rank_of(e.input(1)) == 1)
    return e.set_output(
        e.add_main("BatchNormalization", e.first_inputs(5), e.attributes({"epsilon"})));
  const Name variance = e.input(4);
  const Name epsilon = e.number_like(e.real("epsilon", 1e-5f), variance);
  const Name deviation = e.add("Sqrt", {e.add("Add", {variance, epsilon})});
  const Name factor = e.add("Div", {e.input(1), deviation});
  const Name scaled = e.add_main("Mul", {e.add("Sub", {e.input(0), e.input(3)}), factor});
  e.set_output(e.add("Add", {scaled, e.input(2)}));
}

/// Before opset 9 it worked on each image of a batch, as Caffe's does.
void old_mean_variance_norm(Expansion& e) {
  const Name x = e.input(0);
  const Ints axes = e.flag("across_channels") ? Ints{1, 2, 3} : Ints{2, 3};
  if (e.flag("normalize_variance", true))
    return e.set_output(e.add_main("MeanVarianceNormalization", {x}, {{"axes", axes}}));
  e.set_output(e.add_main("Sub", {x, e.add("ReduceMean", {x, e.ints(axes)})}));
}

}  // namespace

Name flattening_softmax(Expansion& e, const std::string& op, const Name& x, const Name& named,
                        int64_t axis) {
  const TracedTensor* traced = axis == -1 ? nullptr : e.writer().traced(named);
  const bool is_last = traced && !traced->rank_may_change && axis == std::ssize(traced->sizes) - 1;
  if (axis == -1 || is_last) return e.add_main(op, {x}, {{"axis", -1}});
  const Name matrix = e.add("Flatten", {x}, {{"axis", axis}});
  const Name result = e.add_main(op, {matrix}, {{"axis", -1}});
  return e.add("Reshape", {result, e.add("Shape", {x})}, {{"allowzero", 1}});
}

Expander expander_of_old_form(const Node& node, int64_t opset) {
  const std::string& op = node.op;
  if ((op == "Softmax" || op == "LogSoftmax" || op == "Hardmax") && opset < 13) return old_softmax;
  if (op == "GroupNormalization" && opset < 21) return old_group_norm;
  if (op == "MeanVarianceNormalization" && opset < 9) return old_mean_variance_norm;
  if (op != "BatchNormalization") return nullptr;
  if (node.get<int64_t>("training_mode", 0) == 1) return training_batch_norm;
  return node.has("spatial") ? batch_norm_per_element : nullptr;
}

}  // namespace ingot::onnx
