#include <algorithm>

#include "core/types.h"
#include "ops/onnx_types.h"
#include "passes/passes.h"
#include "passes/producers.h"

namespace ingot {
namespace {

struct Mean {
  std::string of;
  /// Sorted, with the signs that the node gives them.
  std::vector<int64_t> axes;

  bool operator==(const Mean&) const = default;
};

/// sqrt(mean of squares + epsilon)
struct Root {
  /// Its `of` is what is squared.
  Mean mean;
  double epsilon = 0;
};

struct SpeltNorm {
  Mean mean;
  double epsilon = 0;
  bool centres = false;
};

class NormMatcher {
 public:
  explicit NormMatcher(const Graph& graph) : graph_(graph), producers_(graph) {}

  std::optional<SpeltNorm> match(const Node& node) const {
    if (node.inputs.size() != 2 || node.outputs.size() != 1) return std::nullopt;
    if (node.op == "Div") return quotient(node.inputs[0], root(node.inputs[1]));
    if (node.op != "Mul") return std::nullopt;
    const std::optional<SpeltNorm> norm = quotient(node.inputs[0], inverse_root(node.inputs[1]));
    return norm ? norm : quotient(node.inputs[1], inverse_root(node.inputs[0]));
  }

 private:
  std::optional<SpeltNorm> quotient(const std::string& dividend,
                                    const std::optional<Root>& divisor) const {
    if (!divisor) return std::nullopt;
    const std::optional<Mean> centred = subtracted_mean(dividend);
    const bool is_layer_norm = centred && centred->axes == divisor->mean.axes &&
                               centred == subtracted_mean(before_widening(divisor->mean.of));
    if (is_layer_norm) return SpeltNorm{*centred, divisor->epsilon, true};
    if (before_widening(dividend) != before_widening(divisor->mean.of)) return std::nullopt;
    return SpeltNorm{{dividend, divisor->mean.axes}, divisor->epsilon, false};
  }

  std::optional<Root> root(const std::string& tensor) const {
    const Node* sqrt = producers_.find(tensor, "Sqrt", 1);
    return sqrt ? root_of(sqrt->inputs[0]) : std::nullopt;
  }

  std::optional<Root> inverse_root(const std::string& tensor) const {
    const Node* reciprocal = producers_.find(tensor, "Reciprocal", 1);
    if (reciprocal) return root(reciprocal->inputs[0]);
    const Node* div = producers_.find(tensor, "Div", 2);
    if (div && producers_.scalar(div->inputs[0]) == 1) return root(div->inputs[1]);
    const Node* pow = producers_.find(tensor, "Pow", 2);
    if (pow && producers_.scalar(pow->inputs[1]) == -0.5) return root_of(pow->inputs[0]);
    return std::nullopt;
  }

  std::optional<Root> root_of(const std::string& radicand) const {
    const std::optional<Producers::Sum> sum = producers_.sum_with_scalar(radicand);
    const std::optional<Mean> squares = sum ? mean(sum->tensor) : std::nullopt;
    const std::optional<std::string> base = squares ? squared(squares->of) : std::nullopt;
    if (!base) return std::nullopt;
    return Root{{*base, squares->axes}, sum->value};
  }

  std::optional<Mean> mean(const std::string& tensor) const {
    const Node* node = producers_.find(tensor, "ReduceMean", 2);
    if (!node) return std::nullopt;
    const Tensor* listed = graph_.constant(node->inputs[1]);
    if (!listed || listed->size() == 0 || node->get<int64_t>("keepdims", 1) != 1)
      return std::nullopt;
    std::vector<int64_t> axes = to_vector<int64_t>(*listed);
    std::ranges::sort(axes);
    return Mean{node->inputs[0], axes};
  }

  /// If `tensor` is x - mean(x).
  std::optional<Mean> subtracted_mean(const std::string& tensor) const {
    const Node* sub = producers_.find(tensor, "Sub", 2);
    if (!sub) return std::nullopt;
    const std::optional<Mean> found = mean(sub->inputs[1]);
    return found && found->of == sub->inputs[0] ? found : std::nullopt;
  }

  /// What `tensor` is the square of.
  std::optional<std::string> squared(const std::string& tensor) const {
    const Node* pow = producers_.find(tensor, "Pow", 2);
    if (pow && producers_.scalar(pow->inputs[1]) == 2) return pow->inputs[0];
    const Node* mul = producers_.find(tensor, "Mul", 2);
    if (mul && mul->inputs[0] == mul->inputs[1]) return mul->inputs[0];
    return std::nullopt;
  }

  /// Models cast to float32 for their statistics. That changes no value, as the dividend has the
  /// type of the divisor.
  std::string before_widening(const std::string& tensor) const {
    const Node* cast = producers_.find(tensor, "Cast", 1);
    const bool widens = cast && cast->get<int64_t>("to", 0) == to_onnx_type(DataType::float32);
    return widens ? cast->inputs[0] : tensor;
  }

  const Graph& graph_;
  Producers producers_;
};

}  // namespace

// The Mul and Add that follow stay as they are: without shapes it is unknown whether they broadcast
// the result to a larger one, and they become the step's epilogue anyway.
void recognise_norms(Graph& graph) {
  const NormMatcher matcher(graph);
  for (Node& node : graph.nodes) {
    const std::optional<SpeltNorm> norm =
        with_error_context(node.title(), [&] { return matcher.match(node); });
    if (!norm) continue;
    node.op = "Standardize";
    node.inputs = {norm->mean.of};
    node.attributes = {{"axes", norm->mean.axes},
                       {"centres", int64_t{norm->centres}},
                       {"epsilon", static_cast<float>(norm->epsilon)}};
  }
}

}  // namespace ingot
