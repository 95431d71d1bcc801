#pragma once

#include <vector>

#include "backend/cuda/launch.h"

namespace ingot::cuda {

/// Kernels that replay as one CUDA graph. The graph is built on the first run; new addresses patch
/// just the nodes that use them.
class KernelGraph {
 public:
  KernelGraph(const Gpu& gpu, std::vector<const GpuKernel*> kernels, Predecessors predecessors);
  /// Waits for its last run, so that the kernels and their memory may go after it.
  ~KernelGraph();
  KernelGraph(const KernelGraph&) = delete;
  KernelGraph& operator=(const KernelGraph&) = delete;

  /// Into a stream that is being captured, it launches the kernels one by one.
  void run(const Addresses& addresses, StreamHandle stream);

 private:
  void build(const Addresses& addresses);
  void patch(const Addresses& addresses);

  const Gpu& gpu_;
  std::vector<const GpuKernel*> kernels_;
  Predecessors predecessors_;
  std::shared_ptr<void> graph_;
  std::shared_ptr<void> instance_;
  /// An event. The driver runs the launches of one graph in order, whatever their streams.
  std::shared_ptr<void> last_run_;
  /// For each kernel, a node for each of its launches.
  std::vector<std::vector<Handle>> nodes_;
  Addresses addresses_;
};

}  // namespace ingot::cuda
