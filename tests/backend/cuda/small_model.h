#pragma once

#include <cstring>

#include "engine/engine_state.h"
#include "support/caller_graph.h"
#include "support/gpu.h"
#include "support/graph_builder.h"

// For the tests of how Ingot uses the driver. They run on a GPU, and on the stand-in for one.
namespace ingot::test {

inline Options on_gpu(bool tune = false) {
  return {.device = {Device::Kind::cuda}, .tune = tune, .use_cache = false};
}

/// Two convolutions and a softmax, from "x" to "Softmax". The batch and the width are free.
inline Graph small_graph() {
  GraphBuilder g;
  const std::string features = g.conv(g.input({kFree, 3, 12, kFree}), {16, 3, 3, 3});
  Graph graph = g.finish({g.add("Softmax", {g.conv(features, {8, 16, 3, 3})})});
  graph.inputs[0].default_shape = {1, 3, 12, 12};
  return graph;
}

inline void expect_near(const Tensor& got, const Tensor& expected) {
  if (is_stand_in_driver())
    EXPECT_EQ(got.shape(), expected.shape());
  else
    EXPECT_LT(relative_error(got, expected), 2e-3);
}

/// Runs an engine of a graph with the one input "x".
inline void expect_right(const Engine& engine, const Graph& graph) {
  const Tensors inputs{{"x", random_tensor(engine.inputs()[0].default_shape, 1)}};
  expect_near(engine.create_context().run(inputs).at(graph.outputs[0]), evaluate(graph, inputs)[0]);
}

/// Mapped memory for a run of `small_graph`, bound to a context.
class BoundRun {
 public:
  BoundRun(Context& context, const Shape& shape)
      : shape_(shape),
        input_(buffer_for(shape)),
        output_(buffer_for({shape[0], 8, shape[2], shape[3]})) {
    context.bind("x", input_.data(), shape);
    context.bind("Softmax", output_.data());
  }

  /// `run` must have finished when it returns.
  void expect_right_after(const std::function<void()>& run) {
    const Tensor input = random_tensor(shape_, ++seed_);
    std::memcpy(input_.data(), input.data(), input.bytes());
    run();
    const Tensor expected = evaluate(small_graph(), {{"x", input}})[0];
    expect_near(Tensor(DataType::float32, expected.shape(), output_.data()), expected);
  }

 private:
  static Buffer buffer_for(const Shape& shape) {
    return {{Device::Kind::cuda}, MemoryKind::mapped, element_count(shape) * sizeof(float)};
  }

  Shape shape_;
  Buffer input_;
  Buffer output_;
  unsigned seed_ = 0;
};

}  // namespace ingot::test
