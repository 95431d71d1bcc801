#pragma once

#include "network/layer_writer.h"
#include "prototype.h"

namespace ingot::trt {

/// What the plugins of all generations share in becoming a custom layer.
class PluginWriter {
 public:
  /// The types of the outputs, for inputs of these.
  using OutputTypes = std::function<std::vector<DataType>(const TensorTypes& inputs)>;
  /// Whether the plugin takes the tensor at this position, given those before it.
  using Accepts =
      std::function<bool(int32_t position, const TensorTypes& inputs, const TensorTypes& outputs)>;

  /// The last `shape_inputs` are only there for their values. Each reaches the custom layer as an
  /// empty tensor, whose sizes after the first are those values.
  PluginWriter(LayerWriter& writer, size_t shape_inputs);

  /// Finds types that the plugin takes: the network's own if it can, else the other real type, or
  /// int32. `inputs` and the facts then have them.
  void choose_types(const OutputTypes& output_types, const Accepts& accepts);
  /// Appends the custom layer with the conversions around it, and gives its results.
  Names write(const char* op, const Attributes& attributes,
              const std::shared_ptr<Prototype>& prototype);

  /// With `kFree` for each size that may change, and an implicit batch at its largest.
  TensorTypes inputs;
  /// All but what the plugin itself tells.
  PluginFacts facts;

 private:
  Names operands_in(Translation& translation) const;
  TensorTypes types_in(Translation& translation) const;
  std::optional<Bounds> find_bounds() const;
  std::string carry_values(Translation& translation, const std::string& values) const;

  LayerWriter& writer_;
  std::vector<const Value*> given_;
  size_t data_inputs_;
};

}  // namespace ingot::trt
