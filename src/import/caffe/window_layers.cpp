#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "core/shape.h"
#include "import/caffe/layers.h"

namespace ingot::caffe {
namespace {

using Sizes = google::protobuf::RepeatedField<uint32_t>;

/// A setting that may be given once for all axes, or once for each. Without a `fallback` it must be
/// given.
Ints per_axis(std::string_view name, const Sizes& given, size_t axes,
              std::optional<int64_t> fallback) {
  if (given.size() == axes) return {given.begin(), given.end()};
  if (given.size() > 1) fail("{} has {} values for {} axes", name, given.size(), axes);
  if (given.empty() && !fallback) fail("{} is missing", name);
  return Ints(axes, given.empty() ? *fallback : given[0]);
}

struct Geometry {
  Ints kernel;
  Ints stride;
  Ints pad;

  template <class Param>
  Geometry(const Param& param, size_t axes) {
    const auto setting = [&](std::string_view name, const Sizes& given, bool by_side, Ints sides,
                             std::optional<int64_t> fallback) {
      if (by_side && (axes != 2 || !given.empty()))
        fail("{} is given both for all axes and as _h and _w", name);
      return by_side ? sides : per_axis(name, given, axes, fallback);
    };
    kernel =
        setting("kernel_size", param.kernel_size(), param.has_kernel_h() || param.has_kernel_w(),
                {param.kernel_h(), param.kernel_w()}, std::nullopt);
    stride = setting("stride", param.stride(), param.has_stride_h() || param.has_stride_w(),
                     {param.stride_h(), param.stride_w()}, 1);
    pad = setting("pad", param.pad(), param.has_pad_h() || param.has_pad_w(),
                  {param.pad_h(), param.pad_w()}, 0);
    if (std::ranges::count(kernel, 0) > 0 || std::ranges::count(stride, 0) > 0)
      fail("the kernel ({}) and stride ({}) must be positive", to_string(kernel),
           to_string(stride));
  }

  Attributes attributes() const {
    Ints pads = pad;
    pads.insert(pads.end(), pad.begin(), pad.end());
    return {{"kernel_shape", kernel}, {"strides", stride}, {"pads", pads}};
  }
};

struct Filter : Geometry {
  Ints dilation;

  Filter(const ConvolutionParam& param, const Value& x)
      : Geometry(param, spatial_axes(param, x)),
        dilation(per_axis("dilation", param.dilation(), kernel.size(), 1)) {}

  static size_t spatial_axes(const ConvolutionParam& param, const Value& x) {
    if (x.rank() < 3) fail("its bottom, {}, has no spatial axes", to_string(x.shape));
    if (axis_of(x, param.axis()) != 1)
      fail("axis {} is not supported: the channels must be axis 1", param.axis());
    return x.rank() - 2;
  }

  Shape weight_shape(int64_t outer, int64_t inner) const {
    Shape shape = {outer, inner};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    return shape;
  }

