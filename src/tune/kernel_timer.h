#pragma once

#include <vector>

#include "device/backend.h"

namespace ingot {

/// Device memory that is filled with made-up data.
Memory allocate_noise(Processor& processor, size_t bytes);

/// Times tactics against each other on made-up data.
class KernelTimer {
 public:
  KernelTimer(const StepList& step_list, Backend& backend) : step_list_(step_list), backend_(backend) {}

  /// The best time of each of the tactics, which begin at step `first` and are compiled, in milliseconds.
  std::vector<double> run(size_t first, const std::vector<const Tactic*>& tactics);

 private:
  struct Scratch {
    Memory memory;
    size_t bytes = 0;
  };

  Addresses place(size_t first, const std::vector<const Tactic*>& tactics);
  char* reserve(Scratch& scratch, size_t bytes);

  const StepList& step_list_;
  Backend& backend_;
  /// Results have memory of their own, so that infinities and subnormals cannot build up in what is read.
  Scratch read_, written_;
};

}  // namespace ingot
