#pragma once

#include "support.h"

namespace ingot::trt {

/// How the elements of a binding lie in memory. A program sees its logical shape, with the channels
/// before the image's dimensions. Ingot sees the stored shape, which is dense.
class Layout {
 public:
  Layout() = default;
  /// Throws if the format is the DLA's.
  Layout(nv::TensorFormat format, int64_t channels);
  /// The first of the formats. Throws if it does not suit the shape.
  static Layout choose(nv::TensorFormats allowed, const Shape& logical);

  nv::TensorFormat format() const { return format_; }
  int64_t channels() const { return channels_; }
  bool is_linear() const { return format_ == nv::TensorFormat::kLINEAR; }
  /// The channels are padded to a multiple of this.
  int32_t lanes() const;
  int64_t padded_channels() const { return (channels_ + lanes() - 1) / lanes() * lanes(); }
  /// Whether each group of lanes has an image of its own. Else all channels of a pixel are
  /// together.
  bool has_planes() const;
  int64_t channel_axis(size_t logical_rank) const;
  const char* description() const;

  Shape stored(Shape logical) const;
  Shape logical(Shape stored) const;
  /// In groups of lanes.
  Shape strides(Shape logical) const;

 private:
  nv::TensorFormat format_ = nv::TensorFormat::kLINEAR;
  int64_t channels_ = 0;
};

}  // namespace ingot::trt
