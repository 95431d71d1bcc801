// A precision that the user names reaches the GPU's kernels.
#include "backend/cuda/backend.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/small_model.h"

namespace ingot::test {
namespace {

TEST(DriverPrecisions, EachBuildsAndStoresItsOwnType) {
  SKIP_WITHOUT_GPU();
  if (static_cast<cuda::Gpu&>(*cuda::open_processor(0)).target().capability < 80)
    GTEST_SKIP() << "the GPU lacks some";
  for (const auto& [precision, stored] : {std::pair{Precision::fp16, DataType::float16},
                                          {Precision::bf16, DataType::bfloat16},
                                          {Precision::tf32, DataType::float32},
                                          {Precision::fp32, DataType::float32}}) {
    Options options = on_gpu();
    options.precision = precision;
    const Engine engine = Engine::State::build(small_graph(), options);
    EXPECT_EQ(engine.precision(), precision);
    EXPECT_EQ(engine.create_context().steps().front().output.type, stored) << to_string(precision);
  }
}

}  // namespace
}  // namespace ingot::test
