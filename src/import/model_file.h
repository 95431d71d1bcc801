#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "graph/graph.h"
#include "ingot/options.h"

namespace ingot {

enum class ModelFormat { onnx, prototxt, caffemodel, plan };

/// Tells the format by content. For anything else it throws an error that says what the bytes are
/// and what to do.
ModelFormat identify_model(std::string_view bytes);

/// Throws such an error for the files that are often mistaken for one, and leaves all others to
/// `read_plan`.
void refuse_if_mistaken_for_a_plan(std::string_view bytes);

/// Imports the ONNX file or prototxt that was read from `path`, with `options.weights` or
/// `options.random_weights`. The caller names `path` in errors.
Graph import_model(const std::filesystem::path& path, std::string_view bytes,
                   const Options& options);

/// What the model's exporter stored beside the graph, as entries for a plan.
std::map<std::string, std::string> model_metadata(std::string_view bytes);

}  // namespace ingot
