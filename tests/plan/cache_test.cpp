#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "core/cache_files.h"
#include "core/mapped_file.h"
#include "ingot/log.h"
#include "plan/engine_cache.h"
#include "support/errors.h"
#include "support/scoped_variable.h"
#include "support/scratch_folder.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using test::ScopedVariable;
using testing::ElementsAre;
using testing::HasSubstr;

Plan plan_of(int64_t bytes) {
  return {{.outputs = {"w"}, .constants = {{"w", Tensor(DataType::uint8, {bytes})}}}};
}

std::vector<std::string> descriptions() {
  std::vector<std::string> texts;
  for (const CacheEntry& entry : list_cache()) texts.push_back(entry.description);
  return texts;
}

/// Runs `action` in a new process, whose exit status is its result.
template <class Action>
pid_t start_process(Action action) {
  const pid_t child = fork();
  if (child == 0) _exit(action());
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

class Cache : public testing::Test {
 protected:
  const test::ScratchFolder scratch;
  const fs::path folder = scratch / "deep/cache";
  const ScopedVariable location{"INGOT_CACHE_DIR", folder};
  std::vector<std::string> warnings;
  const ScopedLogSink sink{[this](Severity severity, std::string_view message) {
    if (severity == Severity::warning) warnings.emplace_back(message);
  }};
};

TEST_F(Cache, KeepsEntriesPrivatelyAndClearsOnlyItsOwn) {
  EXPECT_FALSE(CacheSlot("a1").load());
  CacheSlot("a1").store(plan_of(10), "first");
  store_cached_kernel("b2", "code");
  EXPECT_EQ(CacheSlot("a1").load().value().graph.constants.at("w").size(), 10);
  EXPECT_EQ(load_cached_kernel("b2"), "code");
  EXPECT_THAT(descriptions(), ElementsAre("first"));
  EXPECT_EQ(fs::status(folder / "engines").permissions(), fs::perms::owner_all);

  write_file(folder / "engines/mine.plan", "not the cache's");
  const uint64_t stored = list_cache().at(0).bytes + fs::file_size(folder / "kernels/b2.kernel");
  EXPECT_EQ(clear_cache(), stored);
  EXPECT_TRUE(fs::is_empty(folder / "kernels"));
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(folder / "engines"), {}),
              ElementsAre(folder / "engines/mine.plan"));
  EXPECT_THAT(warnings, ElementsAre());
  EXPECT_ERROR(load_cached_kernel("../b2"), "not hexadecimal");
}

TEST_F(Cache, WeightsOutlastTheirFileAndBeingReleased) {
  const Plan plan = plan_of(100'000);
  const Tensor stored = plan.graph.constants.at("w");
  std::fill_n(stored.data<uint8_t>(), stored.size(), 7);
  CacheSlot("a1").store(plan, "");
  const Tensor loaded = CacheSlot("a1").load().value().graph.constants.at("w");
  clear_cache();
  for (const Tensor& weights : {stored, loaded}) {
    release_if_mapped(weights.data(), weights.bytes());
    EXPECT_EQ(std::count(weights.data<uint8_t>(), weights.data<uint8_t>() + weights.size(), 7),
              100'000);
  }
}

TEST_F(Cache, ADamagedEntryMissesAndIsReplaced) {
  for (const size_t kept : {0, 5, 34}) {
    CacheSlot("a1").store(plan_of(10), "");
    store_cached_kernel("b2", "code");
    EXPECT_TRUE(CacheSlot("a1").load() && load_cached_kernel("b2"));
    fs::resize_file(folder / "engines/a1.plan", kept);
    fs::resize_file(folder / "kernels/b2.kernel", kept);
    EXPECT_FALSE(CacheSlot("a1").load() || load_cached_kernel("b2"));
  }
}

TEST_F(Cache, DropsTheLeastRecentlyUsed) {
  const ScopedVariable limit("INGOT_CACHE_LIMIT_MB", "1");
  CacheSlot("a").store(plan_of(400'000), "a");
  CacheSlot("b").store(plan_of(400'000), "b");
  CacheSlot("a").load();
  CacheSlot("c").store(plan_of(400'000), "c");
  CacheSlot("d").store(plan_of(2'000'000), "d");
  EXPECT_THAT(descriptions(), ElementsAre("c", "a"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("raise INGOT_CACHE_LIMIT_MB")));
}

TEST_F(Cache, AFolderThatCannotBeMadeWarnsOnce) {
  write_file(scratch / "deep", "a file in the way");
  CacheSlot("a1").store(plan_of(10), "");
  store_cached_kernel("b2", "code");
  EXPECT_FALSE(CacheSlot("a1").load() || load_cached_kernel("b2"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot make")));
}

TEST_F(Cache, AFolderThatOthersCanWriteIsNotTrusted) {
  CacheSlot("a1").store(plan_of(10), "");
  fs::permissions(folder / "engines", fs::perms::all);
  EXPECT_FALSE(CacheSlot("a1").load());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("other users may write")));
}

TEST_F(Cache, AFullDiskWarnsOnceAndLeavesNothing) {
  const pid_t child = start_process([&] {
    const rlimit small{100, 100};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    for (const char* key : {"a", "b"}) CacheSlot(key).store(plan_of(1000), key);
    return warnings.size();
  });
  EXPECT_EQ(wait_for(child), 1);
  EXPECT_TRUE(fs::is_empty(folder / "engines"));
}

TEST_F(Cache, AReadOnlyFolderServesWhatItHasAndWarnsOnce) {
  CacheSlot("a1").store(plan_of(10), "");
  for (const fs::path& path : {scratch.path(), folder.parent_path(), folder, folder / "engines"})
    fs::permissions(path, fs::perms{0555});
  const pid_t child = start_process([&] {
    constexpr uid_t kNobody = 65534;  // permissions do not bind root
    if (geteuid() == 0 && setuid(kNobody) != 0) return 2;
    for (const char* key : {"b", "c"}) CacheSlot(key).store(plan_of(10), key);
    return CacheSlot("a1").load() && !CacheSlot("b").load() && warnings.size() == 1 ? 0 : 1;
  });
  EXPECT_EQ(wait_for(child), 0);
  for (const fs::path& path : {scratch.path(), folder.parent_path(), folder, folder / "engines"})
    fs::permissions(path, fs::perms::owner_all);
}

TEST_F(Cache, OfEightProcessesOneBuilds) {
  std::vector<pid_t> children;
  while (children.size() < 8)
    children.push_back(start_process([] {
      const CacheSlot slot("a1");
      if (slot.load()) return 0;
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      slot.store(plan_of(10), "");
      return 1;
    }));
  std::ranges::transform(children, children.begin(), wait_for);
  EXPECT_THAT(children, testing::UnorderedElementsAre(1, 0, 0, 0, 0, 0, 0, 0));
}

TEST_F(Cache, SurvivesAWriterThatIsKilled) {
  const pid_t child = start_process([] {
    const rlimit small{100, 100}, no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &small);
    CacheSlot("a1").store(plan_of(1000), "killed");
    return 0;
  });
  ASSERT_EQ(wait_for(child), -SIGXFSZ);
  for (const fs::path& left : fs::directory_iterator(folder / "engines"))
    fs::last_write_time(left, fs::last_write_time(left) - std::chrono::hours(2));
  EXPECT_FALSE(CacheSlot("a1").load());
  CacheSlot("a1").store(plan_of(1000), "whole");
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(folder / "engines"), {}),
              testing::UnorderedElementsAre(folder / "engines/a1.plan", folder / "engines/a1.txt"));
}

}  // namespace
}  // namespace ingot
