#include "vision/pipeline/preprocess_network.h"

#include "vision/pipeline/node_writer.h"

// Images are NxHxWxC.
namespace ingot::vision {
namespace {

/// The sums are whole numbers that float32 holds exactly. The half keeps each quotient away from a
/// whole number.
Value luma(NodeWriter& out, const Value& rgb) {
  const Value parts = out.add("Mul", {rgb, out.floats({kLumaWeights.begin(), kLumaWeights.end()})});
  const Value sum = out.add("ReduceSum", {parts, out.ints({3})});
  const Value shifted = out.add("Add", {sum, out.floats({500.5f})});
  const Value quotient = out.add("Div", {shifted, out.floats({1000})});
  return out.add("Floor", {quotient});
}

Value means_of(NodeWriter& out, const Preprocessing& preprocessing, const Layout& layout) {
  const Shape shape = preprocessing.mean_image ? Shape{layout.height, layout.width, layout.channels}
                                               : Shape{layout.channels};
  Floats means(element_count(shape));
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    const Floats plane = mean_plane(preprocessing, channel, layout);
    for (size_t i = 0; i < means.size() / layout.channels; ++i)
      means[i * layout.channels + channel] = plane[i];
  }
  return out.floats(means, shape);
}

Value normalised(NodeWriter& out, const Value& pixels, const Preprocessing& preprocessing,
                 const Layout& layout) {
  Floats deviations;
  for (int64_t channel = 0; channel < layout.channels; ++channel)
    deviations.push_back(deviation_of(preprocessing, channel, layout));
  const Value scaled = out.add("Mul", {pixels, out.floats({preprocessing.scale})});
  const Value centred = out.add("Sub", {scaled, means_of(out, preprocessing, layout)});
  return out.add("Div", {centred, out.floats(deviations)});
}

}  // namespace

LayoutRow::LayoutRow(const Sampling& sampling, size_t offset, const Fit& fit, uint8_t fill)
    : placement{static_cast<int64_t>(offset), fit.source.height, fit.source.width,  fit.rows.scaled,
                fit.columns.scaled,           fit.rows.first,    fit.columns.first, fill},
      planes(sampling.planes),
      matrix(sampling.matrix) {}

Engine build_preprocessor(const Preprocessing& preprocessing, const TensorType& input,
                          const Device& device) {
  const Layout layout(input.shape);
  NodeWriter out;
  const Value pixels = out.network.add_input({"pixels", DataType::uint8, {kFree}, {3}});
  const Value layouts = out.network.add_input(
      {"layouts", DataType::int64, {input.shape[0], sizeof(LayoutRow) / sizeof(int64_t)}});
  const int64_t antialias = preprocessing.filter == Filter::antialiased;
  Value x = out.add("ResizeImages", {pixels, layouts},
                    {{"height", layout.height}, {"width", layout.width}, {"antialias", antialias}});
  x = out.cast(x, DataType::float32);
  if (layout.channels == 1)
    x = luma(out, x);
  else if (preprocessing.bgr)
    x = out.along(3, "Gather", {x, out.ints({2, 1, 0})});
  if (input.type != DataType::uint8) x = normalised(out, x, preprocessing, layout);
  if (!layout.channels_last) x = out.transpose(x, {0, 3, 1, 2});
  out.set_output(out.cast(x, input.type), "samples");
  return build_exact(out.network, device);
}

Engine build_exact(const Network& network, const Device& device) {
  return Engine::build(
      network, {.device = device, .precision = Precision::fp32, .tune = false, .threads = 1});
}

}  // namespace ingot::vision
