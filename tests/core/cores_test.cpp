#include "core/cores.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <map>
#include <thread>

#include "core/files.h"
#include "core/parallel.h"
#include "support/scratch_folder.h"

namespace ingot {
namespace {

TEST(Cores, FollowTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(usable_cores(), 1);
    in_parallel(8, 8, [caller = std::this_thread::get_id()](size_t) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      std::this_thread::sleep_for(
          std::chrono::milliseconds(5));  // any other thread would start meanwhile
    });
  });
}

std::optional<int> limit_with(const std::map<std::string, std::string>& files) {
  const test::ScratchFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    write_file(root / name, text);
  }
  return cgroup_core_limit(root.path());
}

TEST(Cores, FollowTheTightestCgroup) {
  EXPECT_EQ(limit_with({}), std::nullopt);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/a/b\n"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/x\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
}

}  // namespace
}  // namespace ingot
