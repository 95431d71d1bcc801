#include "quantize/quantize.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "ingot/log.h"
#include "quantize/float8.h"
#include "quantize/guard.h"
#include "quantize/judged_tensors.h"
#include "shapes/free_shapes.h"

namespace ingot::quantize {
namespace {

constexpr float kStandInRange = 4;

LayerWork work_of_layers(const Graph& graph, const Shapes& shapes) {
  const TensorTypes types = infer_shapes_at(graph, shapes);
  LayerWork work;
  for (const Node* layer : weighted_layers(graph)) {
    const Tensor& weights = graph.constants.at(layer->inputs[1]);
    const Shape& output = types.at(layer->outputs[0]).shape;
    const int64_t outputs = has_free_size(output) ? 0 : element_count(output);
    const int64_t per_output = weights.size() / weights.shape()[output_channel_axis(*layer)];
    work[layer_name(*layer)] += static_cast<double>(outputs) * static_cast<double>(per_output);
  }
  return work;
}

/// Sizes that are free and have no default are taken from the calibration data.
Shapes usual_shapes(Shapes defaults, const Spool& samples) {
  if (samples.size() == 0) return defaults;
  for (const auto& [name, tensor] : samples[0])
    if (has_free_size(defaults.at(name))) defaults[name] = tensor.shape();
  return defaults;
}

/// First convolutions over an image, whose few channels fill no integer dot product and whose
/// rounding harms all that follows. One that is a large part of the work, as in the smallest
/// networks, is quantised nevertheless.
Names image_layers(const Graph& graph, const LayerWork& work) {
  constexpr double kLargestShare = 0.05;
  const std::vector<const Node*> layers = weighted_layers(graph);
  double total = 0;
  for (const auto& [layer, multiply_adds] : work) total += multiply_adds;

  Names found;
  Names downstream;
  for (const Node& node : graph.nodes) {
    const bool is_layer = std::ranges::count(layers, &node) > 0;
    const bool is_later = std::ranges::any_of(
        node.inputs, [&](const auto& name) { return downstream.contains(name); });
    if (is_layer || is_later) downstream.insert(node.outputs.begin(), node.outputs.end());
    if (!is_layer || is_later || node.op != "Conv") continue;
    const int64_t channels = graph.constants.at(node.inputs[1]).shape()[1];
    const bool reads_image = node.get<int64_t>("group", 1) == 1 && channels <= 4;
    if (reads_image && work.at(layer_name(node)) <= kLargestShare * total)
      found.insert(layer_name(node));
  }
  return found;
}

/// Fills in the ranges of all tensors that any choice of layers may need.
void find_ranges(const Graph& graph, const CalibrationSet& set, const Int8Options& options,
                 Quantization& quantization) {
  Ranges& ranges = quantization.table.ranges;
  ranges = options.ranges;
  ranges.insert(options.table.ranges.begin(), options.table.ranges.end());
  Names missing;
  for (const Names& group : grid_groups(graph, weighted_layers(graph)))
    for (const std::string& tensor : group)
      if (!ranges.contains(tensor)) missing.insert(tensor);
  if (missing.empty()) return;
  if (set.samples.size() > 0) {
    ranges.merge(calibrate(graph, missing, set, options));
    return;
  }
  if (!options.stand_in_ranges) return;
  for (const std::string& tensor : missing) ranges[tensor] = kStandInRange;
  quantization.has_stand_in_ranges = true;
}

void check_ranges(const Int8Options& options, const Graph& graph) {
  for (const Ranges* ranges : {&options.ranges, &options.table.ranges})
    for (const auto& [name, range] : *ranges)
      if (!std::isfinite(range) || range < 0)
        fail("the range of '{}' is {}; expected a magnitude", name, range);

  Names tensors;
  for (const GraphInput& input : graph.inputs) tensors.insert(input.name);
  for (const auto& [name, value] : graph.constants) tensors.insert(name);
  for (const Node& node : graph.nodes) tensors.insert(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, range] : options.ranges)
    if (!tensors.contains(name))
      fail("a range is given for '{}', but there is no such tensor", name);
}

void check_named_layers(const Int8Options& options, const Graph& graph) {
  Names layers;
  for (const Node& node : graph.nodes) layers.insert(layer_name(node));
  std::vector<std::string> weighted;
  for (const Node* layer : weighted_layers(graph)) weighted.push_back(layer_name(*layer));
  for (const Names* names : {&options.float_layers, &options.int8_layers})
    for (const std::string& name : *names)
      if (!layers.contains(name))
        fail("there is no layer '{}'; those with weights are {}", name, quoted_list(weighted));
  for (const std::string& name : options.int8_layers)
    if (options.float_layers.contains(name))
      fail("layer '{}' is to be both in int8 and in floating point", name);
}

/// Whether the only output has one score for each class, along axis 1.
bool is_classifier(const Graph& graph, const std::vector<Binding>& outputs) {
  if (outputs.size() != 1) return false;
  const Shape& shape = outputs[0].shape;
  if (shape.size() < 2 || shape[1] < 2) return false;
  const bool has_one_position =
      std::all_of(shape.begin() + 2, shape.end(), [](int64_t size) { return size == 1; });
  return has_one_position && judged_tensors(graph).has_plain_output;
}

}  // namespace

