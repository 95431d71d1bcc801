#include "tune/tuning_records.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/cache_files.h"
#include "core/digest.h"

namespace ingot {
namespace {

std::string cache_key(const std::string& key, int64_t batch) {
  return Digest().add("tactic").add(key).add(batch).hex();
}

}  // namespace

void TuningRecords::read(std::string_view text) {
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::string key;
    std::string tactic;
    int64_t batch = 0;
    if (fields >> key >> batch >> std::ws && std::getline(fields, tactic) && batch > 0)
      choices_[key][batch] = {tactic, true};
  }
}

std::string TuningRecords::write() const {
  std::string text;
  for (const auto& [key, by_batch] : choices_)
    for (const auto& [batch, choice] : by_batch)
      if (choice.timed) text += fmt::format("{}\t{}\t{}\n", key, batch, choice.tactic);
  return text;
}

std::optional<std::string> TuningRecords::find_timed(const std::string& key, int64_t batch) {
  if (const auto by_batch = choices_.find(key); by_batch != choices_.end())
    if (const auto found = by_batch->second.find(batch);
        found != by_batch->second.end() && found->second.timed)
      return found->second.tactic;
  std::optional<std::string> tactic =
      use_cache_ ? load_cached_kernel(cache_key(key, batch)) : std::nullopt;
  if (tactic) choices_[key][batch] = {*tactic, true};
  return tactic;
}

std::optional<std::string> TuningRecords::find_nearest(const std::string& key,
                                                       int64_t batch) const {
  const auto by_batch = choices_.find(key);
  if (by_batch == choices_.end()) return std::nullopt;
  auto distance = [&](const auto& entry) {
    return std::abs(std::log(static_cast<double>(entry.first) / static_cast<double>(batch)));
  };
  return std::ranges::min_element(by_batch->second, {}, distance)->second.tactic;
}

void TuningRecords::add_timed(const std::string& key, int64_t batch, const std::string& tactic) {
  choices_[key][batch] = {tactic, true};
  if (use_cache_) store_cached_kernel(cache_key(key, batch), tactic);
}

void TuningRecords::impose(const std::string& key, int64_t batch, const std::string& tactic) {
  choices_[key][batch] = {tactic, true};
}

void TuningRecords::add_guess(const std::string& key, int64_t batch, const std::string& tactic) {
  // An endless run of new shapes must not fill memory, and a guess is cheap to make again.
  constexpr size_t kMostGuesses = 4096;
  if (++guesses_ > kMostGuesses) {
    for (auto& [other, by_batch] : choices_)
      std::erase_if(by_batch, [](const auto& entry) { return !entry.second.timed; });
    std::erase_if(choices_, [](const auto& entry) { return entry.second.empty(); });
    guesses_ = 0;
  }
  choices_[key].emplace(batch, Choice{tactic, false});
}

}  // namespace ingot
