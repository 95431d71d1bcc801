#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <vector>

#include "ingot/tensor.h"

namespace ingot::quantize {

/// A list of sets of tensors, of which those that do not fit in its share of memory wait in a
/// nameless temporary file.
class Spool {
 public:
  Spool() = default;
  explicit Spool(size_t memory_bytes) : memory_left_(memory_bytes) {}

  size_t size() const { return entries_.size(); }
  /// Copies them, as the caller may fill the same memory again.
  void push_back(const Tensors& tensors);
  Tensors operator[](size_t index) const;

  /// Entry i becomes the one that was at `order[i]`.
  void reorder(const std::vector<size_t>& order);
  bool has_one_set_of_shapes() const;

 private:
  struct Entry {
    std::map<std::string, TensorType> types;
    /// Without them, the tensors are in the file at `offset`.
    std::optional<Tensors> in_memory;
    int64_t offset = 0;
  };

  void append_to_file(const Tensors& tensors);

  size_t memory_left_ = size_t{128} << 20;
  std::shared_ptr<std::FILE> file_;
  int64_t bytes_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace ingot::quantize
