#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cuda/kernels/arguments.cuh"
#include "backend/cuda/shared_library.h"

// The part of the CUDA driver API that is used, declared here so that building needs no toolkit.
// A test compares it with cuda.h where that is installed.
namespace ingot::cuda {

using Result = int;
/// A context, module, function, stream, event, graph or node.
using Handle = void*;

constexpr Result kInvalidValue = 1;
constexpr Result kOutOfMemory = 2;
/// The toolkit's libcuda, which is only for linking: the machine has no driver.
constexpr Result kStubLibrary = 34;
constexpr Result kNoDevice = 100;
constexpr Result kLaunchOutOfResources = 701;
constexpr Result kInvalidClusterSize = 912;

constexpr int kMultiprocessorCount = 16;
constexpr int kIsIntegrated = 18;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kMostSharedBytesOptIn = 97;
constexpr int kMostDynamicSharedBytes = 8;
constexpr int kPreferredSharedCarveout = 9;
constexpr int kRequiredClusterWidth = 11;
constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kPortableHostMemory = 1;
constexpr unsigned kMappedHostMemory = 2;
constexpr int kPointerMemoryType = 2;
constexpr unsigned kDeviceMemory = 2;
constexpr unsigned kEventWithoutTiming = 2;
constexpr int kRelaxedCapture = 2;
constexpr int kMapOfBytes = 0;
constexpr int kMapOfFloat16 = 6;
/// The copy engine rounds these as it loads them.
constexpr int kMapOfBrainFloat16 = 9;
constexpr int kMapOfTensorFloat32 = 11;
constexpr int kMapPromotes128Bytes = 2;

struct LaunchShape {
  unsigned blocks[3] = {1, 1, 1};
  unsigned threads[3] = {1, 1, 1};
  unsigned shared_bytes = 0;
};

struct KernelNode {
  Handle function;
  LaunchShape shape;
  void** arguments;
  void** extra;
  Handle kernel;
  Handle context;
};

struct LaunchAttribute {
  static constexpr int kProgrammaticSerialization = 6;
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  LaunchShape shape;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct EdgeData {
  static constexpr unsigned char kProgrammatic = 1;
  unsigned char from_port, to_port, type, reserved[5];
};

struct Driver {
  SharedLibrary library;

  Result (*init)(unsigned) = library.require("cuInit");
  Result (*version)(int*) = library.require("cuDriverGetVersion");
  Result (*error_name)(Result, const char**) = library.require("cuGetErrorName");
  Result (*error_text)(Result, const char**) = library.require("cuGetErrorString");

  Result (*device_count)(int*) = library.require("cuDeviceGetCount");
  Result (*device_name)(char*, int, int device) = library.require("cuDeviceGetName");
  Result (*device_attribute)(int*, int attribute,
                             int device) = library.require("cuDeviceGetAttribute");
  Result (*retain_primary_context)(Handle*,
                                   int device) = library.require("cuDevicePrimaryCtxRetain");
  Result (*primary_context_state)(int device, unsigned* flags,
                                  int* is_active) = library.require("cuDevicePrimaryCtxGetState");
  Result (*context_id)(Handle, unsigned long long*) = library.require("cuCtxGetId");
  Result (*current_context)(Handle*) = library.require("cuCtxGetCurrent");
  Result (*current_device)(int*) = library.require("cuCtxGetDevice");
  Result (*push_context)(Handle) = library.require("cuCtxPushCurrent_v2");
  Result (*pop_context)(Handle*) = library.require("cuCtxPopCurrent_v2");

  Result (*memory_info)(size_t* free, size_t* total) = library.require("cuMemGetInfo_v2");
  Result (*allocate)(void**, size_t) = library.require("cuMemAlloc_v2");
  Result (*free)(void*) = library.require("cuMemFree_v2");
  Result (*allocate_host)(void**, size_t, unsigned flags) = library.require("cuMemHostAlloc");
  Result (*free_host)(void*) = library.require("cuMemFreeHost");
  Result (*copy)(void* to, const void* from, size_t,
                 Handle stream) = library.require("cuMemcpyAsync");
  Result (*pointer_attributes)(unsigned count, const int* attributes, void** values,
                               const void* address) = library.require("cuPointerGetAttributes");

