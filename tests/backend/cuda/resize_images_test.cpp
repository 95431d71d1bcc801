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
#define __fmul_rn(a, b) ((a) * (b))
#define __dmul_rn(a, b) ((a) * (b))
using Count = unsigned;
struct {
  unsigned x;
} blockIdx, threadIdx;

void await_earlier_kernels() {}

constexpr int kThreads = 32, kHeight = 11, kWidth = 14, kAntialias = 1;
struct Epilogue {
  static void finish(const StepArguments& step, Count row, int, int count,
                     const unsigned char* values) {
    std::copy_n(values, count, static_cast<unsigned char*>(step.output) + 3 * row);
  }
};
#include "backend/cuda/kernels/resize_images.cuh"
// NOLINTEND

using Kernel = ResizeImages<ResizeImagesConfig{kThreads, kHeight, kWidth, kAntialias}, Epilogue>;

TEST(ResizeImagesKernel, RoundsAsTheReferenceDoes) {
  std::mt19937 generator;
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(generator() % (most + 1)); };
  std::vector<uint8_t> bytes(20'000);
  for (uint8_t& byte : bytes) byte = up_to(255);
  // Some of these do not fit, and so give zeros.
  test::Ints layouts;
  for (int i = 0; i < 100; ++i)
    layouts.insert(layouts.end(), {up_to(999), up_to(90), up_to(90), kHeight + up_to(9),
                                   kWidth + up_to(9), up_to(2), up_to(2)});
  const std::vector inputs{make_vector(bytes), make_vector(layouts).reshaped({100, 7})};
  const Attributes sizes{
      {"height", int64_t{kHeight}}, {"width", int64_t{kWidth}}, {"antialias", int64_t{kAntialias}}};
  const Tensor expected =
      evaluate(Node{{"ResizeImages", "", {"pixels", "layouts"}, {"y"}, sizes}}, inputs).front();

  std::vector<uint8_t> got(expected.size(), 1);
  const StepArguments step{
      .count = expected.size() / 3, .output = got.data(), .inputs = {bytes.data(), layouts.data()}};
  for (blockIdx.x = 0; blockIdx.x <= step.count / kThreads; ++blockIdx.x)
    for (threadIdx.x = 0; threadIdx.x < kThreads; ++threadIdx.x)
      Kernel::run(step, std::ssize(bytes));
  EXPECT_EQ(got, to_vector<uint8_t>(expected));
  EXPECT_LT(std::ranges::count(got, 0), got.size() / 2);
}

}  // namespace
}  // namespace ingot::cuda
