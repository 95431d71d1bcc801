#include "core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/descriptor.h"
#include "core/memory.h"
#include "core/parallel.h"

namespace ingot {
namespace {

void prefer_huge_pages(char* data, size_t bytes) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t skipped = page - reinterpret_cast<uintptr_t>(data) % page;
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
    fail("cannot read '{}': it is {}", path.string(),
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  const size_t size = status.st_size;
  const Memory memory = allocate_host(size);
  char* data = static_cast<char*>(memory.get());

  // Most of the time goes to faults on the new pages, which large pages and several threads both
  // shorten.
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

}  // namespace ingot
