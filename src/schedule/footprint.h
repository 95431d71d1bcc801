#pragma once

#include <cstdint>
#include <vector>

#include "steps/view.h"

namespace ingot {

/// The bytes of its storage that a strided view touches.
class Footprint {
 public:
  explicit Footprint(const View& view);

  /// Repeats the bytes `count` times, `stride` bytes apart.
  void repeat(int64_t count, int64_t stride);

  bool is_empty() const { return is_empty_; }
  int64_t first_byte() const { return first_byte_; }
  int64_t last_byte() const;
  /// Exact: parts of a concatenation whose rows interleave share no byte.
  bool overlaps(const Footprint& other) const;

 private:
  /// Adds `stride` to an address up to `most` times. The stride is positive.
  struct Term {
    int64_t stride = 0;
    int64_t most = 0;
  };

  static bool can_sum_to(const std::vector<Term>& terms, size_t first, int64_t sum);

  bool is_empty_ = false;
  int64_t first_byte_ = 0;
  std::vector<Term> terms_;
};

}  // namespace ingot
