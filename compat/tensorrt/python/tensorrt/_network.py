"""Defining a network. A call that fails logs why, and gives None."""

import ctypes
from collections.abc import Sequence
from typing import Any, TypeVar

from . import _layer_enums as kinds
from . import _layers as layers
from ._callbacks import Reporting
from ._enums import DataType, NetworkDefinitionCreationFlag
from ._layers import ILayer, ITensor
from ._native import Answer, Native, Setting, array_of, handle_of
from ._plugins import IPluginV2, IPluginV3
from ._registry import native_plugin
from ._types import ShapeLike, WeightsLike

Part = TypeVar("Part", bound=Native)


def _tensor(tensor: ITensor) -> int:
    return handle_of(tensor, ITensor)


def _tensors(tensors: Sequence[ITensor]) -> tuple[Any, int]:
    return array_of(ctypes.c_void_p, map(_tensor, tensors)), len(tensors)


class _Scope(Native):
    name = Setting("Name", str)

    def _add(self, kind: type[Part], call: str, *arguments: Any) -> Part | None:
        return kind._at(self._call(call, *arguments), self._owner)


class ILoop(_Scope):
    def add_recurrence(self, initial_value: ITensor) -> layers.IRecurrenceLayer | None:
        return self._add(layers.IRecurrenceLayer, "addRecurrence", _tensor(initial_value))

    def add_trip_limit(self, tensor: ITensor, kind: kinds.TripLimit) -> layers.ITripLimitLayer | None:
        return self._add(layers.ITripLimitLayer, "addTripLimit", _tensor(tensor), kind)

    def add_iterator(self, tensor: ITensor, axis: int = 0, reverse: bool = False) -> layers.IIteratorLayer | None:
        return self._add(layers.IIteratorLayer, "addIterator", _tensor(tensor), axis, reverse)

    def add_loop_output(self, tensor: ITensor, kind: kinds.LoopOutput, axis: int = 0) -> layers.ILoopOutputLayer | None:
        return self._add(layers.ILoopOutputLayer, "addLoopOutput", _tensor(tensor), kind, axis)


class IIfConditional(_Scope):
    def set_condition(self, condition: ITensor) -> layers.IConditionLayer | None:
        return self._add(layers.IConditionLayer, "setCondition", _tensor(condition))

    def add_input(self, input: ITensor) -> layers.IIfConditionalInputLayer | None:
        return self._add(layers.IIfConditionalInputLayer, "addInput", _tensor(input))

    def add_output(
        self, true_subgraph_output: ITensor, false_subgraph_output: ITensor
    ) -> layers.IIfConditionalOutputLayer | None:
        return self._add(
            layers.IIfConditionalOutputLayer, "addOutput", _tensor(true_subgraph_output), _tensor(false_subgraph_output)
        )


