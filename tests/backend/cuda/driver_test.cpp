// Compares the driver API as it is declared in the library with the toolkit's own header.
#include "backend/cuda/driver.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

namespace ingot::cuda {
namespace {

TEST(CudaDriver, DeclarationsMatchTheToolkit) {
#if !defined(CUDA_VERSION) || CUDA_VERSION < 12030
  GTEST_SKIP() << "the headers of CUDA 12.3 or newer are not installed";
#else
  const std::pair<size_t, size_t> pairs[] = {
      {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
      {kInvalidValue, CUDA_ERROR_INVALID_VALUE},
      {kStubLibrary, CUDA_ERROR_STUB_LIBRARY},
      {kLaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES},
      {kInvalidClusterSize, CUDA_ERROR_INVALID_CLUSTER_SIZE},
      {kRequiredClusterWidth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
      {kEventWithoutTiming, CU_EVENT_DISABLE_TIMING},
      {kNoDevice, CUDA_ERROR_NO_DEVICE},
      {kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {kIsIntegrated, CU_DEVICE_ATTRIBUTE_INTEGRATED},
      {kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {kMostSharedBytesOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
      {kMostDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
      {kPreferredSharedCarveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
      {kNonBlockingStream, CU_STREAM_NON_BLOCKING},
      {kPortableHostMemory, CU_MEMHOSTALLOC_PORTABLE},
      {kMappedHostMemory, CU_MEMHOSTALLOC_DEVICEMAP},
      {kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
      {kDeviceMemory, CU_MEMORYTYPE_DEVICE},
      {kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED},
      {kMapOfBytes, CU_TENSOR_MAP_DATA_TYPE_UINT8},
      {kMapOfFloat16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16},
      {kMapOfTensorFloat32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32},
      {kMapPromotes128Bytes, CU_TENSOR_MAP_L2_PROMOTION_L2_128B},
      {LaunchAttribute::kProgrammaticSerialization,
       CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
      {EdgeData::kProgrammatic, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC},
      {EdgeData::kProgrammatic, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC},
      {sizeof(KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v2)},
      {offsetof(KernelNode, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams)},
      {sizeof(LaunchAttribute), sizeof(CUlaunchAttribute)},
      {offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value)},
      {sizeof(LaunchConfig), sizeof(CUlaunchConfig)},
      {offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs)},
      {sizeof(EdgeData), sizeof(CUgraphEdgeData)},
      {offsetof(EdgeData, type), offsetof(CUgraphEdgeData, type)},
      {sizeof(TensorMap), sizeof(CUtensorMap)},
  };
  for (size_t i = 0; i < std::size(pairs); ++i)
    EXPECT_EQ(pairs[i].first, pairs[i].second) << "entry " << i;
#endif
}

}  // namespace
}  // namespace ingot::cuda
