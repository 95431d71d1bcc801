#pragma once

#include <optional>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

/// A position in `StepList::storage`.
using StorageId = int;

/// A tensor as a step sees it. The shape is always in the model's order (N, C, H, W for an image);
/// the layout is in the strides. So a transpose, a slice, a broadcast and a part of a concatenation
/// are all just views.
struct View {
  StorageId storage = -1;
  DataType type = DataType::float32;
  /// In elements. A stride is 0 along a broadcast axis, and may be negative.
  int64_t offset = 0;
  Shape shape;
  Shape strides;

  bool operator==(const View&) const = default;

  size_t rank() const { return shape.size(); }
  int64_t size() const { return element_count(shape); }
  /// Row-major with no gaps.
  bool is_dense() const;
  /// N x C x H x W with the channels innermost and the pixels evenly spaced, `pixel_pitch()` apart.
  /// Even the strides of axes of size 1 must say so.
  bool is_channels_last() const;
  int64_t pixel_pitch() const;
  /// Any stride is true of an axis of size 1. This gives an image's the channels-last ones, if that
  /// makes it so.
  View with_regular_strides() const;
  /// The axes from the largest stride to the smallest.
  std::vector<size_t> axis_order() const;

  View transposed(const std::vector<size_t>& order) const;
  View sliced(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  View broadcast(const Shape& target) const;
  /// Nothing if the strides do not allow it.
  std::optional<View> reshaped(const Shape& target) const;
};

/// The order that undoes a transposition by `order`.
std::vector<size_t> inverse_order(const std::vector<size_t>& order);

/// Whether the two are the same elements in the same order, whatever their shapes.
bool is_reshaping(const View& a, const View& b);

/// `from` and `to` are two arrangements of the same elements, and `view` has the shape of `from`.
/// Gives `view` in the arrangement of `to`, or nothing if the elements differ or the strides do not
/// allow it.
std::optional<View> rearranged(const View& view, const View& from, const View& to);

/// Merges neighbouring axes that lie back to back in every one of `views`, which have one shape,
/// and drops axes of size 1 bar the first. Elements keep their row-major order, and at least one
/// axis is left.
std::vector<View> merge_axes(std::vector<View> views);

}  // namespace ingot
