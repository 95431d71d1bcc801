#pragma once

#include <map>

#include "device/backend.h"
#include "ops/node_cases.h"

namespace ingot::test {

/// Tells which operators a backend runs without their reference kernels, by lowering samples.
class KernelCoverage {
 public:
  KernelCoverage(const std::vector<NodeCase>& cases, const Backend& backend);

  /// The word of the operators page. Fails the test if the operator has no sample.
  std::string_view of(std::string_view op) const;

 private:
  struct Counts {
    int samples = 0;
    /// Those that need no reference kernel.
    int fast = 0;
    /// Those that need none if all inputs but the first are constants.
    int fast_with_constants = 0;
  };

  void add(const NodeCase& sample, const Backend& backend);

  std::map<std::string, Counts, std::less<>> counts_;
};

}  // namespace ingot::test
