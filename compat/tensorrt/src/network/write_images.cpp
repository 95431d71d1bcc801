// The layers that work on images and boxes.
#include <numeric>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

constexpr std::string_view kInterpolations[] = {"nearest", "linear", "cubic"};

const char* padding_for(nv::SampleMode mode) {
  switch (mode) {
    case nv::SampleMode::kFILL: return "zeros";
    case nv::SampleMode::kCLAMP: return "border";
    case nv::SampleMode::kREFLECT: return "reflection";
    default: fail("the sample mode must be kFILL, kCLAMP or kREFLECT");
  }
}

}  // namespace

Attributes LayerWriter::window() const {
  using enum nv::PaddingMode;
  Attributes attributes{{"kernel_shape", shape_of(settings.size)},
                        {"strides", shape_of(settings.stride)}};
  if (settings.padding_mode == kSAME_UPPER || settings.padding_mode == kSAME_LOWER) {
    attributes["auto_pad"] = settings.padding_mode == kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER";
    return attributes;
  }
  Shape pads = shape_of(settings.pre_padding);
  std::ranges::copy(shape_of(settings.post_padding), std::back_inserter(pads));
  attributes["pads"] = pads;
  return attributes;
}

bool LayerWriter::rounds_up() const {
  return settings.padding_mode == nv::PaddingMode::kEXPLICIT_ROUND_UP ||
         settings.padding_mode == nv::PaddingMode::kCAFFE_ROUND_UP;
}

/// Runs `action` on the input as a batch of images: the sizes before the channels are joined, or
/// one is added.
std::string LayerWriter::on_images(const std::function<std::string(const std::string&)>& action) {
  const int64_t leading = rank() - 1 - settings.size.nbDims;
  if (leading == 1) return action(in[0]);
  if (leading < 0)
    fail("the input has too few dimensions for a {} window", to_string(shape_of(settings.size)));
  const std::string image = add("Shape", {in[0]}, {{"start", leading}});
  const std::string images = add("Reshape", {in[0], concatenate({ints({-1}), image})});
  const std::string y = action(images);
  const Names sizes{add("Shape", {in[0]}, {{"end", leading}}),
                    add("Shape", {y}, {{"start", int64_t{1}}})};
  return add("Reshape", {y, concatenate(sizes)});
}

std::string LayerWriter::convolution(bool is_transposed) {
  Shape filters = shape_of(settings.size);
  const Shape input = type(0).shape;
  if (input.size() <= filters.size())
    fail("the input is {}, which has no channels", to_string(input));
  const int64_t channels = input[input.size() - filters.size() - 1];
  const int64_t maps = settings.count;
  const bool makes_groups =
      settings.groups >= 1 && channels % settings.groups == 0 && maps % settings.groups == 0;
  if (!makes_groups || channels < 1 || maps < 1)
    fail("{} input and {} output channels do not make {} groups", channels, maps, settings.groups);
  if (is_transposed)
    filters.insert(filters.begin(), {channels, maps / settings.groups});
  else
    filters.insert(filters.begin(), {maps, channels / settings.groups});
  const std::string kernel =
      has(1) ? in[1] : constant(settings.weights, filters, "the kernel", nv::WeightsRole::kKERNEL);
  std::string bias;
  if (has(2))
    bias = in[2];
  else if (settings.shift.count > 0)
    bias = constant(settings.shift, {maps}, "the bias", nv::WeightsRole::kBIAS);
  Attributes attributes = window();
  attributes["dilations"] = shape_of(settings.dilation);
  attributes["group"] = int64_t{settings.groups};
  if (rounds_up() && !is_transposed) {
    auto& pads = std::get<Shape>(attributes["pads"]);
    for (int32_t i = 0; i < settings.post_padding.nbDims; ++i)
      pads[settings.pre_padding.nbDims + i] += settings.stride.d[i] - 1;
  }
  return on_images([&](const std::string& x) {
    Names operands{x, kernel};
    if (!bias.empty()) operands.push_back(bias);
    return add(is_transposed ? "ConvTranspose" : "Conv", operands, attributes);
  });
}

