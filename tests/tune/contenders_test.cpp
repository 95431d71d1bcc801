#include "tune/contenders.h"

#include <gmock/gmock.h>

namespace ingot::test {
namespace {

using testing::ElementsAre;

Tactic hopeful(double gain, double seconds = 1, size_t covers = 1) {
  return {.covers = covers, .compile_seconds = seconds, .hoped_gain = gain};
}

TEST(CompileBudget, GoesToWhatPromisesMostForItsTime) {
  const Tactic guess = hopeful(0), small = hopeful(2), large = hopeful(5), slow = hopeful(6, 4);
  std::vector<Contest> contests{{{&guess, &slow, &large, &small}}, {{&guess, &small}, 3}};
  fit_to_compile_budget(contests, 9);
  EXPECT_THAT(contests[0].tactics, ElementsAre(&guess, &slow, &large, &small));
  fit_to_compile_budget(contests, 4);
  EXPECT_THAT(contests[0].tactics, ElementsAre(&guess, &large));
  EXPECT_THAT(contests[1].tactics, ElementsAre(&guess, &small));
}

TEST(CompileBudget, KeepsAGuessForEachCoverAndWhatNeedsNoCompiler) {
  const Tactic fused = hopeful(0, 1, 2), rival = hopeful(9, 1, 2), plain = hopeful(0);
  const Tactic ready = hopeful(0, 0);
  std::vector<Contest> contests{{{&fused, &rival, &plain, &ready}}};
  fit_to_compile_budget(contests, 0);
  EXPECT_THAT(contests[0].tactics, ElementsAre(&fused, &plain, &ready));
}

}  // namespace
}  // namespace ingot::test
