#include "plan/engine_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/cache_files.h"
#include "core/mapped_file.h"
#include "ingot/log.h"

namespace ingot {
namespace {

std::filesystem::path lock_path(std::filesystem::path entry) {
  return entry.replace_extension(".lock");
}

bool wait_for_lock(int file) {
  int result = flock(file, LOCK_EX | LOCK_NB);
  if (result == 0) return true;
  if (errno != EWOULDBLOCK) return false;
  log(Severity::note, "waiting for another thread or process that is opening the same engine");
  do {
    result = flock(file, LOCK_EX);
  } while (result != 0 && errno == EINTR);
  return result == 0;
}

/// Nothing if there is no such file.
std::optional<ino_t> inode_of(const std::filesystem::path& path) {
  struct stat status{};
  const int result = stat(path.c_str(), &status);
  return result == 0 ? std::optional(status.st_ino) : std::nullopt;
}

std::optional<ino_t> inode_of(int file) {
  struct stat status{};
  const int result = fstat(file, &status);
  return result == 0 ? std::optional(status.st_ino) : std::nullopt;
}

/// A descriptor that holds the lock, which dies with the process. It is -1 where there can be no
/// lock, as in a read-only folder; entries are written atomically, so the worst that follows is a
/// second build.
int take_lock(const std::filesystem::path& path) {
  while (true) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return -1;
    const bool is_locked = wait_for_lock(file);
    const std::optional<ino_t> held = is_locked ? inode_of(file) : std::nullopt;
    // Each holder removes the file, so the one that we waited on may no longer be the one that
    // others find.
    if (held && held == inode_of(path)) return file;
    close(file);
    if (!held) return -1;
  }
}

}  // namespace

CacheSlot::CacheSlot(const std::string& key) : path_(cache_path(kEngineShelf, key)) {
  if (path_) lock_ = take_lock(lock_path(*path_));
}

CacheSlot::~CacheSlot() {
  if (lock_ < 0) return;
  unlink(lock_path(*path_).c_str());
  flock(lock_, LOCK_UN);  // closing is not enough if a forked child shares the descriptor
  close(lock_);
}

std::optional<Plan> CacheSlot::load() const {
  if (!path_) return std::nullopt;
  const std::optional<Bytes> bytes = read_cache_entry(*path_);
  if (!bytes) return std::nullopt;
  try {
    Plan plan = read_plan(*bytes);
    release_if_mapped(bytes->view.data(), bytes->view.size());
    return plan;
  } catch (const Error& error) {
    log(Severity::note,
        fmt::format("replacing the cached engine '{}': {}", path_->string(), error.what()));
    return std::nullopt;
  }
}

void CacheSlot::store(const Plan& plan, const std::string& description) const {
  if (!path_) return;
  write_cache_entry(*path_, PlanPieces(plan).all(), description);
  trim_cache();
}

}  // namespace ingot
