// Ingot in programs that make, destroy and reset CUDA contexts.
#include <future>

#include "backend/cuda/small_model.h"
#include "support/errors.h"

namespace ingot::test {
namespace {

class DriverContexts : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }

  /// As `pycuda.autoinit` does. It is then current.
  static void* create_own_context() {
    void* context = nullptr;
    call_driver("cuCtxCreate_v2", &context, 0u, 0);
    return context;
  }
};

TEST_F(DriverContexts, AnEngineRunsInTheCallersOwnContext) {
  void* const own = create_own_context();
  void* stream = nullptr;
  call_driver("cuStreamCreate", &stream, 0u);
  const Engine engine = Engine::State::build(small_graph(), on_gpu());
  Context context = engine.create_context();
  const Tensor input = random_tensor({1, 3, 12, 12}, 1);
  const Tensor output(DataType::float32, context.shape("Softmax"));
  void* from = nullptr;
  void* to = nullptr;
  call_driver("cuMemAlloc_v2", &from, input.bytes());
  call_driver("cuMemAlloc_v2", &to, output.bytes());
  context.bind("x", from);
  context.bind("Softmax", to);

  call_driver("cuMemcpyAsync", from, input.data(), input.bytes(), stream);
  context.enqueue(stream);
  call_driver("cuMemcpyAsync", output.data(), to, output.bytes(), stream);
  context.synchronize(stream);
  expect_near(output, evaluate(small_graph(), {{"x", input}})[0]);

  const Stream workers =
      std::async(std::launch::async, [&] { return Stream(engine.device()); }).get();
  void* owner = nullptr;
  call_driver("cuStreamGetCtx", workers.handle(), &owner);
  EXPECT_EQ(owner, own);

  // The engine may outlive that context, as it does when Python exits.
  call_driver("cuCtxDestroy_v2", own);
  EXPECT_ERROR(context.run({{"x", input}}), "has been destroyed or reset");
  expect_right(Engine::State::build(small_graph(), on_gpu()), small_graph());
}

TEST_F(DriverContexts, AStreamOfAnotherContextGivesTheRightAnswerOrIsNamed) {
  use_primary_context();
  Context context = Engine::State::build(small_graph(), on_gpu()).create_context();
  BoundRun bound(context, {1, 3, 12, 12});
  void* const own = create_own_context();
  void* stream = nullptr;
  call_driver("cuStreamCreate", &stream, 0u);
  try {
    bound.expect_right_after([&] {
      context.enqueue(stream);
      context.synchronize(stream);
    });
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("the stream belongs to another CUDA context"));
  }
  call_driver("cuCtxDestroy_v2", own);
}

TEST_F(DriverContexts, AfterAResetTheGpuIsOpenedAgain) {
  use_primary_context();
  std::optional<Engine> before = Engine::State::build(small_graph(), on_gpu());
  std::optional<Context> stale = before->create_context();
  const Tensors inputs{{"x", random_tensor({1, 3, 12, 12}, 1)}};
  stale->run(inputs);
  call_driver("cuDevicePrimaryCtxReset_v2", 0);

  const Engine after = Engine::State::build(small_graph(), on_gpu());
  expect_right(after, small_graph());
  EXPECT_ERROR(stale->run(inputs), "has been destroyed or reset");
  // The new engine may have got the old one's addresses, which must not be freed under it.
  stale.reset();
  before.reset();
  expect_right(after, small_graph());
}

}  // namespace
}  // namespace ingot::test
