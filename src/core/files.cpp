#include "core/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>
#include <system_error>

#include "core/error.h"
#include "core/memory.h"

namespace ingot {
namespace {

struct Descriptor {
  int value;
  ~Descriptor() {
    if (value >= 0) close(value);
  }
};

[[noreturn]] void fail_with_errno(std::string_view verb, const std::filesystem::path& path, int code = errno) {
  fail("cannot {} '{}': {}", verb, path.string(), std::generic_category().message(code));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace

Bytes Bytes::copy_of(std::string_view bytes) {
  const Memory memory = allocate_host(bytes.size());
  bytes.copy(static_cast<char*>(memory.get()), bytes.size());
  return {{static_cast<const char*>(memory.get()), bytes.size()}, memory};
}

Bytes read_file(const std::filesystem::path& path) {
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.value < 0 || fstat(file.value, &status) != 0) fail_with_errno("read", path);
  if (!S_ISREG(status.st_mode))
    fail("cannot read '{}': it is {}", path.string(), S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  const Memory memory = allocate_host(status.st_size);
  char* data = static_cast<char*>(memory.get());
  size_t done = 0;
  while (done < status.st_size) {
    const ssize_t count = read(file.value, data + done, status.st_size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("read", path);
    if (count > 0) done += count;
  }
  return {{data, done}, memory};
}

void write_file(const std::filesystem::path& path, std::string_view bytes, Durability durability) {
  // Renaming over a device or a pipe would replace it, so those are written in place.
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const Descriptor file{open(path.c_str(), O_WRONLY | O_CLOEXEC)};
    if (file.value < 0 || !write_all(file.value, bytes)) fail_with_errno("write", path);
    return;
  }
  const auto partial = path.parent_path() / fmt::format(".ingot-{:08x}.partial", std::random_device()());
  const Descriptor file{open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (file.value < 0) fail_with_errno("write", path);
  if (!write_all(file.value, bytes) || (durability == Durability::synced && fsync(file.value) != 0) ||
      rename(partial.c_str(), path.c_str()) != 0) {
    const int code = errno;
    unlink(partial.c_str());
    fail_with_errno("write", path, code);
  }
}

}  // namespace ingot
