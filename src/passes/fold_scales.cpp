#include <algorithm>
#include <cmath>
#include <optional>

#include "core/shape.h"
#include "core/types.h"
#include "passes/passes.h"

namespace ingot {
namespace {

/// A value for each output channel.
using Channels = std::vector<double>;

/// y = x * scale + shift
struct Affine {
  Channels scale;
  Channels shift;
};

/// Other types are left alone, as folding would round their weights a second time.
const Tensor* float_constant(const Graph& graph, const Node& node, size_t input) {
  const Tensor* tensor = node.has_input(input) ? graph.constant(node.inputs[input]) : nullptr;
  return tensor && tensor->type() == DataType::float32 && tensor->size() > 0 ? tensor : nullptr;
}

/// A constant that broadcasts along all but axis 1 of a tensor of `rank`, and leaves its shape as
/// it is.
std::optional<Channels> per_channel(const Tensor* constant, size_t rank, int64_t channels) {
  if (!constant || constant->shape().size() > rank) return std::nullopt;
  const Shape& shape = constant->shape();
  if (constant->size() == 1) return Channels(channels, *constant->data<float>());
  const bool reaches_channel_axis = shape.size() + 1 >= rank;
  if (constant->size() != channels || !reaches_channel_axis) return std::nullopt;
  const size_t channel_axis = shape.size() + 1 - rank;
  if (shape[channel_axis] != channels) return std::nullopt;
  return to_vector<double>(*constant);
}

std::optional<Channels> vector_of(const Tensor* constant, int64_t channels) {
  if (!constant || constant->shape() != Shape{channels}) return std::nullopt;
  return to_vector<double>(*constant);
}

/// A Conv, ConvTranspose or Gemm with constant weights, seen as [group][row][channel of the
/// group][column].
struct Linear {
  Tensor weights;
  int64_t groups = 1;
  int64_t rows = 1;
  int64_t group_channels = 0;
  int64_t columns = 1;
  Channels bias;

  int64_t channels() const { return groups * group_channels; }
  size_t rank() const { return weights.shape().size(); }
};

/// What a Conv, ConvTranspose or Gemm adds to each channel.
std::optional<Channels> bias_of(const Node& node, const Graph& graph, int64_t channels) {
  if (!node.has_input(2)) return Channels(channels);
  const Tensor* stored = float_constant(graph, node, 2);
  if (node.op != "Gemm") return vector_of(stored, channels);
  std::optional<Channels> bias = per_channel(stored, 2, channels);
  if (!bias) return std::nullopt;
  const float beta = node.get<float>("beta", 1);
  for (double& value : *bias) value *= beta;
  return bias;
}

std::optional<Linear> linear_of(const Node& node, const Graph& graph) {
  const bool is_gemm = node.op == "Gemm";
  if (!is_gemm && node.op != "Conv" && node.op != "ConvTranspose") return std::nullopt;
  const Tensor* weights = float_constant(graph, node, 1);
  if (!weights || node.inputs.size() > 3) return std::nullopt;
  const Shape& shape = weights->shape();
  const bool has_valid_rank = is_gemm ? shape.size() == 2 : shape.size() >= 3;
  if (!has_valid_rank) return std::nullopt;

  const bool channels_first = node.op == "Conv" || (is_gemm && node.get<int64_t>("transB", 0) != 0);
  Linear linear{*weights, node.op == "ConvTranspose" ? node.get<int64_t>("group", 1) : 1};
  if (linear.groups < 1 || shape[0] % linear.groups != 0) return std::nullopt;
  linear.rows = channels_first ? 1 : shape[0] / linear.groups;
  linear.group_channels = shape[channels_first ? 0 : 1];
  linear.columns = element_count(shape, channels_first ? 1 : 2, shape.size());

  const std::optional<Channels> bias = bias_of(node, graph, linear.channels());
  if (!bias) return std::nullopt;
  linear.bias = *bias;
  return linear;
}

std::optional<Affine> affine_of_batch_norm(const Node& node, const Graph& graph, int64_t channels) {
  auto input = [&](size_t position) {
    return vector_of(float_constant(graph, node, position), channels);
  };
  const std::optional<Channels> gamma = input(1);
  const std::optional<Channels> beta = input(2);
  const std::optional<Channels> mean = input(3);
  const std::optional<Channels> variance = input(4);
  if (!gamma || !beta || !mean || !variance || node.get<int64_t>("training_mode", 0) != 0)
    return std::nullopt;
  Affine affine{*gamma, *beta};
  for (int64_t c = 0; c < channels; ++c) {
    affine.scale[c] /= std::sqrt((*variance)[c] + node.get<float>("epsilon", 1e-5f));
    affine.shift[c] -= (*mean)[c] * affine.scale[c];
  }
  return affine;
}

/// What `node` does to its input at `position`, which is the output of `linear`.
std::optional<Affine> affine_of(const Node& node, size_t position, const Linear& linear,
                                const Graph& graph) {
  const int64_t channels = linear.channels();
  if (node.op == "BatchNormalization")
    return position == 0 ? affine_of_batch_norm(node, graph, channels) : std::nullopt;
  if (node.inputs.size() != 2 || (node.op == "Div" && position != 0)) return std::nullopt;
  const auto values =
      per_channel(float_constant(graph, node, 1 - position), linear.rank(), channels);
  if (!values) return std::nullopt;
  const bool is_negated = node.op == "Sub" && position == 1;
  Affine affine{Channels(channels, is_negated ? -1 : 1), Channels(channels, 0)};
  for (int64_t c = 0; c < channels; ++c) {
    const double value = (*values)[c];
    if (node.op == "Mul") affine.scale[c] = value;
    if (node.op == "Div") affine.scale[c] = 1 / value;
    if (node.op == "Add") affine.shift[c] = value;
    if (node.op == "Sub") affine.shift[c] = is_negated ? value : -value;
  }
  return affine;
}

Tensor scaled_weights(const Linear& linear, const Channels& scale) {
  if (std::ranges::all_of(scale, [](double factor) { return factor == 1; })) return linear.weights;
  Tensor scaled = linear.weights.clone();
  float* weight = scaled.data<float>();
  for (int64_t row = 0; row < linear.groups * linear.rows; ++row) {
    const int64_t group = row / linear.rows;
    for (int64_t c = 0; c < linear.group_channels; ++c) {
      const double factor = scale[group * linear.group_channels + c];
      for (int64_t i = 0; i < linear.columns; ++i)
        weight[i] = static_cast<float>(weight[i] * factor);
      weight += linear.columns;
    }
  }
  return scaled;
}

Tensor transformed_bias(const Linear& linear, const Affine& affine) {
  const Tensor bias(DataType::float32, {linear.channels()});
  for (int64_t c = 0; c < bias.size(); ++c)
    bias.data<float>()[c] = static_cast<float>(linear.bias[c] * affine.scale[c] + affine.shift[c]);
  return bias;
}

bool may_be_affine(const Node& node) {
  return node.op == "BatchNormalization" || node.op == "Mul" || node.op == "Div" ||
         node.op == "Add" || node.op == "Sub";
}

bool is_finite(const Tensor& tensor) {
  return std::all_of(tensor.data<float>(), tensor.data<float>() + tensor.size(),
                     [](float x) { return std::isfinite(x); });
}

class ScaleFolder {
 public:
  explicit ScaleFolder(Graph& graph)
      : graph_(graph), names_(graph), readers_(count_readers(graph)) {}

