#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inputs.h"

namespace ingot::cli {

/// A context with memory bound to it, ready to be called again and again.
class Session {
 public:
  /// `memory` is "resident", "copy" or "mapped".
  Session(const Workload& workload, const std::string& memory);

  /// Queues one call, with its copies if it has any.
  void enqueue();
  void synchronize() const { stream_.synchronize(); }

  Context& context() { return context_; }
  /// Outputs whose size depends on the data cannot be bound, so such a model runs on host tensors,
  /// a call at a time.
  bool is_bound() const { return !host_inputs_; }

 private:
  struct Transfer {
    Buffer from;
    Buffer to;
  };

  Context context_;
  Stream stream_;
  std::vector<Buffer> buffers_;
  std::vector<Transfer> uploads_;
  std::vector<Transfer> downloads_;
  std::optional<Tensors> host_inputs_;
};

/// The value that this fraction of `values` does not exceed.
double percentile(std::vector<double> values, double fraction);

}  // namespace ingot::cli
