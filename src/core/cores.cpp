#include "core/cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/shape.h"

namespace ingot {
namespace {

/// Version 2 has "quota period" in one file, and version 1 a file for each. No limit is "max" or
/// -1.
std::optional<int> core_limit_in(const std::filesystem::path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), CPU_SETSIZE));
}

}  // namespace

std::optional<int> cgroup_core_limit(const std::filesystem::path& root) {
  std::optional<int> limit;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // Every group on the way down may set a limit.
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& part : std::filesystem::path(group)) {
      folder /= part.relative_path();
      if (const auto cores = core_limit_in(folder))
        limit = std::min(*cores, limit.value_or(*cores));
    }
  }
  return limit;
}

int usable_cores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  const int cores = std::max(
      known ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency()), 1);
  return std::min(cores, cgroup_core_limit().value_or(cores));
}

}  // namespace ingot
