#include "steps/view.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/shape.h"

namespace ingot {

bool View::is_dense() const {
  const Shape dense = dense_strides(shape);
  for (size_t axis = 0; axis < rank(); ++axis)
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  return true;
}

int64_t View::pixel_pitch() const { return strides[shape[3] > 1 ? 3 : shape[2] > 1 ? 2 : 0]; }

bool View::is_channels_last() const {
  if (rank() != 4 || strides[1] != 1 || pixel_pitch() < shape[1]) return false;
  const int64_t pitch = pixel_pitch();
  return strides[3] == pitch && strides[2] == pitch * shape[3] &&
         strides[0] == pitch * shape[3] * shape[2];
}

View View::with_regular_strides() const {
  if (rank() != 4) return *this;
  View view = *this;
  const int64_t pitch = pixel_pitch();
  const Shape regular{pitch * shape[3] * shape[2], 1, pitch * shape[3], pitch};
  for (size_t axis = 0; axis < 4; ++axis)
    if (shape[axis] == 1) view.strides[axis] = regular[axis];
  return view.is_channels_last() ? view : *this;
}

std::vector<size_t> View::axis_order() const {
  std::vector<size_t> order(rank());
  std::iota(order.begin(), order.end(), 0);
  // An axis of size 1 can share its stride with the axis just outside it.
  std::ranges::stable_sort(order, std::greater{}, [&](size_t axis) {
    return std::pair(std::abs(strides[axis]), axis == 0 || shape[axis] > 1);
  });
  return order;
}

View View::transposed(const std::vector<size_t>& order) const {
  View view = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    view.shape[axis] = shape[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

View View::sliced(size_t axis, int64_t start, int64_t count, int64_t step) const {
  View view = *this;
  if (count > 0) view.offset += start * strides[axis];
  if (count > 1) view.strides[axis] *= step;
  view.shape[axis] = count;
  return view;
}

View View::broadcast(const Shape& target) const {
  View view{storage, type, offset, target, Shape(target.size(), 0)};
  const size_t added = target.size() - rank();
  for (size_t axis = 0; axis < rank(); ++axis)
    if (shape[axis] == target[added + axis]) view.strides[added + axis] = strides[axis];
  return view;
}

std::optional<View> View::reshaped(const Shape& target) const {
  if (target == shape) return *this;
  View view{storage, type, offset, target, dense_strides(target)};
  if (size() == 0) return view;

  // Each run of axes that lie back to back may be cut up anew, but no new axis can span two runs.
  const View runs = merge_axes({*this}).front();
  size_t run = runs.rank() - 1;
  int64_t left = runs.shape[run];
  int64_t stride = runs.strides[run];
  for (size_t axis = target.size(); axis-- > 0;) {
    if (left == 1 && run > 0 && (target[axis] > 1 || axis == 0)) {
      --run;
      left = runs.shape[run];
      stride = runs.strides[run];
    }
    if (left % target[axis] != 0) return std::nullopt;
    view.strides[axis] = stride;
    left /= target[axis];
    stride *= target[axis];
  }
  return view;
}

std::vector<size_t> inverse_order(const std::vector<size_t>& order) {
  std::vector<size_t> inverse(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

bool is_reshaping(const View& a, const View& b) {
  const std::optional<View> reshaped = a.size() == b.size() ? a.reshaped(b.shape) : std::nullopt;
  if (!reshaped || a.storage != b.storage || a.offset != b.offset) return false;
  for (size_t axis = 0; axis < b.rank(); ++axis)
    if (b.shape[axis] > 1 && reshaped->strides[axis] != b.strides[axis]) return false;
  return true;
}

std::optional<View> rearranged(const View& view, const View& from, const View& to) {
  if (from == to) return view;
  if (from.offset != to.offset || from.size() != to.size()) return std::nullopt;
  const std::vector<size_t> from_order = from.axis_order();
  const std::vector<size_t> to_order = to.axis_order();
  const View target = to.transposed(to_order);
  const std::optional<View> same = from.transposed(from_order).reshaped(target.shape);
  const std::optional<View> result = view.transposed(from_order).reshaped(target.shape);
  if (!same || !result) return std::nullopt;
  for (size_t axis = 0; axis < target.rank(); ++axis)
    if (target.shape[axis] > 1 && same->strides[axis] != target.strides[axis]) return std::nullopt;
  return result->transposed(inverse_order(to_order));
}

std::vector<View> merge_axes(std::vector<View> views) {
  const Shape shape = views.front().shape;
  Shape merged;
  std::vector<Shape> strides(views.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 && axis > 0) continue;
    bool joins = !merged.empty();
    for (size_t i = 0; joins && i < views.size(); ++i)
      joins = strides[i].back() == views[i].strides[axis] * shape[axis];
    if (joins)
      merged.back() *= shape[axis];
    else
      merged.push_back(shape[axis]);
    for (size_t i = 0; i < views.size(); ++i) {
      strides[i].resize(merged.size());
      strides[i].back() = views[i].strides[axis];
    }
  }
  for (size_t i = 0; i < views.size(); ++i) {
    views[i].shape = merged.empty() ? Shape{1} : merged;
    views[i].strides = merged.empty() ? Shape{1} : strides[i];
  }
  return views;
}

}  // namespace ingot
