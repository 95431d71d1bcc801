#include "backend/cpu/kernels/window_product.h"

#include <bit>

namespace ingot::cpu {

Image words_of(const Step& step) {
  return Image(is_integer(step) ? *as_words(step.inputs[0]) : step.inputs[0]);
}

float padding_word(const Step& step) {
  return std::bit_cast<float>(static_cast<uint8_t>(step.as<Convolution>()->padding) * 0x01010101u);
}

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

WindowProduct::WindowProduct(Machine& machine, const Step& step, const Multiplier& multiplier)
    : multiplier_(multiplier),
      window_(step.as<Convolution>()->window),
      input_(words_of(step)),
      output_(step.output()),
      input_pixels_(input_.view.transposed(pixels_by_channels())),
      segments_(step),
      depth_(window_words(multiplier, step)),
      gathered_pitch_(gathered_pitch(multiplier, depth_)),
      padding_(segments_.depth, padding_word(step)),
      filter_(machine, multiplier, step, segments_.count) {}

Region WindowProduct::region(int64_t pixel, int64_t pixels, const Panels& panels) const {
  const PackedFilter::Panel first = filter_.panel(panels.first);
  const PackedFilter::Panel last = filter_.panel(panels.end - 1);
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

  // Overlapping windows across an edge share one padded copy.
  const auto point_across_edge = [&](int64_t first, int64_t end) {
    const int64_t together = stride <= span ? end - first : 1;
    for (; first < end; first += together) {
      const int64_t length = (together - 1) * stride + span;
      const TapRange taps(left + first * stride, length, 1, line ? input_.width : 0);
      if (taps.count == 0) {
        std::fill_n(pointers + first, together, padding_.data());
        continue;
      }
      std::fill_n(patch, taps.first * pitch, padding_.front());
      float* const rest =
          std::copy_n(line + taps.position * pitch, taps.count * pitch, patch + taps.first * pitch);
      std::fill(rest, patch + length * pitch, padding_.front());
      for (int64_t i = 0; i < together; ++i) pointers[first + i] = patch + i * stride * pitch;
      patch += length * pitch;
    }
  };
  point_across_edge(0, inside.first);
  point_across_edge(inside.first + inside.count, count);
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

PanelProduct WindowProduct::windows(const Addresses& addresses, int64_t pixel, int64_t pixels,
                                    int64_t group, Table& table) const {
  const bool is_new = table.pixel != pixel || table.pixels != pixels || table.group != group;
  table.pixel = pixel;
  table.pixels = pixels;
  table.group = group;

  const int64_t channel = group * segments_.depth;
  PanelProduct pieces{.rows = pixels, .depth = segments_.depth, .segments = segments_.count};
  if (segments_.is_pointwise) {
    pieces.a = input_pixels_.at(addresses, pixel, channel).rows();
  } else {
    if (is_new) fill(table, input_.data(addresses) + channel);
    pieces.table = table.pointers;
    pieces.table_pitch = pixels;
  }
  const bool has_whole_tiles = segments_.is_pointwise && segments_.depth == depth_ &&
                               pixel + round_up(pixels, multiplier_.tile_rows) <= input_.pixels();
  if (!multiplier_.gather || (multiplier_.gather_only_copies && has_whole_tiles)) return pieces;
  if (is_new)
    multiplier_.gather(filter_.for_gathering(pieces), depth_, table.gathered, gathered_pitch_);
  return {.rows = pixels, .depth = depth_, .a = {table.gathered, gathered_pitch_}};
}

void WindowProduct::multiply(const Addresses& addresses, int64_t pixel, int64_t pixels,
                             const Panels& panels, Table& table,
                             const std::variant<Destination, ByteDestination>& out,
                             const Scaling* scaling) const {
  const int64_t first_column = filter_.panel(panels.first).column;
  for (int64_t index = panels.first; index < panels.end; ++index) {
    const PackedFilter::Panel part = filter_.panel(index);
    const int64_t column = part.column - first_column;
    PanelProduct product = windows(addresses, pixel, pixels, part.group, table);
    filter_.select(index, index + 1 < panels.end ? index + 1 : panels.next, product);
    if (scaling) {
      product.scales = scaling->scales + column;
      product.bias = scaling->bias + column;
    }
    if (const auto* bytes = std::get_if<ByteDestination>(&out))
      multiplier_.multiply_to_bytes(product, bytes->from(0, column));
    else
      multiplier_.multiply(product, std::get<Destination>(out).from_column(column));
  }
}

}  // namespace ingot::cpu
