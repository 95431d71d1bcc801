#pragma once

#include <cstddef>
#include <map>
#include <set>

namespace ingot {

/// Hands out ranges of an arena that grows as needed. Each begins at a multiple of 256 bytes.
class Arena {
 public:
  size_t size() const { return size_; }

  /// Takes the smallest gap that will do, and gives its offset.
  size_t take(size_t bytes);
  void give_back(size_t offset, size_t bytes);

 private:
  void add_gap(size_t offset, size_t bytes);
  /// Gives its size.
  size_t remove_gap(size_t offset);
  /// Where the gap that ends at `offset` begins; `offset` if there is none.
  size_t start_of_gap_before(size_t offset) const;

  std::map<size_t, size_t> gap_sizes_by_offset_;
  std::set<std::pair<size_t, size_t>> gaps_by_size_;
  size_t size_ = 0;
};

}  // namespace ingot
