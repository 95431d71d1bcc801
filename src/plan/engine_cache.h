#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "plan/plan.h"

namespace ingot {

/// The place of one plan in the engine cache. While it lives, others who want the same key wait, so
/// that one builds. A cache that cannot be used is never an error: it warns once, and misses.
class CacheSlot {
 public:
  /// `key` is a hexadecimal digest.
  explicit CacheSlot(const std::string& key);
  ~CacheSlot();
  CacheSlot(const CacheSlot&) = delete;
  CacheSlot& operator=(const CacheSlot&) = delete;

  /// Nothing if the entry is absent or damaged.
  std::optional<Plan> load() const;
  void store(const Plan& plan, const std::string& description) const;

 private:
  std::optional<std::filesystem::path> path_;
  int lock_ = -1;
};

}  // namespace ingot
