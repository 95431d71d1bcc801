// Each kind of TensorRT layer in Ingot's operators. An implicit batch is their first axis.
#include <algorithm>
#include <bit>
#include <numeric>

#include "translation.h"

namespace ingot::trt {
namespace {

using Names = std::vector<std::string>;

class LayerWriter {
 public:
  LayerWriter(Translation& out, const Node& node, const Names& inputs, const Names& outputs)
      : out_(out),
        node_(node),
        settings_(node.settings),
        in_(inputs),
        outputs_(outputs),
        batch_(out.definition.is_implicit) {}

  void write() {
    if (node_.plugin) return plugin();
    const size_t first = out_.network.layer_count();
    const std::string result = compute();
    // The last layer gives the output its name, so that no copy stands between.
    const size_t count = out_.network.layer_count();
    if (count == first || out_.network.layer(count - 1).outputs != Names{result})
      return out_.network.add_layer({"Identity", node_.name, {result}, {outputs_[0]}});
    Layer last = out_.network.layer(count - 1);
    last.outputs = {outputs_[0]};
    out_.network.set_layer(count - 1, std::move(last));
  }

 private:
  std::string compute() {
    using enum nv::LayerType;
    switch (node_.type) {
      case kCONVOLUTION: return convolution(false);
      case kDECONVOLUTION: return convolution(true);
      case kPOOLING: return pooling();
      case kFULLY_CONNECTED: return fully_connected();
      case kACTIVATION: return activation();
      case kSCALE: return scale();
      case kELEMENTWISE: return elementwise();
      case kPADDING: return padding();
      case kSHUFFLE: return shuffle();
      case kSLICE: return slice();
      case kTOPK: return top_k();
      case kGATHER: return gather();
      case kMATRIX_MULTIPLY: return matrix_multiply();
      case kRESIZE: return resize();
      case kGRID_SAMPLE: return grid_sample();
      case kUNARY: return add(chosen(kUnary), in_);
      case kSOFTMAX: return add("Softmax", in_, {{"axis", only_axis()}});
      case kCONCATENATION: return add("Concat", with_common_batch(in_), {{"axis", axis()}});
      case kPARAMETRIC_RELU: return add("PRelu", in_);
      case kSELECT: return add("Where", in_);
      case kCONSTANT:
        return constant(settings_.weights, batched(shape_of(settings_.size), 1), "the constant");
      case kCAST: return convert(in_[0], type_of(static_cast<nv::DataType>(settings_.operation)));
      case kIDENTITY:
        return node_.output_types.contains(0) ? convert(in_[0], type_of(node_.output_types.at(0)))
                                              : in_[0];
      case kSHAPE:
        require_explicit("a shape layer");
        return convert(add("Shape", in_), DataType::int32);
      case kONE_HOT:
        require_explicit("a one-hot layer");
        return add("OneHot", {in_[0], in_[2], in_[1]}, {{"axis", axis()}});
      case kREDUCE:
        return add(chosen(kReductions), {in_[0], ints(axes())},
                   {{"keepdims", int64_t{settings_.keeps_dimensions}}});
      case kLRN:
        return add("LRN", in_,
                   {{"size", int64_t{settings_.count}},
                    {"alpha", settings_.alpha},
                    {"beta", settings_.beta},
                    {"bias", settings_.bias}});
      default: fail("this kind of layer is not supported");
    }
  }

