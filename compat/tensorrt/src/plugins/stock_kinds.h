#pragma once

#include <span>

#include "network/layer_writer.h"

namespace ingot::trt {

/// One of TensorRT's stock plugins, as Ingot's operators.
struct StockKind {
  const char* name;
  const char* version;
  /// Their names, with spaces between.
  const char* integer_fields;
  const char* real_fields;
  size_t least_inputs;
  int32_t outputs;
  /// Gives the outputs. A field is a number, or a list if it has several.
  Names (*write)(LayerWriter& writer, const StockKind& kind, const Attributes& fields);
};

std::span<const StockKind> stock_kinds();

}  // namespace ingot::trt
