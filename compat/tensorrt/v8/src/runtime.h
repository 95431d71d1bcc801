#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "plan_limits.h"
#include "plugins.h"

namespace ingot::trt {

/// What an engine and its contexts share.
struct Model {
  /// An input or an output.
  struct Port {
    std::string name;
    bool is_input = false;
    DataType type = DataType::float32;
    /// As the engine shows it, but with the implicit batch.
    Shape shape;
  };

  Model(Engine engine, nv::ILogger* logger, std::vector<Plugin> plugins);

  /// The position among `ports`, or -1.
  int32_t find(const char* name) const;
  /// Throws if there is none.
  int32_t index_of(const char* name) const;
  /// The position among `ports` of a binding of any profile.
  int32_t port_of(int32_t binding) const;
  nv::Dims dims_for(const Shape& shape) const { return dims_of(shape, limits.max_batch > 0); }
  int32_t profile_count() const {
    return std::max<int32_t>(static_cast<int32_t>(limits.profiles.size()), 1);
  }
  /// The activations' memory for the largest shapes.
  size_t arena_bytes() const;

  /// Before the engine, which must let go of their clones first.
  std::vector<Plugin> plugins;
  Engine engine;
  nv::ILogger* logger;
  Limits limits;
  /// Built with Ingot's own tools: its bindings show the shapes that it was built for, and it takes
  /// any batch.
  bool is_native;
  bool is_on_gpu;
  std::vector<Port> ports;
  /// Those of `ports`, once for each profile.
  std::vector<std::string> binding_names;

 private:
  mutable std::once_flag arena_known_;
  mutable size_t arena_bytes_ = 0;
};

nv::ICudaEngine* new_engine(Engine engine, nv::ILogger* logger, std::vector<Plugin> plugins = {});
nv::ICudaEngine* new_engine(std::shared_ptr<const Model> model);
nv::IExecutionContext* new_context(std::shared_ptr<const Model> model);
nv::IEngineInspector* new_inspector(std::shared_ptr<const Model> model);

/// The steps for the context's current shapes.
std::vector<StepInfo> steps_of(const nv::IExecutionContext& context);

void decline_allocator(nv::ILogger* logger, const nv::IGpuAllocator* allocator) noexcept;

}  // namespace ingot::trt
