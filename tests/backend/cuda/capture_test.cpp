#include "backend/cuda/backend.h"
#include "backend/cuda/gpu.h"
#include "engine/engine_state.h"
#include "support/gpu.h"
#include "support/graph_builder.h"

namespace ingot::cuda {
namespace {

TEST(CudaCapture, ACallerCanCaptureEvenTheFirstRunIntoItsOwnGraph) {
  SKIP_WITHOUT_GPU();
  test::GraphBuilder g;
  const Graph graph =
      g.finish({g.add("Softmax", {g.conv(g.conv(g.input({1, 3, 12, 12}), {16, 3, 3, 3}), {8, 16, 3, 3})})});
  const Engine engine =
      Engine::State::build(graph, {.device = {Device::Kind::cuda}, .tune = false, .use_cache = false});
  const Buffer in(engine.device(), MemoryKind::mapped, engine.inputs()[0].bytes),
      out(engine.device(), MemoryKind::mapped, engine.outputs()[0].bytes);
  const Stream stream(engine.device());
  Context context = engine.create_context();
  context.bind("x", in.data());
  context.bind("Softmax", out.data());

  const auto current = open_processor(0)->make_current();
  Result (*begin_capture)(Handle, int mode) = driver().library.require("cuStreamBeginCapture_v2");
  Result (*end_capture)(Handle, Handle* graph) = driver().library.require("cuStreamEndCapture");
  Handle captured = nullptr, instance = nullptr;
  check(begin_capture(stream.handle(), 0), "begin a capture");
  context.enqueue(stream.handle());
  check(end_capture(stream.handle(), &captured), "end a capture");
  check(driver().instantiate_graph(&instance, captured, 0), "instantiate a graph");

  for (const unsigned seed : {1, 2}) {
    const Tensor input = test::random_tensor(engine.inputs()[0].shape, seed);
    stream.copy(in.data(), input.data(), input.bytes());
    check(driver().launch_graph(instance, stream.handle()), "launch a graph");
    stream.synchronize();
    const Tensor output(DataType::float32, engine.outputs()[0].shape, out.data());
    EXPECT_LT(test::relative_error(output, evaluate(graph, {{"x", input}})[0]), 2e-3);
  }
  driver().destroy_instance(instance);
  driver().destroy_graph(captured);
}

}  // namespace
}  // namespace ingot::cuda
