#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "steps/step.h"

namespace ingot::cuda {

/// Writes the few lines that specialise a kernel: its constants, its views and its formula. Only
/// numbers and fixed words go in, never a name from the model.
class SourceWriter {
 public:
  using Constants = std::initializer_list<std::pair<std::string_view, int64_t>>;

  /// The kernel counts in 32 bits if all that these steps touch allows.
  explicit SourceWriter(std::initializer_list<const Step*> steps);

  SourceWriter& include(std::string_view file);
  SourceWriter& line(std::string_view text);
  SourceWriter& constants(Constants constants);
  /// `struct name { static constexpr ...; more };`
  SourceWriter& group(std::string_view name, Constants constants, std::string_view more = "");
  SourceWriter& alias(std::string_view name, std::string_view type);
  /// A WindowOf for `window` from `input` to an output of `output_shape`.
  SourceWriter& window(std::string_view name, const Window2d& window, const View& input,
                       const Shape& output_shape);
  /// Defines CLUSTER, which goes before the kernel's name.
  SourceWriter& cluster(int blocks);
  /// Defines Sum and wgmma(). The instruction names each of its registers, so it is written out for
  /// a tile's width.
  SourceWriter& wgmma(int columns, DataType input);
  /// A struct whose `value(anchor, operands...)` is the step's epilogue.
  SourceWriter& formula(std::string_view name, const Step& step);
  /// An EpilogueOf, whose columns are the last axis of the step's output and operands.
  SourceWriter& epilogue(std::string_view name, const Step& step);

  /// Ends with the kernel itself.
  std::string finish(std::string_view file) { return std::move(include(file).text_); }

 private:
  std::string text_;
};

std::string_view device_type(DataType type);
std::string literal(double value, DataType type);
/// A Matrix type whose columns are the view's last axis.
std::string matrix_type(const View& view);
/// The largest power of two, up to 16, that divides the offset of each row's first element.
int64_t row_alignment(const View& view);

/// The step with its output and operands transposed, so that the axis that threads take packets
/// along is last.
Step with_output_order(Step step, const std::vector<size_t>& order);
inline const std::vector<size_t> kChannelsLast{0, 2, 3, 1};

/// The widest packet that is worth having for these views: 16 bytes of the narrowest, within
/// `columns`.
int packet_width(const Step& step, int64_t columns);

}  // namespace ingot::cuda
