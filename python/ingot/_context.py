"""Running an engine."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import CupyGpu, Host, Place, TorchGpu, by_name, dtype_named, place_of
from ._native import Error

FREE = -1


@dataclass(frozen=True)
class Binding:
    """An input or output of an engine."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """With None for each size that may change between runs."""
    default_shape: tuple[int | None, ...]
    """The shape that the engine was built for."""


def _with_none_if_free(shape: list[int]) -> tuple[int | None, ...]:
    return tuple(None if size == FREE else size for size in shape)


def bindings(described: list[tuple[str, str, list[int], list[int]]]) -> dict[str, Binding]:
    return {
        name: Binding(name, dtype_named(dtype), _with_none_if_free(shape), _with_none_if_free(default))
        for name, dtype, shape, default in described
    }


class Context:
    """The memory for one run at a time, from `Engine.create_context`. Threads that share one take turns."""

    def __init__(self, engine: _native.Engine) -> None:
        self._native = engine.create_context()
        self._device = engine.device()
        self._inputs, self._outputs = bindings(engine.inputs()), bindings(engine.outputs())
        self._lock = threading.Lock()
        self._last_stream: Any = None  # held, so that its handle stays good
        self._last_handle = 0
        # Only a scalar or a vector can hold sizes, and the engine reads such an input as soon as it is bound.
        self._inputs_may_hold_sizes = any(len(binding.shape) <= 1 for binding in self._inputs.values()) and any(
            None in binding.default_shape for binding in self._outputs.values()
        )

    def run(self, inputs: Any, outputs: Any = None) -> dict[str, Any]:
        """Runs the engine, and gives every output by name, as the kind of array that the inputs are.

        `inputs` is a dict of arrays, or a model's only input. With arrays on the host, the call waits for the result.
        PyTorch and CuPy arrays on the engine's GPU are read in place: the run is queued on their library's current
        stream, and the call does not wait. `outputs`, in the same form, gives arrays to write some or all outputs to.

        An output whose size the data decides is written to an array of its `max_shape`. The call waits, and gives a
        view of what was written. While a stream is being captured it gives the whole array; see `result_shape`.
        """
        inputs = by_name(inputs, self._inputs, "input")
        outputs = {} if outputs is None else by_name(outputs, self._outputs, "output")
        if missing := self._inputs.keys() - inputs.keys():
            raise Error(f"input {min(missing)!r} is missing")
        place = place_of(inputs | outputs)
        is_plain = isinstance(place, Host) and not outputs
        if not is_plain and place.device != self._device:
            raise Error(f"the arrays are on {place.device}, but the engine is on {self._device}")

        with self._lock:
            if not isinstance(place, Host):
                with place.make_current():
                    return self._run_on_gpu(place, inputs, outputs)
            if outputs:
                results = self._run_bound(place, self._dense(place, inputs), outputs, stream=0)
                self._native.synchronize(0)
                return self._cut_to_results(results)
            self._wait_for_last_stream()
            results = self._native.run(self._dense(place, inputs))
        return {
            name: place.adopt(results[name].astype(self._outputs[name].dtype, copy=False)) for name in self._outputs
        }

    def synchronize(self) -> None:
        """Waits for the runs that are queued. If one met an index out of range, this or a later run raises that."""
        with self._lock:
            self._wait_for_last_stream()

    def max_shape(self, output: str) -> tuple[int | None, ...]:
        """The most that the data can make of an output, with None where no bound is known.

        It is for the input shapes of the last run on arrays that are read in place, and at first for the default ones.
        """
        with self._lock:
            return _with_none_if_free(self._native.max_shape(output))

    def result_shape(self, output: str) -> tuple[int, ...]:
        """That of the last such run, or of its replay, which must have finished. Its elements lie densely."""
        with self._lock:
            return tuple(self._native.result_shape(output))

    def _depends_on_data(self, output: str) -> bool:
        return None in self._outputs[output].shape and FREE in self._native.shape(output)

    def _cut_to_results(self, results: dict[str, Any]) -> dict[str, Any]:
        for name in filter(self._depends_on_data, results):
            shape = self._native.result_shape(name)
            results[name] = results[name].reshape(-1)[: math.prod(shape)].reshape(shape)
        return results

    def _dense(self, place: Place, inputs: dict[str, Any]) -> dict[str, Any]:
        return {name: place.dense(name, array, self._inputs[name].dtype) for name, array in inputs.items()}

    def _wait_for_last_stream(self) -> None:
        """Runs on two streams must not overlap, as they share the context's memory."""
        if self._last_stream is not None:
            self._native.synchronize(self._last_handle)
            self._last_stream = None

    def _run_on_gpu(self, gpu: TorchGpu | CupyGpu, inputs: dict[str, Any], outputs: dict[str, Any]) -> dict[str, Any]:
        stream, handle = gpu.current_stream()
        inputs = self._dense(gpu, inputs)
        if gpu.is_capturing():
            return self._run_bound(gpu, inputs, outputs, handle)
        if handle != self._last_handle:
            self._wait_for_last_stream()
        self._last_stream, self._last_handle = stream, handle
        if self._inputs_may_hold_sizes:
            stream.synchronize()
        results = self._run_bound(gpu, inputs, outputs, handle)
        if any(map(self._depends_on_data, results)):
            self._wait_for_last_stream()
        return self._cut_to_results(results)

    def _run_bound(self, place: Place, inputs: dict[str, Any], outputs: dict[str, Any], stream: int) -> dict[str, Any]:
        """Binds every array afresh, so that no address is used after its array has gone."""
        taken: dict[str, range] = {}
        for name, array in inputs.items():
            taken[name], shape = self._bind(self._inputs[name], place.export(array), is_output=False)
            self._native.set_shape(name, shape)
        results = {}
        for name, binding in self._outputs.items():
            if name in inputs:  # the model hands it straight back
                if name in outputs:
                    raise Error(f"output {name!r} is an input too, so it cannot have an array of its own")
                results[name] = inputs[name]
                continue
            needed = self._native.max_shape(name)
            if FREE in needed:
                raise Error(
                    f"the size of output {name!r} depends on the data, with no bound; give host arrays, and no outputs"
                )
            results[name] = outputs[name] if name in outputs else place.empty(needed, binding.dtype)
            memory, shape = self._bind(binding, place.export(results[name]), is_output=True)
            if shape != needed:
                raise Error(f"the array for output {name!r} is {tuple(shape)}, but the output is {tuple(needed)}")
            for other, used in taken.items():
                if max(memory.start, used.start) < min(memory.stop, used.stop):
                    raise Error(f"the array for output {name!r} overlaps that for {other!r}")
            taken[name] = memory
        self._native.enqueue(stream)
        return results

    def _bind(self, binding: Binding, exported: Any, is_output: bool) -> tuple[range, list[int]]:
        address, size, dtype, shape = _native.locate(binding.name, exported, is_output)
        if binding.dtype != dtype:
            raise Error(f"the array for {binding.name!r} is {dtype}, but the model has {binding.dtype}")
        self._native.bind(binding.name, address)
        return range(address, address + size), shape
