"""Tensors and layers. They belong to their network, and keep it alive."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._enums import DataType, TensorLocation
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
    ResizeRoundMode,
    ResizeSelector,
    SampleMode,
    ScaleMode,
    ScatterMode,
    TopKOperation,
    TripLimit,
    UnaryOperation,
)
from ._native import Answer, Native, Setting, array_of, as_given, handle_of
from ._types import Dims, Permutation, Weights


class _WeightsSetting(Setting[np.ndarray]):
    def __init__(self, name: str) -> None:
        super().__init__(name, Weights.numpy)

    def __set__(self, instance: Native, value: Any) -> None:
        super().__set__(instance, instance._keep(value))


class _FillNumber(Setting[float]):
    """An int stays exact."""

    def __set__(self, instance: Native, value: Any) -> None:
        instance._call(self._setter + "Int64" if isinstance(value, int) else self._setter, value)


class ITensor(Native):
    name = Setting("Name", str)
    shape = Setting("Dimensions", as_given)
    dtype = Setting("Type", DataType)
    allowed_formats = Setting("AllowedFormats", int)
    location = Setting("Location", TensorLocation)
    broadcast_across_batch = Setting("BroadcastAcrossBatch", bool)
    is_network_input = Answer("isNetworkInput", bool)
    is_network_output = Answer("isNetworkOutput", bool)
    is_shape_tensor = Answer("isShapeTensor", bool)
    is_execution_tensor = Answer("isExecutionTensor", bool)

    @property
    def dynamic_range(self) -> tuple[float, float] | None:
        if not self._call("dynamicRangeIsSet"):
            return None
        return self._call("getDynamicRangeMin"), self._call("getDynamicRangeMax")

    @dynamic_range.setter
    def dynamic_range(self, bounds: Sequence[float]) -> None:
        if not self.set_dynamic_range(*bounds):
            raise ValueError(f"{bounds} is no range")

    def set_dynamic_range(self, min: float, max: float) -> bool:
        return self._call("setDynamicRange", min, max)

    def reset_dynamic_range(self) -> None:
        self._call("resetDynamicRange")

    def set_dimension_name(self, index: int, name: str | None) -> None:
        self._call("setDimensionName", index, name)

    def get_dimension_name(self, index: int) -> str | None:
        return self._call("getDimensionName", index)


class ILayer(Native):
    """What `get_layer` gives. Setting its `__class__` shows the settings of its kind."""

    name = Setting("Name", str)
    metadata = Setting("Metadata", str)
    precision = Setting("Precision", DataType)
    precision_is_set = Answer("precisionIsSet", bool)
    num_inputs = Answer("getNbInputs", int)
    num_outputs = Answer("getNbOutputs", int)
    # Activations and poolings have a `type` of their own.
    type: Answer[Any] = Answer("getType", LayerType)

    def get_input(self, index: int) -> ITensor | None:
        return ITensor._at(self._call("getInput", index), self._owner)

    def get_output(self, index: int) -> ITensor | None:
        return ITensor._at(self._call("getOutput", index), self._owner)

    def set_input(self, index: int, tensor: ITensor) -> None:
        self._call("setInput", index, handle_of(tensor, ITensor))

    def reset_precision(self) -> None:
        self._call("resetPrecision")

    def set_output_type(self, index: int, dtype: DataType) -> None:
        self._call("setOutputType", index, dtype)

    def get_output_type(self, index: int) -> DataType:
        return DataType(self._call("getOutputType", index))

    def output_type_is_set(self, index: int) -> bool:
        return self._call("outputTypeIsSet", index)

    def reset_output_type(self, index: int) -> None:
        self._call("resetOutputType", index)


class _WindowLayer(ILayer):
    _NATIVE_NAME = "Window"

    stride = stride_nd = Setting("StrideNd", as_given)
    padding = padding_nd = Setting("PaddingNd", as_given)
    pre_padding = Setting("PrePadding", as_given)
    post_padding = Setting("PostPadding", as_given)
    padding_mode = Setting("PaddingMode", PaddingMode)


class _FilterLayer(_WindowLayer):
    _NATIVE_NAME = "Filter"

    kernel_size = kernel_size_nd = Setting("KernelSizeNd", as_given)
    dilation = dilation_nd = Setting("DilationNd", as_given)
    num_output_maps = Setting("NbOutputMaps", int)
    num_groups = Setting("NbGroups", int)
    kernel = _WeightsSetting("KernelWeights")
    bias = _WeightsSetting("BiasWeights")


class _IndexingLayer(ILayer):
    _NATIVE_NAME = "Indexing"

    indices_type = Setting("IndicesType", DataType)


class _ScalingLayer(ILayer):
    _NATIVE_NAME = "Scaling"

    axis = Setting("Axis", int)
    to_type = Setting("ToType", DataType)


class IConvolutionLayer(_FilterLayer):
    pass


class IDeconvolutionLayer(_FilterLayer):
    pass


class IQuantizeLayer(_ScalingLayer):
    pass


class IDequantizeLayer(_ScalingLayer):
    pass


class INonZeroLayer(_IndexingLayer):
    pass


class IIdentityLayer(ILayer):
    pass


class IShapeLayer(ILayer):
    pass


class ISelectLayer(ILayer):
    pass


class IParametricReLULayer(ILayer):
    pass


class IRaggedSoftMaxLayer(ILayer):
    pass


class ISqueezeLayer(ILayer):
    pass


class IUnsqueezeLayer(ILayer):
    pass


class IPluginV2Layer(ILayer):
    pass


class IPluginV3Layer(ILayer):
    pass


class IRecurrenceLayer(ILayer):
    pass


class IConditionLayer(ILayer):
    pass


class IIfConditionalInputLayer(ILayer):
    pass


class IIfConditionalOutputLayer(ILayer):
    pass


class IPoolingLayer(_WindowLayer):
    type = Setting("PoolingType", PoolingType)
    window_size = window_size_nd = Setting("WindowSizeNd", as_given)
    blend_factor = Setting("BlendFactor", float)
    average_count_excludes_padding = Setting("AverageCountExcludesPadding", bool)


class IFullyConnectedLayer(ILayer):
    num_output_channels = Setting("NbOutputChannels", int)
    kernel = _WeightsSetting("KernelWeights")
    bias = _WeightsSetting("BiasWeights")


class IActivationLayer(ILayer):
    type = Setting("ActivationType", ActivationType)
    alpha = Setting("Alpha", float)
    beta = Setting("Beta", float)


class ILRNLayer(ILayer):
    window_size = Setting("WindowSize", int)
    alpha = Setting("Alpha", float)
    beta = Setting("Beta", float)
    k = Setting("K", float)


class IScaleLayer(ILayer):
    mode = Setting("Mode", ScaleMode)
    shift = _WeightsSetting("Shift")
    scale = _WeightsSetting("Scale")
    power = _WeightsSetting("Power")
    channel_axis = Setting("ChannelAxis", int)


class ISoftMaxLayer(ILayer):
    axes = Setting("Axes", int)


class IConcatenationLayer(ILayer):
    axis = Setting("Axis", int)


class IElementWiseLayer(ILayer):
    op = Setting("Operation", ElementWiseOperation)


class IUnaryLayer(ILayer):
    op = Setting("Operation", UnaryOperation)


class IPaddingLayer(ILayer):
    pre_padding = pre_padding_nd = Setting("PrePaddingNd", as_given)
    post_padding = post_padding_nd = Setting("PostPaddingNd", as_given)


class IShuffleLayer(ILayer):
    first_transpose = Setting("FirstTranspose", Permutation)
    second_transpose = Setting("SecondTranspose", Permutation)
    reshape_dims = Setting("ReshapeDimensions", as_given)
    zero_is_placeholder = Setting("ZeroIsPlaceholder", bool)


class ISliceLayer(ILayer):
    start = Setting("Start", as_given)
    shape = Setting("Size", as_given)
    stride = Setting("Stride", as_given)
    axes = Setting("Axes", as_given)
    mode = Setting("Mode", SampleMode)


class IReduceLayer(ILayer):
    op = Setting("Operation", ReduceOperation)
    axes = Setting("ReduceAxes", int)
    keep_dims = Setting("KeepDimensions", bool)


class ITopKLayer(_IndexingLayer):
    op = Setting("Operation", TopKOperation)
    k = Setting("K", int)
    axes = Setting("ReduceAxes", int)


class IGatherLayer(ILayer):
    axis = Setting("GatherAxis", int)
    num_elementwise_dims = Setting("NbElementWiseDims", int)
    mode = Setting("Mode", GatherMode)


class IMatrixMultiplyLayer(ILayer):
    @property
    def op0(self) -> MatrixOperation:
        return MatrixOperation(self._call("getOperation", 0))

    @op0.setter
    def op0(self, op: MatrixOperation) -> None:
        self._call("setOperation", 0, op)

    @property
    def op1(self) -> MatrixOperation:
        return MatrixOperation(self._call("getOperation", 1))

    @op1.setter
    def op1(self, op: MatrixOperation) -> None:
        self._call("setOperation", 1, op)


class IConstantLayer(ILayer):
    weights = _WeightsSetting("Weights")
    shape = Setting("Dimensions", as_given)


class IResizeLayer(ILayer):
    shape = Setting("OutputDimensions", as_given)
    resize_mode = Setting("ResizeMode", InterpolationMode)
    coordinate_transformation = Setting("CoordinateTransformation", ResizeCoordinateTransformation)
    selector_for_single_pixel = Setting("SelectorForSinglePixel", ResizeSelector)
    nearest_rounding = Setting("NearestRounding", ResizeRoundMode)
    cubic_coeff = Setting("CubicCoeff", float)
    exclude_outside = Setting("ExcludeOutside", bool)
    align_corners = Setting("AlignCorners", bool)

    @property
    def scales(self) -> list[float]:
        scales = (ctypes.c_float * Dims.MAX_DIMS)()
        return scales[: self._call("getScales", len(scales), scales)]

    @scales.setter
    def scales(self, scales: Sequence[float]) -> None:
        self._call("setScales", array_of(ctypes.c_float, scales), len(scales))


class ICastLayer(ILayer):
    to_type = Setting("ToType", DataType)


class IOneHotLayer(ILayer):
    axis = Setting("Axis", int)


class IGridSampleLayer(ILayer):
    interpolation_mode = Setting("InterpolationMode", InterpolationMode)
    align_corners = Setting("AlignCorners", bool)
    sample_mode = Setting("SampleMode", SampleMode)


class IFillLayer(ILayer):
    shape = Setting("Dimensions", as_given)
    operation = Setting("Operation", FillOperation)
    to_type = Setting("ToType", DataType)
    alpha = _FillNumber("Alpha", float)
    beta = _FillNumber("Beta", float)

    def is_alpha_beta_int64(self) -> bool:
        return self._call("isAlphaBetaInt64")


class IScatterLayer(ILayer):
    mode = Setting("Mode", ScatterMode)
    axis = Setting("Axis", int)


class IEinsumLayer(ILayer):
    equation = Setting("Equation", str)


class IAssertionLayer(ILayer):
    message = Setting("Message", str)


class INMSLayer(_IndexingLayer):
    bounding_box_format = Setting("BoundingBoxFormat", BoundingBoxFormat)
    topk_box_limit = Setting("TopKBoxLimit", int)


class IReverseSequenceLayer(ILayer):
    batch_axis = Setting("BatchAxis", int)
    sequence_axis = Setting("SequenceAxis", int)


class INormalizationLayer(ILayer):
    epsilon = Setting("Epsilon", float)
    axes = Setting("Axes", int)
    num_groups = Setting("NbGroups", int)
    compute_precision = Setting("ComputePrecision", DataType)
    is_v2 = Answer("isV2", bool)


class ICumulativeLayer(ILayer):
    op = Setting("Operation", CumulativeOperation)
    exclusive = Setting("Exclusive", bool)
    reverse = Setting("Reverse", bool)


class IRotaryEmbeddingLayer(ILayer):
    interleaved = Setting("Interleaved", bool)
    rotary_embedding_dim = Setting("RotaryEmbeddingDim", int)


class IAttention(ILayer):
    norm_op = Setting("NormalizationOperation", AttentionNormalizationOp)
    causal = Setting("Causal", bool)
    decomposable = Setting("Decomposable", bool)

    @property
    def mask(self) -> ITensor | None:
        return ITensor._at(self._call("getMask"), self._owner)

    @mask.setter
    def mask(self, tensor: ITensor) -> None:
        self._call("setMask", handle_of(tensor, ITensor))


class ITripLimitLayer(ILayer):
    kind = Answer("getTripLimit", TripLimit)


class IIteratorLayer(ILayer):
    axis = Setting("Axis", int)
    reverse = Setting("Reverse", bool)


class ILoopOutputLayer(ILayer):
    axis = Setting("Axis", int)
    kind = Answer("getLoopOutput", LoopOutput)
