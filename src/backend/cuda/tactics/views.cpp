#include "backend/cuda/tactics/views.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ingot::cuda {

Step with_output_order(Step step, const std::vector<size_t>& order) {
  for (View& view : step.operands) view = view.transposed(order);
  step.outputs[0] = step.output().transposed(order);
  return step;
}

View rows_of(View view) {
  if (view.rank() > 0) {
    view.shape.pop_back();
    view.strides.pop_back();
  }
  return merge_axes({view}).front();
}

int64_t row_alignment(const View& view) {
  int64_t alignment = std::gcd<int64_t>(16, view.offset);
  if (view.rank() <= 1) return alignment;
  for (const int64_t stride : rows_of(view).strides) alignment = std::gcd(alignment, stride);
  return alignment;
}

int packet_width(const Step& step, int64_t columns) {
  size_t narrowest = size_of(step.output().type);
  Step::each_read(step,
                  [&](const View& view) { narrowest = std::min(narrowest, size_of(view.type)); });
  return static_cast<int>(
      std::min({size_t{8}, 16 / narrowest, std::bit_ceil(static_cast<size_t>(columns))}));
}

bool has_aligned_pixels(const View& image) {
  const auto packet = static_cast<int64_t>(16 / size_of(image.type));
  return image.offset % packet == 0 && image.pixel_pitch() % packet == 0;
}

int64_t window_span(const Window2d& window, size_t axis, int64_t windows) {
  return (windows - 1) * window.stride[axis] + (window.size[axis] - 1) * window.dilation[axis] + 1;
}

}  // namespace ingot::cuda
