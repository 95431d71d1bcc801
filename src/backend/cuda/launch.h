#pragma once

#include <functional>
#include <vector>

#include "backend/cuda/module.h"

namespace ingot::cuda {

template <class T>
std::vector<char> bytes_of(const T& value) {
  const auto* first = reinterpret_cast<const char*>(&value);
  return {first, first + sizeof(T)};
}

/// One grid, with its arguments.
struct Launch {
  struct Argument {
    std::vector<char> bytes;
    /// Whether it is a StepArguments, which a general kernel's sizes follow.
    bool is_of_step = false;
  };

  Handle function = nullptr;
  LaunchShape shape;
  std::vector<Argument> arguments;

  template <class... Values>
  Launch with(const Values&... values) const {
    return {
        function, shape, {Argument{bytes_of(values), std::is_same_v<Values, StepArguments>}...}};
  }
  std::vector<void*> argument_addresses();
};

/// A launch of `entry` without arguments yet. `layers` is the grid's second size.
Launch launch_of(const Module& module, int64_t blocks, int threads, size_t shared_bytes = 0,
                 int64_t layers = 1, const char* entry = "run");

StepArguments arguments_of(const Step& step, const Addresses& addresses, int64_t count,
                           bool backwards = false);

/// Gives a kernel's launches for some memory. It holds what they need, such as packed weights.
using Launches = std::function<std::vector<Launch>(const Addresses&)>;

PassedSize passed_size(int64_t value);
/// Adds the values of a general kernel's sizes to its arguments.
Launches with_sizes(Launches launches, const std::vector<int64_t>& sizes);

class GpuKernel final : public Kernel {
 public:
  GpuKernel(const Gpu& gpu, bool overlaps, std::shared_ptr<const Module> module, Launches launches,
            std::vector<StorageId> storage)
      : gpu_(gpu),
        overlaps_(overlaps),
        module_(std::move(module)),
        launches_(std::move(launches)),
        storage_(std::move(storage)) {}

  void launch(const Addresses& addresses, StreamHandle stream) const override {
    launch(addresses, stream, false);
  }
  /// Only after one of our own kernels may this one start early: the caller's might not expect it.
  void launch(const Addresses& addresses, StreamHandle stream, bool follows_our_kernel) const;

  std::vector<Launch> launches(const Addresses& addresses) const { return launches_(addresses); }
  /// Whether its launches differ between the two.
  bool is_moved(const Addresses& before, const Addresses& after) const;
  /// Whether it may start before the kernel ahead of it has finished.
  bool overlaps() const { return overlaps_; }

 private:
  const Gpu& gpu_;
  bool overlaps_;
  std::shared_ptr<const Module> module_;
  Launches launches_;
  std::vector<StorageId> storage_;
};

}  // namespace ingot::cuda
