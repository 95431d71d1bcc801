"""Engines, and loading, inspecting and refitting them. A call that fails logs why, and gives None or False."""

import ctypes
import functools
from typing import Any

from ._callbacks import IGpuAllocator, ILogger, IStreamReader, IStreamReaderV2, Reporting
from ._context import IExecutionContext
from ._enums import (
    DataType,
    EngineCapability,
    ExecutionContextAllocationStrategy,
    HardwareCompatibilityLevel,
    LayerInformationFormat,
    ProfilingVerbosity,
    SerializationFlag,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
)
from ._native import Answer, Attached, Setting, buffer_of, function, handle_of, take_host_memory
from ._registry import get_plugin_registry
from ._types import Dims, IHostMemory, volume


class ISerializationConfig:
    """A plan is always whole, whatever the flags say."""

    flags = 0

    def set_flag(self, flag: SerializationFlag) -> bool:
        self.flags |= 1 << flag.value
        return True

    def clear_flag(self, flag: SerializationFlag) -> bool:
        self.flags &= ~(1 << flag.value)
        return True

    def get_flag(self, flag: SerializationFlag) -> bool:
        return bool(self.flags >> flag.value & 1)


class IRuntimeConfig:
    _strategy = ExecutionContextAllocationStrategy.STATIC

    def set_execution_context_allocation_strategy(self, strategy: ExecutionContextAllocationStrategy) -> None:
        self._strategy = strategy

    def get_execution_context_allocation_strategy(self) -> ExecutionContextAllocationStrategy:
        return self._strategy


class EngineInspector(Reporting):
    _NATIVE_NAME = "IEngineInspector"

    execution_context = Attached("setExecutionContext", IExecutionContext)

    def get_layer_information(self, layer_index: int, format: LayerInformationFormat) -> str:
        return self._call("getLayerInformation", layer_index, format)

    def get_engine_information(self, format: LayerInformationFormat) -> str:
        return self._call("getEngineInformation", format)


