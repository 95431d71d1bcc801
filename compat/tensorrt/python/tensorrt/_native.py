"""Calls into the library, by the table that `native/table.h` describes. The GIL is released during each."""

import ctypes
import functools
import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, overload

import numpy as np
from typing_extensions import Self

from ._enums import DataType
from ._types import Dims, IHostMemory, InvalidDims, Permutation, ShapeLike, Weights, WithBlock, as_weights, bytes_at

T = TypeVar("T")


class CDims(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int32), ("sizes", ctypes.c_int64 * Dims.MAX_DIMS))


class _CWeights(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int32), ("values", ctypes.c_void_p), ("count", ctypes.c_int64))


class _CPermutation(ctypes.Structure):
    _fields_ = (("order", ctypes.c_int32 * Dims.MAX_DIMS),)


class _CEntry(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("signature", ctypes.c_char_p), ("function", ctypes.c_void_p))


def _to_c_dims(shape: ShapeLike) -> CDims:
    sizes = tuple(Dims(shape))
    return CDims(len(sizes), sizes)


def from_c_dims(dims: CDims) -> Dims:
    return Dims(dims.sizes[: dims.rank]) if dims.rank >= 0 else InvalidDims()


def _to_c_weights(given: Weights) -> _CWeights:
    return _CWeights(given.dtype.value, given.address, given.size)


def _to_c_permutation(order: ShapeLike) -> _CPermutation:
    given = Permutation(order)
    return _CPermutation((*given, *range(len(given), Dims.MAX_DIMS)))


def to_text(given: str | bytes | os.PathLike[str] | None) -> bytes | None:
    """Names need not be UTF-8, and come back as they were."""
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(text, str | bytes | None):
        raise TypeError(f"expected a str, but got {type(given).__name__}")
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def from_text(text: bytes | None) -> str | None:
    return None if text is None else text.decode(errors="surrogateescape")


def to_address(given: Any) -> Any:
    """Takes our objects, and whatever converts to an int: PyCUDA's allocations, CuPy's pointers and the like."""
    if given is None or isinstance(given, int | ctypes.Array | ctypes.c_void_p):
        return given
    if isinstance(given, Native):
        return given._handle
    if isinstance(given, str | bytes | float) or getattr(given, "ndim", 0) > 0:
        raise TypeError(f"expected an address, but got a {type(given).__name__}")
    return int(given)


class Letter(NamedTuple):
    """One of the types in a signature."""

    c_type: Any
    to_c: Callable[[Any], Any]
    from_c: Callable[[Any], Any] = lambda value: value


LETTERS = {
    "v": Letter(None, bool),
    "b": Letter(ctypes.c_bool, bool),
    "i": Letter(ctypes.c_int32, operator.index),
    "u": Letter(ctypes.c_uint32, operator.index),
    "l": Letter(ctypes.c_int64, operator.index),
    "z": Letter(ctypes.c_uint64, operator.index),
    "f": Letter(ctypes.c_float, float),
    "d": Letter(ctypes.c_double, float),
    "s": Letter(ctypes.c_char_p, to_text, from_text),
    "p": Letter(ctypes.c_void_p, to_address, lambda address: address or 0),
    "D": Letter(CDims, _to_c_dims, from_c_dims),
    "R": Letter(ctypes.POINTER(CDims), _to_c_dims, lambda pointer: from_c_dims(pointer.contents)),
    "W": Letter(_CWeights, _to_c_weights, lambda given: Weights(DataType(given.type), given.values or 0, given.count)),
    "P": Letter(_CPermutation, _to_c_permutation, lambda given: Permutation(given.order)),
}


class _Raised(threading.local):
    """What a callback raised, on its way past the library to the program."""

    error: BaseException | None = None


raised = _Raised()


def _read_table() -> dict[str, tuple[str, int]]:
    library = ctypes.CDLL(str(Path(__file__).with_name("libcalls.so")))
    library.ingot_tensorrt_calls.restype = ctypes.POINTER(_CEntry)
    entries = itertools.takewhile(lambda entry: entry.name, library.ingot_tensorrt_calls())
    return {entry.name.decode(): (entry.signature.decode(), entry.function) for entry in entries}


TABLE = _read_table()


@functools.cache
def function(name: str) -> Callable[..., Any]:
    signature, address = TABLE[name]
    result, *parameters = (LETTERS[letter] for letter in signature)
    native = ctypes.CFUNCTYPE(result.c_type, *(parameter.c_type for parameter in parameters))(address)

    def call(*arguments: Any) -> Any:
        value = native(*[parameter.to_c(argument) for parameter, argument in zip(parameters, arguments, strict=True)])
        if raised.error:
            error, raised.error = raised.error, None
            raise error
        return result.from_c(value)

    return call


