// Building, parsing, loading and running.
#include "NvOnnxParser.h"
#include "table.h"

namespace ingot::trt::python {

std::vector<Entry> engine_calls() {
  using namespace nvinfer1;
  using namespace nvonnxparser;
  using Owned = detail::Owned;
  using Reporting = detail::Reporting;
  // clang-format off
  return {
      FUNCTION("createInferBuilder", createInferBuilder),
      FUNCTION("createInferRuntime", createInferRuntime),
      FUNCTION("createInferRefitter", createInferRefitter),
      FUNCTION("createParser", createParser),
      FUNCTION("createParserRefitter", createParserRefitter),
      FUNCTION("getInferLibVersion", getInferLibVersion),
      METHOD(Owned, destroy),
      METHOD(Reporting, setErrorRecorder),
      METHOD(IHostMemory, data), METHOD(IHostMemory, size), METHOD(IHostMemory, destroy),
      PROPERTY(IBuilder, MaxBatchSize), METHOD(IBuilder, setGpuAllocator),
      METHOD(IBuilder, createNetworkV2), METHOD(IBuilder, createBuilderConfig),
      METHOD(IBuilder, createOptimizationProfile), METHOD(IBuilder, buildEngineWithConfig),
      METHOD(IBuilder, isNetworkSupported), METHOD(IBuilder, platformHasFastFp16),
      METHOD(IBuilder, platformHasFastInt8), METHOD(IBuilder, platformHasTf32),
      METHOD(IBuilder, reset),
      PROPERTY(IBuilderConfig, Flags), PROPERTY(IBuilderConfig, Flag),
      PROPERTY(IBuilderConfig, MaxWorkspaceSize), PROPERTY(IBuilderConfig, MemoryPoolLimit),
      PROPERTY(IBuilderConfig, BuilderOptimizationLevel),
      PROPERTY(IBuilderConfig, DefaultDeviceType), PROPERTY(IBuilderConfig, DLACore),
      PROPERTY(IBuilderConfig, EngineCapability), PROPERTY(IBuilderConfig, RuntimePlatform),
      PROPERTY(IBuilderConfig, MinTimingIterations), PROPERTY(IBuilderConfig, AvgTimingIterations),
      PROPERTY(IBuilderConfig, MaxAuxStreams), PROPERTY(IBuilderConfig, MaxNbTactics),
      PROPERTY(IBuilderConfig, ProfileStream), PROPERTY(IBuilderConfig, ProfilingVerbosity),
      PROPERTY(IBuilderConfig, HardwareCompatibilityLevel),
      PROPERTY(IBuilderConfig, QuantizationFlags), PROPERTY(IBuilderConfig, QuantizationFlag),
      PROPERTY(IBuilderConfig, TacticSources), PROPERTY(IBuilderConfig, PreviewFeature),
      PROPERTY(IBuilderConfig, TilingOptimizationLevel), PROPERTY(IBuilderConfig, L2LimitForTiling),
      PROPERTY(IBuilderConfig, DeviceType), METHOD(IBuilderConfig, clearFlag),
      METHOD(IBuilderConfig, clearQuantizationFlag), METHOD(IBuilderConfig, setInt8Calibrator),
      METHOD(IBuilderConfig, setProgressMonitor), METHOD(IBuilderConfig, setAlgorithmSelector),
      METHOD(IBuilderConfig, setPluginsToSerialize), METHOD(IBuilderConfig, addOptimizationProfile),
      METHOD(IBuilderConfig, getNbOptimizationProfiles),
      METHOD(IBuilderConfig, setCalibrationProfile), METHOD(IBuilderConfig, createTimingCache),
      METHOD(IBuilderConfig, setTimingCache), METHOD(IBuilderConfig, reset),
      PROPERTY(IOptimizationProfile, Dimensions), PROPERTY(IOptimizationProfile, ShapeValuesV2),
      METHOD(IOptimizationProfile, getNbShapeValues), METHOD(IOptimizationProfile, isValid),
      METHOD(ITimingCache, serialize), METHOD(ITimingCache, combine), METHOD(ITimingCache, reset),
      PROPERTY(IParser, Flags), PROPERTY(IParser, Flag), METHOD(IParser, clearFlag),
      METHOD(IParser, parse), METHOD(IParser, parseFromFile), METHOD(IParser, supportsOperator),
      METHOD(IParser, getNbErrors), METHOD(IParser, getError), METHOD(IParser, clearErrors),
      METHOD(IParser, getLayerOutputTensor),
      METHOD(IParserRefitter, refitFromBytes), METHOD(IParserRefitter, refitFromFile),
      METHOD(IParserRefitter, getNbErrors), METHOD(IParserRefitter, getError),
      METHOD(IParserRefitter, clearErrors),
      METHOD(IParserError, code), METHOD(IParserError, desc), METHOD(IParserError, node),
      METHOD(IParserError, nodeName), METHOD(IParserError, nodeOperator),
      PROPERTY(IRuntime, DLACore), PROPERTY(IRuntime, EngineHostCodeAllowed),
      PROPERTY(IRuntime, TempfileControlFlags), METHOD(IRuntime, setGpuAllocator),
      FUNCTION("IRuntime.deserialize", [](IRuntime* self, const void* plan, size_t size) {
        return self->deserializeCudaEngine(plan, size);
      }),
      METHOD(IRefitter, setWeights), PROPERTY(IRefitter, NamedWeights),
      METHOD(IRefitter, unsetNamedWeights), METHOD(IRefitter, getWeightsPrototype),
      METHOD(IRefitter, getAll), METHOD(IRefitter, getAllWeights),
      METHOD(IRefitter, refitCudaEngine),
      METHOD(ICudaEngine, getName), METHOD(ICudaEngine, getNbLayers),
      METHOD(ICudaEngine, getNbIOTensors), METHOD(ICudaEngine, getNbBindings),
      METHOD(ICudaEngine, getBindingName), METHOD(ICudaEngine, getBindingIndex),
      METHOD(ICudaEngine, bindingIsInput), METHOD(ICudaEngine, getBindingDimensions),
      METHOD(ICudaEngine, getTensorIOMode), METHOD(ICudaEngine, getTensorShape),
      METHOD(ICudaEngine, getTensorDataType), METHOD(ICudaEngine, getTensorFormat),
      METHOD(ICudaEngine, getTensorFormatDesc), METHOD(ICudaEngine, getTensorVectorizedDim),
      METHOD(ICudaEngine, getTensorComponentsPerElement),
      METHOD(ICudaEngine, getTensorBytesPerComponent), METHOD(ICudaEngine, getTensorLocation),
      METHOD(ICudaEngine, isShapeInferenceIO), METHOD(ICudaEngine, isDebugTensor),
      METHOD(ICudaEngine, getNbOptimizationProfiles), METHOD(ICudaEngine, getProfileShape),
      METHOD(ICudaEngine, getProfileTensorValuesV2), METHOD(ICudaEngine, hasImplicitBatchDimension),
      METHOD(ICudaEngine, getMaxBatchSize), METHOD(ICudaEngine, isRefittable),
      METHOD(ICudaEngine, getDeviceMemorySize), METHOD(ICudaEngine, getDeviceMemorySizeForProfile),
      METHOD(ICudaEngine, createEngineInspector),
      FUNCTION("ICudaEngine.serialize", [](ICudaEngine* self) { return self->serialize(); }),
      FUNCTION("ICudaEngine.createExecutionContext", [](ICudaEngine* self) {
        return self->createExecutionContext();
      }),
      METHOD(IEngineInspector, setExecutionContext), METHOD(IEngineInspector, getLayerInformation),
      METHOD(IEngineInspector, getEngineInformation),
      PROPERTY(IExecutionContext, Name), PROPERTY(IExecutionContext, DebugSync),
      PROPERTY(IExecutionContext, EnqueueEmitsProfile),
      PROPERTY(IExecutionContext, PersistentCacheLimit), PROPERTY(IExecutionContext, NvtxVerbosity),
      PROPERTY(IExecutionContext, TensorAddress), PROPERTY(IExecutionContext, InputConsumedEvent),
      PROPERTY(IExecutionContext, OptimizationProfile), METHOD(IExecutionContext, execute),
      METHOD(IExecutionContext, executeV2), METHOD(IExecutionContext, enqueue),
      METHOD(IExecutionContext, enqueueV2), METHOD(IExecutionContext, enqueueV3),
      METHOD(IExecutionContext, setInputShape), METHOD(IExecutionContext, getTensorShape),
      METHOD(IExecutionContext, getTensorStrides), METHOD(IExecutionContext, setInputShapeBinding),
      METHOD(IExecutionContext, getShapeBinding),
      METHOD(IExecutionContext, allInputDimensionsSpecified),
      METHOD(IExecutionContext, allInputShapesSpecified), METHOD(IExecutionContext, inferShapes),
      METHOD(IExecutionContext, getMaxOutputSize), METHOD(IExecutionContext, setOutputAllocator),
      METHOD(IExecutionContext, setDeviceMemory), METHOD(IExecutionContext, setDeviceMemoryV2),
      METHOD(IExecutionContext, updateDeviceMemorySizeForShapes),
      METHOD(IExecutionContext, setTemporaryStorageAllocator),
      METHOD(IExecutionContext, setProfiler), METHOD(IExecutionContext, reportToProfiler),
      METHOD(IExecutionContext, setDebugListener), METHOD(IExecutionContext, setTensorDebugState),
      METHOD(IExecutionContext, getDebugState), METHOD(IExecutionContext, setAllTensorsDebugState),
  };
  // clang-format on
}

}  // namespace ingot::trt::python
