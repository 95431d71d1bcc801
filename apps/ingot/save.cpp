#include "save.h"

#include <unistd.h>

#include <fstream>

#include "terminal.h"

namespace ingot::cli {

namespace fs = std::filesystem;

void save_files(const std::vector<fs::path>& paths, const std::function<void(size_t, std::ostream&)>& write) {
  std::vector<fs::path> partials;
  std::string failure;
  const auto note = [&](size_t index, std::error_code error) {
    if (error) failure = fmt::format("cannot write '{}': {}", paths[index].string(), error.message());
  };
  for (size_t i = 0; i < paths.size() && failure.empty(); ++i) {
    // Renaming over a device or a pipe would replace it, so those are written in place.
    std::error_code ignored;
    const fs::path partial = paths[i].parent_path() / fmt::format(".ingot-{}-{}.partial", getpid(), i);
    partials.push_back(fs::is_other(paths[i], ignored) ? paths[i] : partial);
    std::ofstream file(partials[i], std::ios::binary);
    write(i, file);
    file.close();
    if (!file) note(i, {errno, std::generic_category()});
  }
  for (size_t i = 0; i < partials.size(); ++i) {
    if (partials[i] == paths[i]) continue;
    std::error_code error;
    if (failure.empty()) fs::rename(partials[i], paths[i], error);
    note(i, error);
    if (!failure.empty()) unlink(partials[i].c_str());
  }
  if (!failure.empty()) fail("{}", failure);
}

}  // namespace ingot::cli
