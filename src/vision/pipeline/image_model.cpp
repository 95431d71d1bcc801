#include "vision/pipeline/image_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "vision/support.h"

namespace ingot::vision {
namespace {

/// Which pixels are not padding, in Hugging Face's models.
constexpr std::string_view kMaskInput = "pixel_mask";
/// The width and height to scale boxes to, in RT-DETR and its successors.
constexpr std::string_view kSidesInput = "orig_target_sizes";

Binding image_input(const Engine& engine, std::string_view task) {
  std::vector<Binding> inputs = engine.inputs();
  std::erase_if(inputs, [](const Binding& input) {
    return (input.name == kMaskInput && input.shape.size() == 3) ||
           (input.name == kSidesInput && input.shape.size() == 2);
  });
  if (inputs.size() != 1 || inputs[0].shape.size() != 4 || inputs[0].shape[0] == 0)
    fail("{} has one input, for images, but this model has {}", task, describe(engine.inputs()));
  return inputs[0];
}

bool is_channel_count(int64_t size) { return size == 1 || size == 3; }

}  // namespace

ImageModel::ImageModel(Engine engine, std::string_view task)
    : engine_(std::move(engine)),
      image_(image_input(engine_, task)),
      is_channels_last_(!is_channel_count(image_.default_shape[1]) &&
                        is_channel_count(image_.default_shape[3])) {}

std::optional<Sides> ImageModel::sides() const {
  const Sides sides{image_.default_shape[height_axis() + 1], image_.default_shape[height_axis()]};
  if (sides.width == kFree || sides.height == kFree) return std::nullopt;
  return sides;
}

Sides ImageModel::sides_of(const Tensors& inputs) const {
  const Shape& shape = inputs.at(image_.name).shape();
  return {shape[height_axis() + 1], shape[height_axis()]};
}

TensorType ImageModel::image_type(Sides sides) const {
  Shape shape = image_.default_shape;
  if (image_.shape[0] == kFree) shape[0] = 1;
  shape[height_axis()] = sides.height;
  shape[height_axis() + 1] = sides.width;
  std::ranges::replace(shape, kFree, 3);  // only the channels are left
  return {image_.type, shape};
}

Tensors ImageModel::other_inputs(Sides sides) const {
  const int64_t batch = image_type(sides).shape[0];
  Tensors inputs;
  for (const Binding& input : engine_.inputs()) {
    if (input.name == image_.name) continue;
    const bool is_mask = input.name == kMaskInput;
    Shape shape = is_mask ? Shape{batch, sides.height, sides.width} : Shape{batch, 2};
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (input.shape[axis] != kFree) shape[axis] = input.shape[axis];
    const Tensor values(DataType::int64, shape);
    const int64_t pair[] = {sides.width, sides.height};
    for (int64_t i = 0; i < values.size(); ++i)
      values.data<int64_t>()[i] = is_mask ? 1 : pair[i % 2];
    inputs[input.name] = values.cast(input.type);
  }
  return inputs;
}

Tensors ImageModel::inputs(const Frame& frame, const Fit& fit,
                           const Preprocessing& preprocessing) const {
  const TensorType type = image_type(fit.input());
  Tensor batch = preprocess(frame, fit, preprocessing, type);
  if (type.shape[0] > 1) {
    const Tensor sample = std::exchange(batch, Tensor(type.type, type.shape));
    std::memcpy(batch.data(), sample.data(), sample.bytes());
  }
  Tensors inputs = other_inputs(fit.input());
  inputs[image_.name] = batch;
  return inputs;
}

std::vector<Binding> ImageModel::outputs(Sides sides) const {
  Context context = engine_.create_context();
  context.set_shape(image_.name, image_type(sides).shape);
  for (const auto& [name, tensor] : other_inputs(sides)) context.set_shape(name, tensor.shape());
  std::vector<Binding> outputs;
  for (const Binding& output : engine_.outputs())
    outputs.push_back({output.name, output.type, context.shape(output.name)});
  return outputs;
}

std::string describe(const std::vector<Binding>& bindings) {
  std::vector<std::string> parts;
  for (const Binding& binding : bindings)
    parts.push_back(fmt::format("'{}' {}", binding.name, ingot::to_string(binding.shape)));
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace ingot::vision
