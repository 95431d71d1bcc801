#include <unordered_map>

#include "ops/operator.h"

namespace ingot::ops {

const std::vector<Family>& operator_table() {
  static const std::vector<Family> table = {
      {"Functions of one tensor", unary_operators()},
      {"Functions of several tensors", binary_operators()},
      {"Convolution", convolution_operators()},
      {"Pooling", pooling_operators()},
      {"Matrix products", matrix_operators()},
      {"Normalisation", normalization_operators()},
      {"Reduction", reduction_operators()},
      {"Shapes and types", shape_operators()},
      {"Data movement", movement_operators()},
      {"Resizing and padding", resampling_operators()},
      {"Gathering and scattering", indexing_operators()},
      {"Generators", generator_operators()},
      {"Random numbers", random_operators()},
      {"Signal processing", signal_operators()},
      {"Einstein summation", einsum_operators()},
      {"Attention", attention_operators()},
      {"Recurrent layers", recurrent_operators()},
      {"Sampling and regions", sampling_operators()},
      {"Selection", selection_operators()},
      {"Suppression of boxes", suppression_operators()},
      {"Quantisation", quantization_operators()},
      {"Control flow", control_flow_operators()},
      {"Pooling over regions", roi_pool_operators()},
      {"Ingot's own, for SSD detectors", ssd_operators()},
      {"Ingot's own, for preprocessing", image_operators()},
  };
  return table;
}

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> index;
    for (const Family& family : operator_table())
      for (const Operator& op : family.operators) index.emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace ingot::ops
