#include "accuracy/graph_runner.h"

#include <algorithm>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "core/exhaustion.h"
#include "ops/custom.h"
#include "runtime/execution.h"

namespace ingot {
namespace {

struct ReadyGraph {
  ReadyGraph(Graph graph, std::unique_ptr<Backend> backend, Executable::Settings settings)
      : executable(std::move(graph), std::move(backend), std::move(settings)),
        execution(executable, std::vector<Shape>(executable.graph().inputs.size())) {}

  Executable executable;
  Execution execution;
};

}  // namespace

quantize::Runner untuned_runner(Graph graph, const LayerArithmetics& arithmetics,
                                const std::shared_ptr<Processor>& processor, int threads) {
  std::unique_ptr<Backend> backend = processor->is_cpu()
                                         ? cpu::create_backend(threads)
                                         : cuda::create_backend(processor, {.use_cache = false});
  Executable::Settings settings{arithmetics, Options().workspace_limit};
  const auto ready =
      std::make_shared<ReadyGraph>(std::move(graph), std::move(backend), std::move(settings));
  return [ready](const Tensors& inputs) {
    return reporting_exhaustion([&] { return ready->execution.run(inputs); });
  };
}

quantize::Runner exact_runner(Graph graph, const std::shared_ptr<Processor>& target, int threads) {
  const bool needs_target = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return is_custom_layer(node) && !create_custom_layer(node)->runs_on(Device::Kind::cpu);
  });
  const std::shared_ptr<Processor> processor = needs_target ? target : cpu::open_processor();
  return untuned_runner(std::move(graph), {kFloat32}, processor, threads);
}

}  // namespace ingot
