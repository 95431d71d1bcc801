"""Running an engine. Addresses and streams are ints, or whatever converts to one."""

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._callbacks import IDebugListener, IGpuAllocator, IOutputAllocator, IProfiler, Reporting
from ._enums import ProfilingVerbosity
from ._native import Answer, Attached, Setting, array_of, from_text, handle_of, to_address
from ._types import Dims, ShapeLike, volume

if TYPE_CHECKING:
    from ._engine import ICudaEngine


class IExecutionContext(Reporting):
    """For one thread at a time."""

    name = Setting("Name", str)
    debug_sync = Setting("DebugSync", bool)
    enqueue_emits_profile = Setting("EnqueueEmitsProfile", bool)
    persistent_cache_limit = Setting("PersistentCacheLimit", int)
    nvtx_verbosity = Setting("NvtxVerbosity", ProfilingVerbosity)
    active_optimization_profile = Setting("OptimizationProfile", int)
    all_binding_shapes_specified = Answer("allInputDimensionsSpecified", bool)
    all_shape_inputs_specified = Answer("allInputShapesSpecified", bool)
    profiler = Attached("setProfiler", IProfiler)
    temporary_allocator = Attached("setTemporaryStorageAllocator", IGpuAllocator)

    @property
    def engine(self) -> "ICudaEngine":
        return self._owner

    @property
    def device_memory(self) -> int:
        return self._kept.get("device memory", 0)

    @device_memory.setter
    def device_memory(self, memory: int) -> None:
        self._call("setDeviceMemory", memory)
        self._kept["device memory"] = memory

    def execute_v2(self, bindings: Sequence[int]) -> bool:
        """Takes an address for each input and output, or as version 8 did, for each in every profile."""
        count = self.engine.num_io_tensors
        first = self.active_optimization_profile * count if len(bindings) > count else 0
        return self._call("executeV2", _addresses(bindings[first:], count))

    def execute_async_v3(self, stream_handle: int) -> bool:
        return self._call("enqueueV3", stream_handle)

    def set_tensor_address(self, name: str, memory: int) -> bool:
        return self._call("setTensorAddress", name, memory)

    def get_tensor_address(self, name: str) -> int:
        return self._call("getTensorAddress", name)

    def set_input_shape(self, name: str, shape: ShapeLike) -> bool:
        return self._call("setInputShape", name, shape)

    def get_tensor_shape(self, name: str) -> Dims:
        return self._call("getTensorShape", name)

    def get_tensor_strides(self, name: str) -> Dims:
        return self._call("getTensorStrides", name)

    def get_max_output_size(self, name: str) -> int:
        return self._call("getMaxOutputSize", name)

    def set_input_consumed_event(self, event: int) -> bool:
        return self._call("setInputConsumedEvent", event)

    def get_input_consumed_event(self) -> int:
        return self._call("getInputConsumedEvent")

    def set_device_memory(self, memory: int, size: int) -> None:
        self._call("setDeviceMemoryV2", memory, size)

    def update_device_memory_size_for_shapes(self) -> int:
        return self._call("updateDeviceMemorySizeForShapes")

    def report_to_profiler(self) -> bool:
        return self._call("reportToProfiler")

    def set_tensor_debug_state(self, name: str, flag: bool) -> bool:
        return self._call("setTensorDebugState", name, flag)

    def get_debug_state(self, name: str) -> bool:
        return self._call("getDebugState", name)

    def set_all_tensors_debug_state(self, flag: bool) -> bool:
        return self._call("setAllTensorsDebugState", flag)

    def set_optimization_profile_async(self, profile_index: int, stream_handle: int) -> bool:
        return self._call("setOptimizationProfile", profile_index)

    def infer_shapes(self) -> list[str]:
        """The inputs that still lack a shape, or the values that decide one."""
        names = (ctypes.c_char_p * self.engine.num_io_tensors)()
        count = self._call("inferShapes", len(names), names)
        if count < 0:
            raise RuntimeError("the shapes of the inputs do not fit together; see the log")
        return [from_text(name) or "" for name in names[:count]]

    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator | None) -> bool:
        address = None if output_allocator is None else handle_of(output_allocator, IOutputAllocator)
        is_set = self._call("setOutputAllocator", name, address)
        if is_set:
            self._kept["allocator", name] = output_allocator
        return is_set

    def get_output_allocator(self, name: str) -> IOutputAllocator | None:
        return self._kept.get(("allocator", name))

    def set_debug_listener(self, listener: IDebugListener | None) -> bool:
        self._call("setDebugListener", None if listener is None else handle_of(listener, IDebugListener))
        self._kept["listener"] = listener
        return True

    def get_debug_listener(self) -> IDebugListener | None:
        return self._kept.get("listener")

    def set_aux_streams(self, aux_streams: Sequence[int]) -> None:
        """Ingot needs none."""

    # The calls of version 8, which know a tensor by the index of its binding.

    def _all_bindings(self, bindings: Sequence[int]) -> Any:
        return _addresses(bindings, (self.active_optimization_profile + 1) * self.engine.num_io_tensors)

    def execute(self, batch_size: int = 1, bindings: Sequence[int] = ()) -> bool:
        return self._call("execute", batch_size, self._all_bindings(bindings))

    def execute_async(
        self,
        batch_size: int = 1,
        bindings: Sequence[int] = (),
        stream_handle: int = 0,
        input_consumed: int | None = None,
    ) -> bool:
        return self._call(
            "enqueue", batch_size, self._all_bindings(bindings), stream_handle, _addresses([input_consumed], 1)
        )

    def execute_async_v2(self, bindings: Sequence[int], stream_handle: int, input_consumed: int | None = None) -> bool:
        return self._call("enqueueV2", self._all_bindings(bindings), stream_handle, _addresses([input_consumed], 1))

    def set_binding_shape(self, binding: int, shape: ShapeLike) -> bool:
        return self.set_input_shape(self.engine._tensor_of(binding), shape)

    def get_binding_shape(self, binding: int) -> Dims:
        return self.get_tensor_shape(self.engine._tensor_of(binding))

    def get_strides(self, binding: int) -> Dims:
        return self.get_tensor_strides(self.engine._tensor_of(binding))

    def set_shape_input(self, binding: int, shape: Sequence[int]) -> bool:
        count = volume(self.get_binding_shape(binding))
        if len(shape) != count:
            raise ValueError(f"binding {binding} takes {count} values, but got {len(shape)}")
        return self._call("setInputShapeBinding", binding, array_of(ctypes.c_int32, shape))

    def get_shape(self, binding: int) -> list[int]:
        values = (ctypes.c_int32 * volume(self.get_binding_shape(binding)))()
        return list(values) if self._call("getShapeBinding", binding, values) else []


def _addresses(bindings: Sequence[Any], least: int) -> Any:
    if len(bindings) < least:
        raise ValueError(f"there are {len(bindings)} bindings, but the engine needs {least}")
    return array_of(ctypes.c_void_p, map(to_address, bindings))
