#include "quantize/spool.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "core/descriptor.h"

namespace ingot::quantize {
namespace {

/// /tmp is often memory, and /var/tmp is not.
std::filesystem::path spool_folder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen && *chosen) return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

[[noreturn]] void fail_to_spool() {
  fail_with_errno("keep the calibration data in", spool_folder());
}

std::shared_ptr<std::FILE> nameless_file() {
  std::string path = spool_folder() / "ingot-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_to_spool();
  unlink(path.c_str());
  std::FILE* const file = fdopen(descriptor, "w+b");
  if (!file) fail_to_spool();
  return {file, std::fclose};
}

}  // namespace

void Spool::push_back(const Tensors& tensors) {
  Entry entry{.offset = bytes_};
  size_t bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    entry.types[name] = {tensor.type(), tensor.shape()};
    bytes += tensor.bytes();
  }
  if (bytes <= memory_left_) {
    memory_left_ -= bytes;
    Tensors& copies = entry.in_memory.emplace();
    for (const auto& [name, tensor] : tensors) copies[name] = tensor.clone();
  } else {
    append_to_file(tensors);
  }
  entries_.push_back(std::move(entry));
}

void Spool::append_to_file(const Tensors& tensors) {
  if (!file_) file_ = nameless_file();
  if (fseeko(file_.get(), bytes_, SEEK_SET) != 0) fail_to_spool();
  for (const auto& [name, tensor] : tensors) {
    if (tensor.bytes() > 0 && std::fwrite(tensor.data(), tensor.bytes(), 1, file_.get()) != 1)
      fail_to_spool();
    bytes_ += static_cast<int64_t>(tensor.bytes());
  }
  if (std::fflush(file_.get()) != 0) fail_to_spool();
}

Tensors Spool::operator[](size_t index) const {
  if (entries_[index].in_memory) return *entries_[index].in_memory;
  if (fseeko(file_.get(), entries_[index].offset, SEEK_SET) != 0) fail_to_spool();
  Tensors tensors;
  for (const auto& [name, type] : entries_[index].types) {
    const Tensor tensor(type.type, type.shape);
    if (tensor.bytes() > 0 && std::fread(tensor.data(), tensor.bytes(), 1, file_.get()) != 1)
      fail_to_spool();
    tensors[name] = tensor;
  }
  return tensors;
}

void Spool::reorder(const std::vector<size_t>& order) {
  std::vector<Entry> ordered;
  for (const size_t index : order) ordered.push_back(entries_[index]);
  entries_ = std::move(ordered);
}

bool Spool::has_one_set_of_shapes() const {
  const auto shape_of = [](const auto& named) -> const Shape& { return named.second.shape; };
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.types, entries_[0].types, {}, shape_of, shape_of);
  });
}

}  // namespace ingot::quantize