  std::string add(std::string_view op, Names inputs, Attributes attributes = {}) {
    std::string output = out_.fresh_name(fmt::format("{}/{}", node_.name, op));
    out_.network.add_layer(
        {std::string(op), node_.name, std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  std::string constant(const Tensor& value) {
    return out_.network.add_constant(value, out_.fresh_name(node_.name + "/constant"));
  }

  std::string constant(const nv::Weights& weights, const Shape& shape, std::string_view what) {
    if (weights.count != element_count(shape) || (weights.count > 0 && !weights.values))
      fail("{} has {} values, but must have {}, as {}", what, weights.values ? weights.count : 0,
           element_count(shape), to_string(shape));
    const Tensor given(type_of(weights.type), shape, const_cast<void*>(weights.values));
    if (given.type() == DataType::float16) return constant(given.cast(DataType::float32));
    return constant(out_.is_draft() ? given : given.clone());
  }

  std::string ints(Shape values) {
    return constant(Tensor(DataType::int64, {std::ssize(values)}, values.data()).clone());
  }
  std::string concatenate(const Names& shapes) {
    return add("Concat", shapes, {{"axis", int64_t{0}}});
  }
  std::string scalar(float value) {
    return constant(Tensor(DataType::float32, {}, &value).clone());
  }

  /// Half precision is the engine's choice, so a tensor that is converted to it is rounded and
  /// stays float32.
  std::string convert(const std::string& x, DataType type) {
    const std::string y = add("Cast", {x}, {{"to", cast_code(type)}});
    return type == DataType::float16 ? convert(y, DataType::float32) : y;
  }

  TensorType type(size_t input) const { return out_.definition.type_of(*node_.inputs[input]); }
  int64_t rank(size_t input = 0) const { return std::ssize(type(input).shape); }
  bool has(size_t input) const { return input < in_.size() && !in_[input].empty(); }
  int64_t axis() const { return settings_.axis < 0 ? settings_.axis : settings_.axis + batch_; }

  template <size_t N>
  std::string_view chosen(const std::string_view (&names)[N]) const {
    return element(names, settings_.operation, "operation");
  }

  Shape batched(Shape values, int64_t first) const {
    if (batch_) values.insert(values.begin(), first);
    return values;
  }

  Shape axes() const {
    if (settings_.axes == 0) fail("no axis is chosen");
    Shape axes;
    for (int bit = 0; bit < 32; ++bit)
      if (settings_.axes >> bit & 1) axes.push_back(bit + batch_);
    return axes;
  }

  int64_t only_axis() const {
    if (!std::has_single_bit(settings_.axes))
      fail("the axes are {:#x}, but exactly one bit must be set", settings_.axes);
    return axes()[0];
  }

  void require_explicit(std::string_view what) const {
    if (batch_) fail("{} needs a network with an explicit batch", what);
  }

  /// What comes from constants alone has an implicit batch of 1, which only some operators
  /// broadcast.
  Names with_common_batch(Names tensors) {
    if (!batch_ || out_.is_draft() || out_.definition.inputs.empty()) return tensors;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (out_.varies(*node_.inputs[i])) continue;
      const std::string batch =
          add("Shape", {out_.name_of(*out_.definition.inputs[0])}, {{"end", int64_t{1}}});
      const std::string ones = ints(Shape(rank(i) - 1, 1));
      tensors[i] = add("Expand", {tensors[i], concatenate({batch, ones})});
    }
    return tensors;
  }

  Attributes window() const {
    using enum nv::PaddingMode;
    Attributes attributes{{"kernel_shape", shape_of(settings_.size)},
                          {"strides", shape_of(settings_.stride)}};
    if (settings_.padding_mode == kSAME_UPPER || settings_.padding_mode == kSAME_LOWER) {
      attributes["auto_pad"] = settings_.padding_mode == kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER";
      return attributes;
    }
    Shape pads = shape_of(settings_.pre_padding);
    std::ranges::copy(shape_of(settings_.post_padding), std::back_inserter(pads));
    attributes["pads"] = pads;
    return attributes;
  }

  bool rounds_up() const {
    return settings_.padding_mode == nv::PaddingMode::kEXPLICIT_ROUND_UP ||
           settings_.padding_mode == nv::PaddingMode::kCAFFE_ROUND_UP;
  }

  /// Runs `action` on the input as a batch of images: the sizes before the channels are joined, or
  /// one is added.
  template <class Action>
  std::string on_images(const Action& action) {
    const int64_t leading = rank() - 1 - settings_.size.nbDims;
    if (leading == 1) return action(in_[0]);
    if (leading < 0)
      fail("the input has too few dimensions for a {} window", to_string(shape_of(settings_.size)));
    const std::string image = add("Shape", {in_[0]}, {{"start", leading}});
    const std::string images = add("Reshape", {in_[0], concatenate({ints({-1}), image})});
    const std::string y = action(images);
    const Names sizes{add("Shape", {in_[0]}, {{"end", leading}}),
                      add("Shape", {y}, {{"start", int64_t{1}}})};
    return add("Reshape", {y, concatenate(sizes)});
  }

  std::string convolution(bool is_transposed) {
    Shape filters = shape_of(settings_.size);
    const Shape input = type(0).shape;
    if (input.size() <= filters.size())
      fail("the input is {}, which has no channels", to_string(input));
    const int64_t channels = input[input.size() - filters.size() - 1];
    const int64_t maps = settings_.count;
    const bool makes_groups =
        settings_.groups >= 1 && channels % settings_.groups == 0 && maps % settings_.groups == 0;
    if (!makes_groups || channels < 1 || maps < 1)
      fail("{} input and {} output channels do not make {} groups", channels, maps,
           settings_.groups);
    if (is_transposed)
      filters.insert(filters.begin(), {channels, maps / settings_.groups});
    else
      filters.insert(filters.begin(), {maps, channels / settings_.groups});
    const std::string kernel = has(1) ? in_[1] : constant(settings_.weights, filters, "the kernel");
    std::string bias;
    if (has(2))
      bias = in_[2];
    else if (settings_.shift.count > 0)
      bias = constant(settings_.shift, {maps}, "the bias");
    Attributes attributes = window();
    attributes["dilations"] = shape_of(settings_.dilation);
    attributes["group"] = int64_t{settings_.groups};
    if (rounds_up() && !is_transposed) {
      auto& pads = std::get<Shape>(attributes["pads"]);
      for (int32_t i = 0; i < settings_.post_padding.nbDims; ++i)
        pads[settings_.pre_padding.nbDims + i] += settings_.stride.d[i] - 1;
    }
    return on_images([&](const std::string& x) {
      Names operands{x, kernel};
      if (!bias.empty()) operands.push_back(bias);
      return add(is_transposed ? "ConvTranspose" : "Conv", operands, attributes);
    });
  }

  std::string pooling() {
    Attributes maximum = window();
    maximum["ceil_mode"] = int64_t{rounds_up()};
    Attributes average = maximum;
    average["count_include_pad"] = int64_t{!settings_.excludes_padding};
    return on_images([&](const std::string& x) {
      const auto kind = static_cast<nv::PoolingType>(settings_.operation);
      if (kind == nv::PoolingType::kMAX) return add("MaxPool", {x}, maximum);
      if (kind == nv::PoolingType::kAVERAGE) return add("AveragePool", {x}, average);
      const std::string largest = times(add("MaxPool", {x}, maximum), 1 - settings_.alpha);
      const std::string mean = times(add("AveragePool", {x}, average), settings_.alpha);
      return add("Add", {largest, mean});
    });
  }

  /// It takes the last three dimensions as one, and gives Kx1x1 in their place.
  std::string fully_connected() {
    const Shape input = type(0).shape;
    const int64_t leading = std::ssize(input) - 3;
    if (leading < batch_) fail("the input needs at least three dimensions");
    const int64_t depth = element_count({input.begin() + leading, input.end()});
    Names operands{add("Flatten", {in_[0]}, {{"axis", leading}}),
                   constant(settings_.weights, {settings_.count, depth}, "the kernel")};
    if (settings_.shift.count > 0)
      operands.push_back(constant(settings_.shift, {settings_.count}, "the bias"));
    const std::string y = add("Gemm", operands, {{"transB", int64_t{1}}});
    const Names sizes{add("Shape", {in_[0]}, {{"end", leading}}), ints({settings_.count, 1, 1})};
    return add("Reshape", {y, concatenate(sizes)});
  }

  std::string times(const std::string& x, float factor) {
    return factor == 1 ? x : add("Mul", {x, scalar(factor)});
  }

  std::string activation() {
    using enum nv::ActivationType;
    switch (static_cast<nv::ActivationType>(settings_.operation)) {
      case kLEAKY_RELU:
      case kELU:
      case kTHRESHOLDED_RELU: return add(chosen(kActivations), in_, {{"alpha", settings_.alpha}});
      case kSELU: return add("Selu", in_, {{"alpha", settings_.alpha}, {"gamma", settings_.beta}});
      case kHARD_SIGMOID:
        return add("HardSigmoid", in_, {{"alpha", settings_.alpha}, {"beta", settings_.beta}});
      case kCLIP: return add("Clip", {in_[0], scalar(settings_.alpha), scalar(settings_.beta)});
      case kSOFTPLUS:
        return times(add("Softplus", {times(in_[0], settings_.beta)}), settings_.alpha);
      case kSCALED_TANH:
        return times(add("Tanh", {times(in_[0], settings_.beta)}), settings_.alpha);
      case kGELU_ERF: return add("Gelu", in_);
      case kGELU_TANH: return add("Gelu", in_, {{"approximate", "tanh"}});
      default: return add(chosen(kActivations), in_);
    }
  }

  /// (x * scale + shift) ^ power. Batch norms come with a power of all ones, which would keep them
  /// from folding.
  std::string scale() {
    const auto mode = static_cast<nv::ScaleMode>(settings_.operation);
    Shape shape;
    if (mode != nv::ScaleMode::kUNIFORM) {
      const Shape input = type(0).shape;
      element(input, axis(), "channel axis");
      shape.assign(input.begin() + axis(), input.end());
      if (mode == nv::ScaleMode::kCHANNEL) std::fill(shape.begin() + 1, shape.end(), 1);
    }
    std::string y = in_[0];
    if (settings_.weights.count > 0)
      y = add("Mul", {y, constant(settings_.weights, shape, "the scale")});
    if (settings_.shift.count > 0)
      y = add("Add", {y, constant(settings_.shift, shape, "the shift")});
    if (settings_.power.count == 0) return y;
    const std::string power = constant(settings_.power, shape, "the power");
    const Tensor values = out_.network.constants().at(power).cast(DataType::float32);
    const bool is_one = std::all_of(values.data<float>(), values.data<float>() + values.size(),
                                    [](float p) { return p == 1; });
    return is_one ? y : add("Pow", {y, power});
  }

  std::string elementwise() {
    if (!node_.origin && rank(0) != rank(1))
      fail("the inputs have {} and {} dimensions, but must have as many", rank(0) - batch_,
           rank(1) - batch_);
    if (!chosen(kElementWise).empty()) return add(chosen(kElementWise), in_);
    if (type(0).type == DataType::float32) return add("Floor", {add("Div", in_)});
    const std::string remainder = add("Mod", in_);
    const std::string multiple = add("Sub", {in_[0], remainder});
    return add("Div", {multiple, in_[1]});
  }

  std::string padding() {
    Shape pads = shape_of(settings_.pre_padding);
    Shape axes(pads.size());
    std::ranges::copy(shape_of(settings_.post_padding), std::back_inserter(pads));
    std::iota(axes.begin(), axes.end(), -std::ssize(axes));
    return add("Pad", {in_[0], ints(pads), "", ints(axes)});
  }

  std::string transpose(const std::string& x, const nv::Permutation& permutation, int64_t rank) {
    Shape order(batch_, 0);
    for (int64_t i = 0; i < rank - batch_; ++i)
      order.push_back(int64_t{element(permutation.order, i, "dimension")} + batch_);
    Shape unchanged(order.size());
    std::iota(unchanged.begin(), unchanged.end(), 0);
    return order == unchanged ? x : add("Transpose", {x}, {{"perm", order}});
  }

  std::string shuffle() {
    std::string y = transpose(in_[0], settings_.first_transpose, rank());
    int64_t result_rank = rank();
    const Attributes zeros{{"allowzero", int64_t{!settings_.zero_is_placeholder && !batch_}}};
    if (has(1)) {
      require_explicit("a second input");
      result_rank = element_count(type(1).shape);
      y = add("Reshape", {y, in_[1]}, zeros);
    } else if (settings_.reshapes) {
      result_rank = settings_.size.nbDims + batch_;
      y = add("Reshape", {y, ints(batched(shape_of(settings_.size), 0))}, zeros);
    }
    return transpose(y, settings_.second_transpose, result_rank);
  }

  std::string slice() {
    if (settings_.operation != 0)
      fail("only the default mode of slicing is supported; pad the input instead");
    const Shape input = type(0).shape;
    const Shape start = shape_of(settings_.start);
    const Shape size = shape_of(settings_.size);
    const Shape stride = shape_of(settings_.stride);
    Shape axes(input.size() - batch_);
    Shape end;
    std::iota(axes.begin(), axes.end(), batch_);
    if (in_.size() > 1) {
      require_explicit("a second input");
      const auto given = [&](size_t i, const Shape& fixed) {
        return has(i) ? convert(in_[i], DataType::int64) : ints(fixed);
      };
      const std::string first = given(1, start);
      const std::string step = given(3, stride);
      const std::string past = add("Add", {first, add("Mul", {given(2, size), step})});
      const std::string is_before = add("Less", {past, ints({0})});
      const std::string stop = add("Where", {is_before, ints({INT32_MIN}), past});
      return add("Slice", {in_[0], first, stop, ints(axes), step});
    }
    if (start.size() != axes.size() || size.size() != axes.size() || stride.size() != axes.size())
      fail("the start, size and stride must each have {} entries", axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t last = start[i] + (size[i] - 1) * stride[i];
      const int64_t limit = input[axes[i]];
      const bool passes_start = std::min(start[i], last) < 0;
      const bool passes_end = limit != kFree && std::max(start[i], last) >= limit;
      if (size[i] < 0 || (size[i] > 0 && (passes_start || passes_end)))
        fail("along axis {} it takes {} elements from {} to {}, but there are {}", i, size[i],
             start[i], last, limit);
      // A negative end would count from the back.
      end.push_back(last + stride[i] < 0 ? INT32_MIN : last + stride[i]);
    }
    return add("Slice", {in_[0], ints(start), ints(end), ints(axes), ints(stride)});
  }

  std::string top_k() {
    const Names found{out_.fresh_name(node_.name + "/values"),
                      out_.fresh_name(node_.name + "/indices")};
    out_.network.add_layer(
        {"TopK",
         node_.name,
         {in_[0], ints({settings_.count})},
         found,
         {{"axis", only_axis()}, {"largest", int64_t{settings_.operation == 0}}}});
    out_.cast(found[1], DataType::int32, outputs_[1]);
    return found[0];
  }

  std::string gather() {
    const auto mode = static_cast<nv::GatherMode>(settings_.operation);
    if (mode == nv::GatherMode::kELEMENT)
      return add("GatherElements", with_common_batch(in_), {{"axis", axis()}});
    const Attributes shared{{"batch_dims", int64_t{settings_.count} + batch_}};
    if (mode == nv::GatherMode::kND) return add("GatherND", with_common_batch(in_), shared);
    if (settings_.count + batch_ == 0) return add("Gather", in_, {{"axis", axis()}});
    if (batch_ && settings_.count == 0 && !out_.varies(*node_.inputs[1]))
      return add("Gather", {in_[0], add("Squeeze", {in_[1], ints({0})})}, {{"axis", axis()}});
    if (settings_.axis != settings_.count)
      fail("indices that differ within the batch can pick only along the axis that follows it");
    const Names both = with_common_batch(in_);
    return add("GatherND", {both[0], add("Unsqueeze", {both[1], ints({-1})})}, shared);
  }

  std::string matrix_multiply() {
    Names operands = in_;
    Shape added;
    for (const int64_t i : {0, 1}) {
      const auto operation = static_cast<nv::MatrixOperation>(i == 0 ? settings_.operation
                                                                     : settings_.second_operation);
      if (operation == nv::MatrixOperation::kVECTOR) {
        added.push_back(i - 2);
        operands[i] = add("Unsqueeze", {in_[i], ints({i - 2})});
      } else if (rank(i) - batch_ < 2) {
        fail("input {} is not a matrix", i);
      } else if (operation == nv::MatrixOperation::kTRANSPOSE) {
        Shape order(rank(i));
        std::iota(order.begin(), order.end(), 0);
        std::swap(order.end()[-1], order.end()[-2]);
        operands[i] = add("Transpose", {in_[i]}, {{"perm", order}});
      }
    }
    const std::string y = add("MatMul", operands);
    return added.empty() ? y : add("Squeeze", {y, ints(added)});
  }

  static constexpr std::string_view kInterpolations[] = {"nearest", "linear", "cubic"};

  std::string resize() {
    constexpr const char* kRoundings[] = {"round_prefer_ceil", "round_prefer_floor", "floor",
                                          "ceil"};
    const char* transformations[] = {
        "align_corners", "asymmetric",
        settings_.selector == nv::ResizeSelector::kUPPER ? "pytorch_half_pixel" : "half_pixel"};
    Attributes attributes{
        {"mode", std::string(chosen(kInterpolations))},
        {"coordinate_transformation_mode",
         element(transformations, static_cast<int>(settings_.coordinates), "transformation")},
        {"nearest_mode", element(kRoundings, static_cast<int>(settings_.rounding), "rounding")},
        {"cubic_coeff_a", settings_.alpha}};
    if (has(1)) {
      require_explicit("a second input");
      return add("Resize", {in_[0], "", "", in_[1]}, attributes);
    }
    Shape axes(rank() - batch_);
    std::iota(axes.begin(), axes.end(), batch_);
    attributes["axes"] = axes;
    const int32_t given = settings_.scale_count > 0 ? settings_.scale_count : settings_.size.nbDims;
    if (given != std::ssize(axes) || given > nv::Dims::MAX_DIMS)
      fail("it has {} scales or output dimensions, but needs {}", given, axes.size());
    if (settings_.scale_count == 0)
      return add("Resize", {in_[0], "", "", ints(shape_of(settings_.size))}, attributes);
    const Tensor scales(DataType::float32, {given}, const_cast<float*>(settings_.scales));
    return add("Resize", {in_[0], "", constant(scales.clone())}, attributes);
  }

  static const char* padding_for(nv::SampleMode mode) {
    switch (mode) {
      case nv::SampleMode::kFILL: return "zeros";
      case nv::SampleMode::kCLAMP: return "border";
      case nv::SampleMode::kREFLECT: return "reflection";
      default: fail("the sample mode must be kFILL, kCLAMP or kREFLECT");
    }
  }

  std::string grid_sample() {
    const char* outside = padding_for(static_cast<nv::SampleMode>(settings_.second_operation));
    return add("GridSample", with_common_batch(in_),
               {{"mode", std::string(chosen(kInterpolations))},
                {"align_corners", int64_t{settings_.aligns_corners}},
                {"padding_mode", outside}});
  }

  void plugin() {
    std::vector<TensorType> types;
    for (size_t i = 0; i < in_.size(); ++i)
      if (has(i)) types.push_back(type(i));
    const bool fixes_batch = batch_ && !out_.is_draft();
    const int32_t max_batch = fixes_batch ? *out_.max_batch : 0;
    if (fixes_batch)
      for (TensorType& input : types) input.shape[0] = max_batch;
    auto [layer, prototype] = out_.is_draft()
                                  ? draft_plugin_layer(node_.plugin)
                                  : saved_plugin_layer(*node_.plugin, node_.name, types, max_batch);
    layer.name = node_.name;
    layer.inputs = with_common_batch(in_);
    std::erase(layer.inputs, "");
    layer.outputs = outputs_;
    out_.network.add_layer(std::move(layer));
    out_.plugins.push_back(prototype);
  }

  Translation& out_;
  const Node& node_;
  const Settings& settings_;
  const Names& in_;
  const Names& outputs_;
  /// 1 if there is an implicit batch.
  const int64_t batch_;
};

}  // namespace

void write_layer(Translation& out, const Node& node, const Names& inputs, const Names& outputs) {
  LayerWriter(out, node, inputs, outputs).write();
}

}  // namespace ingot::trt
