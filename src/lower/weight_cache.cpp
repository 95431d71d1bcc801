#include "lower/weight_cache.h"

#include <bit>

namespace ingot {

Memory WeightCache::get(const Tensor& source, const std::string& layout, const std::function<Memory()>& pack) {
  const std::pair<const void*, std::string> key{source.data(), to_string(source.shape()) + " " + layout};
  if (const auto found = entries_.find(key); found != entries_.end())
    if (Memory packed = found->second.lock()) return packed;

  // Sweeping at each doubling keeps the cost of dead entries constant.
  if (std::has_single_bit(entries_.size()))
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });

  // The entry holds its source, or another tensor could take that address and be mistaken for it.
  const auto entry = std::make_shared<std::pair<Tensor, Memory>>(source, pack());
  Memory packed(entry, entry->second.get());
  entries_[key] = packed;
  return packed;
}

Memory WeightCache::get(const Filter& filter, const std::string& layout, const std::function<Memory()>& pack) {
  return get(filter.values, to_string(Shape(filter.strides.begin(), filter.strides.end())) + " " + layout, pack);
}

}  // namespace ingot
