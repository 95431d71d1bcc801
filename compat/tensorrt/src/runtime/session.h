#pragma once

#include "model.h"

namespace ingot::trt {

/// The shapes and the memory of an execution context, and its runs. Failures are exceptions. A run
/// with the same addresses and shapes as the last one compares them, and goes straight to Ingot's
/// context.
class Session {
 public:
  struct Slot {
    const Model::Port* port;
    /// An input's current shape; an output's, if the data decides it, from the last run.
    Shape shape;
    /// The program's.
    void* address = nullptr;
    nv::IOutputAllocator* allocator = nullptr;
    bool is_debugged = false;

    /// Of an input that decides a shape, once they are known.
    Tensor values;
    /// Whether those came by a call, and not from `address`.
    bool has_own_values = false;
    /// Whether the data decides an output's shape.
    bool follows_data = false;
    /// What Ingot's context has in place of `address`: for those values, for an output whose
    /// allocator must wait for its size, and for a debug tensor.
    std::optional<Buffer> staging;
    bool is_staged = false;
  };

  /// Without a stream a run waits for its result.
  using OptionalStream = std::optional<cudaStream_t>;

  Session(std::shared_ptr<const Model> model, nv::IErrorRecorder* recorder);

  const Model& model() const { return *model_; }
  const std::vector<Slot>& slots() const { return slots_; }
  Slot& slot(const char* name) { return slots_[model_->index_of(name)]; }
  Slot& slot(int32_t binding) { return slots_[model_->port_of(binding)]; }

  int32_t profile() const { return profile_; }
  void set_profile(int32_t profile);
  void set_batch(int32_t batch);
  void set_shape(Slot& input, const nv::Dims& dims);
  void set_values(Slot& input, const Tensor& values);
  /// Brings the values of the inputs that decide shapes from their addresses.
  void read_values(OptionalStream stream);
  static bool lacks_shape(const Slot& slot) { return slot.port->is_input && !is_fixed(slot.shape); }
  static bool lacks_values(const Slot& slot) {
    return slot.port->decides_shape && !slot.has_own_values && !slot.address;
  }
  /// With the implicit batch, and `kFree` for what is not known yet.
  Shape shape(const Slot& slot);
  /// None if there is no bound.
  std::optional<size_t> max_bytes(const Slot& output);

  void bind(Slot& slot, void* address);
  void bind(void* const* bindings, bool repeat_for_profiles = true);
  void set_allocator(Slot& output, nv::IOutputAllocator* allocator);
  void set_arena(void* address, size_t bytes);
  nv::IGpuAllocator* arena_allocator() const { return arena_allocator_; }
  void set_arena_allocator(nv::IGpuAllocator* allocator);
  size_t arena_bytes();
  std::vector<StepInfo> steps();

  /// Either of the last two may be null.
  void run(OptionalStream stream, nv::IProfiler* profiler, nv::IDebugListener* listener);
  bool is_capturing(OptionalStream stream) const;
  void wait_for(OptionalStream stream) const;

 private:
  Shape stored_shape(const Slot& slot) { return context_.shape(slot.port->name); }
  static size_t bytes_of(const Slot& slot, const Shape& stored) {
    return element_count(stored) * size_of(slot.port->type);
  }
  Shapes carriers_of(const Slot& input) const;
  void tell_shape(const Slot& input);
  void stage(Slot& slot, size_t bytes);
  void follow_refit();
  void require_inputs();
  void prepare();
  void place_output(Slot& output);
  void place_arena();
  void prepare_capture(const nv::IProfiler* profiler, const nv::IDebugListener* listener);
  void allocate(Slot& output, const Shape& stored, OptionalStream stream);
  void deliver(Slot& output, const Shape& stored, const void* result, OptionalStream stream);
  void run_profiled(nv::IProfiler& profiler);
  void run_through_host(OptionalStream stream);
  void show_debug_tensors(nv::IDebugListener& listener, OptionalStream stream);
  void copy(void* to, const void* from, size_t bytes);

  std::shared_ptr<const Model> model_;
  int refits_;
  PluginPool plugins_;
  std::optional<Stream> copies_;
  /// Each that the allocator gave, as a captured graph may use any. The last is the largest.
  std::vector<std::shared_ptr<void>> allocated_arenas_;
  size_t allocated_bytes_ = 0;
  std::optional<Buffer> largest_arena_;
  std::vector<Slot> slots_;
  Context context_;

  int32_t batch_ = 0;
  int32_t profile_ = 0;
  void* arena_ = nullptr;
  size_t arena_bytes_ = 0;
  nv::IGpuAllocator* arena_allocator_;

  // What `prepare` found.
  bool is_prepared_ = false;
  bool has_allocators_ = false;
  bool sizes_follow_data_ = false;
  /// Whether an allocator waits for such a size.
  bool awaits_sizes_ = false;
  /// Whether such a size has no bound, or one that is too large to keep memory for.
  bool goes_through_host_ = false;
};

}  // namespace ingot::trt
