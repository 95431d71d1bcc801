#pragma once

#include <map>
#include <memory>

#include "support.h"

namespace ingot::trt {

/// Copies share their contents.
class TimingCache final : public nv::ITimingCache {
 public:
  /// From what `serialize` gave, or from nothing.
  explicit TimingCache(std::string_view saved);
  TimingCache(const TimingCache& other) : contents_(other.contents_) {}

  nv::IHostMemory* serialize() const noexcept override;
  bool combine(const ITimingCache& other, bool) noexcept override;
  bool reset() noexcept override;
  int64_t queryKeys(nv::TimingCacheKey* keys, int64_t capacity) const noexcept override;
  nv::TimingCacheValue query(const nv::TimingCacheKey& key) const noexcept override;
  bool update(const nv::TimingCacheKey& key, const nv::TimingCacheValue& value) noexcept override;

  /// Ingot's tuning records.
  std::string records() const;
  /// Returns whether any was new.
  bool add_records(std::string_view more) const;

  /// The tactics that a program may look up and change, by a TacticChoice's key.
  using Entries = std::map<std::string, nv::TimingCacheValue>;
  Entries& entries() const { return contents_->entries; }

 private:
  struct Contents {
    std::set<std::string> records;
    Entries entries;
  };

  std::shared_ptr<Contents> contents_;
};

}  // namespace ingot::trt
