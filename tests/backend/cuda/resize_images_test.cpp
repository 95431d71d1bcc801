// Runs the kernel's source on the host, a thread at a time, so it needs no GPU. tests/vision runs
// it on one.
#include <gtest/gtest.h>

#include "backend/cuda/kernels/arguments.cuh"
#include "ops/evaluate.h"
#include "support/graph_builder.h"

namespace ingot::cuda {
namespace {

// NOLINTBEGIN: these stand in for CUDA's names
#define UNROLLED_FOR for
#define __dmul_rn(a, b) ((a) * (b))
using Count = unsigned;
struct {
  unsigned x;
} blockIdx, threadIdx;

void await_earlier_kernels() {}

constexpr int kThreads = 32, kHeight = 11, kWidth = 14;
struct Epilogue {
  static void finish(const StepArguments& step, Count row, int, int count,
                     const unsigned char* values) {
    std::copy_n(values, count, static_cast<unsigned char*>(step.output) + 3 * row);
  }
};
#include "backend/cuda/kernels/resize_images.cuh"
// NOLINTEND

class ResizeImagesKernel : public testing::Test {
 protected:
  static constexpr int kImages = 100;

  int64_t up_to(int64_t most) { return static_cast<int64_t>(generator_() % (most + 1)); }

  template <bool kAntialias, bool kHasSampling>
  void expect_the_references_pixels(test::Ints layouts) {
    constexpr ResizeImagesConfig kConfig{kThreads, kHeight, kWidth, kAntialias, kHasSampling};
    std::vector<uint8_t> bytes(20'000);
    for (uint8_t& byte : bytes) byte = up_to(255);
    const Shape rows{kImages, std::ssize(layouts) / kImages};
    const std::vector inputs{make_vector(bytes), make_vector(layouts).reshaped(rows)};
    const Attributes sizes{{"height", int64_t{kHeight}},
                           {"width", int64_t{kWidth}},
                           {"antialias", int64_t{kAntialias}}};
    const Tensor expected =
        evaluate(Node{{"ResizeImages", "", {"pixels", "layouts"}, {"y"}, sizes}}, inputs).front();

    std::vector<uint8_t> got(expected.size(), 1);
    const StepArguments step{.count = expected.size() / 3,
                             .output = got.data(),
                             .inputs = {bytes.data(), layouts.data()}};
    for (blockIdx.x = 0; blockIdx.x <= step.count / kThreads; ++blockIdx.x)
      for (threadIdx.x = 0; threadIdx.x < kThreads; ++threadIdx.x)
        ResizeImages<kConfig, Epilogue>::run(step, std::ssize(bytes));
    EXPECT_EQ(got, to_vector<uint8_t>(expected));
    EXPECT_LT(std::ranges::count(got, 0), got.size() / 2);
  }

 private:
  std::mt19937 generator_;
};

TEST_F(ResizeImagesKernel, RoundsAsTheReferenceDoes) {
  // Some of these do not fit, and so give zeros.
  test::Ints layouts;
  for (int i = 0; i < kImages; ++i)
    layouts.insert(layouts.end(), {up_to(999), up_to(90), up_to(90), kHeight + up_to(9),
                                   kWidth + up_to(9), up_to(2), up_to(2)});
  expect_the_references_pixels<false, false>(layouts);
  expect_the_references_pixels<true, false>(layouts);
}

TEST_F(ResizeImagesKernel, SamplesAndFillsAsTheReferenceDoes) {
  test::Ints layouts;
  for (int i = 0; i < kImages; ++i) {
    layouts.insert(layouts.end(), {up_to(999), up_to(90), up_to(90), up_to(20), up_to(20),
                                   up_to(6) - 4, up_to(6) - 4, up_to(255)});
    for (int plane = 0; plane < 3; ++plane)
      layouts.insert(layouts.end(), {up_to(5000), up_to(250), up_to(4), up_to(1)});
    for (int entry = 0; entry < 12; ++entry) layouts.push_back(up_to(80'000) - 20'000);
  }
  expect_the_references_pixels<false, true>(layouts);
  expect_the_references_pixels<true, true>(layouts);
}

}  // namespace
}  // namespace ingot::cuda
