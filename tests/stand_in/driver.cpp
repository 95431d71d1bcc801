// A stand-in for libcuda, so that what Ingot asks of the driver is checked where there is no GPU.
// Kernels do nothing. It holds calls to CUDA's rules on contexts, captures and lifetimes.
//
// STAND_IN_INIT_RESULT, STAND_IN_MULTIPROCESSORS and STAND_IN_LARGEST_CLUSTER change the machine.
#include "backend/cuda/driver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#define EXPORTED extern "C" __attribute__((visibility("default"))) Result

namespace ingot::cuda::stand_in {

constexpr Result kInvalidContext = 201, kUnsupportedPtx = 222, kInvalidHandle = 400,
                 kIllegalAddress = 700, kContextIsDestroyed = 709, kBarredByCapture = 900,
                 kCaptureInvalidated = 901;
constexpr int kGlobalCapture = 0;

struct Object;

struct Launched {
  Object* module;
  StepArguments step;
};

/// Stands for every kind of handle. None is ever freed, so that a stale one is noticed.
struct Object {
  unsigned long long context_id = 0;
  bool is_alive = true;
  /// A module's.
  int cluster = 0;
  /// Whether its kernel is the widening one, which first takes where to write and where to read.
  bool widens = false;
  unsigned most_shared_bytes = 48 << 10;
  /// Those of a graph, or of a stream's capture.
  std::deque<Launched> launches;
  /// Modules that a stream has queued since it was last waited for, or before an event.
  std::set<Object*> queued;
  /// An event's.
  Object* stream = nullptr;
  bool is_blocking = false;
  bool is_spoiled = false;
};

struct Machine {
  std::recursive_mutex mutex;
  std::deque<Object> objects;
  /// The sizes by address.
  std::map<const char*, size_t> allocations;
  std::set<Object*> capturing;
  unsigned long long last_context_id = 0;
  Object primary{.is_alive = false};
  Object default_stream;
};

Machine& machine = *new Machine;
thread_local int capture_mode = kGlobalCapture;
thread_local Object* context_stack[16] = {};
thread_local int context_depth = 0;

auto lock() { return std::unique_lock(machine.mutex); }

int setting(const char* name, int fallback) {
  return std::getenv(name) ? std::atoi(std::getenv(name)) : fallback;
}

Object* current_context() { return context_stack[context_depth]; }
bool has_context() { return current_context() && current_context()->is_alive; }
bool is_usable(const Object* object) {
  return has_context() && object->is_alive && object->context_id == current_context()->context_id;
}

template <class T>
Result give(T* place, T value) {
  *place = value;
  return 0;
}

Result create(Object** handle, Object object = {}) {
  const auto locked = lock();
  if (!has_context()) return kInvalidContext;
  object.context_id = current_context()->context_id;
  return give(handle, &machine.objects.emplace_back(std::move(object)));
}

/// For faults whose result Ingot would not look at.
void require(bool condition, const char* fault) {
  if (condition) return;
  std::fprintf(stderr, "the stand-in driver saw %s\n", fault);
  std::abort();
}

Result destroy(Object* object) {
  const auto locked = lock();
  require(is_usable(object), "the release of what is gone, or is another context's");
  object->is_alive = false;
  return 0;
}

/// A "potentially unsafe" call spoils every capture, unless the thread's mode is relaxed.
Result unsafe_call() {
  const auto locked = lock();
  if (capture_mode == kRelaxedCapture || machine.capturing.empty()) return 0;
  for (Object* stream : machine.capturing) stream->is_spoiled = true;
  return kBarredByCapture;
}

/// The default stream may not be used while a blocking one is being captured.
Result use_stream(Object*& stream) {
  if (stream) return is_usable(stream) ? 0 : kInvalidHandle;
  stream = &machine.default_stream;
  Result result = 0;
  for (Object* captured : machine.capturing) {
    if (!captured->is_blocking) continue;
    captured->is_spoiled = true;
    result = kBarredByCapture;
  }
  return result;
}

bool is_allocated(const void* pointer) {
  const auto* address = static_cast<const char*>(pointer);
  const auto next = machine.allocations.upper_bound(address);
  return next != machine.allocations.begin() &&
         address < std::prev(next)->first + std::prev(next)->second;
}

Result run(const Launched& launch, Object* stream) {
  if (!is_usable(launch.module)) return kInvalidHandle;
  std::vector<const void*> addresses{launch.step.output};
  addresses.insert(addresses.end(), std::begin(launch.step.inputs), std::end(launch.step.inputs));
  addresses.insert(addresses.end(), std::begin(launch.step.operands),
                   std::end(launch.step.operands));
  std::erase(addresses, nullptr);
  if (!std::ranges::all_of(addresses, is_allocated)) return kIllegalAddress;
  if (launch.module->cluster > setting("STAND_IN_LARGEST_CLUSTER", 8)) return kInvalidClusterSize;
  stream->queued.insert(launch.module);
  return 0;
}

Launched launched(Handle function, void** arguments) {
  auto* module = static_cast<Object*>(function);
  if (!module->widens) return {module, *static_cast<const StepArguments*>(arguments[0])};
  const auto address = [&](int position) { return *static_cast<void**>(arguments[position]); };
  return {module, {.output = address(0), .inputs = {address(1)}}};
}

EXPORTED cuInit() { return setting("STAND_IN_INIT_RESULT", 0); }
/// The real NVRTC asks for this, and does without.
EXPORTED cuGetExportTable() { return kInvalidValue; }
EXPORTED cuDriverGetVersion(int* version) { return give(version, 13000); }
EXPORTED cuGetErrorName(Result, const char** name) { return give(name, "STAND_IN_ERROR"); }
EXPORTED cuGetErrorString(Result, const char** text) { return give(text, "refused"); }
EXPORTED cuDeviceGetCount(int* count) { return cuInit() != 0 ? cuInit() : give(count, 1); }
EXPORTED cuDeviceGetName(char* name, int size) { return std::snprintf(name, size, "stand-in") < 0; }
EXPORTED cuDeviceTotalMem_v2(size_t* bytes) { return give(bytes, size_t{80} << 30); }
EXPORTED cuDeviceGetAttribute(int* value, int attribute) {
  if (attribute == kMultiprocessorCount)
    return give(value, setting("STAND_IN_MULTIPROCESSORS", 132));
  if (attribute == kIsIntegrated) return give(value, setting("STAND_IN_INTEGRATED", 0));
  if (attribute == kMostSharedBytesOptIn) return give(value, 227 << 10);
  return give(value, attribute == kCapabilityMajor ? 9 : 0);
}

// Contexts

EXPORTED cuDevicePrimaryCtxRetain(Object** context) {
  const auto locked = lock();
  if (!machine.primary.is_alive) machine.primary = {++machine.last_context_id};
  return give(context, &machine.primary);
}
EXPORTED cuDevicePrimaryCtxGetState(int, unsigned*, int* is_active) {
  return give<int>(is_active, machine.primary.is_alive);
}
EXPORTED cuDevicePrimaryCtxReset_v2() { return give(&machine.primary.is_alive, false); }
EXPORTED cuCtxPushCurrent_v2(Object* context) {
  return give(&context_stack[++context_depth], context);
}
EXPORTED cuCtxPopCurrent_v2(Object** context) {
  return give(context, context_stack[context_depth--]);
}
EXPORTED cuCtxSetCurrent(Object* context) { return give(&context_stack[context_depth], context); }
EXPORTED cuCtxGetCurrent(Object** context) { return give(context, current_context()); }
EXPORTED cuCtxGetDevice(int* device) { return has_context() ? give(device, 0) : kInvalidContext; }
EXPORTED cuCtxGetId(Object* context, unsigned long long* id) {
  return context->is_alive ? give(id, context->context_id) : kContextIsDestroyed;
}
EXPORTED cuCtxCreate_v2(Object** context) {
  const auto locked = lock();
  *context = &machine.objects.emplace_back(Object{++machine.last_context_id});
  return cuCtxPushCurrent_v2(*context);
}
EXPORTED cuCtxDestroy_v2(Object* context) {
  if (context == current_context()) --context_depth;
  return give(&context->is_alive, false);
}

// Memory

EXPORTED cuMemGetInfo_v2() { return kInvalidValue; }
EXPORTED cuMemAlloc_v2(void** data, size_t bytes) {
  const auto locked = lock();
  if (const Result barred = unsafe_call()) return barred;
  *data = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0, bytes);
  machine.allocations[static_cast<char*>(*data)] = bytes;
  return 0;
}
/// The bytes stay taken, so that no later allocation makes a stale address good again.
EXPORTED cuMemFree_v2(void* data) {
  const auto locked = lock();
  if (const Result barred = unsafe_call()) return barred;
  return give<size_t>(&machine.allocations.at(static_cast<char*>(data)), 0);
}
EXPORTED cuMemHostAlloc(void** data, size_t bytes) { return cuMemAlloc_v2(data, bytes); }
EXPORTED cuMemFreeHost(void* data) { return cuMemFree_v2(data); }
EXPORTED cuPointerGetAttributes(unsigned, const int*, unsigned** types, const void* address) {
  const auto locked = lock();
  return give(types[0], is_allocated(address) ? kDeviceMemory : 0);
}
EXPORTED cuMemcpyAsync(void* to, const void* from, size_t bytes, Object* stream) {
  const auto locked = lock();
  if (const Result refused = use_stream(stream)) return refused;
  std::memmove(to, from, bytes);
  return setting("STAND_IN_COPY_RESULT", 0);
}

