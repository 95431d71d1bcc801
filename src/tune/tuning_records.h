#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// The tactics that were chosen, by a digest of the device and the step, and by the step's batch
/// size.
class TuningRecords {
 public:
  /// With `use_cache`, timed choices are also kept in the cache folder, and serve other models with
  /// the same layers.
  explicit TuningRecords(bool use_cache) : use_cache_(use_cache) {}

  /// Takes in what `write` gave. Lines that make no sense are passed over, as records are only a
  /// cache.
  void read(std::string_view text);
  /// The timed choices, a line each.
  std::string write() const;

  std::optional<std::string> find_timed(const std::string& key, int64_t batch);
  /// The choice, timed or not, for the nearest batch size. Its kernel is compiled already.
  std::optional<std::string> find_nearest(const std::string& key, int64_t batch) const;

  void add_timed(const std::string& key, int64_t batch, const std::string& tactic);
  /// A caller's choice. It counts as timed, but stays out of the cache folder.
  void impose(const std::string& key, int64_t batch, const std::string& tactic);
  void add_guess(const std::string& key, int64_t batch, const std::string& tactic);

 private:
  struct Choice {
    std::string tactic;
    bool timed = false;
  };

  bool use_cache_;
  std::map<std::string, std::map<int64_t, Choice>> choices_;
  size_t guesses_ = 0;
};

}  // namespace ingot
