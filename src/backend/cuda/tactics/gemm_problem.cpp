#include "backend/cuda/tactics/gemm_problem.h"

#include <numeric>

#include "backend/cuda/tactics/tensor_maps.h"

namespace ingot::cuda::gemm {

Problem::Problem(const Step& plain, Form form, Reading reading)
    : form(form), reading(reading), step(plain), output_shape(plain.output().shape) {
  if (const auto* convolution = plain.as<Convolution>()) {
    const GroupedProduct product(plain);
    step = with_output_order(plain, kChannelsLast);
    arithmetic = convolution->arithmetic;
    const bool reads_packets = is_packed(step.inputs[0].transposed(kChannelsLast));
    tap_depth_ = round_up(product.channels, reads_packets ? packet() : 1);
    slices = product.groups;
    rows = product.rows;
    columns = product.columns;
    depth = convolution->window.taps() * tap_depth_;
    count = rows;
  } else {
    arithmetic = plain.as<MatrixProduct>()->arithmetic;
    rows = output_shape[output_shape.size() - 2];
    columns = output_shape.back();
    depth = plain.inputs[0].shape.back();
    slices = plain.output().size() / (rows * columns);
    count = slices;
    loose_rows = is_packed(step.inputs[0]) ? 0 : rows;
    loose_columns = is_packed(right_factor()) ? 0 : columns;
  }
  core = tensor_core(arithmetic, plain.inputs[0].type);
}

std::string Problem::write_input(SourceWriter& writer) const {
  const View& input = step.inputs[0];
  const Window2d& window = step.as<Convolution>()->window;
  const int64_t channels = input.shape[1] / slices;
  const bool reads_packets = is_packed(input.transposed(kChannelsLast));
  if (reads_packets && input.is_channels_last() && is_pointwise(window, input, output_shape))
    return fmt::format("Pixels<{}, {}, {}>", device_type(input.type), channels,
                       input.pixel_pitch());
  const std::string window_type = writer.window(window, input, output_shape);
  const std::string channel_pitch = reads_packets ? writer.fixed(1) : writer.size(input.strides[1]);
  return fmt::format("Patches<{}, {}, {}, {}, {}, {}>", device_type(input.type), window_type,
                     channels, tap_depth_, channel_pitch, reads_packets);
}

ProblemTypes Problem::write_convolution(SourceWriter& writer) const {
  return {
      .left = write_input(writer),
      .right = fmt::format("PackedFilter<{}, {}, {}>", device_type(arithmetic.factor), columns,
                           padded_depth()),
      .result = fmt::format("ConvolutionResult<{}, {}, {}>", slices, columns, arithmetic.is_scaled),
      .depth = writer.fixed(depth)};
}

View Problem::right_factor() const {
  std::vector<size_t> swapped(output_shape.size());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[swapped.size() - 2], swapped.back());
  return step.inputs[1].transposed(swapped);
}

ProblemTypes Problem::write_product(SourceWriter& writer) const {
  const std::string row_count = writer.size(rows);
  const std::string column_count = writer.size(columns);
  const std::string length = writer.size(depth);
  auto factor = [&](int input, const View& view, const std::string& lines) {
    return fmt::format("StridedFactor<{}, {}, {}, {}, {}>", writer.matrix(view, Columns::free),
                       input, lines, length, is_packed(view));
  };
  const ProblemTypes types{.left = factor(0, step.inputs[0], row_count),
                           .right = factor(1, right_factor(), column_count),
                           .result = instance("ProductResult", {row_count, column_count}),
                           .depth = length};
  return reading == Reading::repacked ? with_repacking(types) : types;
}

ProblemTypes Problem::with_repacking(ProblemTypes types) const {
  const std::string settings =
      config("RepackedConfig",
             {{"rows", loose_rows}, {"columns", loose_columns}, {"pitch", padded_depth()}});
  const std::string element = device_type(arithmetic.factor);
  types.repacking = instance("RepackFactors", {settings, element, types.left, types.right});
  if (loose_rows > 0) types.left = instance("RepackedFactor", {settings, element, "false"});
  if (loose_columns > 0) types.right = instance("RepackedFactor", {settings, element, "true"});
  return types;
}

PackedWeights Problem::pack(KernelResources& resources) const {
  const auto* convolution = step.as<Convolution>();
  if (!convolution) return {};
  const GroupedProduct product(step);
  auto fill = [&](int64_t line, float* values) {
    for (int64_t tap = 0; tap < convolution->window.taps(); ++tap)
      product.read(line / columns, line % columns, tap, 0, tap_depth_, values + tap * tap_depth_);
  };
  return pack_weights(resources, *convolution, fmt::format("rows of {}", tap_depth_),
                      slices * columns, padded_depth(), fill);
}

}  // namespace ingot::cuda::gemm
