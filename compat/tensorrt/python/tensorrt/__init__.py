"""TensorRT's Python interface on the Ingot inference engine. It is not NVIDIA's product; see docs/tensorrt.md."""

# ruff: noqa: F401
import sys as _sys

from ._builder import Builder, IBuilderConfig, IOptimizationProfile
from ._callbacks import (
    IDebugListener,
    IErrorRecorder,
    IGpuAllocator,
    IGpuAsyncAllocator,
    IInt8Calibrator,
    IInt8EntropyCalibrator,
    IInt8EntropyCalibrator2,
    IInt8LegacyCalibrator,
    IInt8MinMaxCalibrator,
    ILogger,
    IOutputAllocator,
    IProfiler,
    IProgressMonitor,
    IStreamReader,
    IStreamReaderV2,
    IStreamWriter,
    Logger,
    Profiler,
)
from ._context import IExecutionContext
from ._engine import EngineInspector, ICudaEngine, IRuntimeConfig, ISerializationConfig, Runtime
from ._enums import (
    AllocatorFlag,
    BuilderFlag,
    CalibrationAlgoType,
    DataType,
    DeviceType,
    DimensionOperation,
    EngineCapability,
    ErrorCode,
    ErrorCodeTRT,
    ExecutionContextAllocationStrategy,
    HardwareCompatibilityLevel,
    LayerInformationFormat,
    MemoryPoolType,
    NetworkDefinitionCreationFlag,
    OnnxParserFlag,
    PluginCapabilityType,
    PluginFieldType,
    PreviewFeature,
    ProfilingVerbosity,
    QuantizationFlag,
    RuntimePlatform,
    SeekPosition,
    SerializationFlag,
    TacticSource,
    TempfileControlFlag,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    TensorRTPhase,
    TilingOptimizationLevel,
    WeightsRole,
)
from ._layer_enums import (
    ActivationType,
    AttentionNormalizationOp,
    BoundingBoxFormat,
    CumulativeOperation,
    ElementWiseOperation,
    FillOperation,
    GatherMode,
    InterpolationMode,
    LayerType,
    LoopOutput,
    MatrixOperation,
    PaddingMode,
    PoolingType,
    ReduceOperation,
    ResizeCoordinateTransformation,
    ResizeMode,
    ResizeRoundMode,
    ResizeSelector,
    SampleMode,
    ScaleMode,
    ScatterMode,
    SliceMode,
    TopKOperation,
    TripLimit,
    UnaryOperation,
)
from ._layers import (
    IActivationLayer,
    IAssertionLayer,
    IAttention,
    ICastLayer,
    IConcatenationLayer,
    IConditionLayer,
    IConstantLayer,
    IConvolutionLayer,
    ICumulativeLayer,
    IDeconvolutionLayer,
    IDequantizeLayer,
    IEinsumLayer,
    IElementWiseLayer,
    IFillLayer,
    IFullyConnectedLayer,
    IGatherLayer,
    IGridSampleLayer,
    IIdentityLayer,
    IIfConditionalInputLayer,
    IIfConditionalOutputLayer,
    IIteratorLayer,
    ILayer,
    ILoopOutputLayer,
    ILRNLayer,
    IMatrixMultiplyLayer,
    INMSLayer,
    INonZeroLayer,
    INormalizationLayer,
    IOneHotLayer,
    IPaddingLayer,
    IParametricReLULayer,
    IPluginV2Layer,
    IPluginV3Layer,
    IPoolingLayer,
    IQuantizeLayer,
    IRaggedSoftMaxLayer,
    IRecurrenceLayer,
    IReduceLayer,
    IResizeLayer,
    IReverseSequenceLayer,
    IRotaryEmbeddingLayer,
    IScaleLayer,
    IScatterLayer,
    ISelectLayer,
    IShapeLayer,
    IShuffleLayer,
    ISliceLayer,
    ISoftMaxLayer,
    ISqueezeLayer,
    ITensor,
    ITopKLayer,
    ITripLimitLayer,
    IUnaryLayer,
    IUnsqueezeLayer,
)
from ._network import IIfConditional, ILoop, INetworkDefinition
from ._parser import OnnxParser, OnnxParserRefitter, ParserError
from ._plugins import (
    DimsExprs,
    DynamicPluginTensorDesc,
    IDimensionExpr,
    IExprBuilder,
    IPluginCreator,
    IPluginCreatorInterface,
    IPluginCreatorV3One,
    IPluginResource,
    IPluginV2,
    IPluginV2DynamicExt,
    IPluginV2Ext,
    IPluginV3,
    IPluginV3OneBuild,
    IPluginV3OneBuildV2,
    IPluginV3OneCore,
    IPluginV3OneRuntime,
    PluginField,
    PluginFieldCollection,
    PluginTensorDesc,
)
from ._refitter import Refitter
from ._registry import IPluginRegistry, get_builder_plugin_registry, get_plugin_registry, init_libnvinfer_plugins
from ._tactics import (
    IAlgorithm,
    IAlgorithmContext,
    IAlgorithmIOInfo,
    IAlgorithmSelector,
    IAlgorithmVariant,
    ITimingCache,
    TimingCacheKey,
    TimingCacheValue,
)
from ._types import Dims, Dims2, Dims3, Dims4, DimsHW, IHostMemory, Permutation, Weights, nptype, volume

__version__ = "10.16.0.0"

float32 = DataType.FLOAT
float16 = DataType.HALF
bfloat16 = DataType.BF16
int8 = DataType.INT8
int32 = DataType.INT32
int64 = DataType.INT64
bool = DataType.BOOL
uint8 = DataType.UINT8
fp8 = DataType.FP8
int4 = DataType.INT4
fp4 = DataType.FP4
e8m0 = DataType.E8M0

# NVIDIA's classes are defined in `tensorrt.tensorrt`, and some scripts name them so.
tensorrt = _sys.modules[f"{__name__}.tensorrt"] = _sys.modules[__name__]

# Lets a script tell this module from NVIDIA's.
INGOT = True
