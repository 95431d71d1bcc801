#include "backend/cuda/stopwatch.h"

#include <algorithm>

#include "backend/cuda/kernel_graph.h"

namespace ingot::cuda {
namespace {

class Timer {
 public:
  Timer(Gpu& gpu, Addresses addresses, StreamHandle stream)
      : gpu_(&gpu),
        addresses_(std::move(addresses)),
        stream_(stream),
        start_(gpu.create_event(0)),
        end_(gpu.create_event(0)) {}

  /// The milliseconds of a run. One more keeps the GPU busy while they are queued, so the host's
  /// delays stay out.
  double time(KernelGraph& graph, size_t runs = 1) const {
    const Gpu::Scope scope(*gpu_);
    graph.run(addresses_, stream_);
    check(driver().record_event(start_.get(), stream_), "record an event");
    for (size_t i = 0; i < runs; ++i) graph.run(addresses_, stream_);
    check(driver().record_event(end_.get(), stream_), "record an event");
    gpu_->synchronize(stream_);
    float ms = 0;
    check(driver().elapsed_ms(&ms, start_.get(), end_.get()), "read a timer");
    return ms / static_cast<double>(runs);
  }

  /// How many runs of the graph fill a window, within limits.
  size_t runs_in(double window_ms, KernelGraph& graph, size_t least) const {
    return std::clamp<size_t>(static_cast<size_t>(window_ms / std::max(time(graph), 1e-3)), least,
                              24);
  }

 private:
  Gpu* gpu_;
  Addresses addresses_;
  StreamHandle stream_;
  std::shared_ptr<void> start_;
  std::shared_ptr<void> end_;
};

}  // namespace

Stopwatch make_stopwatch(Gpu& gpu, const GpuKernel& kernel, const Addresses& addresses,
                         StreamHandle stream) {
  // In a chain of copies of itself a kernel overlaps its neighbours as it will in the network.
  const Timer timer(gpu, addresses, stream);
  KernelGraph alone(gpu, {&kernel}, Predecessors(1));
  const size_t copies = timer.runs_in(0.2, alone, 2);
  Predecessors in_line(1);
  while (in_line.size() < copies) in_line.push_back({in_line.size() - 1});
  const auto chain = std::make_shared<KernelGraph>(gpu, std::vector(copies, &kernel), in_line);
  return [=] { return timer.time(*chain) / static_cast<double>(copies); };
}

Stopwatch make_stopwatch(Gpu& gpu, std::vector<const GpuKernel*> kernels,
                         const Predecessors& predecessors, const Addresses& addresses,
                         StreamHandle stream) {
  const Timer timer(gpu, addresses, stream);
  const auto graph = std::make_shared<KernelGraph>(gpu, std::move(kernels), predecessors);
  return [=, runs = timer.runs_in(1, *graph, 1)] { return timer.time(*graph, runs); };
}

}  // namespace ingot::cuda