  Result (*create_stream)(Handle*, unsigned flags) = library.require("cuStreamCreate");
  Result (*destroy_stream)(Handle) = library.require("cuStreamDestroy_v2");
  Result (*synchronize_stream)(Handle) = library.require("cuStreamSynchronize");
  Result (*stream_context)(Handle stream, Handle* context) = library.require("cuStreamGetCtx");
  Result (*is_capturing)(Handle stream, int* status) = library.require("cuStreamIsCapturing");
  Result (*exchange_capture_mode)(int*) = library.require("cuThreadExchangeStreamCaptureMode");
  Result (*create_event)(Handle*, unsigned flags) = library.require("cuEventCreate");
  Result (*destroy_event)(Handle) = library.require("cuEventDestroy_v2");
  Result (*record_event)(Handle, Handle stream) = library.require("cuEventRecord");
  Result (*query_event)(Handle) = library.require("cuEventQuery");
  Result (*synchronize_event)(Handle) = library.require("cuEventSynchronize");
  Result (*elapsed_ms)(float*, Handle start, Handle end) = library.require("cuEventElapsedTime");

  Result (*load_module)(Handle*, const void* image) = library.require("cuModuleLoadData");
  Result (*unload_module)(Handle) = library.require("cuModuleUnload");
  Result (*module_function)(Handle*, Handle module,
                            const char*) = library.require("cuModuleGetFunction");
  Result (*function_attribute)(int*, int attribute, Handle) = library.require("cuFuncGetAttribute");
  Result (*set_function_attribute)(Handle, int attribute,
                                   int value) = library.require("cuFuncSetAttribute");
  Result (*resident_blocks)(int*, Handle function, int threads, size_t shared_bytes) =
      library.require("cuOccupancyMaxActiveBlocksPerMultiprocessor");
  Result (*resident_clusters)(int*, Handle function, const LaunchConfig*) =
      library.require("cuOccupancyMaxActiveClusters");
  Result (*launch)(const LaunchConfig*, Handle function, void** arguments,
                   void** extra) = library.require("cuLaunchKernelEx");

  Result (*create_graph)(Handle*, unsigned flags) = library.require("cuGraphCreate");
  Result (*destroy_graph)(Handle) = library.require("cuGraphDestroy");
  Result (*add_kernel_node)(Handle*, Handle graph, const Handle* after, size_t count,
                            const KernelNode*) = library.require("cuGraphAddKernelNode_v2");
  /// Null before CUDA 12.3.
  Result (*add_edges)(Handle graph, const Handle* from, const Handle* to, const EdgeData*,
                      size_t) = library.find("cuGraphAddDependencies_v2");
  Result (*instantiate_graph)(Handle*, Handle graph, unsigned long long flags) =
      library.require("cuGraphInstantiateWithFlags");
  Result (*destroy_instance)(Handle) = library.require("cuGraphExecDestroy");
  Result (*update_kernel_node)(Handle instance, Handle node, const KernelNode*) =
      library.require("cuGraphExecKernelNodeSetParams_v2");
  Result (*launch_graph)(Handle instance, Handle stream) = library.require("cuGraphLaunch");

  Result (*encode_tiled_map)(TensorMap*, int type, unsigned rank, const void* data,
                             const uint64_t* sizes, const uint64_t* pitches, const unsigned* box,
                             const unsigned* steps, int interleave, int swizzle, int promotion,
                             int fill) = library.require("cuTensorMapEncodeTiled");
  Result (*encode_im2col_map)(TensorMap*, int type, unsigned rank, const void* data,
                              const uint64_t* sizes, const uint64_t* pitches, const int* lower,
                              const int* upper, unsigned channels, unsigned pixels,
                              const unsigned* steps, int interleave, int swizzle, int promotion,
                              int fill) = library.require("cuTensorMapEncodeIm2col");
};

/// Loads and starts the driver. Throws, with the remedy, if there is none or it is too old.
const Driver& driver();

/// Of the driver or NVRTC: 13000 gives "13.0".
std::string version_text(int version);

/// As "invalid argument (CUDA_ERROR_INVALID_VALUE 1)".
std::string describe(Result result);

/// Throws unless the call succeeded: a TacticRefused if only that kernel is at fault. `action`
/// completes "cannot ...".
void check(Result result, const char* action);

}  // namespace ingot::cuda
