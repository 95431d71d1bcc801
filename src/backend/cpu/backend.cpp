#include "backend/cpu/backend.h"

#include <chrono>
#include <cstdlib>

#include "backend/cpu/kernels/image.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/selection.h"
#include "core/cores.h"

namespace ingot::cpu {
namespace {

class CpuBackend : public Backend {
 public:
  CpuBackend(const Routines& routines, int threads)
      : machine_(std::make_shared<Machine>(routines, threads)) {}

  const std::shared_ptr<Processor>& processor() const override { return processor_; }
  std::string identity() const override {
    return fmt::format("{}, {}, {} threads", processor_->name(), machine_->routines.name,
                       machine_->pool.size());
  }

  bool computes_in(const Arithmetic& arithmetic) const override {
    return arithmetic == kFloat32 ||
           (arithmetic == kBrainFloat16Factors && machine_->routines.brain_floats) ||
           (arithmetic == kFloat16Factors && machine_->routines.halves);
  }
  /// Integer products read four channels at a time.
  int64_t channel_alignment(DataType type) const override { return is_byte(type) ? 4 : 1; }
  bool convolution_input(const Convolution& convolution, const View& input) const override {
    return is_convolution_input(machine_->routines, convolution, input);
  }

  bool accepts(const Step& step) const override {
    if (selects(step)) return has_selection_form(step);
    if (step.as<Recurrence>()) return accepts_recurrence(step);
    if (step.as<Opaque>() || step.as<ResizeImages>() || !Epilogue::accepts(step)) return false;
    if (step.as<Convolution>()) return accepts_convolution(machine_->routines, step);
    if (step.as<MatrixProduct>()) return step.inputs[0].type == DataType::float32;
    if (step.as<Pooling>()) return has_contiguous_channels(step.inputs[0]);
    if (step.as<LocalResponse>()) return accepts_local_response(step);
    if (step.as<Resample>()) return accepts_resample(step);
    if (step.as<Attention>()) return accepts_attention(step);
    return true;
  }

  std::vector<Tactic> tactics(const StepList& step_list, size_t first) override {
    const Step& step = step_list.steps[first];
    if (step.as<Convolution>())
      return with_bottlenecks(convolution_tactics(machine_, step), machine_, step_list, first);
    if (step.as<MatrixProduct>()) return {matrix_product_tactic(machine_, step)};
    if (step.as<Pooling>()) return {pooling_tactic(machine_, step)};
    if (step.as<LocalResponse>()) return {local_response_tactic(machine_, step)};
    if (step.as<Reduction>()) return {reduction_tactic(machine_, step)};
    if (step.as<Normalization>()) return {normalization_tactic(machine_, step)};
    if (step.as<Resample>()) return {resample_tactic(machine_, step)};
    if (step.as<Gather>()) return {gather_tactic(machine_, step)};
    if (step.as<Attention>()) return {attention_tactic(machine_, step)};
    if (step.as<TopK>()) return {top_k_tactic(machine_, step)};
    if (step.as<Compact>()) return {compact_tactic(machine_, step)};
    if (step.as<Suppression>()) return {suppression_tactic(machine_, step)};
    if (step.as<Accumulation>()) return {accumulation_tactic(machine_, step)};
    if (step.as<Scatter>()) return {scatter_tactic(machine_, step)};
    if (samples(step)) return {sampling_tactic(machine_, step)};
    if (step.as<Recurrence>()) return recurrence_tactics(machine_, step);
    return with_bottlenecks({map_tactic(machine_, step)}, machine_, step_list, first);
  }

  Replay record(std::vector<const Kernel*> kernels, Predecessors) override {
    return [kernels = std::move(kernels)](const Addresses& addresses, StreamHandle stream) {
      for (const Kernel* kernel : kernels) kernel->launch(addresses, stream);
    };
  }

  Stopwatch stopwatch(const Kernel& kernel, const Addresses& addresses, StreamHandle) override {
    return [&kernel, addresses] {
      const auto start = std::chrono::steady_clock::now();
      kernel.launch(addresses, nullptr);
      return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
          .count();
    };
  }

 private:
  std::shared_ptr<Processor> processor_ = open_processor();
  SharedMachine machine_;
};

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Routines* routines : supported_routines()) names.emplace_back(routines->name);
  return names;
}

std::unique_ptr<Backend> create_backend(int threads, std::string instruction_set) {
  const char* named = std::getenv("INGOT_CPU_ISA");
  if (named && instruction_set.empty()) instruction_set = named;
  for (const Routines* routines : supported_routines())
    if (instruction_set.empty() || instruction_set == routines->name)
      return std::make_unique<CpuBackend>(*routines, threads == 0 ? usable_cores() : threads);
  fail("INGOT_CPU_ISA is '{}', but this processor has kernels only for {}", instruction_set,
       quoted_list(instruction_sets()));
}

}  // namespace ingot::cpu
