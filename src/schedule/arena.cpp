#include "schedule/arena.h"

#include <algorithm>

#include "core/shape.h"

namespace ingot {
namespace {

size_t padded(size_t bytes) {
  return round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), 256);
}

}  // namespace

size_t Arena::take(size_t bytes) {
  bytes = padded(bytes);
  const auto smallest = gaps_by_size_.lower_bound({bytes, 0});
  if (smallest == gaps_by_size_.end()) {
    const size_t offset = start_of_gap_before(size_);
    if (offset < size_) remove_gap(offset);
    size_ = offset + bytes;
    return offset;
  }
  const size_t offset = smallest->second;
  const size_t room = remove_gap(offset);
  if (room > bytes) add_gap(offset + bytes, room - bytes);
  return offset;
}

void Arena::give_back(size_t offset, size_t bytes) {
  const size_t start = start_of_gap_before(offset);
  size_t end = offset + padded(bytes);
  if (start < offset) remove_gap(start);
  if (gap_sizes_by_offset_.contains(end)) end += remove_gap(end);
  add_gap(start, end - start);
}

void Arena::add_gap(size_t offset, size_t bytes) {
  gap_sizes_by_offset_[offset] = bytes;
  gaps_by_size_.emplace(bytes, offset);
}

size_t Arena::remove_gap(size_t offset) {
  const size_t bytes = gap_sizes_by_offset_.extract(offset).mapped();
  gaps_by_size_.erase({bytes, offset});
  return bytes;
}

size_t Arena::start_of_gap_before(size_t offset) const {
  const auto next = gap_sizes_by_offset_.lower_bound(offset);
  if (next == gap_sizes_by_offset_.begin()) return offset;
  const auto [start, bytes] = *std::prev(next);
  return start + bytes == offset ? start : offset;
}

}  // namespace ingot
