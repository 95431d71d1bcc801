#include "device/weight_cache.h"

namespace ingot {

Memory WeightCache::get(const Tensor& source, const std::string& layout,
                        const std::function<Memory()>& pack) {
  const std::pair<const void*, std::string> key{source.data(),
                                                to_string(source.shape()) + " " + layout};
  auto find = [&] {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second.lock();
  };
  std::unique_lock lock(mutex_);
  if (Memory packed = find()) return packed;
  lock.unlock();
  // The entry holds its source, or another tensor could take that address and be mistaken for it.
  const auto entry = std::make_shared<std::pair<Tensor, Memory>>(source, pack());
  lock.lock();
  if (Memory packed = find()) return packed;  // another thread was quicker

  // Sweeping at each doubling keeps the cost of dead entries constant.
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size();
  }

  Memory packed(entry, entry->second.get());
  entries_[key] = packed;
  return packed;
}

Memory WeightCache::get(const Filter& filter, const std::string& layout,
                        const std::function<Memory()>& pack) {
  return get(filter.values,
             to_string(Shape(filter.strides.begin(), filter.strides.end())) + " " + layout, pack);
}

}  // namespace ingot
