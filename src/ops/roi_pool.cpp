#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/operator.h"

namespace ingot::ops {
namespace {

Types roi_pool_types(const ShapeCall& call) {
  call.expect_rank(0, 4);
  call.expect_shape(1, {kFree, 5});
  const Ints bins = call.ints("pooled_shape");
  if (bins.size() != 2 || std::ranges::min(bins) < 1)
    fail("pooled_shape must be a positive height and width");
  return {{call.type(0), {call.sizes(1)[0], call.sizes(0)[1], bins[0], bins[1]}}};
}

/// The elements [first, second) of an axis of this size that one of a region's bins covers. The
/// region includes `high`.
std::pair<int64_t, int64_t> bin_extent(float low, float high, int64_t bin, int64_t bins,
                                       int64_t size) {
  const float start = std::round(low);
  const float step = std::max(std::round(high) - start + 1, 1.0f) / static_cast<float>(bins);
  const auto inside = [&](float at) {
    return at > 0 ? static_cast<int64_t>(std::min<double>(at, size)) : 0;
  };
  return {inside(start + std::floor(bin * step)), inside(start + std::ceil((bin + 1) * step))};
}

/// A region is (image, left, top, right, bottom), in the pixels of the network's input. An empty
/// bin gives 0.
Results roi_pool(const Call& call) {
  const std::vector<float> x = to_vector<float>(call.value(0));
  const std::vector<float> regions = to_vector<float>(call.value(1));
  const Shape& in = call.shape(0);
  const Shape& out = call.output_shape();
  const float scale = call.real("spatial_scale", 1);
  std::vector<float> y;
  for (int64_t r = 0; r < out[0]; ++r) {
    const float* region = &regions[5 * r];
    if (!(region[0] >= 0 && region[0] < in[0]))
      fail("region {} is in image {}, but the batch is {}", r, region[0], in[0]);
    for (int64_t channel = 0; channel < out[1]; ++channel) {
      const int64_t plane = static_cast<int64_t>(region[0]) * in[1] + channel;
      for (int64_t bin = 0; bin < out[2] * out[3]; ++bin) {
        const auto [top, bottom] =
            bin_extent(region[2] * scale, region[4] * scale, bin / out[3], out[2], in[2]);
        const auto [left, right] =
            bin_extent(region[1] * scale, region[3] * scale, bin % out[3], out[3], in[3]);
        float most = top < bottom && left < right ? -std::numeric_limits<float>::infinity() : 0;
        for (int64_t row = top; row < bottom; ++row)
          for (int64_t column = left; column < right; ++column)
            most = std::max(most, x[(plane * in[2] + row) * in[3] + column]);
        y.push_back(most);
      }
    }
  }
  return {make_vector(y)};
}

}  // namespace

std::vector<Operator> roi_pool_operators() {
  return {{"MaxRoiPool", "X:real rois:X", "Y", "pooled_shape:ints spatial_scale:float",
           roi_pool_types, roi_pool}};
}

}  // namespace ingot::ops
