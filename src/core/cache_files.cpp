#include "core/cache_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/digest.h"
#include "core/error.h"
#include "core/mapped_file.h"
#include "ingot/log.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// Each folder gets one warning on each topic.
void warn_once(std::string_view topic, const std::string& message) {
  static std::mutex mutex;
  static auto* warned =
      new std::set<std::string>;  // never destroyed, as engines in static storage may outlive it
  std::unique_lock lock(mutex);
  if (!warned->insert(cache_folder() / topic).second) return;
  lock.unlock();
  log(Severity::warning, message);
}

void warn_unusable(std::string_view cause) {
  warn_once("unusable",
            fmt::format("the cache cannot be used, so engines are built anew each time: {}; "
                        "set INGOT_CACHE_DIR to a folder of your own with room in it",
                        cause));
}

uint64_t size_limit() {
  uint32_t megabytes = 4096;
  const std::string_view text = environment("INGOT_CACHE_LIMIT_MB");
  uint32_t given = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), given);
  if (error == std::errc() && end == text.data() + text.size())
    megabytes = given;
  else if (!text.empty())
    warn_once("limit", fmt::format("INGOT_CACHE_LIMIT_MB is '{}', not a whole number; using {}",
                                   text, megabytes));
  return uint64_t{megabytes} << 20;
}

bool is_key(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == text.npos;
}

void make_private_folders(const fs::path& folder) {
  fs::path path;
  for (const fs::path& part : folder) {
    path /= part;
    if (access(path.c_str(), F_OK) != 0 && mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
      fail("cannot make '{}': {}", path.string(), std::generic_category().message(errno));
  }
  // Entries hold GPU code, so whoever can write here can run code as this user.
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    fail("'{}' is not a folder", folder.string());
  if ((status.st_uid != geteuid() && status.st_uid != 0) ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    fail("other users may write to '{}'", folder.string());
}

fs::path description_path(fs::path entry) { return entry.replace_extension(".txt"); }

/// The shelf's files that `is_wanted` picks. Others may remove one at any moment.
template <class Predicate>
std::vector<CacheEntry> files_on(const Shelf& shelf, Predicate is_wanted) {
  std::vector<CacheEntry> files;
  std::error_code error;
  for (fs::directory_iterator file(cache_folder() / shelf.folder, error), end;
       !error && file != end; file.increment(error)) {
    if (!is_wanted(file->path())) continue;
    std::error_code no_size;
    std::error_code no_time;
    const CacheEntry entry{file->path(), "", file->file_size(no_size),
                           file->last_write_time(no_time)};
    if (!no_size && !no_time) files.push_back(entry);
  }
  return files;
}

/// The most recently used first.
std::vector<CacheEntry> entries_on(std::initializer_list<Shelf> shelves) {
  std::vector<CacheEntry> entries;
  for (const Shelf& shelf : shelves) {
    auto is_entry = [&](const fs::path& path) {
      return path.extension() == shelf.extension && is_key(path.stem().native());
    };
    std::ranges::move(files_on(shelf, is_entry), std::back_inserter(entries));
  }
  std::ranges::sort(entries, std::greater{}, &CacheEntry::last_used);
  return entries;
}

/// Gives the bytes freed.
uint64_t remove_entry(const CacheEntry& entry, std::error_code& error) {
  if (!fs::remove(entry.file, error)) return 0;
  fs::remove(description_path(entry.file), error);
  return entry.bytes;
}

/// Younger partial files may still be growing.
uint64_t remove_abandoned_files() {
  const auto cutoff = fs::file_time_type::clock::now() - std::chrono::hours(1);
  uint64_t freed = 0;
  std::error_code ignored;
  for (const Shelf& shelf : {kEngineShelf, kKernelShelf})
    for (const CacheEntry& file : files_on(shelf, is_partial_file))
      if (file.last_used < cutoff && fs::remove(file.file, ignored)) freed += file.bytes;
  return freed;
}

void mark_as_used(const fs::path& path) {
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
}

std::string kernel_checksum(const std::string& key, std::string_view code) {
  return Digest().add(key).add(code).hex();
}

}  // namespace

fs::path cache_folder() {
  if (const fs::path folder = environment("INGOT_CACHE_DIR"); !folder.empty()) return folder;
  if (const fs::path folder = environment("XDG_CACHE_HOME"); folder.is_absolute())
    return folder / "ingot";
  if (const fs::path home = environment("HOME"); home.is_absolute()) return home / ".cache/ingot";
  return fmt::format("/var/tmp/ingot-{}", geteuid());
}

std::vector<CacheEntry> list_cache() {
  std::vector<CacheEntry> entries = entries_on({kEngineShelf});
  for (CacheEntry& entry : entries) {
    try {
      entry.description = read_file(description_path(entry.file)).view;
    } catch (const Error&) {
      entry.description = "unknown";
    }
  }
  return entries;
}

uint64_t clear_cache() {
  uint64_t freed = remove_abandoned_files();
  for (const CacheEntry& entry : entries_on({kEngineShelf, kKernelShelf})) {
    std::error_code error;
    freed += remove_entry(entry, error);
    if (error) fail("cannot remove '{}': {}", entry.file.string(), error.message());
  }
  return freed;
}

void trim_cache() {
  remove_abandoned_files();
  const uint64_t limit = size_limit();
  uint64_t total = 0;
  std::error_code ignored;
  for (const CacheEntry& entry : entries_on({kEngineShelf, kKernelShelf}))
    if ((total += entry.bytes) > limit) remove_entry(entry, ignored);
}

std::optional<fs::path> cache_path(const Shelf& shelf, const std::string& key) {
  if (!is_key(key)) fail("cache key '{}' is not hexadecimal", key);
  try {
    const fs::path folder = cache_folder() / shelf.folder;
    make_private_folders(folder);
    return folder / (key + std::string(shelf.extension));
  } catch (const Error& error) {
    warn_unusable(error.what());
    return std::nullopt;
  }
}

std::optional<Bytes> read_cache_entry(const fs::path& path) {
  mark_as_used(path);
  return map_file(path);
}

void write_cache_entry(const fs::path& path, const std::vector<std::string_view>& pieces,
                       const std::string& description) {
  size_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += piece.size();
  if (bytes > size_limit())
    return warn_once(
        "large",
        fmt::format("an entry of {} bytes is too large for the cache; raise INGOT_CACHE_LIMIT_MB",
                    bytes));
  try {
    write_cache_file(path, pieces);
    mark_as_used(path);
    if (!description.empty()) write_cache_file(description_path(path), {description});
  } catch (const Error& error) {
    warn_unusable(error.what());
  }
}

std::optional<std::string> load_cached_kernel(const std::string& key) {
  const std::optional<fs::path> path = cache_path(kKernelShelf, key);
  const std::optional<Bytes> entry = path ? read_cache_entry(*path) : std::nullopt;
  if (!entry) return std::nullopt;
  const std::string_view checksum = entry->view.substr(0, 32);
  const std::string_view code = entry->view.substr(checksum.size());
  if (checksum != kernel_checksum(key, code)) return std::nullopt;
  return std::string(code);
}

void store_cached_kernel(const std::string& key, std::string_view code) {
  const std::optional<fs::path> path = cache_path(kKernelShelf, key);
  if (!path) return;
  write_cache_entry(*path, {kernel_checksum(key, code), code});
  // Trimming lists the whole cache, which is too slow to do for each small kernel.
  static std::atomic<unsigned> stored = 0;
  if (stored++ % 256 == 0) trim_cache();
}

}  // namespace ingot
