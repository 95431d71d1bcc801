#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <fstream>
#include <random>

#include "core/descriptor.h"
#include "core/files.h"
#include "ingot/file_draft.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr int kCreateNew = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;

struct Target {
  /// At the end of any links. It need not exist.
  fs::path path;
  /// A device, a pipe or an open descriptor, which renaming would destroy or miss.
  bool is_stream = false;
};

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// As the links behind /dev/stdout are.
bool is_link_to_descriptor(const fs::path& link) {
  struct statfs system{};
  const int result = statfs(folder_of(link).c_str(), &system);
  return result == 0 && system.f_type == PROC_SUPER_MAGIC;
}

Target find_target(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  if (fs::is_directory(path, error)) fail("cannot write '{}': it is a folder", path.string());
  if (fs::is_other(path, error)) return {path, true};
  fs::path target = path;
  for (int links = 0; fs::is_symlink(target, error); ++links) {
    if (links == kMostLinks) fail_with_errno("write", path, ELOOP);
    if (is_link_to_descriptor(target)) return {path, true};
    const fs::path next = fs::read_symlink(target, error);
    if (error) fail_with_errno("write", path, error.value());
    target = target.parent_path() / next;
  }
  return {target};
}

/// Renaming asks only the folder, so it would replace a file that is protected or someone else's.
void check_permission(const fs::path& path, const fs::path& target) {
  if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) fail_with_errno("write", path);
  if (access(folder_of(target).c_str(), W_OK) != 0) fail_with_errno("write", path);
}

bool write_all(int descriptor, const std::vector<std::string_view>& pieces) {
  for (std::string_view bytes : pieces) {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) bytes.remove_prefix(count);
    }
  }
  return true;
}

fs::path partial_beside(const fs::path& path) {
  return path.parent_path() / fmt::format(".ingot-{:08x}.partial", std::random_device()());
}

[[noreturn]] void discard_and_fail(const fs::path& partial, const fs::path& path) {
  const int code = errno;
  unlink(partial.c_str());
  fail_with_errno("write", path, code);
}

/// As far as this user and the file system allow. Where they do not, the draft stays more private.
void copy_permissions(const fs::path& original, const struct stat& status, int draft) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t list_bytes = getxattr(original.c_str(), kAccessList, list.data(), list.size());
  if (list_bytes > 0)
    fsetxattr(draft, kAccessList, list.data(), list_bytes, 0);
  else
    fremovexattr(draft, kAccessList);

  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  bool has_group = fchown(draft, status.st_uid, status.st_gid) == 0;
  if (!has_group) has_group = fchown(draft, kSameOwner, status.st_gid) == 0;
  mode_t mode = status.st_mode & ACCESSPERMS;
  if (!has_group) {
    // Another group gets only what everyone had.
    const mode_t as_everyone = (mode & S_IRWXO) << 3;
    mode = (mode & ~S_IRWXG) | as_everyone;
  }
  fchmod(draft, mode);
}

}  // namespace

void check_destination(const fs::path& path, std::string_view kind,
                       const std::function<bool(std::string_view)>& is_of_kind) {
  constexpr size_t kStartBytes = 64 << 10;
  const Target target = find_target(path);
  if (target.is_stream) return;
  std::error_code ignored;
  if (!fs::exists(target.path, ignored)) return check_permission(path, target.path);

  std::ifstream file(target.path, std::ios::binary);
  if (!file) fail_with_errno("read", path);
  std::string start(kStartBytes, '\0');
  file.read(start.data(), std::ssize(start));
  start.resize(file.gcount());
  if (!start.empty() && !is_of_kind(start))
    fail("'{}' exists and is not {}; remove it or choose another name", path.string(), kind);
  if (access(target.path.c_str(), W_OK) != 0) fail_with_errno("write", path);
}

FileDraft::FileDraft(const fs::path& path, const std::vector<std::string_view>& pieces)
    : path_(path) {
  const Target target = find_target(path);
  if (target.is_stream) {
    const Descriptor stream{open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
    const bool is_written = stream.value >= 0 && write_all(stream.value, pieces);
    if (!is_written) fail_with_errno("write", path);
    return;
  }
  target_ = target.path;
  check_permission(path, target_);
  struct stat original{};
  const bool replaces = stat(target_.c_str(), &original) == 0;

  draft_ = partial_beside(target_);
  const Descriptor file{open(draft_.c_str(), kCreateNew, replaces ? 0600 : 0666)};
  if (file.value < 0) fail_with_errno("write", path);
  if (replaces) copy_permissions(target_, original, file.value);
  const bool is_written = write_all(file.value, pieces) && fsync(file.value) == 0;
  if (!is_written) discard_and_fail(draft_, path);
}

FileDraft::~FileDraft() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void FileDraft::commit() {
  if (draft_.empty()) return;
  const int result = rename(draft_.c_str(), target_.c_str());
  if (result != 0) fail_with_errno("write", path_);
  draft_.clear();
}

void write_file(const fs::path& path, std::string_view bytes) { FileDraft(path, {bytes}).commit(); }

void write_cache_file(const fs::path& path, const std::vector<std::string_view>& pieces) {
  const fs::path partial = partial_beside(path);
  const Descriptor file{open(partial.c_str(), kCreateNew, 0666)};
  if (file.value < 0) fail_with_errno("write", path);
  const bool is_in_place =
      write_all(file.value, pieces) && rename(partial.c_str(), path.c_str()) == 0;
  if (!is_in_place) discard_and_fail(partial, path);
}

bool is_partial_file(const fs::path& path) {
  return path.extension() == ".partial" && path.filename().native().starts_with(".ingot-");
}

}  // namespace ingot
