// The layers that compute on numbers.
#include <cmath>
#include <numeric>

#include "layer_writer.h"

namespace ingot::trt {

/// It takes the last three dimensions as one, and gives Kx1x1 in their place.
std::string LayerWriter::fully_connected() {
  const Shape input = type(0).shape;
  const int64_t leading = std::ssize(input) - 3;
  if (leading < batch_) fail("the input needs at least three dimensions");
  const int64_t depth = element_count({input.begin() + leading, input.end()});
  Names operands{
      add("Flatten", {in[0]}, {{"axis", leading}}),
      constant(settings.weights, {settings.count, depth}, "the kernel", nv::WeightsRole::kKERNEL)};
  if (settings.shift.count > 0)
    operands.push_back(
        constant(settings.shift, {settings.count}, "the bias", nv::WeightsRole::kBIAS));
  const std::string y = add("Gemm", operands, {{"transB", int64_t{1}}});
  const Names sizes{add("Shape", {in[0]}, {{"end", leading}}), ints({settings.count, 1, 1})};
  return add("Reshape", {y, concatenate(sizes)});
}

std::string LayerWriter::activation() {
  using enum nv::ActivationType;
  switch (static_cast<nv::ActivationType>(settings.operation)) {
    case kLEAKY_RELU:
    case kELU:
    case kTHRESHOLDED_RELU: return add(chosen(kActivations), in, {{"alpha", settings.alpha}});
    case kSELU: return add("Selu", in, {{"alpha", settings.alpha}, {"gamma", settings.beta}});
    case kHARD_SIGMOID:
      return add("HardSigmoid", in, {{"alpha", settings.alpha}, {"beta", settings.beta}});
    case kCLIP: return add("Clip", {in[0], scalar(settings.alpha), scalar(settings.beta)});
    case kSOFTPLUS: return times(add("Softplus", {times(in[0], settings.beta)}), settings.alpha);
    case kSCALED_TANH: return times(add("Tanh", {times(in[0], settings.beta)}), settings.alpha);
    case kGELU_ERF: return add("Gelu", in);
    case kGELU_TANH: return add("Gelu", in, {{"approximate", "tanh"}});
    default: return add(chosen(kActivations), in);
  }
}

/// (x * scale + shift) ^ power. Batch norms come with a power of all ones, which would keep them
/// from folding.
std::string LayerWriter::scale() {
  const auto mode = static_cast<nv::ScaleMode>(settings.operation);
  Shape shape;
  if (mode != nv::ScaleMode::kUNIFORM) {
    const Shape input = type(0).shape;
    element(input, axis(), "channel axis");
    shape.assign(input.begin() + axis(), input.end());
    if (mode == nv::ScaleMode::kCHANNEL) std::fill(shape.begin() + 1, shape.end(), 1);
  }
  std::string y = in[0];
  if (settings.weights.count > 0)
    y = add("Mul", {y, constant(settings.weights, shape, "the scale", nv::WeightsRole::kSCALE)});
  if (settings.shift.count > 0)
    y = add("Add", {y, constant(settings.shift, shape, "the shift", nv::WeightsRole::kSHIFT)});
  if (settings.power.count == 0) return y;
  const std::string power = constant(settings.power, shape, "the power", nv::WeightsRole::kANY);
  const Tensor values = out.network.constants().at(power).cast(DataType::float32);
  const bool is_one = std::all_of(values.data<float>(), values.data<float>() + values.size(),
                                  [](float p) { return p == 1; });
  return is_one ? y : add("Pow", {y, power});
}

std::string LayerWriter::elementwise() {
  if (!node.origin && rank(0) != rank(1))
    fail("the inputs have {} and {} dimensions, but must have as many", rank(0) - batch_,
         rank(1) - batch_);
  const Names both = in_one_type();
  if (!chosen(kElementWise).empty()) return add(chosen(kElementWise), both);
  if (is_real(type(0).type)) return add("Floor", {add("Div", both)});
  const std::string multiple = add("Sub", {both[0], add("Mod", both)});
  return add("Div", {multiple, both[1]});
}

std::string LayerWriter::matrix_multiply() {
  Names operands = in_one_type();
  Shape added;
  for (const int64_t i : {0, 1}) {
    const auto operation =
        static_cast<nv::MatrixOperation>(i == 0 ? settings.operation : settings.second_operation);
    if (operation == nv::MatrixOperation::kVECTOR) {
      added.push_back(i - 2);
      operands[i] = add("Unsqueeze", {operands[i], ints({i - 2})});
    } else if (rank(i) - batch_ < 2) {
      fail("input {} is not a matrix", i);
    } else if (operation == nv::MatrixOperation::kTRANSPOSE) {
      Shape order(rank(i));
      std::iota(order.begin(), order.end(), 0);
      std::swap(order.end()[-1], order.end()[-2]);
      operands[i] = add("Transpose", {operands[i]}, {{"perm", order}});
    }
  }
  const std::string y = add("MatMul", operands);
  return added.empty() ? y : add("Squeeze", {y, ints(added)});
}

std::string LayerWriter::normalization() {
  require_explicit("a normalisation layer");
  if (settings.groups > 1) return group_normalization();
  const Shape reduced = axes();
  const Attributes epsilon{{"epsilon", settings.alpha}};
  const Names operands = in_one_type();
  const int64_t first = reduced.front();
  const bool is_trailing = first + std::ssize(reduced) == rank();
  const auto spans_only = [&](int64_t from, int64_t to) {
    for (const size_t input : {1, 2})
      for (int64_t i = 0; i < rank(); ++i) {
        const int64_t wanted = i >= from && i < to ? type(0).shape[i] : 1;
        if (rank(input) != rank() || type(input).shape[i] != wanted) return false;
      }
    return true;
  };
  if (is_trailing && spans_only(first, rank())) {
    const std::string shape = add("Shape", {operands[0]}, {{"start", first}});
    return add(
        "LayerNormalization",
        {operands[0], add("Reshape", {operands[1], shape}), add("Reshape", {operands[2], shape})},
        {{"axis", first}, {"epsilon", settings.alpha}});
  }
  if (is_trailing && first == 2 && spans_only(1, 2))
    return add("InstanceNormalization",
               {operands[0], add("Reshape", {operands[1], ints({-1})}),
                add("Reshape", {operands[2], ints({-1})})},
               epsilon);
  const std::string centred =
      add("Sub", {operands[0], add("ReduceMean", {operands[0], ints(reduced)})});
  const std::string variance = add("ReduceMean", {add("Mul", {centred, centred}), ints(reduced)});
  const std::string deviation = add("Sqrt", {add("Add", {variance, scalar(settings.alpha)})});
  const std::string scaled = add("Mul", {add("Div", {centred, deviation}), operands[1]});
  return add("Add", {scaled, operands[2]});
}

std::string LayerWriter::group_normalization() {
  const Shape input_shape = type(0).shape;
  const int64_t channels = element(input_shape, 1, "channel axis");
  if (channels < 1 || channels % settings.groups != 0)
    fail("{} channels do not make {} groups", channels, settings.groups);
  Names operands = in_one_type();
  for (const size_t input : {1, 2}) {
    const std::string rows = add("Reshape", {operands[input], ints({settings.groups, -1})});
    const std::string whole =
        add("Expand", {rows, ints({settings.groups, channels / settings.groups})});
    operands[input] = add("Reshape", {whole, ints({-1})});
  }
  return add("GroupNormalization", operands,
             {{"epsilon", settings.alpha}, {"num_groups", int64_t{settings.groups}}});
}

std::string LayerWriter::attention() {
  require_explicit("attention");
  if (settings.operation == static_cast<int32_t>(nv::AttentionNormalizationOp::kSOFTMAX))
    return add("Attention", in, {{"scale", 1.0f}, {"is_causal", int64_t{settings.is_causal}}});
  if (has(3) || settings.is_causal) fail("a mask needs the softmax");
  const std::string keys = add("Transpose", {in[1]}, {{"perm", Shape{0, 1, 3, 2}}});
  return add("MatMul", {add("MatMul", {in[0], keys}), in[2]});
}

std::string LayerWriter::ragged_softmax() {
  const std::string length =
      add("Squeeze", {add("Shape", {in[0]}, {{"start", int64_t{-1}}}), ints({0})});
  const std::string takes_part =
      add("Less", {positions(length, 0, 1), cast(in[1], DataType::int64)});
  const std::string masked = add("Where", {takes_part, in[0], scalar(-INFINITY)});
  return add("Where", {takes_part, add("Softmax", {masked}, {{"axis", int64_t{-1}}}), scalar(0)});
}

std::string LayerWriter::fill() {
  require_explicit("a fill layer");
  const DataType result = settings.has_type || !has(1) ? type_of(settings.type) : type(1).type;
  const DataType computed = is_real(result) ? DataType::float32 : DataType::int64;
  const std::string shape = has(0) ? as_sizes(in[0]) : ints(shape_of(settings.size));
  const std::string alpha = has(1) ? cast(in[1], computed) : scalar(settings.first, computed);
  const std::string beta = has(2) ? cast(in[2], computed) : scalar(settings.step, computed);
  const auto operation = static_cast<nv::FillOperation>(settings.operation);
  if (operation != nv::FillOperation::kLINSPACE) {
    if (!out.is_draft())
      log(Severity::warning,
          fmt::format("layer '{}' gives the same random numbers in every run", node.name));
    const bool is_uniform = operation == nv::FillOperation::kRANDOM_UNIFORM;
    const int64_t seed = std::ranges::count_if(
        out.definition.nodes, [&](const Node& other) { return other.name < node.name; });
    const std::string numbers = add("RandomNumbers", {shape},
                                    {{"distribution", is_uniform ? "uniform" : "normal"},
                                     {"dtype", cast_code(DataType::float32)},
                                     {"seed", seed}});
    const std::string spread = is_uniform ? add("Sub", {beta, alpha}) : beta;
    return convert(add("Add", {add("Mul", {numbers, spread}), alpha}), result);
  }
  const int64_t result_rank = has(0) ? element_count(type(0).shape) : settings.size.nbDims;
  if (result_rank > 1 && !has(2))
    fail("with several dimensions it needs a tensor of steps as input 2");
  const std::string steps = add("Reshape", {beta, ints({-1})});
  std::string y = alpha;
  for (int64_t i = 0; i < result_rank; ++i) {
    const std::string index = scalar(i, DataType::int64);
    const std::string along =
        cast(positions(add("Gather", {shape, index}), i, result_rank), computed);
    y = add("Add", {y, add("Mul", {along, add("Gather", {steps, index})})});
  }
  return convert(y, result);
}

/// Gives the scale the shape that QuantizeLinear and DequantizeLinear take, and their attributes.
Attributes LayerWriter::scaling(Names& operands) {
  const Shape scales = type(1).shape;
  const int64_t count = element_count(scales);
  const bool is_for_channels = std::ranges::count(scales, count) > 0;
  if (count == 1 || is_for_channels) {
    operands[1] = add("Reshape", {in[1], ints(count == 1 ? Shape{} : Shape{count})});
    return count == 1 ? Attributes{} : Attributes{{"axis", axis()}};
  }
  const Shape input = type(0).shape;
  const auto [size, blocks] = std::ranges::mismatch(input, scales);
  if (input.size() != scales.size() || size == input.end())
    fail("{} scales do not suit {}", to_string(scales), to_string(input));
  return {{"axis", int64_t{size - input.begin()}}, {"block_size", (*size + *blocks - 1) / *blocks}};
}

// Its output type is a cast, but for int8: there it is a precision, and the numbers keep their
// value.
std::string LayerWriter::identity() {
  const auto wanted = node.output_types.find(0);
  if (wanted == node.output_types.end() || wanted->second == nv::DataType::kINT8) return in[0];
  return convert(in[0], type_of(wanted->second));
}

// TensorRT's zero point is always zero.
std::string LayerWriter::quantize() {
  Names operands{in[0], in[1]};
  Attributes attributes = scaling(operands);
  attributes["output_dtype"] =
      cast_code(type_of(node.output_types.contains(0) ? node.output_types.at(0) : settings.type));
  return add("QuantizeLinear", operands, attributes);
}

std::string LayerWriter::dequantize() {
  Names operands{in[0], in[1]};
  const Attributes attributes = scaling(operands);
  const std::string y = add("DequantizeLinear", operands, attributes);
  const DataType result =
      out.definition.is_strongly_typed ? type_of(settings.type) : DataType::float32;
  return result == type(1).type ? y : cast(y, result);
}

}  // namespace ingot::trt