  Attributes attributes(int64_t groups) const {
    Attributes all = Geometry::attributes();
    all.insert({{"dilations", dilation}, {"group", groups}});
    return all;
  }
};

/// Convolution, Deconvolution and the forks' depthwise ones. Several bottoms share the weights.
Values convolution(Emitter& out, const Values& in) {
  const ConvolutionParam& param = out.layer().convolution_param();
  const bool is_transposed = out.layer().type() == "Deconvolution";
  const bool is_depthwise = out.layer().type().find("Depthwise") != std::string::npos;
  const Filter filter(param, in[0]);
  const int64_t channels = in[0].shape[1];
  const int64_t filters = is_depthwise && !param.has_num_output() ? channels : param.num_output();
  const int64_t groups = is_depthwise && !param.has_group() ? channels : param.group();
  if (filters == 0) fail("num_output is missing");
  if (groups == 0 || channels % groups != 0 || filters % groups != 0)
    fail("group ({}) must divide both its {} channels and num_output ({})", groups, channels,
         filters);

  Tensor weights;
  if (is_transposed) {
    const Shape shape = filter.weight_shape(channels, filters / groups);
    const int64_t taps = ceil_div(element_count(filter.kernel), element_count(filter.stride));
    weights = out.transposed_filters(shape, in[0],
                                     static_cast<double>(element_count({channels / groups, taps})));
  } else {
    weights = out.filters(filter.weight_shape(filters, channels / groups), in[0]);
  }
  Values operands = {in[0], out.constant(weights)};
  if (param.bias_term()) operands.push_back(out.constant(out.bias({filters})));
  Values tops;
  for (const Value& x : in) {
    operands[0] = x;
    tops.push_back(
        out.add(is_transposed ? "ConvTranspose" : "Conv", operands, filter.attributes(groups)));
    tops.back().moments = {};
  }
  return tops;
}

/// A depthwise convolution whose filters each pick one element of the window.
Values im2col(Emitter& out, const Values& in) {
  const Filter filter(out.layer().convolution_param(), in[0]);
  const int64_t channels = in[0].shape[1];
  const int64_t taps = element_count(filter.kernel);
  const Shape shape = filter.weight_shape(element_count({channels, taps}), 1);
  if (element_count(shape) > kMostMadeUpElements)
    fail("it takes {} weights, but the limit is {}", to_string(shape), kMostMadeUpElements);
  const Tensor picks(DataType::float32, shape);
  for (int64_t i = 0; i < channels * taps; ++i) picks.data<float>()[i * taps + i % taps] = 1;
  return {out.add("Conv", {in[0], out.constant(picks)}, filter.attributes(channels))};
}

Values inner_product(Emitter& out, const Values& in) {
  const InnerProductParam& param = out.layer().inner_product_param();
  const Value& x = in[0];
  const int64_t axis = axis_of(x, param.axis());
  const int64_t outputs = param.num_output();
  const int64_t inputs = element_count(x.shape, axis, x.rank());
  if (outputs == 0) fail("num_output is missing");
  const Tensor weights =
      param.transpose() ? out.transposed_filters({inputs, outputs}, x, static_cast<double>(inputs))
                        : out.filters({outputs, inputs}, x);
  Values operands = {x.rank() == 2 && axis == 1 ? x : out.add("Flatten", in, {{"axis", axis}}),
                     out.constant(weights)};
  if (param.bias_term()) operands.push_back(out.constant(out.bias({outputs})));
  Value y = out.add("Gemm", operands, {{"transB", int64_t{!param.transpose()}}});
  y.moments = {};
  if (axis != 1) y = out.reshape(y, {out.sizes(x, 0, axis), out.ints({outputs})});
  return {out.source().keep_inner_product_4d ? out.extend(y, y.rank() + 2) : y};
}

Values embed(Emitter& out, const Values& in) {
  const EmbedParam& param = out.layer().embed_param();
  if (param.num_output() == 0 || param.input_dim() == 0) fail("it needs num_output and input_dim");
  const Value table = out.constant(out.parameter({param.input_dim(), param.num_output()}, {}));
  const Value y = out.add("Gather", {table, out.to_indices(in[0])});
  return {param.bias_term() ? out.add("Add", {y, out.constant(out.bias({param.num_output()}))})
                            : y};
}

/// The attributes of a pooling operator that follows Caffe, which rounds the output's size up.
Attributes pooling_window(const PoolingParam& param, const Value& x) {
  const Geometry window(param, x.rank() - 2);
  const bool rounds_up = param.ceil_mode() && param.round_mode() == PoolingParam::CEIL;
  const bool is_padded = std::ranges::any_of(window.pad, [](int64_t pad) { return pad > 0; });
  for (size_t i = 0; i < window.kernel.size(); ++i) {
    if (window.pad[i] >= window.kernel[i])
      fail("pad ({}) must be less than the kernel's size", window.pad[i]);
    const int64_t size = x.shape[2 + i];
    if (rounds_up && !is_padded &&
        round_up(std::max<int64_t>(size - window.kernel[i], 0), window.stride[i]) >= size)
      fail("its last window lies outside its bottom, {}, where Caffe gives no usable value",
           to_string(x.shape));
  }
  Attributes attributes = window.attributes();
  if (rounds_up && element_count(window.stride) > 1) attributes["ceil_mode"] = int64_t{1};
  if (param.pool() != PoolingParam::MAX) attributes["count_include_pad"] = int64_t{1};
  return attributes;
}

Values pooling(Emitter& out, const Values& in) {
  const PoolingParam& param = out.layer().pooling_param();
  const Value& x = in[0];
  if (x.rank() < 3) fail("its bottom, {}, has no spatial axes", to_string(x.shape));
  const auto pool = [&](const std::string& op, const Value& values) {
    return param.global_pooling() ? out.add("Global" + op, {values})
                                  : out.add(op, {values}, pooling_window(param, x));
  };
  if (param.pool() == PoolingParam::AVE) return {pool("AveragePool", x)};
  if (param.pool() == PoolingParam::STOCHASTIC) {
    // At test time each element is weighted by itself. The floor, float16's least normal number,
    // keeps 0 / 0 at 0.
    const Value total = out.add("Max", {pool("AveragePool", x), out.scalar(0x1p-14)});
    return {out.add("Div", {pool("AveragePool", out.add("Mul", {x, x})), total})};
  }
  if (out.layer().top_size() == 1 || param.global_pooling()) {
    Value y = pool("MaxPool", x);
    y.moments.mean +=
        0.6 * std::sqrt(y.moments.variance);  // a rough figure for a few correlated neighbours
    return {y};
  }
  // The second top has each maximum's place within its own plane.
  const Values results = out.add_many("MaxPool", in, pooling_window(param, x), 2);
  const Value plane = out.add("ReduceProd", {out.sizes(x, 2, x.rank())});
  return {results[0], out.to_float(out.add("Mod", {results[1], plane}))};
}

/// Pools over grids of 1x1, 2x2, 4x4... cells. A cell's size follows the image's, so the cells
/// become axes to reduce.
Values spatial_pyramid(Emitter& out, const Values& in) {
  const SppParam& param = out.layer().spp_param();
  require_image(in[0]);
  if (param.pyramid_height() < 1 || param.pyramid_height() > 16)
    fail("pyramid_height must be from 1 to 16");
  if (param.pool() == PoolingParam::STOCHASTIC)
    fail("STOCHASTIC pooling is not supported in a pyramid");
  const bool is_max = param.pool() == PoolingParam::MAX;
  if (param.pyramid_height() == 1)
    return {out.add(is_max ? "GlobalMaxPool" : "GlobalAveragePool", in)};

  const auto apply = [&](const char* op, const Value& sizes, int64_t n) {
    return out.add(op, {sizes, out.ints({n})});
  };
  Values levels;
  for (int64_t cells = 1; cells < int64_t{1} << param.pyramid_height(); cells *= 2) {
    Value x = in[0];
    Values grid = {out.ints({0, 0})};
    for (const int64_t axis : {2, 3}) {
      const Value size = out.sizes(x, axis, axis + 1);
      const Value cell = apply("Div", apply("Add", size, cells - 1), cells);
      const Value excess = out.add("Sub", {apply("Mul", cell, cells), size});
      const Value pads =
          out.add("Concat", {apply("Div", apply("Add", excess, 1), 2), apply("Div", excess, 2)},
                  {{"axis", int64_t{0}}});
      x = out.add("Pad", {x, pads, out.scalar(0), out.ints({axis})},
                  {{"mode", is_max ? "edge" : "constant"}});
      grid.insert(grid.end(), {out.ints({cells}), cell});
    }
    const Value pooled =
        out.add(is_max ? "ReduceMax" : "ReduceMean", {out.reshape(x, grid), out.ints({3, 5})});
    levels.push_back(out.add("Flatten", {pooled}));
  }
  return {out.add("Concat", levels, {{"axis", int64_t{1}}})};
}

constexpr LayerType kWindowLayers[] = {
    {"Convolution", convolution, kOneOrMore, kOneOrMore},
    {"ConvolutionDepthwise", convolution},
    {"Deconvolution", convolution, kOneOrMore, kOneOrMore},
    {"DepthwiseConvolution", convolution},
    {"Embed", embed},
    {"Im2col", im2col},
    {"InnerProduct", inner_product},
    {"Pooling", pooling, {1}, {1, 2}},
    {"SPP", spatial_pyramid},
};

}  // namespace

std::span<const LayerType> window_layers() { return kWindowLayers; }

}  // namespace ingot::caffe
