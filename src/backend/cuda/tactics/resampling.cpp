#include "backend/cuda/tactics/resampling.h"

#include <bit>

namespace ingot::cuda {

Step with_axis_order(const Step& step, const std::vector<size_t>& order) {
  Step result = with_output_order(step, order);
  result.inputs[0] = step.inputs[0].transposed(order);
  if (const auto* resample = step.as<Resample>())
    for (size_t axis = 0; axis < order.size(); ++axis)
      std::get<Resample>(result.anchor).axes[axis] = resample->axes[order[axis]];
  return result;
}

Memory upload_taps(Gpu& gpu, const Resample& resample) {
  std::vector<int32_t> table;
  for (auto taps = resample.axes.rbegin(); taps != resample.axes.rend(); ++taps)
    for (size_t i = 0; taps->count > 0 && i < taps->indices.size(); ++i) {
      const float weight = taps->weights.empty() ? 1.0f : taps->weights[i];
      table.insert(table.end(), {taps->indices[i], std::bit_cast<int32_t>(weight)});
    }
  return gpu.upload(table.data(), table.size() * sizeof(int32_t));
}

std::string resample_source(SourceWriter& writer, const Step& step, const Resample& resample) {
  const View& input = step.inputs[0];
  std::vector<std::string> arguments{writer.matrix(input, Columns::free),
                                     writer.constant(resample.fill, input.type)};
  int64_t first_tap = 0;
  for (size_t axis = input.rank(); axis-- > 0;) {
    const Taps& taps = resample.axes[axis];
    const std::string extent = axis > 0 ? writer.size(step.output().shape[axis]) : writer.fixed(0);
    arguments.push_back(
        instance("TappedAxis", {extent, writer.size(input.strides[axis]),
                                std::to_string(taps.count), writer.size(first_tap)}));
    if (taps.count > 0) first_tap += std::ssize(taps.indices);
  }
  return instance("ResampleSource", arguments);
}

}  // namespace ingot::cuda
