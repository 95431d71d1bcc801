#pragma once

#include <algorithm>
#include <list>
#include <string>

namespace ingot {

/// A small map that forgets its least recently used entry when it is full.
template <class Value>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(size_t capacity) : capacity_(capacity) {}

  /// Null if there is no entry for `key`. The pointer lasts until that entry is forgotten.
  Value* find(const std::string& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &found->second;
  }

  /// For a key that has no entry. Gives the value that is forgotten to make room, or an empty one.
  Value add(const std::string& key, Value value) {
    entries_.emplace_front(key, std::move(value));
    if (entries_.size() <= capacity_) return {};
    Value forgotten = std::move(entries_.back().second);
    entries_.pop_back();
    return forgotten;
  }

  /// The entry for `key`, from `make()` if there is none. The reference lasts until that entry is
  /// forgotten.
  template <class Make>
  Value& get(const std::string& key, Make make) {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found != entries_.end())
      entries_.splice(entries_.begin(), entries_, found);
    else
      entries_.emplace_front(key, make());
    if (entries_.size() > capacity_) entries_.pop_back();
    return entries_.front().second;
  }

  template <class Visitor>
  void for_each(Visitor visit) {
    for (Entry& entry : entries_) visit(entry.second);
  }

 private:
  using Entry = std::pair<std::string, Value>;

  size_t capacity_;
  std::list<Entry> entries_;
};

}  // namespace ingot
