#include "vision/pipeline/preprocess_network.h"

#include <algorithm>

namespace ingot::vision {
namespace {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

/// Takes and gives tensors by name. Images are NxHxWxC.
class Writer {
 public:
  explicit Writer(Network& network) : network_(network) {}

  std::string cast(const std::string& x, DataType type) {
    return network_.add("CastLike", {x, network_.add_constant(Tensor(type, {1}))});
  }
  std::string with_constant(const char* op, const std::string& x, Floats values, Shape shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    const Tensor operand = Tensor(DataType::float32, shape, values.data()).clone();
    return network_.add(op, {x, network_.add_constant(operand)});
  }
  std::string reversed_channels(const std::string& x) {
    return network_.add("Gather", {x, constant({2, 1, 0})}, {{"axis", int64_t{3}}});
  }
  /// The sums are whole numbers that float32 holds exactly. The half keeps each quotient away from
  /// a whole number.
  std::string luma(const std::string& rgb) {
    const std::string parts = with_constant("Mul", rgb, {kLumaWeights.begin(), kLumaWeights.end()});
    const std::string sum = network_.add("ReduceSum", {parts, constant({3})});
    const std::string shifted = with_constant("Add", sum, {500.5f});
    const std::string quotient = with_constant("Div", shifted, {1000});
    return network_.add("Floor", {quotient});
  }

 private:
  std::string constant(Ints values) {
    return network_.add_constant(
        Tensor(DataType::int64, {std::ssize(values)}, values.data()).clone());
  }

  Network& network_;
};

std::string normalised(Writer& writer, const std::string& pixels,
                       const Preprocessing& preprocessing, const Layout& layout) {
  Floats means(layout.height * layout.width * layout.channels);
  Floats deviations;
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    const Floats plane = mean_plane(preprocessing, channel, layout);
    for (size_t i = 0; i < plane.size(); ++i) means[i * layout.channels + channel] = plane[i];
    deviations.push_back(deviation_of(preprocessing, channel, layout));
  }
  const std::string scaled = writer.with_constant("Mul", pixels, {preprocessing.scale});
  const std::string centred =
      writer.with_constant("Sub", scaled, means, {layout.height, layout.width, layout.channels});
  return writer.with_constant("Div", centred, deviations);
}

}  // namespace

LayoutRow layout_row(const Image& image, size_t offset, const Preprocessing& preprocessing,
                     const Layout& layout) {
  const auto [columns, rows] = Fit(image, preprocessing, layout);
  return {static_cast<int64_t>(offset),
          image.height,
          image.width,
          rows.scaled,
          columns.scaled,
          rows.first,
          columns.first};
}

Network preprocess_network(const Preprocessing& preprocessing, const TensorType& input) {
  const Layout layout(input.shape);
  Network network;
  Writer writer(network);
  const std::string pixels = network.add_input({"pixels", DataType::uint8, {kFree}, {3}});
  const std::string layouts =
      network.add_input({"layouts", DataType::int64, {input.shape[0], LayoutRow().size()}});
  const int64_t antialias = preprocessing.filter == Filter::antialiased;
  std::string x =
      network.add("ResizeImages", {pixels, layouts},
                  {{"height", layout.height}, {"width", layout.width}, {"antialias", antialias}});
  x = writer.cast(x, DataType::float32);
  if (layout.channels == 1)
    x = writer.luma(x);
  else if (preprocessing.bgr)
    x = writer.reversed_channels(x);
  if (input.type != DataType::uint8) x = normalised(writer, x, preprocessing, layout);
  if (!layout.channels_last) x = network.add("Transpose", {x}, {{"perm", Ints{0, 3, 1, 2}}});
  network.set_outputs({writer.cast(x, input.type)});
  return network;
}

}  // namespace ingot::vision
