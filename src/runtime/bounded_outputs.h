#pragma once

#include <optional>

#include "runtime/executable.h"

namespace ingot {

/// What one execution needs to put outputs whose size the data decides into bound memory.
class BoundedOutputs {
 public:
  explicit BoundedOutputs(const Executable& executable);

  /// Notes that the caller sizes the output's memory for `largest`.
  void reserve(size_t output, const TensorType& largest);
  bool has_room(size_t output, const TensorType& type) const;
  /// Throws unless it has. `type` has free sizes if the output has no bound.
  void check_room(size_t output, const TensorType& type) const;

  /// Where a program is to write the counts of padded outputs, which follow the model's outputs.
  std::vector<void*> count_addresses() const;
  /// What the last finished run wrote there.
  int64_t count(const BoundedOutput& bounded) const;

 private:
  const std::vector<std::string>& names_;
  size_t count_total_;
  std::vector<std::optional<size_t>> reserved_bytes_;
  Memory counts_;
};

}  // namespace ingot
