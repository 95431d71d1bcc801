"""Lets the library call plugins and creators that are written in Python. `native/plugins.cpp` is the other half.

A method of a bridge takes the arguments of the C++ call as ints.
"""

import ctypes
import functools
import inspect
import itertools
from typing import Any

from ._callbacks import c_function
from ._enums import PluginCapabilityType, TensorRTPhase
from ._native import from_text, function, to_text
from ._plugin_structs import (
    Fields,
    addresses_at,
    array_at,
    descs_at,
    fields_at,
    ranges_at,
    shapes_at,
    store_shapes,
    types_at,
)
from ._plugins import (
    IExprBuilder,
    IPluginCreator,
    IPluginCreatorV3One,
    IPluginV2DynamicExt,
    IPluginV3,
    IPluginV3OneBuildV2,
)
from ._types import bytes_at

_bridges: dict[int, "_Bridge"] = {}
_keys = itertools.count()


@functools.cache
def _argument_count(kind: type, method: str) -> int:
    return len(inspect.signature(getattr(kind, method)).parameters) - 1


def _dispatch(key: int, method: str, arguments: int) -> Any:
    bridge = _bridges[key]
    kind: type = type(bridge)
    return getattr(bridge, method)(*array_at(ctypes.c_int64, arguments, _argument_count(kind, method)))


_DISPATCH = c_function("lsp", _dispatch)


class _Bridge:
    def __init__(self, target: Any) -> None:
        self._target = target
        self._key = next(_keys)

    def make(self, maker: str, name: str, identified: Any) -> int:
        """Gives the address of the other half, whose owner ends both."""
        texts = map(str, (name, identified.plugin_version, identified.plugin_namespace))
        address = function(maker)(ctypes.cast(_DISPATCH, ctypes.c_void_p), self._key, *texts)
        _bridges[self._key] = self
        return address

    def release(self) -> None:
        del _bridges[self._key]


class _Plugin(_Bridge):
    def __init__(self, target: Any) -> None:
        super().__init__(target)
        # As the last call that described the tensors had them.
        self._counts = (0, 0)

    @property
    def _build(self) -> Any:
        return self._target

    @property
    def _runtime(self) -> Any:
        return self._target

    def num_outputs(self) -> int:
        return self._build.num_outputs

    def clone(self) -> int:
        return bridge_plugin(self._target.clone())

    def configure_plugin(self, inputs: int, input_count: int, outputs: int, output_count: int) -> None:
        self._counts = (input_count, output_count)
        self._build.configure_plugin(ranges_at(inputs, input_count), ranges_at(outputs, output_count))

    def enqueue(self, of_inputs: int, of_outputs: int, inputs: int, outputs: int, workspace: int, stream: int) -> None:
        input_count, output_count = self._counts
        descs = descs_at(of_inputs, input_count), descs_at(of_outputs, output_count)
        self._runtime.enqueue(
            *descs, addresses_at(inputs, input_count), addresses_at(outputs, output_count), workspace, stream
        )


class _SecondGeneration(_Plugin):
    def initialize(self) -> int | None:
        return self._target.initialize()

    def terminate(self) -> None:
        self._target.terminate()

    def destroy(self) -> None:
        self._target.destroy()

    def serialize(self) -> int:
        self._serialized = to_text(self._target.serialize()) or b""
        return len(self._serialized)

    def copy_serialized(self, buffer: int) -> None:
        ctypes.memmove(buffer, bytes(self._serialized), len(self._serialized))

    def get_output_datatype(self, index: int, inputs: int, input_count: int) -> Any:
        return self._target.get_output_datatype(index, types_at(inputs, input_count)).value

    def get_output_dimensions(self, index: int, inputs: int, input_count: int, builder: int, output: int) -> None:
        shape = self._target.get_output_dimensions(
            index, shapes_at(inputs, input_count), IExprBuilder._at(builder, None)
        )
        store_shapes([shape], output, 1)

    def supports_format_combination(self, position: int, tensors: int, input_count: int, output_count: int) -> bool:
        return self._target.supports_format_combination(
            position, descs_at(tensors, input_count + output_count), input_count
        )

    def get_workspace_size(self, inputs: int, input_count: int, outputs: int, output_count: int) -> int:
        return self._target.get_workspace_size(descs_at(inputs, input_count), descs_at(outputs, output_count))


