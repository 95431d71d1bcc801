// The tactics for top_k.cuh and compact.cuh. No size is compiled into either, so their fixed
// form is the general one too.
#include "backend/cuda/kernels/selection_arguments.cuh"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

Candidate top_k_candidate(const Step& step) {
  constexpr int kThreads = 256;
  const TopK top_k = *step.as<TopK>();
  const View input = step.inputs[0];
  const auto source = [=] {
    SourceWriter writer("top_k.cuh", Form::fixed, {});
    const std::string settings =
        config("TopKConfig", {{"threads", kThreads}, {"largest", top_k.largest}});
    return writer.finish(
        {instance("TopK", {settings, device_type(input.type)}), {"TopKArguments"}});
  };
  const auto prepare = [=](const Module& module) -> Launches {
    const Launch launch = launch_of(module, ceil_div(input.size(), kThreads / 32), kThreads);
    return [=](const Addresses& at) {
      const TopKArguments extra{.positions = at.of<long long>(step.outputs[1]),
                                .slabs = element_count(input.shape, 0, top_k.axis),
                                .length = input.shape[top_k.axis],
                                .stride = element_count(input.shape, top_k.axis + 1, input.rank()),
                                .k = step.output().shape[top_k.axis]};
      return std::vector{launch.with(arguments_of(step, at, 0), extra)};
    };
  };
  return {"top k", 1, source, prepare};
}

Candidate compact_candidate(const Step& step) {
  constexpr int kThreads = 1024;
  const auto source = [=] {
    SourceWriter writer("compact.cuh", Form::fixed, {});
    const std::string settings = config("CompactConfig", {{"threads", kThreads}});
    return writer.finish({instance("Compact", {settings}), {"CompactArguments"}});
  };
  const auto prepare = [=](const Module& module) -> Launches {
    const Launch launch = launch_of(module, 1, kThreads);
    return [=](const Addresses& at) {
      const CompactArguments extra{.count = at.of<long long>(step.outputs[1]),
                                   .size = step.inputs[0].size()};
      return std::vector{launch.with(arguments_of(step, at, 0), extra)};
    };
  };
  return {"compact", 1, source, prepare};
}

}  // namespace

void propose_selection(Candidates& candidates) {
  const Step& step = candidates.step();
  candidates.add(step.as<TopK>() ? top_k_candidate(step) : compact_candidate(step));
}

}  // namespace ingot::cuda