class INetworkDefinition(Reporting):
    _NATIVE_NAME = "Network"

    name = Setting("Name", str)
    flags = Answer("getFlags", int)
    num_inputs = Answer("getNbInputs", int)
    num_outputs = Answer("getNbOutputs", int)
    num_layers = Answer("getNbLayers", int)
    has_implicit_batch_dimension = Answer("hasImplicitBatchDimension", bool)
    has_explicit_precision = False

    @property
    def builder(self) -> Any:
        return self._owner

    def _add(self, kind: type[Part], call: str, *arguments: Any) -> Part | None:
        return kind._at(self._call(call, *arguments), self)

    def __len__(self) -> int:
        return self.num_layers

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> ILayer | None:
        return self.get_layer(range(self.num_layers)[index])

    def get_flag(self, flag: NetworkDefinitionCreationFlag) -> bool:
        return self._call("getFlag", flag)

    def get_layer(self, index: int) -> ILayer | None:
        return ILayer._at(self._call("getLayer", index), self)

    def get_input(self, index: int) -> ITensor | None:
        return ITensor._at(self._call("getInput", index), self)

    def get_output(self, index: int) -> ITensor | None:
        return ITensor._at(self._call("getOutput", index), self)

    def mark_output(self, tensor: ITensor) -> None:
        self._call("markOutput", _tensor(tensor))

    def unmark_output(self, tensor: ITensor) -> None:
        self._call("unmarkOutput", _tensor(tensor))

    def mark_output_for_shapes(self, tensor: ITensor) -> bool:
        """It becomes an output like any other, in device memory."""
        self.mark_output(tensor)
        return tensor.is_network_output

    def unmark_output_for_shapes(self, tensor: ITensor) -> bool:
        self.unmark_output(tensor)
        return True

    def remove_tensor(self, tensor: ITensor) -> None:
        """What no output needs is left out anyway."""

    def mark_debug(self, tensor: ITensor) -> bool:
        return self._call("markDebug", _tensor(tensor))

    def unmark_debug(self, tensor: ITensor) -> bool:
        return self._call("unmarkDebug", _tensor(tensor))

    def is_debug_tensor(self, tensor: ITensor) -> bool:
        return self._call("isDebugTensor", _tensor(tensor))

    def set_weights_name(self, weights: WeightsLike, name: str) -> bool:
        return self._call("setWeightsName", self._keep(weights), name)

    def mark_weights_refittable(self, name: str) -> bool:
        """With any of the flags for refitting, all weights can be refitted."""
        return True

    unmark_weights_refittable = are_weights_marked_refittable = mark_weights_refittable

    def add_input(self, name: str, dtype: DataType, shape: ShapeLike) -> ITensor | None:
        return self._add(ITensor, "addInput", name, dtype, shape)

    def add_loop(self) -> ILoop | None:
        return self._add(ILoop, "addLoop")

    def add_if_conditional(self) -> IIfConditional | None:
        return self._add(IIfConditional, "addIfConditional")

    def add_convolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: ShapeLike,
        kernel: WeightsLike,
        bias: WeightsLike = None,
    ) -> layers.IConvolutionLayer | None:
        return self._add(
            layers.IConvolutionLayer,
            "addConvolutionNd",
            _tensor(input),
            num_output_maps,
            kernel_shape,
            self._keep(kernel),
            self._keep(bias),
        )

    add_convolution = add_convolution_nd

    def add_deconvolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: ShapeLike,
        kernel: WeightsLike,
        bias: WeightsLike = None,
    ) -> layers.IDeconvolutionLayer | None:
        return self._add(
            layers.IDeconvolutionLayer,
            "addDeconvolutionNd",
            _tensor(input),
            num_output_maps,
            kernel_shape,
            self._keep(kernel),
            self._keep(bias),
        )

    add_deconvolution = add_deconvolution_nd

    def add_pooling_nd(
        self, input: ITensor, type: kinds.PoolingType, window_size: ShapeLike
    ) -> layers.IPoolingLayer | None:
        return self._add(layers.IPoolingLayer, "addPoolingNd", _tensor(input), type, window_size)

    add_pooling = add_pooling_nd

    def add_padding_nd(
        self, input: ITensor, pre_padding: ShapeLike, post_padding: ShapeLike
    ) -> layers.IPaddingLayer | None:
        return self._add(layers.IPaddingLayer, "addPaddingNd", _tensor(input), pre_padding, post_padding)

    add_padding = add_padding_nd

    def add_fully_connected(
        self, input: ITensor, num_outputs: int, kernel: WeightsLike, bias: WeightsLike = None
    ) -> layers.IFullyConnectedLayer | None:
        return self._add(
            layers.IFullyConnectedLayer,
            "addFullyConnected",
            _tensor(input),
            num_outputs,
            self._keep(kernel),
            self._keep(bias),
        )

    def add_activation(self, input: ITensor, type: kinds.ActivationType) -> layers.IActivationLayer | None:
        return self._add(layers.IActivationLayer, "addActivation", _tensor(input), type)

    def add_lrn(self, input: ITensor, window: int, alpha: float, beta: float, k: float) -> layers.ILRNLayer | None:
        return self._add(layers.ILRNLayer, "addLRN", _tensor(input), window, alpha, beta, k)

    def add_scale(
        self,
        input: ITensor,
        mode: kinds.ScaleMode,
        shift: WeightsLike = None,
        scale: WeightsLike = None,
        power: WeightsLike = None,
    ) -> layers.IScaleLayer | None:
        return self._add(
            layers.IScaleLayer,
            "addScale",
            _tensor(input),
            mode,
            self._keep(shift),
            self._keep(scale),
            self._keep(power),
        )

    def add_scale_nd(
        self,
        input: ITensor,
        mode: kinds.ScaleMode,
        shift: WeightsLike = None,
        scale: WeightsLike = None,
        power: WeightsLike = None,
        channel_axis: int = 1,
    ) -> layers.IScaleLayer | None:
        return self._add(
            layers.IScaleLayer,
            "addScaleNd",
            _tensor(input),
            mode,
            self._keep(shift),
            self._keep(scale),
            self._keep(power),
            channel_axis,
        )

    def add_softmax(self, input: ITensor) -> layers.ISoftMaxLayer | None:
        return self._add(layers.ISoftMaxLayer, "addSoftMax", _tensor(input))

    def add_concatenation(self, inputs: Sequence[ITensor]) -> layers.IConcatenationLayer | None:
        return self._add(layers.IConcatenationLayer, "addConcatenation", *_tensors(inputs))

    def add_elementwise(
        self, input1: ITensor, input2: ITensor, op: kinds.ElementWiseOperation
    ) -> layers.IElementWiseLayer | None:
        return self._add(layers.IElementWiseLayer, "addElementWise", _tensor(input1), _tensor(input2), op)

    def add_unary(self, input: ITensor, op: kinds.UnaryOperation) -> layers.IUnaryLayer | None:
        return self._add(layers.IUnaryLayer, "addUnary", _tensor(input), op)

    def add_shuffle(self, input: ITensor) -> layers.IShuffleLayer | None:
        return self._add(layers.IShuffleLayer, "addShuffle", _tensor(input))

    def add_slice(
        self, input: ITensor, start: ShapeLike, shape: ShapeLike, stride: ShapeLike
    ) -> layers.ISliceLayer | None:
        return self._add(layers.ISliceLayer, "addSlice", _tensor(input), start, shape, stride)

    def add_reduce(
        self, input: ITensor, op: kinds.ReduceOperation, axes: int, keep_dims: bool
    ) -> layers.IReduceLayer | None:
        return self._add(layers.IReduceLayer, "addReduce", _tensor(input), op, axes, keep_dims)

    def add_topk(
        self, input: ITensor, op: kinds.TopKOperation, k: int, axes: int, indices_type: DataType = DataType.INT32
    ) -> layers.ITopKLayer | None:
        return self._add(layers.ITopKLayer, "addTopK", _tensor(input), op, k, axes, indices_type)

    def add_gather(self, input: ITensor, indices: ITensor, axis: int) -> layers.IGatherLayer | None:
        return self._add(layers.IGatherLayer, "addGather", _tensor(input), _tensor(indices), axis)

    def add_gather_v2(self, input: ITensor, indices: ITensor, mode: kinds.GatherMode) -> layers.IGatherLayer | None:
        return self._add(layers.IGatherLayer, "addGatherV2", _tensor(input), _tensor(indices), mode)

    def add_scatter(
        self, data: ITensor, indices: ITensor, updates: ITensor, mode: kinds.ScatterMode
    ) -> layers.IScatterLayer | None:
        return self._add(layers.IScatterLayer, "addScatter", _tensor(data), _tensor(indices), _tensor(updates), mode)

    def add_matrix_multiply(
        self, input0: ITensor, op0: kinds.MatrixOperation, input1: ITensor, op1: kinds.MatrixOperation
    ) -> layers.IMatrixMultiplyLayer | None:
        return self._add(layers.IMatrixMultiplyLayer, "addMatrixMultiply", _tensor(input0), op0, _tensor(input1), op1)

    def add_einsum(self, inputs: Sequence[ITensor], equation: str) -> layers.IEinsumLayer | None:
        return self._add(layers.IEinsumLayer, "addEinsum", *_tensors(inputs), equation)

    def add_constant(self, shape: ShapeLike, weights: WeightsLike) -> layers.IConstantLayer | None:
        return self._add(layers.IConstantLayer, "addConstant", shape, self._keep(weights))

    def add_identity(self, input: ITensor) -> layers.IIdentityLayer | None:
        return self._add(layers.IIdentityLayer, "addIdentity", _tensor(input))

    def add_cast(self, input: ITensor, to_type: DataType) -> layers.ICastLayer | None:
        return self._add(layers.ICastLayer, "addCast", _tensor(input), to_type)

    def add_shape(self, input: ITensor) -> layers.IShapeLayer | None:
        return self._add(layers.IShapeLayer, "addShape", _tensor(input))

    def add_parametric_relu(self, input: ITensor, slopes: ITensor) -> layers.IParametricReLULayer | None:
        return self._add(layers.IParametricReLULayer, "addParametricReLU", _tensor(input), _tensor(slopes))

    def add_resize(self, input: ITensor) -> layers.IResizeLayer | None:
        return self._add(layers.IResizeLayer, "addResize", _tensor(input))

    def add_select(self, condition: ITensor, then_input: ITensor, else_input: ITensor) -> layers.ISelectLayer | None:
        return self._add(layers.ISelectLayer, "addSelect", _tensor(condition), _tensor(then_input), _tensor(else_input))

    def add_one_hot(self, indices: ITensor, values: ITensor, depth: ITensor, axis: int) -> layers.IOneHotLayer | None:
        return self._add(layers.IOneHotLayer, "addOneHot", _tensor(indices), _tensor(values), _tensor(depth), axis)

    def add_grid_sample(self, input: ITensor, grid: ITensor) -> layers.IGridSampleLayer | None:
        return self._add(layers.IGridSampleLayer, "addGridSample", _tensor(input), _tensor(grid))

    def add_quantize(
        self, input: ITensor, scale: ITensor, output_type: DataType = DataType.INT8
    ) -> layers.IQuantizeLayer | None:
        return self._add(layers.IQuantizeLayer, "addQuantize", _tensor(input), _tensor(scale), output_type)

    def add_dequantize(
        self, input: ITensor, scale: ITensor, output_type: DataType = DataType.FLOAT
    ) -> layers.IDequantizeLayer | None:
        return self._add(layers.IDequantizeLayer, "addDequantize", _tensor(input), _tensor(scale), output_type)

    def add_assertion(self, condition: ITensor, message: str) -> layers.IAssertionLayer | None:
        return self._add(layers.IAssertionLayer, "addAssertion", _tensor(condition), message)

    def add_non_zero(self, input: ITensor, indices_type: DataType = DataType.INT32) -> layers.INonZeroLayer | None:
        return self._add(layers.INonZeroLayer, "addNonZero", _tensor(input), indices_type)

    def add_nms(
        self,
        boxes: ITensor,
        scores: ITensor,
        max_output_boxes_per_class: ITensor,
        indices_type: DataType = DataType.INT32,
    ) -> layers.INMSLayer | None:
        return self._add(
            layers.INMSLayer,
            "addNMS",
            _tensor(boxes),
            _tensor(scores),
            _tensor(max_output_boxes_per_class),
            indices_type,
        )

    def add_reverse_sequence(self, input: ITensor, sequence_lens: ITensor) -> layers.IReverseSequenceLayer | None:
        return self._add(layers.IReverseSequenceLayer, "addReverseSequence", _tensor(input), _tensor(sequence_lens))

    def add_ragged_softmax(self, input: ITensor, bounds: ITensor) -> layers.IRaggedSoftMaxLayer | None:
        return self._add(layers.IRaggedSoftMaxLayer, "addRaggedSoftMax", _tensor(input), _tensor(bounds))

    def add_normalization(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> layers.INormalizationLayer | None:
        return self._add(
            layers.INormalizationLayer, "addNormalization", _tensor(input), _tensor(scale), _tensor(bias), axesMask
        )

    def add_normalization_v2(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> layers.INormalizationLayer | None:
        return self._add(
            layers.INormalizationLayer, "addNormalizationV2", _tensor(input), _tensor(scale), _tensor(bias), axesMask
        )

    def add_squeeze(self, input: ITensor, axes: ITensor) -> layers.ISqueezeLayer | None:
        return self._add(layers.ISqueezeLayer, "addSqueeze", _tensor(input), _tensor(axes))

    def add_unsqueeze(self, input: ITensor, axes: ITensor) -> layers.IUnsqueezeLayer | None:
        return self._add(layers.IUnsqueezeLayer, "addUnsqueeze", _tensor(input), _tensor(axes))

    def add_cumulative(
        self, input: ITensor, axis: ITensor, op: kinds.CumulativeOperation, exclusive: bool, reverse: bool
    ) -> layers.ICumulativeLayer | None:
        return self._add(
            layers.ICumulativeLayer, "addCumulative", _tensor(input), _tensor(axis), op, exclusive, reverse
        )

    def add_attention(
        self, query: ITensor, key: ITensor, value: ITensor, norm_op: kinds.AttentionNormalizationOp, causal: bool
    ) -> layers.IAttention | None:
        return self._add(
            layers.IAttention, "addAttention", _tensor(query), _tensor(key), _tensor(value), norm_op, causal
        )

    def add_rotary_embedding(
        self, input: ITensor, cos_cache: ITensor, sin_cache: ITensor, interleaved: bool, rotary_embedding_dim: int
    ) -> layers.IRotaryEmbeddingLayer | None:
        return self._add(
            layers.IRotaryEmbeddingLayer,
            "addRotaryEmbedding",
            _tensor(input),
            _tensor(cos_cache),
            _tensor(sin_cache),
            interleaved,
            rotary_embedding_dim,
        )

    def add_fill(
        self, shape: ShapeLike, op: kinds.FillOperation, output_type: DataType | None = None
    ) -> layers.IFillLayer | None:
        layer = self._add(layers.IFillLayer, "addFill", shape, op)
        if layer and output_type:
            layer.to_type = output_type
        return layer

    def add_plugin_v2(self, inputs: Sequence[ITensor], plugin: IPluginV2) -> layers.IPluginV2Layer | None:
        native = self._kept[object()] = native_plugin(plugin, IPluginV2)
        return self._add(layers.IPluginV2Layer, "addPluginV2", *_tensors(inputs), native)

    def add_plugin_v3(
        self, inputs: Sequence[ITensor], shape_inputs: Sequence[ITensor], plugin: IPluginV3
    ) -> layers.IPluginV3Layer | None:
        native = self._kept[object()] = native_plugin(plugin, IPluginV3)
        return self._add(
            layers.IPluginV3Layer,
            "addPluginV3",
            *_tensors(inputs),
            *_tensors(shape_inputs),
            native,
        )