std::string model_digest(const Graph& graph) {
  std::set<std::string> parts;
  // Saved tables hold the digest, so weights in float16 count only where there are no others.
  for (const DataType type : {DataType::float32, DataType::float16}) {
    if (!parts.empty()) break;
    for (const auto& [name, tensor] : graph.constants)
      if (tensor.type() == type && tensor.shape().size() >= 2)
        parts.insert(Digest().add({tensor.data<char>(), tensor.bytes()}).hex());
  }
  Digest digest;
  for (const std::string& part : parts) digest.add(part);
  return digest.hex();
}

bool gives_ranges(const Int8Options& options) {
  return options.calibration || options.stand_in_ranges || !options.ranges.empty() ||
         !options.table.ranges.empty();
}

void check_options(const Int8Options& options, const Graph& graph, const std::string& model) {
  if (!(options.percentile >= 50 && options.percentile <= 100))
    fail("the percentile is {}; expected 50 to 100", options.percentile);
  if (!(options.error_budget >= 0))
    fail("the error budget is {}; expected 0 or more", options.error_budget);
  if (!options.table.model.empty() && model.empty())
    fail(
        "a plan that is not int8 cannot be checked against a calibration table; build from the "
        "model");
  if (!options.table.model.empty() && options.table.model != model)
    fail("the calibration table is for another model, or for other weights; calibrate again");

  check_ranges(options, graph);
  check_named_layers(options, graph);
}

void add_to_digest(const Int8Options& options, const Samples& samples, Digest& digest) {
  digest.add(fmt::format("{} {} {} {}", static_cast<int>(options.method), options.percentile,
                         options.stand_in_ranges, options.error_budget));
  for (const Ranges* ranges : {&options.ranges, &options.table.ranges}) {
    digest.add(std::ssize(*ranges));
    for (const auto& [name, range] : *ranges) digest.add(name).add(fmt::format("{}", range));
  }
  for (const Names* names : {&options.float_layers, &options.int8_layers}) {
    digest.add(std::ssize(*names));
    for (const std::string& name : *names) digest.add(name);
  }
  for (const std::string& sample : samples.digests) digest.add(sample);
  digest.add(options.judge ? "by a judge" : "by the tensors");
}

