#pragma once

#include "ingot/engine.h"
#include "plan/plan.h"
#include "runtime/executable.h"
#include "shapes/bindings.h"

namespace ingot {

/// What an engine and its contexts share: the plan, and the executable that it became.
class Engine::State {
 public:
  /// Makes programs for the plan's shapes.
  State(Plan plan, std::shared_ptr<Processor> processor, const Options& options);

  /// Simplifies the graph and builds it, without the engine cache.
  static Engine build(Graph graph, const Options& options);

  /// In floating point, even if the engine is int8.
  const Graph& graph() const { return plan_.graph; }
  const std::map<std::string, std::string>& metadata() const { return plan_.metadata; }
  const Bindings& bindings() const { return bindings_; }
  Processor& processor() const { return *processor_; }
  const Quantization& quantization() const { return plan_.quantization; }
  /// Whether the plan is int8 or fp8, even if this device runs it in a wider format.
  bool is_calibrated() const;
  Precision precision() const { return precision_; }

  Executable& executable() { return executable_; }
  std::vector<LayerError> compare(const Tensors& inputs) const;

  /// With the tuning records and kernels of the programs that were built for its shapes.
  Plan plan();

  bool from_cache = false;

 private:
  Plan plan_;
  std::shared_ptr<Processor> processor_;
  Bindings bindings_;
  Executable executable_;
  Precision precision_;
};

}  // namespace ingot
