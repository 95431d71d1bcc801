#pragma once

#include <optional>
#include <vector>

#include "steps/step.h"

// Kernels see views as matrices, whose columns are the last axis.
namespace ingot::cuda {

inline const std::vector<size_t> kChannelsLast{0, 2, 3, 1};

/// The step with its output and operands transposed, so that the axis that threads take packets
/// along is last.
Step with_output_order(Step step, const std::vector<size_t>& order);

/// The first element of each row, in as few axes as can be.
View rows_of(View view);

/// The largest power of two, up to 16, that divides the offset of each row's first element.
int64_t row_alignment(const View& view);

/// Whether `reader`'s input is `writer`'s result, row for row, and it reads no more of that. Both
/// have their columns last.
bool hands_over(const Step& writer, const Step& reader);

/// What an element of each of an epilogue's operands takes, added up.
struct OperandBytes {
  /// Of those that are the same in all rows.
  int by_column = 0;
  int by_element = 0;
};
OperandBytes operand_bytes(const Step& step);

/// The step with its normalised axis last, if it is a layer norm or an RMS norm along one axis.
std::optional<Step> as_norm_of_rows(const Step& step);

/// `reader` without its addition of `shortcut`'s result, if both are convolutions whose sums can be
/// mixed, and that is the only use of either's.
std::optional<Step> without_shortcut(Step reader, const Step& shortcut);

/// The widest packet that is worth having for the step's views: 16 bytes of the narrowest, within
/// `columns`.
int packet_width(const Step& step, int64_t columns = INT32_MAX);

/// Whether each pixel of a channels-last image starts at a multiple of 16 bytes.
bool has_aligned_pixels(const View& image);

/// How many input pixels lie under so many neighbouring windows, along the height (0) or width (1).
int64_t window_span(const Window2d& window, size_t axis, int64_t windows);

}  // namespace ingot::cuda
