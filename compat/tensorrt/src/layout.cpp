#include "layout.h"

#include <bit>
#include <numeric>

namespace ingot::trt {
namespace {

struct FormatFacts {
  nv::TensorFormat format;
  int32_t lanes;
  bool has_planes;
  int64_t image_rank;
  const char* description;
};

constexpr FormatFacts kFormats[] = {
    {nv::TensorFormat::kLINEAR, 1, true, 0, "Row major linear (kLINEAR)"},
    {nv::TensorFormat::kCHW2, 2, true, 2, "Planes of 2 channels (kCHW2)"},
    {nv::TensorFormat::kCHW4, 4, true, 2, "Planes of 4 channels (kCHW4)"},
    {nv::TensorFormat::kCHW16, 16, true, 2, "Planes of 16 channels (kCHW16)"},
    {nv::TensorFormat::kCHW32, 32, true, 2, "Planes of 32 channels (kCHW32)"},
    {nv::TensorFormat::kCDHW32, 32, true, 3, "Volumes of 32 channels (kCDHW32)"},
    {nv::TensorFormat::kHWC, 1, false, 2, "Channels last (kHWC)"},
    {nv::TensorFormat::kHWC8, 8, false, 2, "Channels last, padded to 8 (kHWC8)"},
    {nv::TensorFormat::kHWC16, 16, false, 2, "Channels last, padded to 16 (kHWC16)"},
    {nv::TensorFormat::kDHWC, 1, false, 3, "Channels last (kDHWC)"},
    {nv::TensorFormat::kDHWC8, 8, false, 3, "Channels last, padded to 8 (kDHWC8)"}};

const FormatFacts& facts_of(nv::TensorFormat format) {
  for (const FormatFacts& facts : kFormats)
    if (facts.format == format) return facts;
  fail("it allows no format that a binding can have: Ingot has all but the DLA's");
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return strides;
}

}  // namespace

Layout::Layout(nv::TensorFormat format, int64_t channels)
    : format_(facts_of(format).format), channels_(channels) {}

Layout Layout::choose(nv::TensorFormats allowed, const Shape& logical) {
  allowed &= ~(nv::detail::bit(nv::TensorFormat::kDLA_LINEAR) |
               nv::detail::bit(nv::TensorFormat::kDLA_HWC4));
  Layout layout(static_cast<nv::TensorFormat>(std::countr_zero(allowed)), 0);
  if (layout.is_linear()) return layout;
  layout.channels_ = logical[layout.channel_axis(logical.size())];
  if (layout.channels_ == kFree)
    fail("the format \"{}\" needs a fixed number of channels", layout.description());
  return layout;
}

int32_t Layout::lanes() const { return facts_of(format_).lanes; }
bool Layout::has_planes() const { return facts_of(format_).has_planes; }
const char* Layout::description() const { return facts_of(format_).description; }

int64_t Layout::channel_axis(size_t logical_rank) const {
  const int64_t least_rank = facts_of(format_).image_rank + 1;
  const int64_t axis = static_cast<int64_t>(logical_rank) - least_rank;
  if (axis < 0) fail("the format \"{}\" needs at least {} dimensions", description(), least_rank);
  return axis;
}

Shape Layout::stored(Shape shape) const {
  if (is_linear()) return shape;
  const int64_t axis = channel_axis(shape.size());
  if (shape[axis] != channels_) fail("{} does not have {} channels", to_string(shape), channels_);
  if (has_planes()) {
    shape[axis] = padded_channels() / lanes();
    shape.push_back(lanes());
  } else {
    shape.erase(shape.begin() + axis);
    shape.push_back(padded_channels());
  }
  return shape;
}

Shape Layout::logical(Shape shape) const {
  if (is_linear() || shape.empty()) return shape;
  shape.pop_back();
  if (has_planes())
    shape[channel_axis(shape.size())] = channels_;
  else
    shape.insert(shape.begin() + channel_axis(shape.size() + 1), channels_);
  return shape;
}

Shape Layout::strides(Shape shape) const {
  if (is_linear()) return dense_strides(shape);
  const int64_t axis = channel_axis(shape.size());
  shape[axis] = padded_channels() / lanes();
  if (has_planes()) return dense_strides(shape);
  std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end());
  Shape strides = dense_strides(shape);
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  return strides;
}

}  // namespace ingot::trt
