#include "backend/cuda/kernel_graph.h"

#include <algorithm>

namespace ingot::cuda {

KernelGraph::KernelGraph(const Gpu& gpu, std::vector<const GpuKernel*> kernels,
                         Predecessors predecessors)
    : gpu_(gpu),
      kernels_(std::move(kernels)),
      predecessors_(std::move(predecessors)),
      last_run_(gpu.create_event(kEventWithoutTiming)) {}

KernelGraph::~KernelGraph() {
  if (gpu_.is_gone()) return;
  const Gpu::Scope scope(gpu_);
  driver().synchronize_event(last_run_.get());
}

void KernelGraph::build(const Addresses& addresses) {
  Handle graph = nullptr;
  Handle instance = nullptr;
  check(driver().create_graph(&graph, 0), "create a graph");
  graph_ = gpu_.own(graph, driver().destroy_graph);
  nodes_.assign(kernels_.size(), {});
  for (size_t i = 0; i < kernels_.size(); ++i) {
    std::vector<Handle> before;
    for (const size_t other : predecessors_[i]) before.push_back(nodes_[other].back());
    const bool starts_early = kernels_[i]->overlaps() && driver().add_edges;
    for (Launch& launch : kernels_[i]->launches(addresses)) {
      std::vector<void*> arguments = launch.argument_addresses();
      const KernelNode parameters{launch.function, launch.shape, arguments.data()};
      Handle& node = nodes_[i].emplace_back();
      check(driver().add_kernel_node(&node, graph, before.data(), starts_early ? 0 : before.size(),
                                     &parameters),
            "add a kernel to a graph");
      const EdgeData edge{.from_port = EdgeData::kProgrammatic, .type = EdgeData::kProgrammatic};
      for (size_t j = 0; starts_early && j < before.size(); ++j)
        check(driver().add_edges(graph, &before[j], &node, &edge, 1),
              "link two kernels of a graph");
      before = {node};
    }
  }
  check(driver().instantiate_graph(&instance, graph, 0), "instantiate a graph");
  instance_ = gpu_.own(instance, driver().destroy_instance);
}

void KernelGraph::patch(const Addresses& addresses) {
  for (size_t i = 0; i < kernels_.size(); ++i) {
    if (!kernels_[i]->is_moved(addresses_, addresses)) continue;
    auto node = nodes_[i].begin();
    for (Launch& launch : kernels_[i]->launches(addresses)) {
      std::vector<void*> arguments = launch.argument_addresses();
      const KernelNode parameters{launch.function, launch.shape, arguments.data()};
      check(driver().update_kernel_node(instance_.get(), *node++, &parameters),
            "give a graph new addresses");
    }
  }
}

void KernelGraph::run(const Addresses& addresses, StreamHandle stream) {
  const Gpu::Scope scope(gpu_);
  if (gpu_.is_capturing(stream)) {
    for (size_t i = 0; i < kernels_.size(); ++i) kernels_[i]->launch(addresses, stream, i > 0);
    return;
  }
  if (!instance_ || addresses.storage != addresses_.storage ||
      addresses.workspace != addresses_.workspace) {
    try {
      instance_ ? patch(addresses) : build(addresses);
    } catch (const Error&) {
      instance_ = nullptr;  // it may be half patched
      throw;
    }
    addresses_ = addresses;
  }
  gpu_.check_queued(driver().launch_graph(instance_.get(), stream), "launch a graph", stream);
  gpu_.check_queued(driver().record_event(last_run_.get(), stream), "launch a graph", stream);
}

}  // namespace ingot::cuda
