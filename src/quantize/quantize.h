#pragma once

#include "core/digest.h"
#include "ingot/engine.h"
#include "quantize/calibration.h"

namespace ingot::quantize {

inline bool needs_ranges(Precision precision) {
  return precision == Precision::int8 || precision == Precision::fp8;
}

/// Tells models apart by their weights, which neither names nor rewritten nodes change.
std::string model_digest(const Graph& graph);

/// Whether the options give any source of ranges.
bool gives_ranges(const Int8Options& options);

/// Throws unless the options are valid, and their names and table are of this graph, whose digest
/// is `model`.
void check_options(const Int8Options& options, const Graph& graph, const std::string& model);

/// Adds all that `choose_quantization` depends on, bar the graph.
void add_to_digest(const Int8Options& options, const Samples& samples, Digest& digest);

/// Finds ranges and layer precisions for a simplified graph, whose inputs have the shapes
/// `defaults`. It gives no ranges for a model that is quantised already, and throws if any other
/// has none.
Quantization choose_quantization(const Graph& graph, const Shapes& defaults,
                                 const CalibrationSet& set, const Int8Options& options);

/// What an int8 or fp8 engine runs on a kind of device: the graph with the Q/DQ nodes that
/// `quantization` calls for, and none around the `float32_layers`.
Graph graph_to_run(const Graph& graph, const Quantization& quantization, Precision format,
                   const std::vector<std::string>& float32_layers, Device::Kind device);

/// Tells the log what was decided, and what it costs.
void log_quantization(const Graph& graph, const Quantization& quantization, Precision format,
                      const std::vector<Binding>& outputs);

}  // namespace ingot::quantize