  void run() {
    for (Node& node : graph_.nodes) {
      if (node.outputs.size() != 1) continue;
      makers_[node.outputs[0]] = &node;
      if (!may_be_affine(node)) continue;
      with_error_context(node.title(), [&] {
        const bool is_folded = fold_into_input(node, 0);
        if (!is_folded) fold_into_input(node, 1);
      });
    }
  }

 private:
  bool fold_into_input(Node& node, size_t position) {
    if (!node.has_input(position) || readers_[node.inputs[position]] != 1) return false;
    Node* maker = makers_[node.inputs[position]];
    if (!maker) return false;
    const std::optional<Linear> linear = linear_of(*maker, graph_);
    if (!linear) return false;
    const std::optional<Affine> affine = affine_of(node, position, *linear, graph_);
    if (!affine) return false;

    const Tensor weights = scaled_weights(*linear, affine->scale);
    const Tensor bias = transformed_bias(*linear, *affine);
    // An infinite factor on a sum is infinite, but on its terms it is a NaN.
    if (!is_finite(weights) || !is_finite(bias)) return false;

    maker->inputs.resize(3);
    replace_constant(maker->inputs[1], node.outputs[0] + "/weights", weights);
    replace_constant(maker->inputs[2], node.outputs[0] + "/bias", bias);
    maker->attributes.erase("beta");
    maker->outputs = node.outputs;
    node.outputs.clear();
    makers_[maker->outputs[0]] = maker;
    return true;
  }

  void replace_constant(std::string& input, const std::string& stem, const Tensor& value) {
    --readers_[input];
    if (readers_[input] == 0) graph_.constants.erase(input);
    input = names_.fresh(stem);
    graph_.constants[input] = value;
    readers_[input] = 1;
  }

  Graph& graph_;
  NameSource names_;
  std::unordered_map<std::string, int> readers_;
  std::unordered_map<std::string, Node*> makers_;
};

}  // namespace

void fold_scales(Graph& graph) { ScaleFolder(graph).run(); }

}  // namespace ingot
