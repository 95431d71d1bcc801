#include "timing_cache.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

namespace ingot::trt {
namespace {

/// A saved cache is this, a line for each record, and then a line for each entry.
constexpr std::string_view kCacheSignature = "Ingot timing cache\n";
constexpr std::string_view kEntryMark = "editable tactic ";
constexpr size_t kKeyDigits = 2 * sizeof(nv::TimingCacheKey::data);

std::string digits_of(const nv::TimingCacheKey& key) {
  return fmt::format("{:02x}", fmt::join(key.data, ""));
}

nv::TimingCacheKey key_of(const std::string& digits) {
  nv::TimingCacheKey key{};
  for (size_t i = 0; i < std::size(key.data); ++i)
    key.data[i] = static_cast<uint8_t>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  return key;
}

/// A damaged one is passed over, as records are.
void read_entry(const std::string& line, TimingCache::Entries& entries) {
  std::istringstream fields(line.substr(kEntryMark.size()));
  std::string key;
  nv::TimingCacheValue value{};
  fields >> key >> value.tacticHash >> value.timingMSec;
  const bool is_key =
      key.size() == kKeyDigits && key.find_first_not_of("0123456789abcdef") == key.npos;
  if (fields && is_key) entries[key] = value;
}

}  // namespace

TimingCache::TimingCache(std::string_view saved) : contents_(std::make_shared<Contents>()) {
  if (saved.starts_with(kCacheSignature))
    add_records(saved.substr(kCacheSignature.size()));
  else if (!saved.empty())
    log(Severity::warning,
        "the timing cache was not written by Ingot, so an empty one takes its place");
}

std::string TimingCache::records() const {
  std::string text;
  for (const std::string& line : contents_->records) text += line + '\n';
  return text;
}

bool TimingCache::add_records(std::string_view more) const {
  const size_t known = contents_->records.size();
  std::istringstream text{std::string(more)};
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(kEntryMark))
      read_entry(line, entries());
    else if (!line.empty())
      contents_->records.insert(line);
  }
  return contents_->records.size() > known;
}

nv::IHostMemory* TimingCache::serialize() const noexcept {
  return guarded(nullptr, "serialize", [&] {
    std::string text = std::string(kCacheSignature) + records();
    for (const auto& [key, value] : entries())
      text += fmt::format("{}{} {} {}\n", kEntryMark, key, value.tacticHash, value.timingMSec);
    return new_host_memory(std::move(text));
  });
}

bool TimingCache::combine(const ITimingCache& other, bool) noexcept {
  return succeeds(nullptr, "combine", [&] {
    const auto& ours = static_cast<const TimingCache&>(other);
    add_records(ours.records());
    for (const auto& entry : ours.entries()) entries().insert(entry);
  });
}

bool TimingCache::reset() noexcept {
  *contents_ = {};
  return true;
}

int64_t TimingCache::queryKeys(nv::TimingCacheKey* keys, int64_t capacity) const noexcept {
  if (capacity < 0 || (capacity > 0 && !keys)) return -1;
  int64_t count = 0;
  for (const auto& [digits, value] : entries()) {
    if (count < capacity) keys[count] = key_of(digits);
    ++count;
  }
  return count;
}

nv::TimingCacheValue TimingCache::query(const nv::TimingCacheKey& key) const noexcept {
  const auto found = entries().find(digits_of(key));
  if (found == entries().end()) return {nv::TimingCacheValue::kINVALID_TACTIC_HASH, -1};
  return found->second;
}

bool TimingCache::update(const nv::TimingCacheKey& key,
                         const nv::TimingCacheValue& value) noexcept {
  const auto found = entries().find(digits_of(key));
  const bool is_valid = value.tacticHash != nv::TimingCacheValue::kINVALID_TACTIC_HASH &&
                        std::isfinite(value.timingMSec) && value.timingMSec >= 0;
  if (found == entries().end() || !is_valid) return false;
  found->second = value;
  return true;
}

}  // namespace ingot::trt
