#include "backend/cuda/launch.h"

#include <algorithm>
#include <bit>

namespace ingot::cuda {

std::vector<void*> Launch::argument_addresses() {
  std::vector<void*> addresses;
  for (Argument& argument : arguments) addresses.push_back(argument.bytes.data());
  return addresses;
}

Launch launch_of(const Module& module, int64_t blocks, int threads, size_t shared_bytes,
                 int64_t layers, const char* entry) {
  if (blocks > INT32_MAX) fail("a tensor is too large for one launch: it needs {} blocks", blocks);
  const LaunchShape shape{
      .blocks = {static_cast<unsigned>(blocks), static_cast<unsigned>(layers), 1},
      .threads = {static_cast<unsigned>(threads), 1, 1},
      .shared_bytes = static_cast<unsigned>(shared_bytes)};
  return {module.function(entry, shape), shape};
}

StepArguments arguments_of(const Step& step, const Addresses& addresses, int64_t count,
                           bool backwards) {
  StepArguments arguments{.count = count,
                          .backwards = backwards,
                          .output = addresses.of(step.output()),
                          .workspace = addresses.workspace};
  // A kernel that has more inputs takes them in its own arguments.
  for (size_t i = 0; i < std::min<size_t>(step.inputs.size(), kMostInputs); ++i)
    arguments.inputs[i] = addresses.of(step.inputs[i]);
  for (size_t i = 0; i < step.operands.size(); ++i)
    arguments.operands[i] = addresses.of(step.operands[i]);
  return arguments;
}

PassedSize passed_size(int64_t value) {
  if (value < 1 || value > INT32_MAX) return {value};  // nothing divides by these in 32 bits
  // The multiplier is what 2^(32 + shift) / value, rounded up, has beyond 2^32.
  const auto divisor = static_cast<uint64_t>(value);
  const auto shift = static_cast<unsigned>(std::bit_width(divisor - 1));
  const uint64_t excess = (uint64_t{1} << shift) - divisor;
  return {value, static_cast<unsigned>((excess << 32) / divisor + 1), shift};
}

Launches with_sizes(Launches launches, const std::vector<int64_t>& sizes) {
  if (sizes.empty()) return launches;
  std::vector<char> tail;
  for (const int64_t size : sizes)
    std::ranges::copy(bytes_of(passed_size(size)), std::back_inserter(tail));
  return [launches = std::move(launches), tail](const Addresses& at) {
    std::vector<Launch> all = launches(at);
    for (Launch& launch : all)
      for (Launch::Argument& argument : launch.arguments)
        if (argument.is_of_step)
          argument.bytes.insert(argument.bytes.end(), tail.begin(), tail.end());
    return all;
  };
}

void GpuKernel::launch(const Addresses& addresses, StreamHandle stream,
                       bool follows_our_kernel) const {
  const Gpu::Scope scope(gpu_);
  for (Launch& launch : launches(addresses)) {
    LaunchAttribute early_start{LaunchAttribute::kProgrammaticSerialization, {1}};
    const LaunchConfig config{launch.shape, stream, &early_start,
                              overlaps_ && follows_our_kernel ? 1u : 0u};
    const Result result =
        driver().launch(&config, launch.function, launch.argument_addresses().data(), nullptr);
    gpu_.check_queued(result, "launch a kernel", stream);
    follows_our_kernel = true;
  }
}

bool GpuKernel::is_moved(const Addresses& before, const Addresses& after) const {
  return before.workspace != after.workspace || std::ranges::any_of(storage_, [&](StorageId id) {
           return before.storage[id] != after.storage[id];
         });
}

}  // namespace ingot::cuda
