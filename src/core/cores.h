#pragma once

#include <filesystem>
#include <optional>

namespace ingot {

/// The cores that the process may use, by its affinity mask and its cgroup's quota.
int usable_cores();

/// The cores' worth of time that the cgroups of this process allow, rounded up; nothing if they set
/// no limit.
std::optional<int> cgroup_core_limit(const std::filesystem::path& root = "/");

}  // namespace ingot
