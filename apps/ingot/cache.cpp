#include <fmt/chrono.h>

#include "commands.h"
#include "json.h"
#include "terminal.h"

namespace ingot::cli {

int list_cache(const Arguments& arguments) {
  std::vector<std::vector<std::string>> rows;
  std::vector<Json> list;
  uint64_t total = 0;
  for (const CacheEntry& entry : ingot::list_cache()) {
    const std::time_t used = std::chrono::system_clock::to_time_t(std::chrono::file_clock::to_sys(entry.last_used));
    total += entry.bytes;
    rows.push_back({fmt::format("{:%F %R}", *std::localtime(&used)), in_units(entry.bytes), entry.description});
    list.push_back(Json::object({{"file", entry.file.string()},
                                 {"description", entry.description},
                                 {"bytes", entry.bytes},
                                 {"last_used", used}}));
  }
  if (arguments.json) {
    Json::object({{"folder", cache_folder().string()}, {"engines", list}}).print();
    return 0;
  }
  print_table("<><", rows);
  fmt::print("{} engine{}, {}, in {}\n", rows.size(), rows.size() == 1 ? "" : "s", in_units(total),
             escaped(cache_folder().string()));
  return 0;
}

int clear_cache(const Arguments& arguments) {
  const uint64_t freed = ingot::clear_cache();
  if (arguments.json)
    Json::object({{"folder", cache_folder().string()}, {"bytes_freed", freed}}).print();
  else
    fmt::print("freed {} in {}\n", in_units(freed), escaped(cache_folder().string()));
  return 0;
}

}  // namespace ingot::cli
