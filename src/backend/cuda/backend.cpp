#include "backend/cuda/backend.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backend/cuda/kernel_graph.h"
#include "backend/cuda/stopwatch.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/cores.h"
#include "core/thread_pool.h"

namespace ingot::cuda {
namespace {

bool is_real(const View& view) { return computed_as(view.type) == DataType::float32; }

/// float64 is only copied and converted.
bool computes_in_float64(const Term& term) {
  return term.type == DataType::float64 && term.function > Function::saturate;
}

std::vector<const GpuKernel*> ours(const std::vector<const Kernel*>& kernels) {
  std::vector<const GpuKernel*> cast;
  for (const Kernel* kernel : kernels) cast.push_back(static_cast<const GpuKernel*>(kernel));
  return cast;
}

/// They last as long as the process, as memory grows with each new thread that calls the driver.
ThreadPool& loading_threads() {
  static auto* pool = new ThreadPool(std::min(usable_cores(), 8));
  return *pool;
}

std::vector<Tactic> list_tactics(Candidates candidates) {
  const Step& step = candidates.step();
  const auto* convolution = step.as<Convolution>();
  if (convolution && !is_depthwise(*convolution, step.inputs[0])) {
    stem::propose(candidates);
    wgmma::propose(candidates);
    gemm::propose(candidates);
    patch::propose(candidates);
    dense::propose(candidates);
    chain::propose(candidates);
    bottleneck::propose(candidates);
  } else if (convolution || step.as<Pooling>()) {
    window::propose(candidates);
    bottleneck::propose(candidates);
  } else if (step.as<MatrixProduct>()) {
    gemm::propose(candidates);
  } else if (step.as<Reduction>() || step.as<Normalization>()) {
    reduce::propose(candidates);
    reduce_spread::propose(candidates);
    gate::propose(candidates);
    chain::propose(candidates);
  } else if (step.as<Attention>()) {
    attention_wgmma::propose(candidates);
    attention::propose(candidates);
  } else if (step.as<ResizeImages>()) {
    resize_images::propose(candidates);
  } else if (step.as<TopK>()) {
    top_k::propose(candidates);
  } else if (step.as<Compact>()) {
    selection::propose_compact(candidates);
  } else if (step.as<Suppression>()) {
    selection::propose_suppression(candidates);
  } else if (step.as<Accumulation>()) {
    selection::propose_accumulation(candidates);
  } else if (step.as<Scatter>()) {
    selection::propose_scatter(candidates);
  } else if (step.as<Recurrence>()) {
    recurrence::propose(candidates);
  } else if (step.as<Map>()) {
    map::propose(candidates);
    reduce::propose(candidates);
    reduce_spread::propose(candidates);
  } else if (step.as<Resample>()) {
    map::propose(candidates);
    top_k::propose_after_resampling(candidates);
  } else {
    map::propose(candidates);
  }
  return candidates.take();
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::shared_ptr<Processor> processor, const Target& target, Settings settings)
      : processor_(std::move(processor)),
        resources_{static_cast<Gpu*>(processor_.get()),
                   target,
                   {static_cast<Gpu*>(processor_.get()), target, std::move(settings.kernels),
                    settings.use_cache}} {}

  const std::shared_ptr<Processor>& processor() const override { return processor_; }
  std::string identity() const override {
    return fmt::format("{} {} {}", processor_->name(), resources_.target.name(),
                       resources_.target.multiprocessors);
  }

  bool computes_in(const Arithmetic& arithmetic) const override {
    const std::optional<TensorCore> core = tensor_core(arithmetic, arithmetic.factor);
    return core ? resources_.target.capability >= core->least_capability : arithmetic == kFloat32;
  }

  int64_t channel_alignment(DataType type) const override { return size_of(type) == 1 ? 16 : 8; }

  bool convolution_input(const Convolution& convolution, const View& input) const override {
    if (is_stem(convolution, input)) return is_real(input);
    if (input.type != left_factor(convolution.arithmetic, input.type) || !input.is_channels_last())
      return false;
    // Both the copy engine and asynchronous copies fill with zeros.
    return is_depthwise(convolution, input) ||
           (has_aligned_pixels(input) && convolution.padding == 0);
  }

