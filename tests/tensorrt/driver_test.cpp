// These run on a GPU, and on the stand-in for one.
#include <cstdlib>
#include <list>

#include "fixture.h"
#include "support/caller_graph.h"
#include "support/gpu.h"

namespace trt_test {
namespace {

using ingot::test::CallerGraph;

/// Two softmaxes of x, which has from 1 to 64 rows of 4.
std::unique_ptr<ICudaEngine> build_with_profile(Workshop& w) {
  IOptimizationProfile* profile = w.builder->createOptimizationProfile();
  profile->setDimensions("x", OptProfileSelector::kMIN, Dims2(1, 4));
  profile->setDimensions("x", OptProfileSelector::kOPT, Dims2(1, 4));
  profile->setDimensions("x", OptProfileSelector::kMAX, Dims2(64, 4));
  w.config->addOptimizationProfile(profile);
  ITensor* x = &w.input(Dims2(-1, 4));
  for (int i = 0; i < 2; ++i) {
    ISoftMaxLayer* softmax = w.network->addSoftMax(*x);
    softmax->setAxes(1 << 1);
    x = softmax->getOutput(0);
  }
  return w.build(w.network->addActivation(*x, ActivationType::kRELU));
}

TEST(TensorRtDriver, GraphsOfGrowingBatchesAllReplayAndAProfilerIsRefused) {
  SKIP_WITHOUT_GPU();
  ingot::test::use_primary_context();
  Workshop w;
  const std::unique_ptr<IExecutionContext> context(build_with_profile(w)->createExecutionContext());
  const ingot::Stream stream({});
  const Shared input(Floats(256, 1));
  const Shared output{Floats(256)};
  void* bindings[] = {input.data(), output.data()};
  auto enqueue = [&] {
    return context->enqueueV2(bindings, static_cast<cudaStream_t>(stream.handle()), nullptr);
  };

  std::list<CallerGraph> graphs;
  for (const int batch : {1, 16, 64}) {
    context->setBindingDimensions(0, Dims2(batch, 4));
    ASSERT_TRUE(enqueue());
    graphs.emplace_back(stream, [&] { EXPECT_TRUE(enqueue()); });
  }
  struct : IProfiler {
    void reportLayerTime(const char*, float) noexcept override {}
  } profiler;
  graphs.emplace_back(stream, [&] {
    EXPECT_TRUE(enqueue());
    context->setProfiler(&profiler);
    EXPECT_FALSE(enqueue());
  });
  context->setEnqueueEmitsProfile(false);
  graphs.emplace_back(stream, [&] { EXPECT_TRUE(enqueue() && context->reportToProfiler()); });
  EXPECT_THAT(w.log.text,
              testing::HasSubstr("cannot be captured, as it waits for the GPU: a profiler is set"));

  stream.synchronize();
  for (const CallerGraph& graph : graphs) {
    output.data()[3] = 0;
    graph.replay();
    EXPECT_EQ(output.data()[3], ingot::test::is_stand_in_driver() ? 0 : 0.25f);
  }
}

TEST(TensorRtDriver, OneThatFailsToStartIsAnErrorAndNotARunOnTheCpu) {
  setenv("STAND_IN_INIT_RESULT", "803", 1);
  const bool has_driver = dlopen("libcuda.so.1", RTLD_NOW) != nullptr;
  if (!has_driver || ingot::cuda_device_count() > 0)
    GTEST_SKIP() << "only the stand-in can be made to fail";
  Workshop w;
  EXPECT_EQ(build_with_profile(w), nullptr);
  EXPECT_THAT(w.log.text, testing::HasSubstr("cannot start the NVIDIA driver"));
}

}  // namespace
}  // namespace trt_test
