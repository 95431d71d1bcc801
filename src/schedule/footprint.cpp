#include "schedule/footprint.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/shape.h"

namespace ingot {

Footprint::Footprint(const View& view) {
  const auto element_bytes = static_cast<int64_t>(size_of(view.type));
  first_byte_ = view.offset * element_bytes;
  repeat(element_bytes, 1);
  for (size_t axis = 0; axis < view.rank(); ++axis)
    repeat(view.shape[axis], view.strides[axis] * element_bytes);
}

void Footprint::repeat(int64_t count, int64_t stride) {
  is_empty_ |= count == 0;
  if (count <= 1 || stride == 0) return;
  if (stride < 0) first_byte_ += (count - 1) * stride;
  terms_.push_back({std::abs(stride), count - 1});
}

int64_t Footprint::last_byte() const {
  int64_t last = first_byte_;
  for (const Term& term : terms_) last += term.stride * term.most;
  return last;
}

/// `terms` has the largest stride first. Layouts nest, so few multiples of each are worth trying.
bool Footprint::can_sum_to(const std::vector<Term>& terms, size_t first, int64_t sum) {
  if (first == terms.size()) return sum == 0;
  const Term& term = terms[first];
  int64_t reach_of_rest = 0;
  int64_t divisor = term.stride;
  for (size_t i = first + 1; i < terms.size(); ++i) {
    reach_of_rest += terms[i].stride * terms[i].most;
    divisor = std::gcd(divisor, terms[i].stride);
  }
  if (sum % divisor != 0) return false;

  const int64_t least = ceil_div(std::max<int64_t>(sum - reach_of_rest, 0), term.stride);
  const int64_t most = std::min(term.most, sum / term.stride);
  for (int64_t times = least; times <= most; ++times)
    if (can_sum_to(terms, first + 1, sum - times * term.stride)) return true;
  return false;
}

bool Footprint::overlaps(const Footprint& other) const {
  if (is_empty_ || other.is_empty_) return false;
  if (last_byte() < other.first_byte_ || other.last_byte() < first_byte_) return false;

  // A shared byte is reached going up from this one's first byte, and going down from the other's
  // last. So the two sets of terms together must span that distance.
  std::map<int64_t, int64_t, std::greater<>> most_by_stride;
  for (const Term& term : terms_) most_by_stride[term.stride] += term.most;
  for (const Term& term : other.terms_) most_by_stride[term.stride] += term.most;
  std::vector<Term> terms;
  for (const auto& [stride, most] : most_by_stride) terms.push_back({stride, most});
  return can_sum_to(terms, 0, other.last_byte() - first_byte_);
}

}  // namespace ingot
