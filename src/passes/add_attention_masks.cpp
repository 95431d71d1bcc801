#include <cmath>

#include "core/types.h"
#include "passes/passes.h"
#include "passes/producers.h"

namespace ingot {
namespace {

/// Beside any score that is not masked, this leaves no weight.
constexpr double kHighestFill = -1e4;
/// Adding a score to it changes nothing, so a row that is all masked keeps its even weights.
constexpr float kAbsorbingFill = -1e30f;

/// Where(condition, scores, fill), or with the two the other way round.
struct Filling {
  std::string condition;
  std::string scores;
  bool fills_where_true = false;
  Tensor fill;
};

class FillingMatcher {
 public:
  explicit FillingMatcher(const Graph& graph) : graph_(graph), producers_(graph) {}

  /// The Softmax whose result the node multiplies values by, if any.
  const Node* softmax_before(const Node& node) const {
    if (node.op != "MatMul" || node.inputs.empty()) return nullptr;
    const Node* cast = producers_.find(node.inputs[0], "Cast", 1);
    return producers_.find(cast ? cast->inputs[0] : node.inputs[0], "Softmax", 1);
  }

  std::optional<Filling> filling_of(const std::string& tensor) const {
    const Node* where = producers_.find(tensor, "Where", 3);
    if (!where) return std::nullopt;
    for (const int side : {1, 2}) {
      const std::string& scores = where->inputs[3 - side];
      const Tensor fill = fill_to_add(where->inputs[side]);
      if (fill && is_scaled_product(scores))
        return Filling{where->inputs[0], scores, side == 1, fill};
    }
    return std::nullopt;
  }

 private:
  Tensor fill_to_add(const std::string& tensor) const {
    const std::optional<double> value = producers_.scalar(tensor);
    if (!value || !(*value <= kHighestFill)) return {};
    const Tensor& given = *graph_.constant(tensor);
    if (std::isinf(*value)) return given;
    return given.type() == DataType::float32 ? make_scalar(kAbsorbingFill) : Tensor();
  }

  /// Other scores may hold a NaN or an infinity that the filling is there to hide.
  bool is_scaled_product(const std::string& tensor) const {
    for (const char* op : {"Mul", "Div"}) {
      const Node* scaling = producers_.find(tensor, op, 2);
      if (scaling && producers_.scalar(scaling->inputs[1]))
        return producers_.find(scaling->inputs[0], "MatMul", 2) != nullptr;
    }
    return producers_.find(tensor, "MatMul", 2) != nullptr;
  }

  const Graph& graph_;
  Producers producers_;
};

}  // namespace

void add_attention_masks(Graph& graph) {
  const FillingMatcher matcher(graph);
  std::unordered_map<const Node*, Filling> fillings;
  for (const Node& node : graph.nodes) {
    const Node* softmax = matcher.softmax_before(node);
    if (!softmax) continue;
    std::optional<Filling> filling = matcher.filling_of(softmax->inputs[0]);
    if (filling) fillings.emplace(softmax, std::move(*filling));
  }

  NameSource names(graph);
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    const auto found = fillings.find(&node);
    if (found != fillings.end()) {
      const Filling& filling = found->second;
      const std::string fill = names.fresh(node.inputs[0] + "/fill");
      const std::string zero = names.fresh(node.inputs[0] + "/zero");
      const std::string mask = names.fresh(node.inputs[0] + "/mask");
      const std::string masked = names.fresh(node.inputs[0] + "/masked");
      graph.constants[fill] = filling.fill;
      graph.constants[zero] = make_scalar(0.0f).cast(filling.fill.type());
      std::vector<std::string> choices{filling.condition, zero, fill};
      if (filling.fills_where_true) std::swap(choices[1], choices[2]);
      nodes.push_back({{"Where", mask, choices, {mask}}});
      nodes.push_back({{"Add", masked, {filling.scores, mask}, {masked}}});
      node.inputs[0] = masked;
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace ingot
