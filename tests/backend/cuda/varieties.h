#pragma once

#include <string>
#include <vector>

#include "backend/cuda/target.h"
#include "device/backend.h"

namespace ingot::test {

struct KernelVariety {
  /// The kernel case and the tactic.
  std::string title;
  /// In kernels/.
  std::string file;
  std::string source;
};

/// A source for each way in which the kernel cases use each kernel. Compiling all their tactics
/// would take too long.
std::vector<KernelVariety> kernel_varieties(const cuda::Target& target, Form form);

bool has_compiler();

}  // namespace ingot::test