// Streams and events

EXPORTED cuStreamCreate(Object** stream, unsigned flags) {
  return create(stream, {.is_blocking = flags == 0});
}
EXPORTED cuStreamDestroy_v2(Object* stream) { return destroy(stream); }
EXPORTED cuStreamGetCtx(Object* stream, Object** context) {
  return give(context, is_usable(stream) ? current_context() : nullptr);
}
EXPORTED cuStreamSynchronize(Object* stream) {
  const auto locked = lock();
  if (const Result refused = use_stream(stream)) return refused;
  stream->queued.clear();
  if (!machine.capturing.contains(stream)) return unsafe_call();
  stream->is_spoiled = true;
  return kBarredByCapture;
}
EXPORTED cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}
EXPORTED cuStreamIsCapturing(Object* stream, int* status) {
  const auto locked = lock();
  return give<int>(status, machine.capturing.contains(stream));
}
EXPORTED cuStreamBeginCapture_v2(Object* stream) {
  const auto locked = lock();
  machine.capturing.insert(stream);
  return give(&stream->is_spoiled, false);
}
EXPORTED cuStreamEndCapture(Object* stream, Object** graph) {
  const auto locked = lock();
  machine.capturing.erase(stream);
  return stream->is_spoiled ? kCaptureInvalidated
                            : create(graph, {.launches = std::exchange(stream->launches, {})});
}
EXPORTED cuEventCreate(Object** event) { return create(event); }
EXPORTED cuEventDestroy_v2(Object* event) { return destroy(event); }
EXPORTED cuEventRecord(Object* event, Object* stream) {
  const auto locked = lock();
  if (const Result refused = use_stream(stream)) return refused;
  event->queued = stream->queued;
  return give(&event->stream, stream);
}
EXPORTED cuEventQuery() { return setting("STAND_IN_EVENT_RESULT", unsafe_call()); }
EXPORTED cuEventSynchronize(Object* event) {
  const auto locked = lock();
  for (Object* module : event->queued) event->stream->queued.erase(module);
  return unsafe_call();
}
EXPORTED cuEventElapsedTime(float* ms) { return give(ms, 0.1f); }

