#pragma once

#include <optional>

#include "core/files.h"

namespace ingot {

/// The file's pages, which are read on demand and can be given back. Only for a file that nothing
/// will cut short or write to; it may be removed or replaced. Nothing if it is absent, empty or not
/// a regular file.
std::optional<Bytes> map_file(const std::filesystem::path& path);

/// Whether the bytes lie in a file from `map_file`.
bool is_mapped(const void* data, size_t bytes);

/// Says that some bytes will not be needed soon. If they are in a mapped file they stop taking
/// memory until they are next read; any others are left alone.
void release_if_mapped(const void* data, size_t bytes);

}  // namespace ingot
