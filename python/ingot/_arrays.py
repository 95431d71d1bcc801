"""The arrays of NumPy, PyTorch and CuPy. The last two are used only if the caller has imported them."""

import importlib
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ._native import Error

GPU_ALIGNMENT = 16
DLPACK_HOST_DEVICES = (1, 3)  # ordinary and page-locked memory


def by_name(arrays: Any, names: Collection[str], role: str) -> dict[str, Any]:
    """An array on its own stands for the model's only input or output."""
    if isinstance(arrays, Mapping):
        for name in arrays:
            if name not in names:
                raise Error(f"there is no {role} {name!r}; the {role}s are {list(names)}")
        return dict(arrays)
    if len(names) != 1:
        raise Error(f"the model has the {role}s {list(names)}; give them in a dict")
    return dict.fromkeys(names, arrays)


def dtype_named(name: str) -> np.dtype[Any]:
    """NumPy knows bfloat16 and the narrower types only through the package ml_dtypes."""
    if name in np.sctypeDict:
        return np.dtype(name)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError as error:
        raise Error(f"an input or output of type {name} needs the package ml_dtypes") from error


def is_narrow(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__.startswith("ml_dtypes")


def is_torch(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def as_numpy(name: str, array: Any, dtype: np.dtype[Any]) -> np.ndarray:
    """A dense array of this type, which is copied only if it is not one already."""
    try:
        if is_torch(array):
            array = array.detach()
        is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)
        given = np.from_dlpack(array) if is_foreign else np.asarray(array)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input {name!r} cannot be read as an array of numbers on the host: {error}") from error
    if given.dtype.kind not in "biuf" and not is_narrow(given.dtype):
        raise Error(f"input {name!r} is {given.dtype}, but the model takes {dtype}")
    if is_narrow(dtype):
        return as_numpy(name, given, np.dtype(np.float32))  # which the engine rounds
    if given.dtype == dtype:
        return np.require(given, requirements=["C", "A"])
    with np.errstate(invalid="ignore", over="ignore"):
        converted = given.astype(dtype, order="C")
    if not (np.array_equal(np.isinf(converted), np.isinf(given)) if dtype.kind == "f" else (converted == given).all()):
        raise Error(f"input {name!r} is {given.dtype}, with values that the model's {dtype} cannot hold")
    return converted


class Place(Protocol):
    """Where an array is, and the library that it belongs to."""

    device: str

    def dense(self, name: str, array: Any, dtype: np.dtype[Any]) -> Any:
        """The input, or a copy of it if it cannot be bound as it is."""

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any: ...

    def export(self, array: Any) -> Any:
        """What `_native.locate` takes."""


class Host:
    device = "cpu"

    def __init__(self, like: Any) -> None:
        self._wrap = sys.modules["torch"].from_numpy if is_torch(like) else np.asarray

    def dense(self, name: str, array: Any, dtype: np.dtype[Any]) -> Any:
        return as_numpy(name, array, dtype)

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return self.adopt(np.empty(shape, dtype))

    def export(self, array: Any) -> Any:
        return array

    def adopt(self, array: np.ndarray) -> Any:
        return self._wrap(array)


class TorchGpu:
    def __init__(self, like: Any) -> None:
        self._torch = sys.modules["torch"]
        self._device = like.device
        self.device = str(like.device)

    def make_current(self) -> Any:
        return self._torch.cuda.device(self._device.index)

    def current_stream(self) -> tuple[Any, int]:
        stream = self._torch.cuda.current_stream(self._device.index)
        return stream, stream.cuda_stream

    def is_capturing(self) -> bool:
        return self._torch.cuda.is_current_stream_capturing()

    def dense(self, name: str, array: Any, dtype: np.dtype[Any]) -> Any:
        array = (array.detach() if array.requires_grad else array).contiguous()
        return array.clone() if array.data_ptr() % GPU_ALIGNMENT else array

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype.name), device=self._device)

    def export(self, array: Any) -> Any:
        return array.__dlpack__(stream=-1)  # no need to wait: the run goes on the array's own current stream


class CupyGpu:
    def __init__(self, like: Any) -> None:
        self._cupy = sys.modules["cupy"]
        self._index = like.device.id
        self.device = f"cuda:{self._index}"

    def make_current(self) -> Any:
        return self._cupy.cuda.Device(self._index)

    def current_stream(self) -> tuple[Any, int]:
        stream = self._cupy.cuda.get_current_stream()
        return stream, stream.ptr

    def is_capturing(self) -> bool:
        stream, handle = self.current_stream()
        return handle != 0 and stream.is_capturing()

    def dense(self, name: str, array: Any, dtype: np.dtype[Any]) -> Any:
        return array if array.flags.c_contiguous and array.data.ptr % GPU_ALIGNMENT == 0 else array.copy(order="C")

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return self._cupy.empty(tuple(shape), dtype)

    def export(self, array: Any) -> Any:
        return array.__dlpack__(stream=-1)


def place_of(arrays: Mapping[str, Any]) -> Host | TorchGpu | CupyGpu:
    """The place of the first array, which must be that of them all."""
    places = {name: _place_of(name, array) for name, array in arrays.items()}
    if len({(type(place), place.device) for place in places.values()}) > 1:
        where = ", ".join(f"{name!r} is {type(arrays[name]).__module__}'s on {places[name].device}" for name in places)
        raise Error(f"the arrays must be on one device, and on a GPU of one library, but {where}")
    return next(iter(places.values()), Host(None))


def _place_of(name: str, array: Any) -> Host | TorchGpu | CupyGpu:
    if is_torch(array) and array.is_cuda:
        return TorchGpu(array)
    if "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray):
        return CupyGpu(array)
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] not in DLPACK_HOST_DEVICES:
        raise Error(f"{name!r} is not on the host; pass it through torch.from_dlpack or cupy.from_dlpack")
    return Host(array)
