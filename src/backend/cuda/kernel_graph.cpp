#include "backend/cuda/kernel_graph.h"

#include <algorithm>

namespace ingot::cuda {

void KernelGraph::build(const Addresses& addresses) {
  Handle graph = nullptr, instance = nullptr;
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
      check(driver().add_kernel_node(&node, graph, before.data(), starts_early ? 0 : before.size(), &parameters),
            "add a kernel to a graph");
      const EdgeData edge{.from_port = EdgeData::kProgrammatic, .type = EdgeData::kProgrammatic};
      for (size_t j = 0; starts_early && j < before.size(); ++j)
        check(driver().add_edges(graph, &before[j], &node, &edge, 1), "link two kernels of a graph");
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
      check(driver().update_kernel_node(instance_.get(), *node++, &parameters), "give a graph new addresses");
    }
  }
}

void KernelGraph::run(const Addresses& addresses, StreamHandle stream) {
  const Gpu::Scope scope(gpu_);
  int is_capturing = 0;
  check(driver().is_capturing(stream, &is_capturing), "use the stream");
  if (is_capturing) {
    for (size_t i = 0; i < kernels_.size(); ++i) kernels_[i]->launch(addresses, stream, i > 0);
    return;
  }
  if (!instance_ || addresses.storage != addresses_.storage || addresses.workspace != addresses_.workspace) {
    try {
      instance_ ? patch(addresses) : build(addresses);
    } catch (const Error&) {
      instance_ = nullptr;  // it may be half patched
      throw;
    }
    addresses_ = addresses;
  }
  check(driver().launch_graph(instance_.get(), stream), "launch a graph");
}

std::function<double()> make_stopwatch(Gpu& gpu, const GpuKernel& kernel, const Addresses& addresses) {
  const Gpu::Scope scope(gpu);
  auto create_event = [&] {
    Handle event = nullptr;
    check(driver().create_event(&event, 0), "create an event");
    return gpu.own(event, driver().destroy_event);
  };
  // The first run keeps the GPU busy while the second is queued, so the host's delays stay out of the time.
  auto time = [&gpu, addresses, stream = gpu.create_stream(), start = create_event(),
               end = create_event()](KernelGraph& graph) {
    const Gpu::Scope inner(gpu);
    graph.run(addresses, stream.get());
    check(driver().record_event(start.get(), stream.get()), "record an event");
    graph.run(addresses, stream.get());
    check(driver().record_event(end.get(), stream.get()), "record an event");
    gpu.synchronize(stream.get());
    float ms = 0;
    check(driver().elapsed_ms(&ms, start.get(), end.get()), "read a timer");
    return static_cast<double>(ms);
  };

  // In a chain of copies of itself a kernel overlaps its neighbours as it will in the network.
  constexpr double kWindowMs = 0.2;
  KernelGraph alone(gpu, {&kernel}, Predecessors(1));
  const size_t copies = std::clamp<size_t>(static_cast<size_t>(kWindowMs / std::max(time(alone), 1e-3)), 2, 24);
  Predecessors in_line(1);
  while (in_line.size() < copies) in_line.push_back({in_line.size() - 1});
  const auto chain = std::make_shared<KernelGraph>(gpu, std::vector(copies, &kernel), in_line);
  return [=] { return time(*chain) / static_cast<double>(copies); };
}

}  // namespace ingot::cuda
