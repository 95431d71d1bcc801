#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "report.h"
#include "terminal.h"

namespace ingot::cli {

int list_cache(const Arguments& arguments) {
  std::vector<std::vector<std::string>> rows;
  Json list = Json::array();
  uint64_t total = 0;
  for (const CacheEntry& entry : ingot::list_cache()) {
    const std::time_t used =
        std::chrono::system_clock::to_time_t(std::chrono::file_clock::to_sys(entry.last_used));
    total += entry.bytes;
    rows.push_back({fmt::format("{:%F %R}", *std::localtime(&used)), in_units(entry.bytes),
                    entry.description});
    list.push_back(Json::object({{"file", entry.file.string()},
                                 {"description", entry.description},
                                 {"bytes", entry.bytes},
                                 {"last_used", used}}));
  }
  if (arguments.json) {
    print_json({{"folder", cache_folder().string()}, {"engines", list}});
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
    print_json({{"folder", cache_folder().string()}, {"bytes_freed", freed}});
  else
    fmt::print("freed {} in {}\n", in_units(freed), escaped(cache_folder().string()));
  return 0;
}

}  // namespace ingot::cli