@functools.cache
def _method(of_class: type, name: str) -> Callable[..., Any]:
    names = (f"{vars(each).get('_NATIVE_NAME', each.__name__)}.{name}" for each in of_class.__mro__)
    return function(next(each for each in names if each in TABLE))


class Native(WithBlock):
    """An object of the library's. It keeps its owner alive, and so in the end the logger."""

    # Its name in the table, if that is not the name of the class.
    _NATIVE_NAME: ClassVar[str]

    _address = 0
    _owner: Any = None

    @classmethod
    def _at(cls, address: int, owner: Any) -> Self | None:
        if not address:
            return None
        made = cls.__new__(cls)
        made._adopt(address, owner)
        return made

    def _adopt(self, address: int, owner: Any) -> None:
        self._address = address
        self._owner = owner
        # What the library still points to.
        self._kept: dict[Any, Any] = {}

    @property
    def _handle(self) -> int:
        if not self._address:
            raise RuntimeError(f"this {type(self).__name__} was deleted, or could not be made")
        return self._address

    def _find(self, name: str) -> Callable[..., Any]:
        of_class: type = type(self)
        return _method(of_class, name)

    def _call(self, name: str, *arguments: Any) -> Any:
        return self._find(name)(self._handle, *arguments)

    def _keep(self, weights: Any) -> Weights:
        """Has the array last as long as the network, which copies it only when it is built."""
        if isinstance(self._owner, Native) and not isinstance(self, Owned):
            return self._owner._keep(weights)
        kept = as_weights(weights)
        return self._kept.setdefault(id(kept), kept)

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting that does not exist must not pass for one that was made."""
        is_subclassed = not type(self).__module__.startswith(f"{__package__}.")
        if not (name.startswith("_") or hasattr(type(self), name) or is_subclassed):
            raise AttributeError(f"{type(self).__name__} has no setting '{name}'")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy would destroy the library's object a second time."""
        raise TypeError(f"cannot copy or pickle {type(self).__name__}")

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Native) and self._address == other._address != 0)

    def __hash__(self) -> int:
        return hash(self._address or id(self))


class Owned(Native):
    """One that Python destroys."""

    def _adopt(self, address: int, owner: Any) -> None:
        super()._adopt(address, owner)
        # Looked up now, as this module's names may be gone when the interpreter ends.
        self._destroy = self._find("destroy")

    def __del__(self) -> None:
        address, self._address = self._address, 0
        if address:
            self._destroy(address)


def handle_of(given: Any, expected: type[Native]) -> int:
    """The library would take any address for the object that it expects."""
    if not isinstance(given, expected):
        raise TypeError(f"expected {expected.__name__}, but got {type(given).__name__}")
    return given._handle


class Answer(Generic[T]):
    """A property that can only be read. `convert` takes what the method gives."""

    def __init__(self, getter: str, convert: Callable[[Any], T]) -> None:
        self._getter = getter
        self._convert = convert

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Native, owner: type) -> T: ...
    def __get__(self, instance: Native | None, owner: type) -> Self | T:
        return self if instance is None else self._convert(instance._call(self._getter))

    def __set__(self, instance: Native, value: Any) -> None:
        raise AttributeError("this property cannot be set")


class Setting(Answer[T]):
    """A property over `get<name>` and `set<name>`."""

    def __init__(self, name: str, convert: Callable[[Any], T]) -> None:
        super().__init__(f"get{name}", convert)
        self._setter = f"set{name}"

    def __set__(self, instance: Native, value: Any) -> None:
        instance._call(self._setter, value)


class Attached(Generic[T]):
    """A property that hands the library one of the program's objects, and keeps that alive."""

    def __init__(self, setter: str, interface: type[T]) -> None:
        self._setter = setter
        self._interface: Any = interface

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Native, owner: type) -> T | None: ...
    def __get__(self, instance: Native | None, owner: type) -> Self | T | None:
        return self if instance is None else instance._kept.get(self._setter)

    def __set__(self, instance: Native, value: T | None) -> None:
        instance._call(self._setter, None if value is None else handle_of(value, self._interface))
        # The objects that this one has made go on using an earlier value.
        instance._kept[self._setter, id(value)] = value
        instance._kept[self._setter] = value


def as_given(dims: Dims) -> Dims:
    return dims


def array_of(c_type: Any, values: Iterable[Any]) -> ctypes.Array[Any]:
    listed = list(values)
    return (c_type * len(listed))(*listed)


def buffer_of(data: Any) -> np.ndarray:
    """Refers to the bytes of any object that has some."""
    return np.frombuffer(data, np.uint8)


def take_host_memory(address: int) -> IHostMemory | None:
    if not address:
        return None
    try:
        return IHostMemory(bytes_at(function("IHostMemory.data")(address), function("IHostMemory.size")(address)))
    finally:
        function("IHostMemory.destroy")(address)