// Kernels

EXPORTED cuModuleLoadData(Object** module, const char* code) {
  if (const Result barred = unsafe_call()) return barred;
  if (std::strstr(code, ".version 99")) return kUnsupportedPtx;
  const char* cluster = std::strstr(code, "__cluster_dims__(");
  return create(module, {.cluster = cluster ? std::atoi(std::strchr(cluster, '(') + 1) : 0,
                         .widens = std::strstr(code, ".entry widen") != nullptr});
}
EXPORTED cuModuleUnload(Object* module) {
  const auto locked = lock();
  for (const Object& stream : machine.objects)
    require(stream.stream || !stream.queued.contains(module),
            "a module unloaded while a run of it is queued");
  if (const Result barred = unsafe_call()) return barred;
  return destroy(module);
}
EXPORTED cuModuleGetFunction(Object** function, Object* module) { return give(function, module); }
EXPORTED cuFuncGetAttribute(int* cluster, int, Object* function) {
  return give(cluster, function->cluster);
}
EXPORTED cuFuncSetAttribute(Object* function, int attribute, int value) {
  if (value > 227 << 10) return kInvalidValue;
  const auto locked = lock();
  if (attribute == kMostDynamicSharedBytes) function->most_shared_bytes = value;
  return 0;
}
EXPORTED cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Object*, int threads) {
  return give<int>(blocks, threads <= 1024);
}
EXPORTED cuOccupancyMaxActiveClusters(int* clusters, Object* function) {
  return give<int>(clusters, function->cluster <= setting("STAND_IN_LARGEST_CLUSTER", 8));
}
EXPORTED cuTensorMapEncodeTiled() { return 0; }
EXPORTED cuTensorMapEncodeIm2col() { return 0; }
EXPORTED cuLaunchKernelEx(const LaunchConfig* config, Handle function, void** arguments) {
  const auto locked = lock();
  auto* stream = static_cast<Object*>(config->stream);
  if (const Result refused = use_stream(stream)) return refused;
  if (config->shape.shared_bytes > static_cast<Object*>(function)->most_shared_bytes)
    return kInvalidValue;
  if (!machine.capturing.contains(stream)) return run(launched(function, arguments), stream);
  stream->launches.push_back(launched(function, arguments));
  return 0;
}