  bool accepts(const Step& step) const override {
    if (step.operands.size() > kMostOperands ||
        std::ranges::any_of(step.epilogue.terms, computes_in_float64))
      return false;
    if (const auto* lrn = step.as<LocalResponse>())
      return lrn->size <= 63 && std::isfinite(lrn->alpha + lrn->beta + lrn->bias);
    if (const auto* norm = step.as<Normalization>()) return std::isfinite(norm->epsilon);
    if (step.as<Attention>()) return attention::can_fuse(step, resources_.target);
    if (step.as<ResizeImages>()) return std::ranges::all_of(step.inputs, &View::is_dense);
    if (selects(step)) return has_selection_form(step);
    if (step.as<Recurrence>()) return has_recurrence_layout(step);
    // The matrix kernels count rows and depth in 32 bits.
    if (step.as<Convolution>() || step.as<MatrixProduct>())
      return step.output().size() /
                 step.output().shape[step.as<Convolution>() ? 1 : step.output().rank() - 1] <
             INT32_MAX / 2;
    return true;
  }

  bool prefers_wide_steps() const override { return true; }

  std::vector<Tactic> tactics(const StepList& step_list, size_t first) override {
    return list_tactics({resources_, step_list, first, Form::fixed});
  }
  std::vector<Tactic> general_tactics(const StepList& step_list, size_t first) override {
    return list_tactics({resources_, step_list, first, Form::general});
  }

  void compile(const std::vector<std::string>& sources, const ProgressCallback& progress) override {
    resources_.modules.prepare(sources, progress);
  }
  void store_compiled(const std::string& source,
                      std::map<std::string, std::string>& kernels) override {
    resources_.modules.store(source, kernels);
  }

  void for_each(size_t count, const std::function<void(size_t)>& work) override {
    std::vector<std::exception_ptr> failures(count);
    loading_threads().for_each(static_cast<int64_t>(count), [&](int64_t i) {
      try {
        work(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures)
      if (failure) std::rethrow_exception(failure);
  }

  bool runs_branches_together() const override { return true; }
  Replay record(std::vector<const Kernel*> kernels, Predecessors predecessors) override {
    return std::bind_front(
        &KernelGraph::run,
        std::make_shared<KernelGraph>(*resources_.gpu, ours(kernels), std::move(predecessors)));
  }
  Stopwatch stopwatch(const Kernel& kernel, const Addresses& addresses,
                      StreamHandle stream) override {
    return make_stopwatch(*resources_.gpu, static_cast<const GpuKernel&>(kernel), addresses,
                          stream);
  }
  bool tunes_in_place() const override { return true; }
  Stopwatch program_stopwatch(const std::vector<const Kernel*>& kernels, const Predecessors& waits,
                              const Addresses& addresses, StreamHandle stream) override {
    return make_stopwatch(*resources_.gpu, ours(kernels), waits, addresses, stream);
  }

 private:
  std::shared_ptr<Processor> processor_;
  KernelResources resources_;
};

Target forced(Target target, const std::string& architecture) {
  if (architecture.empty()) return target;
  if (architecture != "compute_75" && architecture != "compute_80")
    fail("INGOT_CUDA_ARCH is '{}'; expected compute_75 or compute_80", architecture);
  const int capability = architecture == "compute_75" ? 75 : 80;
  if (capability > target.capability)
    fail("INGOT_CUDA_ARCH is {}, but the GPU is only {}", architecture, target.name());
  // The least shared memory of the cards that run such code.
  return {.capability = capability,
          .multiprocessors = target.multiprocessors,
          .shared_bytes = std::min(target.shared_bytes, (capability == 75 ? 64 : 99) * 1024),
          .actual_capability = target.capability};
}

}  // namespace

std::unique_ptr<Backend> create_backend(const std::shared_ptr<Processor>& processor,
                                        Settings settings) {
  if (const char* chosen = std::getenv("INGOT_CUDA_ARCH"); chosen && settings.architecture.empty())
    settings.architecture = chosen;
  const Target target = forced(static_cast<const Gpu&>(*processor).target(), settings.architecture);
  return std::make_unique<CudaBackend>(processor, target, std::move(settings));
}

std::unique_ptr<Backend> create_backend(const Target& target) {
  return std::make_unique<CudaBackend>(nullptr, target, Settings{});
}

}  // namespace ingot::cuda
