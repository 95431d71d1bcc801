"""Shapes, weights and bytes."""

import ctypes
import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

import numpy as np
from typing_extensions import Self

from ._enums import DataType

ShapeLike = Iterable[SupportsIndex]

_NUMPY_TYPES: dict[DataType, type] = {
    DataType.FLOAT: np.float32,
    DataType.HALF: np.float16,
    DataType.INT8: np.int8,
    DataType.INT32: np.int32,
    DataType.BOOL: np.bool_,
    DataType.UINT8: np.uint8,
    DataType.INT64: np.int64,
}


def nptype(trt_type: DataType) -> type:
    if trt_type not in _NUMPY_TYPES:
        raise TypeError(f"NumPy has no type for {trt_type}")
    return _NUMPY_TYPES[trt_type]


def volume(iterable: Iterable[int]) -> int:
    return math.prod(iterable)


class Dims(list[int]):
    """It equals any list or tuple of the same sizes."""

    MAX_DIMS = 8

    def __init__(self, shape: ShapeLike = ()) -> None:
        super().__init__(map(operator.index, shape))
        if super().__len__() > self.MAX_DIMS:
            raise ValueError(f"{self} has more than {self.MAX_DIMS} dimensions")

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return tuple(found) if isinstance(index, slice) else found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and not isinstance(other, InvalidDims) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(tuple(self))


class InvalidDims(Dims):
    """What a call gives that failed, or a setting that has no value. It cannot pass for a scalar's shape."""

    def __len__(self) -> int:
        raise ValueError("these dimensions are not valid; see the log")

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InvalidDims)

    def __repr__(self) -> str:
        return "(invalid)"


class _DimsOfRank(Dims):
    _RANK: int

    def __init__(self, *sizes: Any) -> None:
        super().__init__(sizes[0] if len(sizes) == 1 else sizes or [0] * self._RANK)
        if len(self) != self._RANK:
            raise ValueError(f"{type(self).__name__} takes {self._RANK} sizes, but got {self}")


class Dims2(_DimsOfRank):
    _RANK = 2


class Dims3(_DimsOfRank):
    _RANK = 3


class Dims4(_DimsOfRank):
    _RANK = 4


class DimsHW(Dims2):
    def __init__(self, *sizes: Any, h: int | None = None, w: int | None = None) -> None:
        super().__init__(*sizes, *(size for size in (h, w) if size is not None))

    h = property(operator.itemgetter(0), lambda self, size: self.__setitem__(0, size))
    w = property(operator.itemgetter(1), lambda self, size: self.__setitem__(1, size))


class Permutation(Dims):
    pass


class Weights:
    """Refers to an array, or to `count` elements at the address `ptr`. Nothing is copied before the build."""

    def __init__(self, a: Any = DataType.FLOAT, ptr: int = 0, count: int = 0, *, type: DataType | None = None) -> None:
        self._array: np.ndarray | None = None
        self.dtype: DataType = type or a
        self.address = ptr
        self.size = count
        if not isinstance(self.dtype, DataType):
            self._array = np.ascontiguousarray(a)
            self.dtype = _type_of(self._array)
            self.address = self._array.ctypes.data
            self.size = self._array.size

    @property
    def nbytes(self) -> int:
        return math.ceil(self.size * self.dtype.itemsize)

    def numpy(self) -> np.ndarray:
        """The elements in a row; a copy, unless they came as an array."""
        if self._array is not None:
            return self._array.reshape(-1)
        return np.frombuffer(bytes_at(self.address, self.nbytes), nptype(self.dtype)).copy()

    def __len__(self) -> int:
        return self.size


WeightsLike = Weights | np.ndarray | None


def as_weights(given: WeightsLike) -> Weights:
    if given is None:
        return Weights()
    return given if isinstance(given, Weights) else Weights(given)


def _type_of(array: np.ndarray) -> DataType:
    for trt_type, numpy_type in _NUMPY_TYPES.items():
        if array.dtype == numpy_type:
            return trt_type
    raise TypeError(f"weights cannot be {array.dtype}; convert them, as with astype(np.float32)")


def bytes_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)) if size else memoryview(b"")


class WithBlock:
    """Scripts open these in `with`, which ends nothing: an object goes with its last reference."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class IHostMemory(WithBlock, bytearray):
    """Not `bytes`, which NumPy would take for one string."""

    dtype = DataType.INT8

    @property
    def nbytes(self) -> int:
        return len(self)

    def __repr__(self) -> str:
        return f"<IHostMemory of {len(self)} bytes>"

    __str__ = __repr__
