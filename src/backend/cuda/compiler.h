#pragma once

#include <span>
#include <string>

#include "backend/cuda/target.h"

namespace ingot::cuda {

/// A file of kernels/, embedded in the library.
struct KernelFile {
  const char* name;
  const char* text;
};
std::span<const KernelFile> kernel_files();

struct Compiled {
  /// A cubin, or PTX with its final zero.
  std::string code;
  /// Empty unless the kernel spills registers or its products were serialised.
  std::string warnings;
};

/// NVRTC lets one thread at a time into its front end, which is a fifth of its work. So it may be
/// loaded several times.
constexpr size_t kMostCompilers = 3;

/// Any thread may call it. Throws, with the remedy, if NVRTC is not installed.
Compiled compile(const std::string& source, const Target& target, size_t compiler = 0);

/// As 13000 for NVRTC 13.0.
int compiler_version();
/// Older ones lack integer products of mixed sign, or stores to other blocks.
inline constexpr int kFirstCompilerForHopper = 12040;

}  // namespace ingot::cuda