Quantization choose_quantization(const Graph& graph, const Shapes& defaults,
                                 const CalibrationSet& set, const Int8Options& options) {
  const std::string_view format = to_string(set.format);
  const bool is_float8 = set.format == Precision::fp8;
  const bool is_quantized = std::ranges::count(graph.nodes, "DequantizeLinear", &Node::op) > 0;
  if (is_quantized && !gives_ranges(options)) return {};
  if (!gives_ranges(options))
    fail("{} needs ranges: give it calibration data or a calibration table", format);
  const std::vector<const Node*> layers = weighted_layers(graph);
  if (layers.empty() && !is_quantized)
    log(Severity::warning,
        fmt::format("nothing runs in {}: no convolution or matrix product has constant weights",
                    format));
  if (layers.empty()) return {};

  Quantization quantization;
  find_ranges(graph, set, options, quantization);
  const LayerWork work = work_of_layers(graph, usual_shapes(defaults, set.samples));
  const Names over_images = image_layers(graph, work);
  std::vector<std::string> without_range;
  size_t wanted = 0;
  for (const Node* layer : layers) {
    const std::string& name = layer_name(*layer);
    const bool stays_float = options.float_layers.contains(name) ||
                             (is_float8 && !suits_float8(graph, *layer)) ||
                             (over_images.contains(name) && !options.int8_layers.contains(name));
    const Tensor& weights = graph.constants.at(layer->inputs[1]);
    const bool is_wanted = !stays_float && std::isfinite(largest_magnitude(weights));
    const bool has_range = quantization.table.ranges.contains(layer->inputs[0]);
    if (is_wanted) ++wanted;
    if (is_wanted && !has_range) without_range.push_back(layer->inputs[0]);
    if (!is_wanted || !has_range) quantization.float_layers.push_back(name);
  }
  if (wanted > 0 && without_range.size() == wanted)
    fail(
        "{} needs ranges, but {} have none: the calibration data is empty, or the table is of "
        "another model",
        format, quoted_list(without_range));
  if (!without_range.empty())
    log(Severity::warning,
        fmt::format(
            "the layers that read {} stay in floating point, as those tensors have no range",
            quoted_list(without_range)));
  if (set.samples.size() == 0) return quantization;

  guard_accuracy(graph, work, set, options, quantization);
  if (quantization.error > options.error_budget)
    log(Severity::warning,
        fmt::format("the layers that must be in {} exceed the error budget of {}", format,
                    options.error_budget));
  return quantization;
}

Graph graph_to_run(const Graph& graph, const Quantization& quantization, Precision format,
                   const std::vector<std::string>& float32_layers, Device::Kind device) {
  if (quantization.table.ranges.empty()) return graph;
  Names float_layers(quantization.float_layers.begin(), quantization.float_layers.end());
  float_layers.insert(float32_layers.begin(), float32_layers.end());
  if (format == Precision::fp8) return with_float8(graph, quantization.table.ranges, float_layers);
  // A CPU's dot products take unsigned activations.
  const SignedForm form =
      device == Device::Kind::cpu ? SignedForm::uint8_around_128 : SignedForm::int8;
  return with_quantization(graph, quantization.table.ranges, float_layers, form);
}

void log_quantization(const Graph& graph, const Quantization& quantization, Precision format,
                      const std::vector<Binding>& outputs) {
  if (quantization.table.ranges.empty()) return;
  if (quantization.has_stand_in_ranges)
    return log(
        Severity::warning,
        fmt::format(
            "this {} engine has stand-in ranges: it is for timing, and its outputs mean nothing",
            to_string(format)));
  const size_t layers = weighted_layers(graph).size();
  const size_t int8_layers = layers - std::min(layers, quantization.float_layers.size());
  std::string message =
      fmt::format("{} of {} layers with weights are in {}", int8_layers, layers, to_string(format));
  if (quantization.samples == 0)
    message += "; with no calibration data, the accuracy was not measured";
  else
    message += fmt::format("; on {} calibration samples the error against float32 is {:.3f}",
                           quantization.samples, quantization.error);
  if (quantization.samples > 0 && is_classifier(graph, outputs))
    message += fmt::format(", and the top-1 agreement {:.1f}%", 100 * quantization.agreement);
  if (!quantization.guarded_layers.empty())
    message += fmt::format("; to meet the error budget, {} stay in floating point",
                           quoted_list(quantization.guarded_layers));
  log(Severity::note, message);
}

}  // namespace ingot::quantize
