#include "runtime/bounded_outputs.h"

#include <algorithm>

#include "core/shape.h"
#include "runtime/stage_tensor.h"

namespace ingot {
namespace {

/// Kernels take outputs to be aligned to 16 bytes.
constexpr size_t kWordsPerCount = 2;

}  // namespace

BoundedOutputs::BoundedOutputs(const Executable& executable)
    : names_(executable.graph().outputs),
      count_total_(executable.bounded_outputs().size()),
      reserved_bytes_(names_.size()) {
  if (count_total_ == 0) return;
  const size_t words = count_total_ * kWordsPerCount;
  counts_ = executable.processor().allocate(words * sizeof(int64_t), MemoryKind::mapped);
  std::fill_n(static_cast<int64_t*>(counts_.get()), words, 0);
}

void BoundedOutputs::reserve(size_t output, const TensorType& largest) {
  if (!has_free_size(largest.shape)) reserved_bytes_[output] = bytes_of(largest);
}

bool BoundedOutputs::has_room(size_t output, const TensorType& type) const {
  const std::optional<size_t> reserved = reserved_bytes_[output];
  return reserved && !has_free_size(type.shape) && bytes_of(type) <= *reserved;
}

void BoundedOutputs::check_room(size_t output, const TensorType& type) const {
  if (has_room(output, type)) return;
  if (has_free_size(type.shape))
    fail("the sizes of output '{}' depend on the data, so it cannot go to bound memory; use run()",
         names_[output]);
  fail(
      "the sizes of output '{}' depend on the data, and may reach {}; ask max_shape() for these "
      "input shapes and bind that much memory, or use run()",
      names_[output], to_string(type.shape));
}

std::vector<void*> BoundedOutputs::count_addresses() const {
  std::vector<void*> addresses;
  for (size_t i = 0; i < count_total_; ++i)
    addresses.push_back(static_cast<int64_t*>(counts_.get()) + i * kWordsPerCount);
  return addresses;
}

int64_t BoundedOutputs::count(const BoundedOutput& bounded) const {
  const size_t position = bounded.count - names_.size();
  return static_cast<const int64_t*>(counts_.get())[position * kWordsPerCount];
}

}  // namespace ingot
