#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "core/memory.h"
#include "steps/step.h"

namespace ingot {

/// Lets the kernels of all of an engine's programs share packed weights. An entry lasts while a
/// kernel holds it.
class WeightCache {
 public:
  /// `layout` must name all that `pack` depends on, bar the elements of `source`.
  Memory get(const Tensor& source, const std::string& layout, const std::function<Memory()>& pack);
  /// The same for a filter, whose strides it adds to the layout.
  Memory get(const Filter& filter, const std::string& layout, const std::function<Memory()>& pack);

 private:
  std::mutex mutex_;
  std::map<std::pair<const void*, std::string>, std::weak_ptr<void>> entries_;
  size_t next_sweep_ = 0;
};

}  // namespace ingot
