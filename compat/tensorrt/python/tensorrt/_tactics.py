"""Choosing a build's tactics: by a selector, or through a timing cache."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ._callbacks import Callback
from ._enums import DataType, TensorFormat
from ._native import Owned, array_of, function, handle_of, take_host_memory
from ._types import Dims, IHostMemory

# These four are copies, as the library's own last no longer than the build.


@dataclass(frozen=True)
class IAlgorithmIOInfo:
    tensor_format: TensorFormat
    dtype: DataType
    strides: Dims
    vectorized_dim: int
    components_per_element: int


@dataclass(frozen=True)
class IAlgorithmVariant:
    implementation: int
    tactic: int


@dataclass(frozen=True)
class IAlgorithmContext:
    name: str
    num_inputs: int
    num_outputs: int
    _shapes: list[Dims]

    def get_shape(self, index: int) -> list[Dims]:
        """The least, the best and the largest, which are the same: a step is tuned for one shape."""
        return [self._shapes[index]] * 3


@dataclass(frozen=True)
class IAlgorithm:
    algorithm_variant: IAlgorithmVariant
    timing_msec: float
    workspace_size: int
    _operands: list[IAlgorithmIOInfo]

    def get_algorithm_io_info(self, index: int) -> IAlgorithmIOInfo:
        return self._operands[index]


def _getter_of(interface: str, address: int) -> Callable[..., Any]:
    return lambda name, *arguments: function(f"{interface}.get{name}")(address, *arguments)


def _context_at(address: int) -> IAlgorithmContext:
    get = _getter_of("IAlgorithmContext", address)
    inputs, outputs = get("NbInputs"), get("NbOutputs")
    return IAlgorithmContext(get("Name"), inputs, outputs, [get("Dimensions", i, 0) for i in range(inputs + outputs)])


def _operand_at(address: int) -> IAlgorithmIOInfo:
    get = _getter_of("IAlgorithmIOInfo", address)
    layout = get("Strides"), get("VectorizedDim"), get("ComponentsPerElement")
    return IAlgorithmIOInfo(TensorFormat(get("TensorFormat")), DataType(get("DataType")), *layout)


def _algorithm_at(address: int, context: IAlgorithmContext) -> IAlgorithm:
    get = _getter_of("IAlgorithm", address)
    of_variant = _getter_of("IAlgorithmVariant", get("AlgorithmVariant"))
    variant = IAlgorithmVariant(of_variant("Implementation"), of_variant("Tactic"))
    operands = [_operand_at(get("AlgorithmIOInfoByIndex", i)) for i in range(len(context._shapes))]
    return IAlgorithm(variant, get("TimingMSec"), get("WorkspaceSize"), operands)


def _addresses_at(address: int, count: int) -> list[int]:
    return list((ctypes.c_void_p * count).from_address(address))


class IAlgorithmSelector(Callback):
    _MAKER = "makeAlgorithmSelector"

    def select_algorithms(self, context: IAlgorithmContext, choices: list[IAlgorithm]) -> Sequence[int]:
        """The positions of the choices that the build may take."""
        return range(len(choices))

    def report_algorithms(self, contexts: list[IAlgorithmContext], choices: list[IAlgorithm]) -> None:
        pass

    def _select(self, context_address: int, choices: int, count: int, selection: int) -> int:
        context = _context_at(context_address)
        offered = [_algorithm_at(each, context) for each in _addresses_at(choices, count)]
        chosen = list(dict.fromkeys(self.select_algorithms(context, offered)))
        if not set(chosen) <= set(range(count)):
            raise IndexError(f"select_algorithms gave {chosen}, but '{context.name}' has {count} choices")
        ctypes.memmove(selection, array_of(ctypes.c_int32, chosen), len(chosen) * ctypes.sizeof(ctypes.c_int32))
        return len(chosen)

    def _report(self, context_addresses: int, choices: int, count: int) -> None:
        contexts = [_context_at(each) for each in _addresses_at(context_addresses, count)]
        self.report_algorithms(contexts, list(map(_algorithm_at, _addresses_at(choices, count), contexts)))

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("ppip", self._select), ("ppi", self._report)]


_KEY_BYTES = 16


@dataclass(frozen=True)
class TimingCacheKey:
    _data: bytes

    @classmethod
    def parse(cls, text: str) -> "TimingCacheKey":
        """From the 32 hexadecimal digits that a build logs."""
        data = bytes.fromhex(text.removeprefix("0x"))
        if len(data) != _KEY_BYTES:
            raise ValueError(f"'{text}' is not the key of a timing cache")
        return cls(data)

    def __str__(self) -> str:
        return f"0x{self._data.hex()}"


class TimingCacheValue(ctypes.Structure):
    _fields_ = (("tacticHash", ctypes.c_uint64), ("timingMSec", ctypes.c_float))


class ITimingCache(Owned):
    def serialize(self) -> IHostMemory | None:
        return take_host_memory(self._call("serialize"))

    def combine(self, input_cache: "ITimingCache", ignore_mismatch: bool) -> bool:
        return self._call("combine", handle_of(input_cache, ITimingCache), ignore_mismatch)

    def reset(self) -> bool:
        return self._call("reset")

    def queryKeys(self) -> list[TimingCacheKey]:
        keys = (ctypes.c_ubyte * _KEY_BYTES * self._call("queryKeys", None, 0))()
        self._call("queryKeys", keys, len(keys))
        return [TimingCacheKey(bytes(key)) for key in keys]

    def query(self, key: TimingCacheKey) -> TimingCacheValue:
        value = TimingCacheValue()
        self._call("query", ctypes.create_string_buffer(key._data, _KEY_BYTES), ctypes.addressof(value))
        return value

    def update(self, key: TimingCacheKey, value: TimingCacheValue) -> bool:
        return self._call("update", ctypes.create_string_buffer(key._data, _KEY_BYTES), ctypes.addressof(value))
