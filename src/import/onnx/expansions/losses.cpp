#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

/// The scores are N x C x ..., and the node's second input names a class for each of N x ...
Name negative_log_likelihood(Expansion& e, const Name& log_scores) {
  Name labels = e.cast(e.input(1), DataType::int64);
  Name counts =
      e.add("ConstantOfShape", {e.add("Shape", {labels})}, {{"value", make_scalar(true)}});
  if (e.node().has("ignore_index")) {
    const Name is_ignored = e.add("Equal", {labels, e.scalar(e.integer("ignore_index", 0))});
    counts = e.add("Not", {is_ignored});
    labels = e.add("Where", {counts, labels, e.scalar(0)});
  }
  const Name picked =
      e.add("GatherElements", {log_scores, e.unsqueeze(labels, {1})}, {{"axis", 1}});
  const Name unweighted = e.add("Neg", {e.add("Squeeze", {picked, e.ints({1})})});
  const Name weights =
      e.has(2) ? e.add("Gather", {e.input(2), labels}) : e.number_like(1, log_scores);
  const Name zero = e.number_like(0, log_scores);
  const Name losses = e.add("Where", {counts, e.add("Mul", {unweighted, weights}), zero});

  const std::string reduction = e.text("reduction", "mean");
  if (reduction == "none") return losses;
  const Name total = e.add("ReduceSum", {losses}, {{"keepdims", 0}});
  if (reduction == "sum") return total;
  if (reduction != "mean")
    fail("attribute 'reduction' is '{}', but must be one of none|sum|mean", reduction);
  const Name counted_weights = e.add("Where", {counts, weights, zero});
  return e.add("Div", {total, e.add("ReduceSum", {counted_weights}, {{"keepdims", 0}})});
}

void likelihood_loss(Expansion& e) { e.set_output(negative_log_likelihood(e, e.input(0))); }

void cross_entropy_loss(Expansion& e) {
  const Name log_scores = e.add("LogSoftmax", {e.input(0)}, {{"axis", 1}});
  e.set_output(negative_log_likelihood(e, log_scores));
  e.set_output(log_scores, 1);
}

}  // namespace

void add_loss_expanders(Expanders& table) {
  table["NegativeLogLikelihoodLoss"] = likelihood_loss;
  table["SoftmaxCrossEntropyLoss"] = cross_entropy_loss;
}

}  // namespace ingot::onnx
