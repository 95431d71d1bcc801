#include "core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>
#include <system_error>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"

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

bool write_all(int descriptor, const std::vector<std::string_view>& pieces) {
  for (std::string_view bytes : pieces)
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) bytes.remove_prefix(count);
    }
  return true;
}

void prefer_huge_pages(char* data, size_t bytes) {
  const size_t page = sysconf(_SC_PAGESIZE), skipped = page - reinterpret_cast<uintptr_t>(data) % page;
  madvise(data + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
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
  const size_t size = status.st_size;
  const Memory memory = allocate_host(size);
  char* data = static_cast<char*>(memory.get());

  // Most of the time goes to faults on the new pages, which large pages and several threads both shorten.
  constexpr size_t kPiece = 4 << 20;
  if (size > kPiece) prefer_huge_pages(data, size);
  std::vector<size_t> ends(size / kPiece + 1, size);
  in_parallel(ends.size(), 8, [&](size_t piece) {
    for (size_t done = piece * kPiece, end = std::min(done + kPiece, size); done < end;) {
      const ssize_t count = pread(file.value, data + done, end - done, static_cast<off_t>(done));
      if (count < 0 && errno != EINTR) fail_with_errno("read", path);
      if (count > 0) done += count;
      if (count == 0) ends[piece] = end = done;  // the file has shrunk
    }
  });
  return {{data, std::ranges::min(ends)}, memory};
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  write_file(path, {bytes}, Durability::synced);
}

void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces, Durability durability) {
  // Renaming over a device or a pipe would replace it, so those are written in place.
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const Descriptor file{open(path.c_str(), O_WRONLY | O_CLOEXEC)};
    if (file.value < 0 || !write_all(file.value, pieces)) fail_with_errno("write", path);
    return;
  }
  const auto partial = path.parent_path() / fmt::format(".ingot-{:08x}.partial", std::random_device()());
  const Descriptor file{open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (file.value < 0) fail_with_errno("write", path);
  if (!write_all(file.value, pieces) || (durability == Durability::synced && fsync(file.value) != 0) ||
      rename(partial.c_str(), path.c_str()) != 0) {
    const int code = errno;
    unlink(partial.c_str());
    fail_with_errno("write", path, code);
  }
}

bool is_partial_file(const std::filesystem::path& path) {
  return path.extension() == ".partial" && path.filename().native().starts_with(".ingot-");
}

}  // namespace ingot
