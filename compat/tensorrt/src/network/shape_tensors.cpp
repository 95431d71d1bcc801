#include "shape_tensors.h"

#include <map>

namespace ingot::trt {
namespace {

constexpr int64_t kMostShapeValues = 64;

/// From this input on, the values decide the output's shape.
const std::map<std::string_view, size_t> kFirstDecidingInput = {
    {"ConstantOfShape", 0}, {"RandomNumbers", 0}, {"Range", 0},
    {"Expand", 1},          {"Pad", 1},           {"Reshape", 1},
    {"Resize", 1},          {"Slice", 1},         {"Split", 1},
    {"Squeeze", 1},         {"Tile", 1},          {"TopK", 1},
    {"Unsqueeze", 1},       {"OneHot", 1}};

const std::set<std::string_view> kShapeArithmetic = {
    "Abs",       "Add",        "And",       "Cast",    "Ceil",   "Clip",    "Concat",   "Div",
    "Equal",     "Expand",     "Flatten",   "Floor",   "Gather", "Greater", "Identity", "Less",
    "Max",       "Min",        "Mod",       "Mul",     "Neg",    "Not",     "Or",       "ReduceMax",
    "ReduceMin", "ReduceProd", "ReduceSum", "Reshape", "Round",  "Slice",   "Split",    "Squeeze",
    "Sub",       "Transpose",  "Unsqueeze", "Where"};

bool decides_shape(const Layer& layer, size_t input) {
  const bool is_a_filling = input == 2 && (layer.op == "Pad" || layer.op == "OneHot");
  const auto first = kFirstDecidingInput.find(layer.op);
  return first != kFirstDecidingInput.end() && input >= first->second && !is_a_filling;
}

bool has_any(const std::set<std::string>& names, const std::vector<std::string>& wanted) {
  return std::ranges::any_of(wanted, [&](const std::string& name) { return names.contains(name); });
}

}  // namespace

bool could_be_shape(const Shape& shape) {
  return is_fixed(shape) && element_count(shape) <= kMostShapeValues;
}

std::set<std::string> tensors_that_decide_shapes(const Network& network,
                                                 const std::vector<std::string>& outputs) {
  std::set<std::string> needed(outputs.begin(), outputs.end());
  std::set<std::string> deciding;
  for (size_t index = network.layer_count(); index > 0; --index) {
    const Layer& layer = network.layer(index - 1);
    if (!has_any(needed, layer.outputs)) continue;
    const bool computes_shape =
        kShapeArithmetic.contains(layer.op) && has_any(deciding, layer.outputs);
    for (size_t i = 0; i < layer.inputs.size(); ++i) {
      const std::string& input = layer.inputs[i];
      if (input.empty()) continue;
      needed.insert(input);
      if ((computes_shape || decides_shape(layer, i)) &&
          could_be_shape(network.type_of(input).shape))
        deciding.insert(input);
    }
  }
  return deciding;
}

}  // namespace ingot::trt
