#include "backend/cpu/kernels/window_product.h"

#include <bit>
#include <cstring>

namespace ingot::cpu {
namespace {

Image words_of(const Step& step) {
  return Image(is_integer(step) ? *as_words(step.inputs[0]) : step.inputs[0]);
}

}  // namespace

Segments::Segments(const Step& step) {
  using Table = WindowProduct::Table;
  const Convolution& convolution = *step.as<Convolution>();
  const Window2d& window = convolution.window;
  const Image input = words_of(step);
  const Image output(step.output());
  const int64_t inputs = input.channels / convolution.groups;

  const bool keeps_pixels = window.stride == Window2d::Pair{1, 1} &&
                            window.pad_before == Window2d::Pair{} &&
                            input.height == output.height && input.width == output.width;
  const bool has_even_pixels =
      Matrix(input.view.transposed(pixels_by_channels())).even_rows_from(0) == input.pixels();
  is_pointwise = window.taps() == 1 && keeps_pixels && has_even_pixels;

  // With few channels, as in a network's first layer, a tap is too short a piece.
  constexpr int64_t kFewChannels = 16;
  constexpr int64_t kFewestPixels = 24;
  const bool has_contiguous_rows =
      window.dilation[1] == 1 && convolution.groups == 1 && input.pixel_pitch == inputs;
  const int64_t reach = (output.width - 1) * window.stride[1] + window.size[1];
  const bool needs_patches = window.pad_before[1] > 0 || reach > input.width;
  const bool patches_fit =
      inputs < kFewChannels && window.taps() * inputs * kFewestPixels <= Table::kPatchFloats;
  joins_columns = window.size[1] > 1 && has_contiguous_rows && (!needs_patches || patches_fit);

  count = joins_columns ? window.size[0] : window.taps();
  depth = window.taps() * inputs / count;
  most_pixels = Table::kPointers / count;
  if (joins_columns && needs_patches)
    most_pixels = std::min(most_pixels, Table::kPatchFloats / (count * depth));
}

WindowProduct::WindowProduct(Machine& machine, const Step& step)
    : routines_(machine.routines),
      window_(step.as<Convolution>()->window),
      input_(words_of(step)),
      output_(step.output()),
      input_pixels_(input_.view.transposed(pixels_by_channels())),
      segments_(step),
      groups_(step.as<Convolution>()->groups),
      group_outputs_(output_.channels / groups_),
      padded_outputs_(round_up(group_outputs_, routines_.lanes)),
      group_panels_(ceil_div(group_outputs_, routines_.panel_width)),
      parts_(is_integer(step) ? routines_.integer_parts : 1),
      padding_(segments_.depth,
               std::bit_cast<float>(step.as<Convolution>()->padding * 0x01010101u)) {
  const Convolution& convolution = *step.as<Convolution>();
  bias_ = padded_per_channel(convolution.bias, groups_, padded_outputs_);
  if (is_integer(step)) scales_ = padded_per_channel(convolution.scales, groups_, padded_outputs_);
  const int64_t channels = step.inputs[0].shape[1] / groups_;
  const std::string layout = fmt::format("gemm {} {} {} {}x{}", groups_, output_.channels, channels,
                                         window_.size[0], window_.size[1]);
  const auto pack = [&](float* packed) {
    machine.pool.for_each(panel_count(), [&](int64_t index) {
      const Panel part = panel(index);
      float* const target = packed + part.position * depth();
      const int64_t pitch = round_up(part.columns, routines_.lanes);
      if (is_integer(step))
        pack_integers(convolution, channels, part, target);
      else
        pack_filter_panel(convolution, channels, part.column, part.columns, pitch, target);
    });
  };
  weights_ = machine.packed(convolution.filter, layout, groups_ * padded_outputs_ * depth(), pack);
}

/// In the form that `Routines::multiply_integers` takes. The channels that fill up a word get
/// weights of 0.
void WindowProduct::pack_integers(const Convolution& convolution, int64_t channels,
                                  const Panel& part, float* packed) const {
  const int64_t pitch = round_up(part.columns, routines_.lanes);
  const int64_t words = ceil_div(channels, 4);
  std::memset(packed, 0, pitch * depth() * sizeof(float));
  for (int64_t tap = 0; tap < window_.taps(); ++tap) {
    const int64_t y = tap / window_.size[1];
    const int64_t x = tap % window_.size[1];
    for (int64_t column = 0; column < part.columns; ++column)
      for (int64_t channel = 0; channel < channels; ++channel) {
        const auto weight =
            static_cast<int16_t>(convolution.filter.at(part.column + column, channel, y, x));
        const int64_t byte = channel % 4;
        const int64_t row = (tap * words + channel / 4) * parts_;
        if (parts_ == 1) {
          auto* const word = reinterpret_cast<int8_t*>(packed + row * pitch + column);
          word[byte] = static_cast<int8_t>(weight);
        } else {
          // The even channels of a word go in one row and the odd ones in the next, as 16 bits
          // each.
          auto* const word = reinterpret_cast<char*>(packed + (row + byte % 2) * pitch + column);
          std::memcpy(word + byte / 2 * 2, &weight, 2);
        }
      }
  }
}

WindowProduct::Panel WindowProduct::panel(int64_t index) const {
  const int64_t width = routines_.panel_width;
  const int64_t group = groups_ == 1 ? 0 : index / group_panels_;
  const int64_t first = (index - group * group_panels_) * width;
  return {group, group * group_outputs_ + first, std::min(width, group_outputs_ - first),
          group * padded_outputs_ + first};
}

Region WindowProduct::region(int64_t pixel, int64_t pixels, const Panels& panels) const {
  const Panel first = panel(panels.first);
  const Panel last = panel(panels.end - 1);
  return {pixel, pixels, first.column, last.column + last.columns - first.column};
}

/// One piece of each of `count` neighbouring windows. The first begins at `left` in `line`, which
/// is null in the padding.
void WindowProduct::point_along_row(const float* line, int64_t left, int64_t count,
                                    const float** pointers, float*& patch) const {
  const int64_t stride = window_.stride[1];
  const int64_t pitch = input_.pixel_pitch;
  const int64_t span = segments_.joins_columns ? window_.size[1] : 1;
  const int64_t whole_pieces = line ? std::max<int64_t>(input_.width - span + 1, 0) : 0;
  const TapRange inside(left, count, stride, whole_pieces);
  for (int64_t i = 0; i < inside.count; ++i)
    pointers[inside.first + i] = line + (inside.position + i * stride) * pitch;

  auto point_across_edge = [&](int64_t i) {
    const TapRange taps(left + i * stride, span, 1, line ? input_.width : 0);
    pointers[i] = taps.count > 0 ? patch : padding_.data();
    if (taps.count == 0) return;
    std::ranges::copy(padding_, patch);
    std::copy_n(line + taps.position * pitch, taps.count * pitch, patch + taps.first * pitch);
    patch += segments_.depth;
  };
  for (int64_t i = 0; i < inside.first; ++i) point_across_edge(i);
  for (int64_t i = inside.first + inside.count; i < count; ++i) point_across_edge(i);
}

void WindowProduct::fill(Table& table, const float* input) const {
  const int64_t pieces_across = segments_.count / window_.size[0];
  float* patch = table.patches;
  int64_t count = 0;
  for (int64_t done = 0; done < table.pixels; done += count) {
    const GridCursor at(table.pixel + done, output_.height, output_.width);
    const int64_t top = at.y * window_.stride[0] - window_.pad_before[0];
    const int64_t left = at.x * window_.stride[1] - window_.pad_before[1];
    count = std::min(table.pixels - done, output_.width - at.x);
    const float** pointers = table.pointers + done;
    for (int64_t i = 0; i < window_.size[0]; ++i) {
      const int64_t y = top + i * window_.dilation[0];
      const bool is_inside = y >= 0 && y < input_.height;
      const float* const line = is_inside ? input + input_.offset(at.image, y, 0) : nullptr;
      for (int64_t j = 0; j < pieces_across; ++j) {
        point_along_row(line, left + j * window_.dilation[1], count, pointers, patch);
        pointers += table.pixels;
      }
    }
  }
}

void WindowProduct::multiply(const Addresses& addresses, int64_t pixel, int64_t pixels,
                             const Panels& panels, Table& table, const Destination& out,
                             const Scaling* scaling) const {
  const int64_t first_column = panel(panels.first).column;
  PanelProduct product{.rows = pixels,
                       .depth = segments_.depth,
                       .segments = segments_.count,
                       .table = segments_.is_pointwise ? nullptr : table.pointers,
                       .table_pitch = pixels};
  for (int64_t index = panels.first; index < panels.end; ++index) {
    const Panel part = panel(index);
    const int64_t channel = part.group * segments_.depth;
    if (segments_.is_pointwise) {
      product.a = input_pixels_.at(addresses, pixel, channel).rows();
    } else if (table.pixel != pixel || table.pixels != pixels || table.group != part.group) {
      table.pixel = pixel;
      table.pixels = pixels;
      table.group = part.group;
      fill(table, input_.data(addresses) + channel);
    }
    product.columns = part.columns;
    product.panel = weights_.get() + part.position * depth();
    product.bias = bias_.data() + part.position;
    const int64_t next = index + 1 < panels.end ? index + 1 : panels.next;
    product.upcoming = weights_.get() + panel(next).position * depth();
    product.scales = scales_.empty() ? nullptr : scales_.data() + part.position;
    if (scaling) {
      product.scales = scaling->scales + part.column - first_column;
      product.bias = scaling->bias + part.column - first_column;
    }
    const auto routine = product.scales ? routines_.multiply_integers : routines_.multiply;
    routine(product, out.from_column(part.column - first_column));
  }
}

}  // namespace ingot::cpu
