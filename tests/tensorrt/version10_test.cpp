// What the headers for version 10 have otherwise. tests/tensorrt/module has the rest.
#include <NvUtils.h>

#include <sstream>

#include "fixture.h"

namespace trt_test {
namespace {

static_assert(std::is_same_v<Dims, Dims64> && std::is_same_v<decltype(Dims::d), int64_t[8]>);
static_assert(NV_TENSORRT_VERSION >= NV_TENSORRT_VERSION_INT(10, 3, 0));
static_assert(EnumMax<DataType>() == 12 && static_cast<int>(BuilderFlag::kTF32) == 6);

TEST(TensorRt10, EveryNetworkHasAnExplicitBatchAndSizesOf64Bits) {
  Workshop w(false);
  ITensor& x = w.input(Dims2(-1, int64_t{1} << 33));
  EXPECT_FALSE(w.network->hasImplicitBatchDimension());
  EXPECT_EQ(&w.network->getBuilder(), w.builder.get());
  EXPECT_EQ(w.network->addIdentity(x)->getOutput(0)->getDimensions().d[1], int64_t{1} << 33);
}

TEST(TensorRt10, APlanGoesThroughStreams) {
  struct Pipe : IStreamWriter, IStreamReaderV2 {
    int64_t write(const void* data, int64_t bytes) override {
      return buffer.sputn(static_cast<const char*>(data), bytes);
    }
    int64_t read(void* to, int64_t bytes, cudaStream_t) override {
      return buffer.sgetn(static_cast<char*>(to), bytes);
    }
    bool seek(int64_t, SeekPosition) override { return false; }
    std::stringbuf buffer;
  } pipe;
  Workshop w;
  w.network->markOutput(
      *w.network->addUnary(w.input(Dims{1, {2}}), UnaryOperation::kNEG)->getOutput(0));
  ASSERT_TRUE(w.builder->buildSerializedNetworkToStream(*w.network, *w.config, pipe));
  const std::unique_ptr<IRuntime> runtime(createInferRuntime(w.log));
  EXPECT_EQ(w.run(std::unique_ptr<ICudaEngine>(runtime->deserializeCudaEngine(pipe)), {1, 2}, 2),
            (Floats{-1, -2}));
}

TEST(TensorRt10, MatricesAreTransposedInPlace) {
  Floats values{1, 2, 3, 4, 5, 6};
  EXPECT_TRUE(utils::transposeSubBuffers(values.data(), DataType::kFLOAT, 1, 2, 3));
  EXPECT_EQ(values, (Floats{1, 4, 2, 5, 3, 6}));
}

TEST(TensorRt10, AProgramForAnotherVersionIsRefused) {
  Workshop w;
  EXPECT_EQ(createInferRuntime_INTERNAL(&w.log, 8601), nullptr);
  EXPECT_LOGGED(w, "headers of version 8601");
  EXPECT_NE(std::unique_ptr<IRuntime>(
                static_cast<IRuntime*>(createInferRuntime_INTERNAL(&w.log, NV_TENSORRT_VERSION))),
            nullptr);
  EXPECT_EQ(::getLogger(), &w.log);
}

}  // namespace
}  // namespace trt_test
