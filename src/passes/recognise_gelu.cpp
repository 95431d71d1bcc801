#include <cmath>
#include <numbers>

#include "passes/passes.h"
#include "passes/producers.h"

namespace ingot {
namespace {

/// Exporters nest a GELU's products no deeper than this.
constexpr int kMostDepth = 3;

bool is_near(double value, double wanted) { return std::abs(value - wanted) <= 1e-6 * wanted; }

/// Tests whether tensors are given functions of one tensor, x.
class GeluMatcher {
 public:
  GeluMatcher(const Producers& producers, std::string x)
      : producers_(producers), x_(std::move(x)) {}

  /// The `approximate` attribute, if `tensor` is x (1 + f) / 2 with
  /// f = erf(x / sqrt 2) or f = tanh(sqrt(2 / pi) (x + 0.044715 x^3)).
  std::optional<std::string> gelu(const std::string& tensor) const {
    const std::optional<std::string> gate = cofactor(tensor, 0.5, 1);
    if (!gate) return std::nullopt;
    const std::optional<Producers::Sum> sum = producers_.sum_with_scalar(*gate);
    if (!sum || sum->value != 1) return std::nullopt;
    const Node* erf = producers_.find(sum->tensor, "Erf", 1);
    if (erf && is_monomial(erf->inputs[0], 1 / std::numbers::sqrt2, 1)) return "none";
    const Node* tanh = producers_.find(sum->tensor, "Tanh", 1);
    if (tanh && is_tanh_argument(tanh->inputs[0])) return "tanh";
    return std::nullopt;
  }

 private:
  /// coefficient * x^power * others
  struct Product {
    double coefficient = 1;
    int power = 0;
    std::vector<std::string> others;
  };

  void multiply(Product& product, const std::string& tensor, int depth) const {
    auto made_by = [&](std::string_view op) {
      return depth > 0 ? producers_.find(tensor, op, 2) : nullptr;
    };
    const std::optional<double> value = producers_.scalar(tensor);
    const Node* mul = made_by("Mul");
    const Node* div = made_by("Div");
    const Node* pow = made_by("Pow");
    if (tensor == x_) {
      ++product.power;
    } else if (value) {
      product.coefficient *= *value;
    } else if (mul) {
      for (const int side : {0, 1}) multiply(product, mul->inputs[side], depth - 1);
    } else if (div && producers_.scalar(div->inputs[1])) {
      product.coefficient /= *producers_.scalar(div->inputs[1]);
      multiply(product, div->inputs[0], depth - 1);
    } else if (pow && pow->inputs[0] == x_ && producers_.scalar(pow->inputs[1]) == 3) {
      product.power += 3;
    } else {
      product.others.push_back(tensor);
    }
  }

  /// What is left of `tensor` besides coefficient * x^power: a tensor, or an empty name for nothing
  /// at all.
  std::optional<std::string> cofactor(const std::string& tensor, double coefficient,
                                      int power) const {
    Product product;
    multiply(product, tensor, kMostDepth);
    if (!is_near(product.coefficient, coefficient) || product.power != power ||
        product.others.size() > 1)
      return std::nullopt;
    return product.others.empty() ? "" : product.others[0];
  }

  bool is_monomial(const std::string& tensor, double coefficient, int power) const {
    return cofactor(tensor, coefficient, power) == "";
  }

  bool is_tanh_argument(const std::string& tensor) const {
    constexpr double kCubic = 0.044715;
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    // The sum is x + c x^3, or with x taken out of it, 1 + c x^2.
    for (const int power_outside : {0, 1}) {
      const std::string sum = cofactor(tensor, kSlope, power_outside).value_or("");
      const Node* add = producers_.find(sum, "Add", 2);
      if (!add) continue;
      for (const int side : {0, 1}) {
        const bool has_linear_term = is_monomial(add->inputs[side], 1, 1 - power_outside);
        const bool has_cubic_term = is_monomial(add->inputs[1 - side], kCubic, 3 - power_outside);
        if (has_linear_term && has_cubic_term) return true;
      }
    }
    return false;
  }

  const Producers& producers_;
  std::string x_;
};

/// The factors of a product, and theirs.
std::vector<std::string> candidates_for_x(const Node& product, const Producers& producers) {
  std::vector<std::string> names = product.inputs;
  for (const std::string& factor : product.inputs) {
    for (const std::string_view op : {"Mul", "Div"}) {
      const Node* inner = producers.find(factor, op, 2);
      if (inner) names.insert(names.end(), inner->inputs.begin(), inner->inputs.begin() + 2);
    }
  }
  return names;
}

}  // namespace

void recognise_gelu(Graph& graph) {
  const Producers producers(graph);
  for (Node& node : graph.nodes) {
    const bool is_product = node.op == "Mul" || node.op == "Div";
    if (!is_product || node.inputs.size() != 2 || node.outputs.size() != 1) continue;
    for (const std::string& x : candidates_for_x(node, producers)) {
      const std::optional<std::string> approximation =
          GeluMatcher(producers, x).gelu(node.outputs[0]);
      if (!approximation) continue;
      node.op = "Gelu";
      node.inputs = {x};
      node.attributes = {{"approximate", *approximation}};
      break;
    }
  }
}

}  // namespace ingot
