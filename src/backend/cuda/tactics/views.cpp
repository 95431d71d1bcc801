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

bool hands_over(const Step& writer, const Step& reader) {
  const View& input = reader.inputs[0];
  return writer.output().shape.back() == input.shape.back() &&
         is_reshaping(writer.output(), input) &&
         std::ranges::count(reader.operands, writer.output().storage, &View::storage) == 0;
}

OperandBytes operand_bytes(const Step& step) {
  OperandBytes bytes;
  for (const View& operand : step.operands) {
    const Shape strides = rows_of(operand).strides;
    const bool is_by_column = std::ranges::count(strides, 0) == std::ssize(strides);
    (is_by_column ? bytes.by_column : bytes.by_element) += static_cast<int>(size_of(operand.type));
  }
  return bytes;
}

std::optional<Step> as_norm_of_rows(const Step& step) {
  using Kind = Normalization::Kind;
  const auto* norm = step.as<Normalization>();
  if (!norm || norm->axes.size() != 1 ||
      (norm->kind != Kind::standardize && norm->kind != Kind::rms))
    return std::nullopt;
  std::vector<size_t> order(step.output().rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](size_t axis) { return axis != norm->axes[0]; });
  Step ordered = with_output_order(step, order);
  ordered.inputs[0] = step.inputs[0].transposed(order);
  return ordered;
}

std::optional<Step> without_shortcut(Step reader, const Step& shortcut) {
  const View& result = shortcut.output();
  if (!shortcut.epilogue.is_identity() || !reader.as<Convolution>() ||
      reader.inputs[0].storage == result.storage)
    return std::nullopt;
  // Integer sums have scales of their own, and cannot be mixed.
  for (const Convolution* part : {shortcut.as<Convolution>(), reader.as<Convolution>()})
    if (part->groups > 1 || part->arithmetic != shortcut.as<Convolution>()->arithmetic ||
        part->arithmetic.is_scaled)
      return std::nullopt;
  if (std::ranges::count(reader.operands, result.storage, &View::storage) != 1) return std::nullopt;

  const std::optional<size_t> added = operand_added_to_anchor(reader);
  if (!added || reader.operands[*added] != result) return std::nullopt;
  drop_added_operand(reader);
  return reader;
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
