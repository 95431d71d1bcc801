#pragma once

#include <optional>
#include <vector>

#include "api.h"
#include "ingot/engine.h"

namespace ingot::triton {

/// Bytes in the host's memory or a GPU's.
struct Region {
  char* data = nullptr;
  size_t bytes = 0;
  std::optional<int> gpu;
};

/// When a run took its steps, in the nanoseconds of Triton's clock.
struct Times {
  uint64_t begun = now();
  uint64_t inputs_ready = begun;
  uint64_t computed = begun;

  static uint64_t now();
};

/// A request, and the one response that it gets.
class Request {
 public:
  struct Input {
    Shape shape;
    /// Its elements are those of these, end to end.
    std::vector<Region> pieces;
  };

  explicit Request(TRITONBACKEND_Request* request) : request_(request) {}

  /// Throws if it is missing, or has another type or length than it should.
  Input input(const Binding& binding) const;
  std::vector<std::string> wanted_outputs() const;
  /// Adds an output to the response, and gives the memory to write it to. That is on `gpu` if the
  /// server agrees.
  Region add_output(const std::string& name, const TensorType& type, std::optional<int> gpu);

  /// Sends the response, or else `error`, which it takes. Then gives the request back to Triton.
  void finish(TRITONSERVER_Error* error, TRITONBACKEND_ModelInstance* instance, const Times& times);

 private:
  TRITONBACKEND_Request* request_;
  TRITONBACKEND_Response* response_ = nullptr;
};

}  // namespace ingot::triton