class ICudaEngine(Reporting):
    """Inputs come before outputs."""

    name = Answer("getName", str)
    num_layers = Answer("getNbLayers", int)
    num_io_tensors = Answer("getNbIOTensors", int)
    num_optimization_profiles = Answer("getNbOptimizationProfiles", int)
    refittable = Answer("isRefittable", bool)
    device_memory_size = device_memory_size_v2 = Answer("getDeviceMemorySize", int)

    # Every engine is alike in these. No weights are streamed, so any budget is met.
    engine_capability = EngineCapability.STANDARD
    profiling_verbosity = ProfilingVerbosity.DETAILED
    hardware_compatibility_level = HardwareCompatibilityLevel.NONE
    tactic_sources = 0
    num_aux_streams = 0
    streamable_weights_size = 0
    weight_streaming_budget = 0
    weight_streaming_budget_v2 = 0
    minimum_weight_streaming_budget = 0
    weight_streaming_scratch_memory_size = 0

    def get_weight_streaming_automatic_budget(self) -> int:
        return 0

    def __len__(self) -> int:
        return self.num_io_tensors

    def __getitem__(self, key: int | str) -> Any:
        """A tensor's name by its index, or its index by its name."""
        return self.get_binding_index(key) if isinstance(key, str) else self.get_tensor_name(range(len(self))[key])

    def get_tensor_name(self, index: int) -> str:
        return self._call("getBindingName", index)

    def get_tensor_mode(self, name: str) -> TensorIOMode:
        return TensorIOMode(self._call("getTensorIOMode", name))

    def get_tensor_shape(self, name: str) -> Dims:
        return self._call("getTensorShape", name)

    def get_tensor_dtype(self, name: str) -> DataType:
        return DataType(self._call("getTensorDataType", name))

    def get_tensor_location(self, name: str) -> TensorLocation:
        return TensorLocation(self._call("getTensorLocation", name))

    def get_tensor_format(self, name: str, profile_index: int = 0) -> TensorFormat:
        return TensorFormat(self._call("getTensorFormat", name, profile_index))

    def get_tensor_format_desc(self, name: str, profile_index: int = 0) -> str:
        return self._call("getTensorFormatDesc", name, profile_index)

    def get_tensor_vectorized_dim(self, name: str, profile_index: int = 0) -> int:
        return self._call("getTensorVectorizedDim", name, profile_index)

    def get_tensor_components_per_element(self, name: str, profile_index: int = 0) -> int:
        return self._call("getTensorComponentsPerElement", name, profile_index)

    def get_tensor_bytes_per_component(self, name: str, profile_index: int = 0) -> int:
        return self._call("getTensorBytesPerComponent", name, profile_index)

    def is_shape_inference_io(self, name: str) -> bool:
        return self._call("isShapeInferenceIO", name)

    def is_debug_tensor(self, name: str) -> bool:
        return self._call("isDebugTensor", name)

    def get_device_memory_size_for_profile(self, profile_index: int) -> int:
        return self._call("getDeviceMemorySizeForProfile", profile_index)

    get_device_memory_size_for_profile_v2 = get_device_memory_size_for_profile

    def get_aliased_input_tensor(self, name: str) -> None:
        """No output lies in an input's memory."""

    def get_tensor_profile_shape(self, name: str, profile_index: int) -> list[Dims]:
        return [self._call("getProfileShape", name, profile_index, select) for select in range(3)]

    def get_tensor_profile_values(self, name: Any, profile_index: Any) -> list[list[int]]:
        """Takes them in either order: TensorRT documents the name first, but wants the index first."""
        if isinstance(profile_index, str):
            name, profile_index = profile_index, name
        addresses = [self._call("getProfileTensorValuesV2", name, profile_index, select) for select in range(3)]
        if not all(addresses):
            raise ValueError(f"profile {profile_index} has no values for '{name}'")
        values = ctypes.c_int64 * volume(self.get_tensor_shape(name))
        return [list(values.from_address(address)) for address in addresses]

    def create_execution_context(
        self, strategy: ExecutionContextAllocationStrategy | IRuntimeConfig | None = None
    ) -> IExecutionContext | None:
        """Whatever the strategy, a context allocates at its first run, and only if it was given no memory by then."""
        return IExecutionContext._at(self._call("createExecutionContext"), self)

    create_execution_context_without_device_memory = create_execution_context

    def create_runtime_config(self) -> IRuntimeConfig:
        return IRuntimeConfig()

    def create_engine_inspector(self) -> EngineInspector | None:
        return EngineInspector._at(self._call("createEngineInspector"), self)

    def serialize(self) -> IHostMemory | None:
        return take_host_memory(self._call("serialize"))

    def create_serialization_config(self) -> ISerializationConfig:
        return ISerializationConfig()

    def serialize_with_config(self, config: ISerializationConfig) -> IHostMemory | None:
        return self.serialize()

    # The calls of version 8, which know a tensor by its name or by the index of its binding.

    num_bindings = Answer("getNbBindings", int)
    max_batch_size = Answer("getMaxBatchSize", int)
    has_implicit_batch_dimension = Answer("hasImplicitBatchDimension", bool)

    def _index_of(self, binding: int | str) -> int:
        return self.get_binding_index(binding) if isinstance(binding, str) else binding

    def _tensor_of(self, binding: int | str) -> str:
        index = self._index_of(binding)
        if not 0 <= index < self.num_bindings:
            raise IndexError(f"there is no binding {binding!r}")
        return self.get_tensor_name(index % self.num_io_tensors)

    def get_binding_index(self, name: str) -> int:
        return self._call("getBindingIndex", name)

    def get_binding_name(self, index: int) -> str:
        return self._call("getBindingName", index)

    def binding_is_input(self, binding: int | str) -> bool:
        return self._call("bindingIsInput", self._index_of(binding))

    def get_binding_shape(self, binding: int | str) -> Dims:
        return self._call("getBindingDimensions", self._index_of(binding))

    def get_binding_dtype(self, binding: int | str) -> DataType:
        return self.get_tensor_dtype(self._tensor_of(binding))

    def get_binding_format(self, binding: int | str) -> TensorFormat:
        return self.get_tensor_format(self._tensor_of(binding))

    def get_binding_vectorized_dim(self, binding: int | str) -> int:
        return self.get_tensor_vectorized_dim(self._tensor_of(binding))

    def get_binding_components_per_element(self, binding: int | str) -> int:
        return self.get_tensor_components_per_element(self._tensor_of(binding))

    def get_binding_bytes_per_component(self, binding: int | str) -> int:
        return self.get_tensor_bytes_per_component(self._tensor_of(binding))

    def get_location(self, binding: int | str) -> TensorLocation:
        return self.get_tensor_location(self._tensor_of(binding))

    def is_shape_binding(self, binding: int | str) -> bool:
        return self.is_shape_inference_io(self._tensor_of(binding))

    def is_execution_binding(self, binding: int | str) -> bool:
        return not self.is_shape_inference_io(self._tensor_of(binding))

    def get_profile_shape(self, profile_index: int, binding: int | str) -> list[Dims]:
        return self.get_tensor_profile_shape(self._tensor_of(binding), profile_index)

    def get_profile_shape_input(self, profile_index: int, binding: int | str) -> list[list[int]]:
        return self.get_tensor_profile_values(self._tensor_of(binding), profile_index)


class Runtime(Reporting):
    _NATIVE_NAME = "IRuntime"

    DLA_core = Setting("DLACore", int)
    engine_host_code_allowed = Setting("EngineHostCodeAllowed", bool)
    tempfile_control_flags = Setting("TempfileControlFlags", int)
    gpu_allocator = Attached("setGpuAllocator", IGpuAllocator)
    num_DLA_cores = 0
    max_threads = 1
    temporary_directory: str | None = None
    get_plugin_registry = staticmethod(get_plugin_registry)

    def __init__(self, logger: ILogger) -> None:
        self._adopt(function("createInferRuntime")(handle_of(logger, ILogger)), logger)

    @property
    def logger(self) -> ILogger:
        return self._owner

    def deserialize_cuda_engine(self, serialized_engine: Any) -> ICudaEngine | None:
        """Takes bytes of any kind, which are copied, or a stream reader."""
        if isinstance(serialized_engine, IStreamReader | IStreamReaderV2):
            serialized_engine = _read_to_end(serialized_engine)
        plan = buffer_of(serialized_engine)
        return ICudaEngine._at(self._call("deserialize", plan.ctypes.data, plan.size), self)

    def load_runtime(self, path: str) -> "Runtime":
        """This library loads the plans of earlier releases itself."""
        return Runtime(self.logger)


def _read_to_end(reader: IStreamReader | IStreamReaderV2) -> bytes:
    stream = [0] if isinstance(reader, IStreamReaderV2) else []
    return b"".join(iter(functools.partial(reader.read, 1 << 24, *stream), b""))
