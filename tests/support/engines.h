#pragma once

#include "ingot/options.h"
#include "support/gpu.h"
#include "support/graph_builder.h"

namespace ingot::test {

/// Runs a suite on the CPU, and on the GPU if there is one.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (is_gpu()) {
      SKIP_WITHOUT_GPU();
    }
  }

  static bool is_gpu() { return GetParam() == "cuda"; }
  static Options options() {
    return {.device = Device::parse(GetParam()), .tune = false, .use_cache = false};
  }
  /// A few layers' worth of rounding, in float16 on the GPU.
  static double tolerance() { return is_gpu() ? 5e-3 : 1e-5; }
};

}  // namespace ingot::test

#define INSTANTIATE_ON_EACH_DEVICE(suite)                             \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("cpu", "cuda"), \
                           [](const auto& info) { return info.param; })
