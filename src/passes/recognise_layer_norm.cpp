#include <algorithm>

#include "core/types.h"
#include "passes/passes.h"
#include "passes/producers.h"

namespace ingot {
namespace {

struct Mean {
  std::string of;
  /// How many axes, counted from the end.
  int64_t axes;

  bool operator==(const Mean&) const = default;
};

struct LayerNorm {
  Mean mean;
  Producers::Sum epsilon;
};

class LayerNormMatcher {
 public:
  explicit LayerNormMatcher(const Graph& graph) : graph_(graph), producers_(graph) {}

  std::optional<LayerNorm> match(const Node& node) const {
    if (node.op != "Div" || node.inputs.size() != 2 || node.outputs.size() != 1)
      return std::nullopt;
    const std::optional<Mean> centred = subtracted_mean(node.inputs[0]);
    const Node* root = producers_.find(node.inputs[1], "Sqrt", 1);
    if (!centred || !root) return std::nullopt;
    const std::optional<Producers::Sum> epsilon = producers_.sum_with_scalar(root->inputs[0]);
    if (!epsilon) return std::nullopt;
    const std::optional<Mean> variance = mean(epsilon->tensor);
    if (!variance || variance->axes != centred->axes) return std::nullopt;
    if (subtracted_mean(squared(variance->of)) != centred) return std::nullopt;
    return LayerNorm{*centred, *epsilon};
  }

 private:
  std::optional<Mean> mean(const std::string& tensor) const {
    const Node* node = producers_.find(tensor, "ReduceMean", 2);
    if (!node) return std::nullopt;
    const Tensor* listed = graph_.constant(node->inputs[1]);
    if (!listed || listed->size() == 0 || node->get<int64_t>("keepdims", 1) != 1)
      return std::nullopt;
    std::vector<int64_t> axes = to_vector<int64_t>(*listed);
    std::ranges::sort(axes, std::greater{});
    for (int64_t i = 0; i < listed->size(); ++i)
      if (axes[i] != -1 - i) return std::nullopt;
    return Mean{node->inputs[0], listed->size()};
  }

  /// If `tensor` is x - mean(x).
  std::optional<Mean> subtracted_mean(const std::string& tensor) const {
    const Node* sub = producers_.find(tensor, "Sub", 2);
    if (!sub) return std::nullopt;
    const std::optional<Mean> found = mean(sub->inputs[1]);
    return found && found->of == sub->inputs[0] ? found : std::nullopt;
  }

  /// What `tensor` is the square of; empty if it is none.
  std::string squared(const std::string& tensor) const {
    const Node* pow = producers_.find(tensor, "Pow", 2);
    if (pow && producers_.scalar(pow->inputs[1]) == 2) return pow->inputs[0];
    const Node* mul = producers_.find(tensor, "Mul", 2);
    if (mul && mul->inputs[0] == mul->inputs[1]) return mul->inputs[0];
    return "";
  }

  const Graph& graph_;
  Producers producers_;
};

}  // namespace

// The Mul and Add that follow stay as they are: without shapes it is unknown whether they broadcast
// the result to a larger one, and they become the step's epilogue anyway.
void recognise_layer_norm(Graph& graph) {
  const LayerNormMatcher matcher(graph);
  NameSource names(graph);
  for (Node& node : graph.nodes) {
    const std::optional<LayerNorm> norm =
        with_error_context(node.title(), [&] { return matcher.match(node); });
    if (!norm) continue;
    const std::string one = names.fresh(node.outputs[0] + "/scale");
    const DataType type = graph.constant(norm->epsilon.constant)->type();
    graph.constants[one] = make_vector<float>({1}).cast(type);
    node.op = "LayerNormalization";
    node.inputs = {norm->mean.of, one};
    node.attributes = {{"axis", -norm->mean.axes},
                       {"epsilon", static_cast<float>(norm->epsilon.value)}};
  }
}

}  // namespace ingot