// Graphs. An instance is a copy, and a node is its position.

EXPORTED cuGraphCreate(Object** graph) { return create(graph); }
EXPORTED cuGraphDestroy(Object* graph) { return destroy(graph); }
EXPORTED cuGraphAddKernelNode_v2(size_t* node, Object* graph, const Handle*, size_t,
                                 const KernelNode* kernel) {
  if (kernel->shape.shared_bytes > static_cast<Object*>(kernel->function)->most_shared_bytes)
    return kInvalidValue;
  graph->launches.push_back(launched(kernel->function, kernel->arguments));
  return give(node, graph->launches.size() - 1);
}
EXPORTED cuGraphInstantiateWithFlags(Object** instance, Object* graph) {
  return create(instance, *graph);
}
EXPORTED cuGraphExecDestroy(Object* instance) { return destroy(instance); }
EXPORTED cuGraphExecKernelNodeSetParams_v2(Object* instance, size_t node,
                                           const KernelNode* kernel) {
  return give(&instance->launches.at(node), launched(kernel->function, kernel->arguments));
}
EXPORTED cuGraphLaunch(Object* instance, Object* stream) {
  const auto locked = lock();
  if (const Result refused = use_stream(stream)) return refused;
  for (const Launched& launch : instance->launches)
    if (const Result fault = run(launch, stream)) return fault;
  return 0;
}

}  // namespace ingot::cuda::stand_in
