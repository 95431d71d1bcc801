#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/shape.h"
#include "core/types.h"
#include "passes/passes.h"
#include "passes/simplify.h"
#include "quantize/placement.h"

namespace ingot::quantize {
namespace {

/// A step that is 0 would divide by it, and any other serves a tensor of zeros.
float usable_step(float step) { return std::isnormal(step) ? step : 1; }

struct QuantizedWeights {
  Tensor values;
  Tensor scales;
};

/// Symmetric, with a scale for each slice along `axis`.
QuantizedWeights quantized_weights(const Tensor& weights, size_t axis) {
  const Shape& shape = weights.shape();
  const int64_t channels = shape[axis];
  const int64_t run = element_count(shape, axis + 1, shape.size());
  const auto each_run = [&](auto visit) {
    int64_t first = 0;
    while (first < weights.size())
      for (int64_t channel = 0; channel < channels; ++channel) {
        visit(channel, first);
        first += run;
      }
  };
  const float* real = weights.data<float>();
  std::vector<float> scales(channels);
  each_run([&](int64_t channel, int64_t first) {
    for (int64_t i = first; i < first + run; ++i)
      scales[channel] = std::max(scales[channel], std::abs(real[i]));
  });
  for (float& scale : scales) scale = usable_step(scale / 127);
  const Tensor values(DataType::int8, shape);
  each_run([&](int64_t channel, int64_t first) {
    const float steps_per_unit = 1 / scales[channel];
    for (int64_t i = first; i < first + run; ++i)
      values.data<int8_t>()[i] = static_cast<int8_t>(std::lrint(real[i] * steps_per_unit));
  });
  return {values, make_vector(scales)};
}

Tensor zero_point_for(bool is_non_negative, SignedForm form) {
  if (is_non_negative) return make_scalar<uint8_t>(0);
  if (form == SignedForm::int8) return make_scalar<int8_t>(0);
  return make_scalar<uint8_t>(128);
}

bool only_products_read(const Names& group, const std::vector<const Node*>& layers) {
  Names readers;
  for (const Node* layer : layers)
    if (group.contains(layer->inputs[0])) readers.insert(layer->op);
  return !readers.empty() && !readers.contains("Conv");
}

class Inserter {
 public:
  explicit Inserter(Graph& graph) : graph_(graph), names_(graph) {}

  void set_grid(const Names& tensors, float range, bool is_non_negative, SignedForm form,
                bool is_for_products) {
    const std::string& stem = *tensors.begin();
    const float step = usable_step(range / (is_non_negative ? 255 : 127));
    const Grid grid{add_constant(stem + "/scale", make_scalar(step)),
                    add_constant(stem + "/zero_point", zero_point_for(is_non_negative, form)),
                    is_for_products};
    for (const std::string& tensor : tensors) grids_[tensor] = grid;
  }

  /// `layers` point into the graph. Of the weighted layers, only they read quantised tensors.
  void insert(const std::vector<const Node*>& layers) {
    const std::vector<const Node*> weighted = weighted_layers(graph_);
    for (const GraphInput& input : graph_.inputs) quantize_tensor(input.name);
    for (const Node& original : graph_.nodes) {
      Node node = original;
      const bool is_int8 = std::ranges::count(layers, &original) > 0;
      if (is_int8) node.inputs[1] = quantize_weights(node);
      const bool has_weights = std::ranges::count(weighted, &original) > 0;
      for (std::string& input : node.inputs) {
        if (!rounded_.contains(input)) continue;
        if (has_weights ? is_int8 : reads_rounded(node, input)) input = rounded_.at(input);
      }
      nodes_.push_back(std::move(node));
      for (const std::string& output : original.outputs) quantize_tensor(output);
    }
    graph_.nodes = std::move(nodes_);
  }

 private:
  struct Grid {
    std::string scale;
    std::string zero_point;
    /// Whether matrix products are the only layers that read it.
    bool is_for_products;
  };

  /// For a node without weights. An image's shortcuts gain speed from 8 bits, but a transformer's
  /// carry small differences beside outliers, which rounding would wipe out.
  bool reads_rounded(const Node& node, const std::string& input) const {
    const Grid& grid = grids_.at(input);
    const auto output = node.has_output(0) ? grids_.find(node.outputs[0]) : grids_.end();
    const bool only_moves = output != grids_.end() && output->second.scale == grid.scale;
    return !grid.is_for_products || only_moves;
  }

  std::string add_constant(const std::string& stem, const Tensor& value) {
    std::string name = names_.fresh(stem);
    graph_.constants.emplace(name, value);
    return name;
  }
  std::string add_node(const std::string& op, const std::string& stem,
                       std::vector<std::string> inputs, Attributes attributes = {}) {
    std::string output = names_.fresh(stem);
    nodes_.push_back(Node{{op, "", std::move(inputs), {output}, std::move(attributes)}});
    return output;
  }

  void quantize_tensor(const std::string& tensor) {
    const auto found = grids_.find(tensor);
    if (found == grids_.end()) return;
    const std::string& scale = found->second.scale;
    const std::string& zero_point = found->second.zero_point;
    const std::string integers =
        add_node("QuantizeLinear", tensor + "/int8", {tensor, scale, zero_point});
    rounded_[tensor] =
        add_node("DequantizeLinear", tensor + "/real", {integers, scale, zero_point});
  }

  std::string quantize_weights(const Node& layer) {
    const std::string& name = layer.inputs[1];
    const size_t axis = output_channel_axis(layer);
    const auto [values, scales] = quantized_weights(graph_.constants.at(name), axis);
    return add_node("DequantizeLinear", name + "/real",
                    {add_constant(name + "/int8", values), add_constant(name + "/scale", scales)},
                    {{"axis", static_cast<int64_t>(axis)}});
  }

  Graph& graph_;
  NameSource names_;
  std::map<std::string, Grid> grids_;
  /// For each quantised tensor, the one that holds its values on the grid.
  std::map<std::string, std::string> rounded_;
  std::vector<Node> nodes_;
};

}  // namespace

Graph with_quantization(Graph graph, const Ranges& ranges, const Names& float_layers,
                        SignedForm form) {
  std::vector<const Node*> layers = weighted_layers(graph);
  std::erase_if(layers,
                [&](const Node* layer) { return float_layers.contains(layer_name(*layer)); });
  const Names non_negative = non_negative_tensors(graph);
  Inserter inserter(graph);
  for (const Names& group : grid_groups(graph, layers)) {
    std::optional<float> widest;
    for (const std::string& tensor : group)
      if (ranges.contains(tensor)) widest = std::max(widest.value_or(0), ranges.at(tensor));
    if (!widest) continue;
    inserter.set_grid(group, *widest, std::ranges::includes(non_negative, group), form,
                      only_products_read(group, layers));
  }
  inserter.insert(layers);
  remove_unused(graph);
  hoist_quantization(graph);
  return graph;
}

}  // namespace ingot::quantize
