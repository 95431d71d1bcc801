#pragma once

#include <vector>

#include "device/backend.h"

namespace ingot {

/// Device memory that is filled with made-up data.
Memory allocate_noise(Processor& processor, size_t bytes, StreamHandle stream);

/// Times tactics against each other on made-up data.
class KernelTimer {
 public:
  KernelTimer(const StepList& step_list, Backend& backend);

  /// The best time of each of the tactics, which begin at step `first` and are compiled, in
  /// milliseconds. It is infinite for one that the device refuses.
  std::vector<double> time(size_t first, const std::vector<const Tactic*>& tactics);

 private:
  struct Scratch {
    Memory memory;
    size_t bytes = 0;
  };

  Addresses place(size_t first, const std::vector<const Tactic*>& tactics);
  char* reserve(Scratch& scratch, size_t bytes);

  const StepList& step_list_;
  Backend& backend_;
  std::shared_ptr<void> stream_;
  /// Results have memory of their own, so that infinities and subnormals cannot build up in what is
  /// read.
  Scratch read_;
  Scratch written_;
};

}  // namespace ingot
