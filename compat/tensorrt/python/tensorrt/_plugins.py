"""What plugins and their creators are made of, whether they are written in Python or come from a library."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._enums import DataType, DimensionOperation, PluginCapabilityType, PluginFieldType, TensorFormat, TensorRTPhase
from ._native import Native, buffer_of, handle_of
from ._types import Dims


class PluginField:
    def __init__(self, name: str = "", data: Any = None, type: PluginFieldType = PluginFieldType.UNKNOWN) -> None:
        self.name = name
        self.type = type
        self.data = buffer_of(data) if isinstance(data, bytes) else np.ascontiguousarray([] if data is None else data)

    @property
    def size(self) -> int:
        return self.data.size


class PluginFieldCollection(list[PluginField]):
    pass


@dataclass
class PluginTensorDesc:
    dims: Dims = field(default_factory=Dims)
    type: DataType = DataType.FLOAT
    format: TensorFormat = TensorFormat.LINEAR
    scale: float = 1


@dataclass
class DynamicPluginTensorDesc:
    desc: PluginTensorDesc = field(default_factory=PluginTensorDesc)
    min: Dims = field(default_factory=Dims)
    max: Dims = field(default_factory=Dims)
    opt: Dims = field(default_factory=Dims)


class IDimensionExpr(Native):
    """It lasts until the plugin returns the shapes."""

    def is_constant(self) -> bool:
        return self._call("isConstant")

    def get_constant_value(self) -> int:
        return self._call("getConstantValue")

    def is_size_tensor(self) -> bool:
        return self._call("isSizeTensor")


class DimsExprs(list[Any]):
    def __init__(self, sizes: int | Iterable[IDimensionExpr] = ()) -> None:
        super().__init__([None] * sizes if isinstance(sizes, int) else sizes)


class IExprBuilder(Native):
    def _result(self, call: str, *arguments: Any) -> Any:
        return IDimensionExpr._at(self._call(call, *arguments), None)

    def constant(self, value: int) -> IDimensionExpr:
        return self._result("constant", value)

    def operation(self, op: DimensionOperation, first: IDimensionExpr, second: IDimensionExpr) -> IDimensionExpr:
        return self._result("operation", op, handle_of(first, IDimensionExpr), handle_of(second, IDimensionExpr))

    def declare_size_tensor(self, output_index: int, opt: IDimensionExpr, upper: IDimensionExpr) -> IDimensionExpr:
        return self._result(
            "declareSizeTensor", output_index, handle_of(opt, IDimensionExpr), handle_of(upper, IDimensionExpr)
        )


Descs = list[PluginTensorDesc]
Ranges = list[DynamicPluginTensorDesc]


class _Identified:
    plugin_version: Any = "1"
    plugin_namespace: Any = ""


class _Runs:
    def enqueue(
        self, input_desc: Descs, output_desc: Descs, inputs: list[int], outputs: list[int], workspace: int, stream: int
    ) -> None:
        raise NotImplementedError


class _Builds:
    num_outputs: Any = 1

    def supports_format_combination(self, pos: int, in_out: Any, num_inputs: int) -> bool:
        raise NotImplementedError

    def configure_plugin(self, inputs: Ranges, outputs: Ranges) -> None:
        pass

    def get_workspace_size(self, inputs: Any, outputs: Any) -> int:
        return 0


class IPluginV2(_Identified):
    plugin_type: Any


class IPluginV2Ext(IPluginV2):
    pass


class IPluginV2DynamicExt(IPluginV2Ext, _Builds, _Runs):
    def get_output_datatype(self, index: int, input_types: list[DataType]) -> DataType:
        raise NotImplementedError

    def get_output_dimensions(
        self, output_index: int, inputs: list[DimsExprs], expr_builder: IExprBuilder
    ) -> DimsExprs:
        raise NotImplementedError

    def serialize(self) -> bytes | str:
        raise NotImplementedError

    def clone(self) -> "IPluginV2DynamicExt":
        return copy.copy(self)

    def initialize(self) -> int | None:
        return 0

    def terminate(self) -> None:
        pass

    def destroy(self) -> None:
        pass


class IPluginV3:
    def get_capability_interface(self, type: PluginCapabilityType) -> Any:
        return self

    def clone(self) -> "IPluginV3":
        return copy.copy(self)


class IPluginV3OneCore(_Identified):
    plugin_name: str


class IPluginV3OneBuild(_Builds):
    def get_output_data_types(self, input_types: list[DataType]) -> Sequence[DataType]:
        raise NotImplementedError

    def get_output_shapes(
        self, inputs: list[DimsExprs], shape_inputs: list[DimsExprs], expr_builder: IExprBuilder
    ) -> Sequence[DimsExprs]:
        raise NotImplementedError

    def get_valid_tactics(self) -> Sequence[int]:
        """The first is taken."""
        return []


class IPluginV3OneBuildV2(IPluginV3OneBuild):
    def get_aliased_input(self, output_index: int) -> int:
        """A build fails unless it is -1."""
        return -1


class IPluginV3OneRuntime(_Runs):
    def on_shape_change(self, inputs: Descs, outputs: Descs) -> None:
        pass

    def set_tactic(self, tactic: int) -> None:
        pass

    def attach_to_context(self, resource_context: None) -> IPluginV3:
        """Gives the clone that one context runs."""
        raise NotImplementedError

    def get_fields_to_serialize(self) -> Sequence[PluginField]:
        return []


class IPluginResource:
    def clone(self) -> "IPluginResource":
        return copy.copy(self)

    def release(self) -> None:
        pass


class IPluginCreatorInterface(_Identified):
    name: Any
    field_names: Any = ()


class IPluginCreator(IPluginCreatorInterface):
    def create_plugin(self, name: str, field_collection: PluginFieldCollection) -> IPluginV2 | None:
        raise NotImplementedError

    def deserialize_plugin(self, name: str, serialized_plugin: bytes) -> IPluginV2 | None:
        raise NotImplementedError


class IPluginCreatorV3One(IPluginCreatorInterface):
    def create_plugin(
        self, name: str, field_collection: PluginFieldCollection, phase: TensorRTPhase
    ) -> IPluginV3 | None:
        raise NotImplementedError
