#include <algorithm>
#include <cmath>

#include "ops/operator.h"

namespace ingot::ops {
namespace {

constexpr int64_t kLayoutSize = 7, kLongestSide = int64_t{1} << 30;

Types resize_images_types(const ShapeCall& call) {
  call.expect_rank(0, 1);
  call.expect_shape(1, {kFree, kLayoutSize});
  return {{DataType::uint8, {call.sizes(1)[0], call.count("height"), call.count("width"), 3}}};
}

/// One axis of an image: `size` pixels are scaled to `scaled`, and `kept` of those are kept from
/// `first` on.
struct Side {
  int64_t size;
  int64_t scaled;
  int64_t first;
  int64_t kept;

  bool is_valid() const {
    return size >= 1 && size <= kLongestSide && first >= 0 && scaled >= kept &&
           first <= scaled - kept;
  }

  /// The source pixels of output pixel `i` and their weights: a triangle, cut off at the image's
  /// edges.
  std::vector<std::pair<int64_t, float>> taps(int64_t i, bool antialias) const {
    const double step = static_cast<double>(size) / static_cast<double>(scaled);
    const double radius = antialias ? std::max(step, 1.0) : 1;
    const double centre = (static_cast<double>(first + i) + 0.5) * step - 0.5;
    const int64_t begin = std::max<int64_t>(0, static_cast<int64_t>(std::ceil(centre - radius)));
    const auto start = static_cast<float>(static_cast<double>(begin) - centre);
    std::vector<std::pair<int64_t, float>> list;
    float total = 0;
    for (int64_t at = begin; at < size && static_cast<double>(at) <= centre + radius; ++at)
      total += list.emplace_back(at, static_cast<float>(radius) -
                                         std::abs(start + static_cast<float>(at - begin)))
                   .second;
    for (auto& [at, weight] : list) weight *= 1 / total;
    return list;
  }
};

void resize_image(const uint8_t* image, const Side& rows, const Side& columns, bool antialias,
                  uint8_t* to) {
  for (int64_t pixel = 0; pixel < rows.kept * columns.kept; ++pixel) {
    const auto down = rows.taps(pixel / columns.kept, antialias);
    const auto across = columns.taps(pixel % columns.kept, antialias);
    for (int64_t channel = 0; channel < 3; ++channel) {
      float sum = 0.5f;  // so that the conversion rounds
      for (const auto& [x, x_weight] : across) {
        float column = 0;
        for (const auto& [y, y_weight] : down)
          column += y_weight * static_cast<float>(image[(y * columns.size + x) * 3 + channel]);
        sum += x_weight * column;
      }
      *to++ = static_cast<uint8_t>(std::min(sum, 255.0f));
    }
  }
}

/// docs/operators.md gives the layouts' form.
Results resize_images(const Call& call) {
  const Tensor& pixels = call.value(0);
  const Tensor result(DataType::uint8, call.output_shape());
  const Shape& shape = result.shape();
  const Ints layouts = call.ints(1);
  for (int64_t n = 0; n < shape[0]; ++n) {
    const int64_t* layout = &layouts[n * kLayoutSize];
    const int64_t offset = layout[0];
    const Side rows{layout[1], layout[3], layout[5], shape[1]};
    const Side columns{layout[2], layout[4], layout[6], shape[2]};
    if (rows.is_valid() && columns.is_valid() && offset >= 0 &&
        offset <= pixels.size() - 3 * rows.size * columns.size)
      resize_image(pixels.data<uint8_t>() + offset, rows, columns, call.flag("antialias"),
                   result.data<uint8_t>() + n * shape[1] * shape[2] * 3);
  }
  return {result};
}

}  // namespace

std::vector<Operator> image_operators() {
  return {{"ResizeImages", "pixels:uint8 layouts:int64", "images",
           "height:int width:int antialias:flag", resize_images_types, resize_images}};
}

}  // namespace ingot::ops
