#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "ingot/error.h"

// How Ingot and its commands write a user's files. Errors name the path.
namespace ingot {

/// Throws if `path` cannot be written, or holds something that is not `kind`, as in "a web page".
/// `is_of_kind` is given the first 64 KiB of a file that is not empty.
INGOT_API void check_destination(const std::filesystem::path& path, std::string_view kind,
                                 const std::function<bool(std::string_view start)>& is_of_kind);

/// New content for a file, written beside it. The file is untouched until `commit`.
/// Links are followed, and a file that is replaced keeps its permissions.
/// A device or a pipe cannot be replaced, and is written at once.
class INGOT_API FileDraft {
 public:
  FileDraft(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);
  ~FileDraft();
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;

  /// Where the content can be read until `commit`. Empty for a device or a pipe.
  const std::filesystem::path& location() const { return draft_; }
  /// Replaces the file in one step.
  void commit();

 private:
  std::filesystem::path path_, target_, draft_;
};

}  // namespace ingot
