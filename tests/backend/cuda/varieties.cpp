#include "backend/cuda/varieties.h"

#include <set>

#include "backend/cuda/backend.h"
#include "backend/harness.h"

namespace ingot::test {
namespace {

std::string included_file(const std::string& source) {
  const size_t start = source.find('"') + 1;
  return source.substr(start, source.find('"', start) - start);
}

/// One file holds several kernels: by its anchor, and whether it is integer, split, fused and so
/// on.
std::string traits_of(const Step& step, const Tactic& tactic) {
  const bool reads_bytes = !step.inputs.empty() && size_of(step.inputs[0].type) == 1;
  const bool has_bytes = reads_bytes || size_of(step.output().type) == 1;
  std::string traits = fmt::format(" {} {} {}", has_bytes, step.anchor.index(), tactic.covers);
  const auto* convolution = step.as<Convolution>();
  if (convolution && convolution->arithmetic == kTensorFloat32 &&
      tactic.name.find("halo") == std::string::npos)
    return "tf32";
  if (step.as<Attention>() && step.as<Attention>()->arithmetic == kTensorFloat32) return "tf32";
  if (convolution && convolution->arithmetic == kFloat8) return "fp8";
  if (step.output().type == DataType::bfloat16) return "bf16";
  if (const auto* attention = step.as<Attention>())
    traits += attention->band ? "band" : std::to_string(step.inputs.size());
  if (step.as<Attention>() && step.inputs.size() == 4)
    traits += step.inputs[3].strides[2] == 0 ? "keys" : "";
  if (convolution && tactic.name.starts_with("bottleneck"))
    traits += convolution->groups > 1 ? "" : "expands";
  for (const char* trait : {"split", "halo", "in turns", "on wgmma", "any length", "unaligned",
                            "with norm", "counting", "segments", "sorting"})
    if (tactic.name.find(trait) != std::string::npos) traits += trait;
  return traits;
}

/// Only a GPU has a kernel for it, so it is not among the common cases.
std::vector<std::string> resized_images(GraphBuilder& g) {
  const std::vector inputs{g.input({999}, DataType::uint8), g.input({2, 7}, DataType::int64)};
  const std::vector with_sampling{inputs[0], g.input({1, 32}, DataType::int64)};
  const Attributes sizes{{"height", int64_t{5}}, {"width", int64_t{6}}};
  Attributes antialiased = sizes;
  antialiased["antialias"] = int64_t{1};
  return {g.add("ResizeImages", inputs, antialiased), g.add("ResizeImages", with_sampling, sizes)};
}

}  // namespace

std::vector<KernelVariety> kernel_varieties(const cuda::Target& target, Form form) {
  const auto backend = cuda::create_backend(target);
  std::vector<KernelCase> cases = kernel_cases();
  cases.push_back({"resize_images", resized_images});
  std::set<std::string> seen;
  std::vector<KernelVariety> varieties;
  for (const Arithmetic& arithmetic : kRealArithmetics)
    for (const KernelCase& each : cases) {
      if (!backend->computes_in(arithmetic)) continue;
      const StepList step_list = lower_case(each.graph(), *backend, arithmetic);
      for (size_t i = 0; i < step_list.steps.size(); ++i)
        for (const Tactic& tactic : tactics_in(form, *backend, step_list, i)) {
          const std::string source = tactic.source();
          const std::string file = included_file(source);
          const bool is_new = seen.insert(file + traits_of(step_list.steps[i], tactic)).second;
          if (is_new) varieties.push_back({each.name + ": " + tactic.name, file, source});
        }
    }
  return varieties;
}

bool has_compiler() try {
  cuda::require_compiler();
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace ingot::test
