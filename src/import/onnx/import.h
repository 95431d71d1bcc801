#pragma once

#include <filesystem>
#include <string_view>

#include "graph/graph.h"

namespace ingot {

/// Reads a serialised ONNX model, and rewrites its nodes to the newest opset. External data is
/// looked for in `folder`. Tensors keep their names. Operators are not checked, so that unused ones
/// do no harm: see `check_operators`. An input that declares no rank takes it from `shapes`.
Graph import_onnx(std::string_view bytes, const std::filesystem::path& folder,
                  const Shapes& shapes = {});

}  // namespace ingot
