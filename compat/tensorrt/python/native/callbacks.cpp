// The interfaces that a Python class may implement. Each method goes to one of the functions that
// `_callbacks.py` gives, in order. The objects lie in Python's memory, and own nothing.
#include <new>
#include <stdexcept>

#include "table.h"

namespace ingot::trt::python {
namespace {

/// The size of the memory that Python gives for one.
constexpr size_t kCallbackBytes = 64;

template <class Interface>
class Forwarder : public Interface {
 public:
  explicit Forwarder(void* const* functions) : functions_(functions) {}

 protected:
  /// For where no exception may be thrown. Python's still reaches the program.
  template <class... Arguments>
  int64_t tell(size_t index, Arguments... arguments) const {
    return reinterpret_cast<int64_t (*)(Arguments...)>(functions_[index])(arguments...);
  }

  template <class... Arguments>
  int64_t ask(size_t index, Arguments... arguments) const {
    const int64_t result = tell(index, arguments...);
    if (result == kRaised) throw std::runtime_error("a callback in Python raised an exception");
    return result;
  }

 private:
  void* const* functions_;
};

void* as_address(int64_t number) { return reinterpret_cast<void*>(number); }

struct Logger final : Forwarder<nv::ILogger> {
  using Forwarder::Forwarder;
  void log(Severity severity, const char* message) override { tell(0, severity, message); }
};

struct Profiler final : Forwarder<nv::IProfiler> {
  using Forwarder::Forwarder;
  void reportLayerTime(const char* layer, float ms) override { ask(0, layer, ms); }
};

struct Calibrator final : Forwarder<nv::IInt8Calibrator> {
  using Forwarder::Forwarder;
  int32_t getBatchSize() const override { return static_cast<int32_t>(ask(0)); }
  bool getBatch(void* bindings[], const char* names[], int32_t count) override {
    return ask(1, bindings, names, count) != 0;
  }
  const void* readCalibrationCache(size_t& length) override { return as_address(ask(2, &length)); }
  void writeCalibrationCache(const void* cache, size_t length) override { ask(3, cache, length); }
  nv::CalibrationAlgoType getAlgorithm() override {
    return static_cast<nv::CalibrationAlgoType>(ask(4));
  }
};

struct OutputAllocator final : Forwarder<nv::IOutputAllocator> {
  using Forwarder::Forwarder;
  void* reallocateOutputAsync(const char* name, void* current, uint64_t size, uint64_t alignment,
                              cudaStream_t stream) override {
    return as_address(ask(0, name, current, size, alignment, stream));
  }
  void notifyShape(const char* name, const nv::Dims& dims) override { ask(1, name, &dims); }
};

struct GpuAllocator final : Forwarder<nv::IGpuAllocator> {
  using Forwarder::Forwarder;
  void* allocate(uint64_t size, uint64_t alignment, nv::AllocatorFlags flags) override {
    const int64_t address = tell(0, size, alignment, flags);
    return address == kRaised ? nullptr : as_address(address);
  }
  bool deallocate(void* memory) override { return tell(1, memory) > 0; }
};

struct ProgressMonitor final : Forwarder<nv::IProgressMonitor> {
  using Forwarder::Forwarder;
  void phaseStart(const char* phase, const char* parent, int32_t steps) override {
    ask(0, phase, parent, steps);
  }
  bool stepComplete(const char* phase, int32_t step) override { return ask(1, phase, step) != 0; }
  void phaseFinish(const char* phase) override { tell(2, phase); }
};

struct DebugListener final : Forwarder<nv::IDebugListener> {
  using Forwarder::Forwarder;
  bool processDebugTensor(const void* address, nv::TensorLocation location, nv::DataType type,
                          const nv::Dims& shape, const char* name, cudaStream_t stream) override {
    return ask(0, address, location, type, &shape, name, stream) != 0;
  }
};

/// The library only reports, and Python counts the references.
struct ErrorRecorder final : Forwarder<nv::IErrorRecorder> {
  using Forwarder::Forwarder;
  bool reportError(nv::ErrorCode code, ErrorDesc description) override {
    return tell(0, code, description) > 0;
  }
  int32_t getNbErrors() const override { return 0; }
  nv::ErrorCode getErrorCode(int32_t) const override { return {}; }
  ErrorDesc getErrorDesc(int32_t) const override { return ""; }
  bool hasOverflowed() const override { return false; }
  void clear() override {}
  RefCount incRefCount() override { return 1; }
  RefCount decRefCount() override { return 1; }
};

struct AlgorithmSelector final : Forwarder<nv::IAlgorithmSelector> {
  using Forwarder::Forwarder;
  int32_t selectAlgorithms(const nv::IAlgorithmContext& context,
                           const nv::IAlgorithm* const* choices, int32_t count,
                           int32_t* selection) override {
    return static_cast<int32_t>(ask(0, &context, choices, count, selection));
  }
  void reportAlgorithms(const nv::IAlgorithmContext* const* contexts,
                        const nv::IAlgorithm* const* choices, int32_t count) override {
    ask(1, contexts, choices, count);
  }
};

template <class Callback>
void* make_callback(void* memory, void* const* functions) {
  static_assert(sizeof(Callback) <= kCallbackBytes);
  return new (memory) Callback(functions);
}

}  // namespace

std::vector<Entry> callback_makers() {
  return {function_entry("makeLogger", &make_callback<Logger>),
          function_entry("makeProfiler", &make_callback<Profiler>),
          function_entry("makeCalibrator", &make_callback<Calibrator>),
          function_entry("makeOutputAllocator", &make_callback<OutputAllocator>),
          function_entry("makeGpuAllocator", &make_callback<GpuAllocator>),
          function_entry("makeProgressMonitor", &make_callback<ProgressMonitor>),
          function_entry("makeDebugListener", &make_callback<DebugListener>),
          function_entry("makeErrorRecorder", &make_callback<ErrorRecorder>),
          function_entry("makeAlgorithmSelector", &make_callback<AlgorithmSelector>)};
}

}  // namespace ingot::trt::python