class _ThirdGeneration(_Plugin):
    @property
    def _build(self) -> Any:
        return self._target.get_capability_interface(PluginCapabilityType.BUILD)

    @property
    def _runtime(self) -> Any:
        return self._target.get_capability_interface(PluginCapabilityType.RUNTIME)

    def get_output_data_types(self, outputs: int, output_count: int, inputs: int, input_count: int) -> None:
        types = self._build.get_output_data_types(types_at(inputs, input_count))
        array_at(ctypes.c_int32, outputs, output_count)[:] = [each.value for each in types]

    def get_output_shapes(
        self,
        inputs: int,
        input_count: int,
        values: int,
        value_count: int,
        outputs: int,
        output_count: int,
        builder: int,
    ) -> None:
        given = shapes_at(inputs, input_count), shapes_at(values, value_count)
        store_shapes(self._build.get_output_shapes(*given, IExprBuilder._at(builder, None)), outputs, output_count)

    def supports_format_combination(self, position: int, tensors: int, input_count: int, output_count: int) -> bool:
        return self._build.supports_format_combination(
            position, ranges_at(tensors, input_count + output_count), input_count
        )

    def get_workspace_size(self, inputs: int, input_count: int, outputs: int, output_count: int) -> int:
        return self._build.get_workspace_size(ranges_at(inputs, input_count), ranges_at(outputs, output_count))

    def get_valid_tactics(self, tactics: int, capacity: int) -> int:
        valid = [int(each) for each in self._build.get_valid_tactics()]
        array_at(ctypes.c_int32, tactics, capacity)[:] = valid[:capacity]
        return len(valid)

    def get_aliased_input(self, output: int) -> int:
        return self._build.get_aliased_input(output) if isinstance(self._build, IPluginV3OneBuildV2) else -1

    def set_tactic(self, tactic: int) -> None:
        self._runtime.set_tactic(tactic)

    def on_shape_change(self, inputs: int, input_count: int, outputs: int, output_count: int) -> None:
        self._counts = (input_count, output_count)
        self._runtime.on_shape_change(descs_at(inputs, input_count), descs_at(outputs, output_count))

    def attach_to_context(self) -> int:
        return bridge_plugin(self._runtime.attach_to_context(None))

    def get_fields_to_serialize(self) -> int:
        self._fields = Fields(self._runtime.get_fields_to_serialize())
        return self._fields.address


def _text_at(address: int) -> str | None:
    return from_text(ctypes.c_char_p(address).value)


class _Creator(_Bridge):
    def field_names(self) -> int:
        self._fields = Fields(self._target.field_names)
        return self._fields.address


class _SecondCreator(_Creator):
    def create_plugin(self, name: int, fields: int) -> int:
        return bridge_plugin(self._target.create_plugin(_text_at(name), fields_at(fields)))

    def deserialize_plugin(self, name: int, data: int, size: int) -> int:
        return bridge_plugin(self._target.deserialize_plugin(_text_at(name), bytes(bytes_at(data, size))))


class _ThirdCreator(_Creator):
    def create_plugin(self, name: int, fields: int, phase: int) -> int:
        return bridge_plugin(self._target.create_plugin(_text_at(name), fields_at(fields), TensorRTPhase(phase)))


def bridge_plugin(plugin: Any) -> int:
    if isinstance(plugin, IPluginV2DynamicExt):
        return _SecondGeneration(plugin).make("makePluginV2", plugin.plugin_type, plugin)
    if not isinstance(plugin, IPluginV3):
        raise TypeError(f"expected an IPluginV2DynamicExt or an IPluginV3, but got {type(plugin).__name__}")
    core = plugin.get_capability_interface(PluginCapabilityType.CORE)
    return _ThirdGeneration(plugin).make("makePluginV3", core.plugin_name, core)


def bridge_creator(creator: Any) -> int:
    if isinstance(creator, IPluginCreator):
        return _SecondCreator(creator).make("makeCreatorV2", creator.name, creator)
    if not isinstance(creator, IPluginCreatorV3One):
        raise TypeError(f"expected an IPluginCreator or an IPluginCreatorV3One, but got {type(creator).__name__}")
    return _ThirdCreator(creator).make("makeCreatorV3", creator.name, creator)
