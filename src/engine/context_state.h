#pragma once

#include <atomic>
#include <memory>

#include "engine/engine_state.h"
#include "runtime/execution.h"

namespace ingot {

/// An Execution behind the names of an engine's bindings.
class Context::State {
 public:
  explicit State(std::shared_ptr<Engine::State> engine);

  void bind(const std::string& name, void* address);
  void set_shape(const std::string& input, const Shape& shape);
  TensorType type_of(const std::string& name);
  Shape max_shape(const std::string& name);
  Shape result_shape(const std::string& output);

  Execution& execution() { return execution_; }

  /// Set while a call is under way, to catch a second thread.
  std::atomic<bool> busy = false;

 private:
  std::shared_ptr<Engine::State> engine_;
  Execution execution_;
};

}  // namespace ingot
