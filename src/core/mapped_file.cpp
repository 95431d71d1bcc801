#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

namespace ingot {
namespace {

/// Releasing any other memory would erase it, so the mappings are kept on record.
struct Mappings {
  std::mutex mutex;
  /// The start of each, by its end.
  std::map<uintptr_t, uintptr_t> starts;
};

Mappings& mappings() {
  static auto* all = new Mappings;  // never destroyed, as engines in static storage may outlive it
  return *all;
}

}  // namespace

std::optional<Bytes> map_file(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  struct stat status{};
  const size_t size = fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
  void* const data = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (data == MAP_FAILED) return std::nullopt;

  const auto start = reinterpret_cast<uintptr_t>(data);
  const std::shared_ptr<void> owner(data, [=](void*) {
    const std::lock_guard lock(mappings().mutex);
    mappings().starts.erase(start + size);
    munmap(data, size);
  });
  const std::lock_guard lock(mappings().mutex);
  mappings().starts[start + size] = start;
  return Bytes{{static_cast<const char*>(data), size}, owner};
}

bool is_mapped(const void* data, size_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  const std::lock_guard lock(mappings().mutex);
  const auto mapping = mappings().starts.lower_bound(start + bytes);
  return mapping != mappings().starts.end() && mapping->second <= start;
}

void release_if_mapped(const void* data, size_t bytes) {
  // With no bytes the caller may hold nothing that keeps the mapping.
  if (bytes == 0 || !is_mapped(data, bytes)) return;
  const auto start = reinterpret_cast<uintptr_t>(data);
  const auto page_start = start - start % sysconf(_SC_PAGESIZE);
  madvise(reinterpret_cast<void*>(page_start), start + bytes - page_start, MADV_DONTNEED);
}

}  // namespace ingot
