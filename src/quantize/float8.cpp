#include "quantize/float8.h"

#include <algorithm>
#include <cmath>

#include "core/narrow_types.h"
#include "core/parallel.h"
#include "core/shape.h"
#include "core/types.h"
#include "passes/simplify.h"

namespace ingot::quantize {
namespace {

constexpr DataType kE4M3 = DataType::float8_e4m3fn;

/// A power of two, so that scaling rounds nothing. The largest magnitude then fits.
float scale_for(float largest) {
  const auto least_scale = static_cast<float>(largest / format_of(kE4M3).largest());
  return std::isnormal(least_scale) ? std::exp2(std::ceil(std::log2(least_scale))) : 1;
}

struct Float8Weights {
  Tensor values;
  Tensor scales;
};

/// With a scale for each slice along `axis`.
Float8Weights float8_weights(const Tensor& weights, size_t axis) {
  const Shape& shape = weights.shape();
  const int64_t run = element_count(shape, axis + 1, shape.size());
  const Tensor scaled = weights.clone();
  std::vector<float> scales(shape[axis]);
  const auto each_weight = [&](auto visit) {
    float* weight = scaled.data<float>();
    for (const float* end = weight + scaled.size(); weight < end;)
      for (float& scale : scales)
        for (int64_t i = 0; i < run; ++i) visit(*weight++, scale);
  };
  each_weight([](float weight, float& largest) { largest = std::max(largest, std::abs(weight)); });
  std::ranges::transform(scales, scales.begin(), scale_for);
  each_weight([](float& weight, float scale) { weight /= scale; });
  return {to_narrow(scaled, kE4M3), make_vector(scales)};
}

}  // namespace

bool suits_float8(const Graph& graph, const Node& layer) {
  constexpr int64_t kLeastChannels = 16;
  const Shape& weights = graph.constants.at(layer.inputs[1]).shape();
  return weights[1 - output_channel_axis(layer)] >= kLeastChannels;
}

Graph with_float8(Graph graph, const Ranges& ranges, const Names& float_layers) {
  // Unlike an integer, a real number loses no digits to some room for inputs beyond those seen.
  constexpr float kHeadroom = 4;
  std::vector<const Node*> layers = weighted_layers(graph);
  std::erase_if(layers,
                [&](const Node* layer) { return float_layers.contains(layer_name(*layer)); });
  std::vector<Float8Weights> weights(layers.size());
  in_parallel(layers.size(), layers.size(), [&](size_t i) {
    const Tensor& given = graph.constants.at(layers[i]->inputs[1]);
    weights[i] = float8_weights(given, output_channel_axis(*layers[i]));
  });

  NameSource names(graph);
  const auto add_constant = [&](const std::string& stem, const Tensor& value) {
    return graph.constants.emplace(names.fresh(stem), value).first->first;
  };
  std::vector<Node> nodes;
  std::map<std::string, std::string> rounded;
  size_t next = 0;
  for (const Node& original : graph.nodes) {
    Node node = original;
    if (next < layers.size() && layers[next] == &original) {
      const std::string& x = original.inputs[0];
      if (!rounded.contains(x)) {
        rounded[x] = names.fresh(x + "/float8");
        const float scale = scale_for(ranges.at(x) * kHeadroom);
        nodes.push_back({{"RoundToFloat8", "", {x}, {rounded[x]}, {{"scale", scale}}}});
      }
      const std::string& stem = original.inputs[1];
      node.inputs[0] = rounded[x];
      node.inputs[1] = names.fresh(stem + "/real");
      const std::vector parts{add_constant(stem + "/float8", weights[next].values),
                              add_constant(stem + "/scale", weights[next].scales)};
      const Attributes along{{"axis", static_cast<int64_t>(output_channel_axis(original))}};
      nodes.push_back({{"DequantizeLinear", "", parts, {node.inputs[1]}, along}});
      ++next;
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  remove_unused(graph);
  return graph;
}

}  // namespace ingot::quantize
