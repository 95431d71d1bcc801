#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ops/operator.h"

namespace ingot::ops {
namespace {

constexpr int64_t kShortLayout = 7;
constexpr int64_t kLongLayout = 32;
constexpr int64_t kLongestSide = int64_t{1} << 30;
/// The bits of fraction in the weights of the antialiased filter.
constexpr int kFilterBits = 22;

Types resize_images_types(const ShapeCall& call) {
  call.expect_rank(0, 1);
  call.expect_rank(1, 2);
  const bool is_long = !surely_differ(call.sizes(1)[1], kLongLayout);
  if (!is_long) call.expect_shape(1, {kFree, kShortLayout});
  return {{DataType::uint8, {call.sizes(1)[0], call.count("height"), call.count("width"), 3}}};
}

bool is_between(int64_t value, int64_t least, int64_t most) {
  return value >= least && value <= most;
}

/// One axis of an image: `size` pixels are scaled to `scaled`, and `kept` of those are kept from
/// `first` on.
struct Side {
  int64_t size;
  int64_t scaled;
  int64_t first;
  int64_t kept;

  bool is_valid() const { return is_between(size, 1, kLongestSide) && scaled >= 1; }
  bool fills_output() const { return first >= 0 && scaled >= kept && first <= scaled - kept; }
  bool covers(int64_t i) const { return first >= -i && first < scaled - i; }

  /// The two source pixels around output pixel `i`, and their weights out of 2048.
  std::array<std::pair<int64_t, int>, 2> neighbours(int64_t i) const {
    const double step = 1 / (static_cast<double>(scaled) / static_cast<double>(size));
    const auto centre = static_cast<float>((static_cast<double>(first + i) + 0.5) * step - 0.5);
    const auto before = static_cast<int64_t>(std::floor(centre));
    const float fraction = centre - std::floor(centre);
    return {{{std::clamp<int64_t>(before, 0, size - 1), std::lrint((1 - fraction) * 2048)},
             {std::clamp<int64_t>(before + 1, 0, size - 1), std::lrint(fraction * 2048)}}};
  }

  /// The source pixels of output pixel `i` and their weights: a triangle, cut off at the image's
  /// edges.
  std::vector<std::pair<int64_t, int>> taps(int64_t i) const {
    const double step = static_cast<double>(size) / static_cast<double>(scaled);
    const double radius = std::max(step, 1.0);
    const double centre = (static_cast<double>(first + i) + 0.5) * step - 0.5;
    const int64_t begin = std::max<int64_t>(0, static_cast<int64_t>(std::ceil(centre - radius)));
    const int64_t last = std::min(size - 1, static_cast<int64_t>(std::floor(centre + radius)));
    const auto height = [&](int64_t at) {
      return radius - std::abs(static_cast<double>(at) - centre);
    };
    double total = 0;
    for (int64_t at = begin; at <= last; ++at) total += height(at);
    std::vector<std::pair<int64_t, int>> list;
    for (int64_t at = begin; at <= last; ++at)
      list.emplace_back(at, std::lround(height(at) / total * (1 << kFilterBits)));
    return list;
  }
};

/// Where one of a pixel's three samples lies.
struct Plane {
  int64_t offset;
  int64_t pitch;
  int64_t step;
  int64_t shift;

  int64_t position(int64_t y, int64_t x) const {
    return offset + (y >> shift) * pitch + (x >> shift) * step;
  }
  bool is_within(int64_t bytes, const Side& rows, const Side& columns) const {
    const bool is_sane = is_between(offset, 0, bytes) && is_between(pitch, 0, 3 * kLongestSide) &&
                         is_between(step, 0, kLongestSide) && is_between(shift, 0, 1);
    return is_sane && position(rows.size - 1, columns.size - 1) < bytes;
  }
};

/// The part of a long layout that follows the short one.
struct Sampling {
  int64_t fill;
  Plane planes[3];
  int64_t matrix[3][4];

  static Sampling packed_rgb(int64_t width) {
    constexpr int64_t kOne = 1 << 16;
    return {0,
            {{0, 3 * width, 3, 0}, {1, 3 * width, 3, 0}, {2, 3 * width, 3, 0}},
            {{kOne, 0, 0, 0}, {0, kOne, 0, 0}, {0, 0, kOne, 0}}};
  }

