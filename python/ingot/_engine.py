"""Building, loading and saving an engine."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from typing_extensions import Self, Unpack

from . import _native
from ._arrays import as_numpy, by_name
from ._context import Binding, Context, bindings
from ._options import Options, Path


class Engine:
    """A model made ready for one device. Any number of threads may share it, and it pickles as its plan."""

    def __init__(self, make: Callable[[Any, dict[str, Any]], _native.Engine], model: Any, options: Options) -> None:
        """Not for callers: use `open`, `from_onnx` or `deserialize`."""
        keywords: dict[str, Any] = dict(options)
        if options.get("calibration") is not None:
            keywords["calibration"] = _batch_source(options["calibration"])
        self._native = make(model, keywords)
        # What a plan does not record. A device that was left open stays so, for the machine that unpickles it.
        lasting = ("device", "threads", "tune", "allow_fallback", "use_cache", "use_stored_kernels")
        self._load_options = {name: keywords[name] for name in lasting if name in keywords}

    @classmethod
    def open(cls, model: Path, **options: Unpack[Options]) -> Self:
        """Opens an ONNX file, a prototxt or a plan. A model is built once, and then comes from the cache."""
        return cls(_native.Engine.open, model, options)

    @classmethod
    def from_onnx(cls, model: bytes, **options: Unpack[Options]) -> Self:
        """Builds a serialised ONNX model. The engine cache is not used."""
        return cls(_native.Engine.from_onnx, model, options)

    @classmethod
    def deserialize(cls, plan: bytes, **options: Unpack[Options]) -> Self:
        """Loads a plan from memory."""
        return cls(_native.Engine.deserialize, plan, options)

    def serialize(self) -> bytes:
        """The plan: it runs on any device, and without compiling or tuning on one like this."""
        return self._native.serialize()

    def save(self, path: Path) -> None:
        """Writes the plan atomically. Labels that do not match the classes are an error."""
        self._native.save(path)

    def create_context(self) -> Context:
        return Context(self._native)

    @property
    def inputs(self) -> list[Binding]:
        return list(bindings(self._native.inputs()).values())

    @property
    def outputs(self) -> list[Binding]:
        return list(bindings(self._native.outputs()).values())

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._native.device()

    @property
    def device_name(self) -> str:
        """The processor's product name."""
        return self._native.device_name()

    @property
    def precision(self) -> str:
        """What it computes in: "fp32", "tf32", "fp16", "bf16", "int8" or "fp8"."""
        return self._native.precision()

    @property
    def metadata(self) -> dict[str, str]:
        """The plan's entries, among them an ONNX model's `metadata_props`."""
        return self._native.metadata()

    @property
    def from_cache(self) -> bool:
        """Whether `open` found it in the engine cache."""
        return self._native.from_cache()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.serialize(), self._load_options)

    def __repr__(self) -> str:
        return f"<ingot.Engine on {self.device_name} ({self.device}), {self.precision}>"


def _unpickle(plan: bytes, options: Options) -> Engine:
    return Engine.deserialize(plan, **options)


def _batch_source(batches: Iterable[Any]) -> Callable[[dict[str, str]], dict[str, np.ndarray]]:
    remaining = iter(batches)

    def next_batch(types: dict[str, str]) -> dict[str, np.ndarray]:
        batch = by_name(next(remaining, {}), types, "input")
        return {name: as_numpy(name, array, np.dtype(types[name])) for name, array in batch.items()}

    return next_batch