std::string LayerWriter::pooling() {
  Attributes maximum = window();
  maximum["ceil_mode"] = int64_t{rounds_up()};
  Attributes average = maximum;
  average["count_include_pad"] = int64_t{!settings.excludes_padding};
  return on_images([&](const std::string& x) {
    const auto kind = static_cast<nv::PoolingType>(settings.operation);
    if (kind == nv::PoolingType::kMAX) return add("MaxPool", {x}, maximum);
    if (kind == nv::PoolingType::kAVERAGE) return add("AveragePool", {x}, average);
    const std::string largest = times(add("MaxPool", {x}, maximum), 1 - settings.alpha);
    const std::string mean = times(add("AveragePool", {x}, average), settings.alpha);
    return add("Add", {largest, mean});
  });
}

std::string LayerWriter::padding() {
  Shape pads = shape_of(settings.pre_padding);
  Shape axes(pads.size());
  std::ranges::copy(shape_of(settings.post_padding), std::back_inserter(pads));
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  return add("Pad", {in[0], ints(pads), "", ints(axes)});
}

std::string LayerWriter::resize() {
  constexpr const char* kRoundings[] = {"round_prefer_ceil", "round_prefer_floor", "floor", "ceil"};
  const char* transformations[] = {
      "align_corners", "asymmetric",
      settings.selector == nv::ResizeSelector::kUPPER ? "pytorch_half_pixel" : "half_pixel"};
  Attributes attributes{
      {"mode", std::string(chosen(kInterpolations))},
      {"coordinate_transformation_mode",
       element(transformations, static_cast<int>(settings.coordinates), "transformation")},
      {"nearest_mode", element(kRoundings, static_cast<int>(settings.rounding), "rounding")},
      {"cubic_coeff_a", settings.alpha},
      {"exclude_outside", int64_t{settings.is_exclusive}}};
  if (has(1)) {
    require_explicit("a second input");
    return add("Resize", {in[0], "", "", in[1]}, attributes);
  }
  Shape axes(rank() - batch_);
  std::iota(axes.begin(), axes.end(), batch_);
  attributes["axes"] = axes;
  const int32_t given = settings.scale_count > 0 ? settings.scale_count : settings.size.nbDims;
  if (given != std::ssize(axes) || given > nv::Dims::MAX_DIMS)
    fail("it has {} scales or output dimensions, but needs {}", given, axes.size());
  if (settings.scale_count == 0)
    return add("Resize", {in[0], "", "", ints(shape_of(settings.size))}, attributes);
  const Tensor scales(DataType::float32, {given}, const_cast<float*>(settings.scales));
  return add("Resize", {in[0], "", constant(scales.clone())}, attributes);
}

std::string LayerWriter::grid_sample() {
  const char* outside = padding_for(static_cast<nv::SampleMode>(settings.second_operation));
  return add("GridSample", with_common_batch(in),
             {{"mode", std::string(chosen(kInterpolations))},
              {"align_corners", int64_t{settings.aligns_corners}},
              {"padding_mode", outside}});
}

/// TensorRT orders an image's boxes by score, where NonMaxSuppression orders them by class first.
std::string LayerWriter::suppress_non_maxima() {
  require_explicit("an NMS layer");
  if (rank(0) == 4 && type(0).shape[2] != 1) fail("the classes must share their boxes");
  const std::string boxes = rank(0) == 4 ? add("Squeeze", {in[0], ints({2})}) : in[0];
  const std::string scores = add("Transpose", {in[1]}, {{"perm", Shape{0, 2, 1}}});
  const auto threshold = [&](size_t input) {
    return has(input) ? cast(in[input], DataType::float32) : scalar(0, DataType::float32);
  };
  std::string rows = add("NonMaxSuppression",
                         {boxes, scores, cast(in[2], DataType::int64), threshold(3), threshold(4)},
                         {{"center_point_box", int64_t{settings.operation}}});
  const std::string count = add("Shape", {rows}, {{"end", int64_t{1}}});
  const auto sort_rows = [&](const std::string& keys, bool is_falling) {
    const Names sorted = add("TopK", {keys, count}, 2, {{"largest", int64_t{is_falling}}});
    rows = add("Gather", {rows, sorted[1]});
  };
  sort_rows(add("GatherND", {scores, rows}), true);
  sort_rows(add("Gather", {rows, scalar(0, DataType::int64)}, {{"axis", int64_t{1}}}), false);
  give(1, cast(add("Squeeze", {count, ints({0})}), DataType::int32));
  return cast(rows, type_of(settings.type));
}

}  // namespace ingot::trt