  int colour(const uint8_t* image, int64_t y, int64_t x, int64_t channel) const {
    int64_t sum = static_cast<int32_t>(matrix[channel][3]);
    for (int i = 0; i < 3; ++i)
      sum += static_cast<int32_t>(matrix[channel][i]) * int64_t{image[planes[i].position(y, x)]};
    return static_cast<int>(std::clamp<int64_t>(sum >> 16, 0, 255));
  }
};
static_assert(sizeof(Sampling) == (kLongLayout - kShortLayout) * sizeof(int64_t));

struct Source {
  const uint8_t* bytes;
  Sampling sampling;
  Side rows;
  Side columns;

  /// In OpenCV's fixed-point arithmetic, which drops bits at each step.
  uint8_t bilinear(int64_t row, int64_t column, int64_t channel) const {
    int sum = 2;
    for (const auto& [y, y_weight] : rows.neighbours(row)) {
      int row_sum = 0;
      for (const auto& [x, x_weight] : columns.neighbours(column))
        row_sum += x_weight * sampling.colour(bytes, y, x, channel);
      sum += (y_weight * (row_sum >> 4)) >> 16;
    }
    return static_cast<uint8_t>(sum >> 2);
  }

  /// In Pillow's: across, to a byte, and then down.
  uint8_t antialiased(int64_t row, int64_t column, int64_t channel) const {
    const auto rounded = [](int sum) {
      return std::min((sum + (1 << (kFilterBits - 1))) >> kFilterBits, 255);
    };
    const auto across = columns.taps(column);
    int sum = 0;
    for (const auto& [y, y_weight] : rows.taps(row)) {
      int row_sum = 0;
      for (const auto& [x, x_weight] : across)
        row_sum += x_weight * sampling.colour(bytes, y, x, channel);
      sum += y_weight * rounded(row_sum);
    }
    return static_cast<uint8_t>(rounded(sum));
  }
};

void resize_image(const Source& source, bool antialias, uint8_t* to) {
  for (int64_t row = 0; row < source.rows.kept; ++row) {
    for (int64_t column = 0; column < source.columns.kept; ++column) {
      const bool is_on_image = source.rows.covers(row) && source.columns.covers(column);
      for (int64_t channel = 0; channel < 3; ++channel, ++to) {
        if (!is_on_image)
          *to = static_cast<uint8_t>(source.sampling.fill);
        else
          *to = antialias ? source.antialiased(row, column, channel)
                          : source.bilinear(row, column, channel);
      }
    }
  }
}

/// docs/operators.md gives the layouts' form.
Results resize_images(const Call& call) {
  const Tensor& pixels = call.value(0);
  const Tensor result(DataType::uint8, call.output_shape());
  const Shape& shape = result.shape();
  const Ints layouts = call.ints(1);
  const int64_t layout_size = call.shape(1)[1];
  for (int64_t n = 0; n < shape[0]; ++n) {
    const int64_t* layout = &layouts[n * layout_size];
    const int64_t offset = layout[0];
    const Side rows{layout[1], layout[3], layout[5], shape[1]};
    const Side columns{layout[2], layout[4], layout[6], shape[2]};
    if (!rows.is_valid() || !columns.is_valid() || !is_between(offset, 0, pixels.size())) continue;

    Sampling sampling = Sampling::packed_rgb(columns.size);
    if (layout_size == kLongLayout)
      std::memcpy(&sampling, layout + kShortLayout, sizeof sampling);
    else if (!rows.fills_output() || !columns.fills_output())
      continue;
    const auto is_within = [&](const Plane& plane) {
      return plane.is_within(pixels.size() - offset, rows, columns);
    };
    if (std::ranges::all_of(sampling.planes, is_within))
      resize_image({pixels.data<uint8_t>() + offset, sampling, rows, columns},
                   call.flag("antialias"), result.data<uint8_t>() + n * shape[1] * shape[2] * 3);
  }
  return {result};
}

}  // namespace

std::vector<Operator> image_operators() {
  return {{"ResizeImages", "pixels:uint8 layouts:int64", "images",
           "height:int width:int antialias:flag", resize_images_types, resize_images}};
}

}  // namespace ingot::ops
