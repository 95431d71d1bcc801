#include <gtest/gtest.h>

#include "ingot/engine.h"
#include "support/graph_builder.h"

namespace ingot {
namespace {

// The file was written by the first release, and is never made again. Its graph is
//   y = If(flag, Relu(c), Neg(c)), where c = Conv(x, weights = [[1, 2], [3, -4]], bias = 0.5) and x
//   is ?x1x2x3.
TEST(Plan, OfVersionOneStillRuns) {
  const Engine engine =
      Engine::open(INGOT_SOURCE_DIR "/tests/plan/version_1.plan", {.device = {Device::Kind::cpu}});
  EXPECT_EQ(engine.metadata().at("note"), "kept");
  Context context = engine.create_context();
  const Tensor x = make_tensor<float>({1, 1, 2, 3}, {1, 2, 3, 1, 1, 9});
  EXPECT_EQ(to_vector<float>(context.run({{"x", x}, {"flag", make_scalar(true)}}).at("y")),
            (std::vector{4.5f, 0.0f}));
  EXPECT_EQ(to_vector<float>(context.run({{"x", x}, {"flag", make_scalar(false)}}).at("y")),
            (std::vector{-4.5f, 24.5f}));
}

}  // namespace
}  // namespace ingot
