#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "plan_limits.h"
#include "plugins/prototype.h"

namespace ingot::trt {

/// What an engine and its contexts share.
class Model : public nv::detail::Reporting {
 public:
  /// An input or an output. Its shapes are the logical ones, with the implicit batch.
  struct Port {
    std::string name;
    bool is_input = false;
    DataType type = DataType::float32;
    /// With `kFree` for each size that may change.
    Shape shape;
    Layout layout;
    /// Whether it is an input whose values decide a shape.
    bool decides_shape = false;
    /// `shape` with the sizes that each profile fixes.
    std::vector<Shape> by_profile;
  };

  /// `allocator` may be null.
  Model(Engine engine, Prototypes plugins, const Reporting& maker, nv::IGpuAllocator* allocator);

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
  /// How many of the first ports are bindings. The others are only debug tensors.
  int32_t binding_count() const {
    return static_cast<int32_t>(std::ssize(ports) - limits.hidden_outputs);
  }
  /// The activations' memory for the largest shapes of one profile, and of all.
  size_t arena_bytes(int32_t profile) const;
  size_t arena_bytes() const;
  /// For the best shapes of the first profile.
  std::vector<StepInfo> steps() const;

  /// Before the engine, which must let go of them first.
  Prototypes plugins;
  /// A refit replaces it, and counts.
  Engine engine;
  int refits = 0;
  nv::IGpuAllocator* allocator;
  Limits limits;
  /// Built with Ingot's own tools: its bindings show the shapes that it was built for, and it takes
  /// any batch.
  bool is_native;
  bool is_on_gpu;
  std::vector<Port> ports;
  /// Those of the bindings, once for each profile.
  std::vector<std::string> binding_names;

 private:
  /// A context with one of a profile's three sets of shapes and values.
  struct Sample {
    std::vector<Buffer> values;
    Context context;
  };

  Sample sample(int32_t profile, nv::OptProfileSelector select) const;
  void size_outputs_by_sample();
  void fix_sizes_of_profile(int32_t profile);

  mutable std::mutex arena_mutex_;
  mutable std::map<int32_t, size_t> arena_bytes_;
};

nv::ICudaEngine* new_engine(std::shared_ptr<Model> model);
const std::shared_ptr<Model>& model_of(nv::ICudaEngine& engine);
nv::IExecutionContext* new_context(std::shared_ptr<Model> model,
                                   const nv::detail::Reporting& engine,
                                   nv::ExecutionContextAllocationStrategy strategy);
nv::IEngineInspector* new_inspector(std::shared_ptr<const Model> model,
                                    const nv::detail::Reporting& engine);

/// The steps for the context's current shapes.
std::vector<StepInfo> steps_of(const nv::IExecutionContext& context);

}  // namespace ingot::trt
