"""The plugins of libraries, and the stock ones. A plugin cannot be written in Python."""

import ctypes
import os
from typing import Any

import numpy as np

from ._callbacks import ILogger
from ._enums import PluginFieldType, TensorRTPhase
from ._native import Answer, Native, Owned, Setting, array_of, buffer_of, from_text, function, to_text


class _CField(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("length", ctypes.c_int32),
    )


class _CFields(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("fields", ctypes.POINTER(_CField)))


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


class _WrittenInCpp(Owned):
    def __init__(self) -> None:
        raise NotImplementedError("Ingot takes no plugins that are written in Python; load one from a library")


class IPluginV2(_WrittenInCpp):
    plugin_type = Answer("getPluginType", str)
    plugin_version = Answer("getPluginVersion", str)
    plugin_namespace = Setting("PluginNamespace", str)
    num_outputs = Answer("getNbOutputs", int)


class IPluginV2Ext(IPluginV2):
    pass


class IPluginV2DynamicExt(IPluginV2Ext):
    pass


class IPluginV3(_WrittenInCpp):
    pass


class IPluginCreatorInterface(Native):
    name = Answer("getPluginName", str)
    plugin_version = Answer("getPluginVersion", str)
    plugin_namespace = Answer("getPluginNamespace", str)

    @property
    def field_names(self) -> PluginFieldCollection:
        address = self._call("getFieldNames")
        if not address:
            return PluginFieldCollection()
        declared = _CFields.from_address(address)
        fields = declared.fields[: declared.count]
        return PluginFieldCollection(
            PluginField(from_text(each.name) or "", None, PluginFieldType(each.type)) for each in fields
        )

    def _create(self, name: str, fields: list[PluginField], *more: Any) -> tuple[int, Any]:
        """The plugin's address, and what it may go on pointing to."""
        given = [_CField(to_text(each.name), each.data.ctypes.data, each.type.value, each.size) for each in fields]
        collection = _CFields(len(given), array_of(_CField, given))
        return self._call("createPlugin", name, ctypes.addressof(collection), *more), (list(fields), collection)


class IPluginCreator(IPluginCreatorInterface):
    def create_plugin(self, name: str, field_collection: list[PluginField]) -> IPluginV2 | None:
        return IPluginV2._at(*self._create(name, field_collection))

    def deserialize_plugin(self, name: str, serialized_plugin: Any) -> IPluginV2 | None:
        data = buffer_of(serialized_plugin)
        return IPluginV2._at(self._call("deserializePlugin", name, data.ctypes.data, data.size), data)


class IPluginCreatorV3One(IPluginCreatorInterface):
    def create_plugin(self, name: str, field_collection: list[PluginField], phase: TensorRTPhase) -> IPluginV3 | None:
        return IPluginV3._at(*self._create(name, field_collection, phase))


def _creator_at(address: Any) -> IPluginCreatorInterface | None:
    kind = IPluginCreatorV3One if function("makesPluginV3")(address) else IPluginCreator
    return kind._at(address, None)


class IPluginRegistry(Native):
    parent_search_enabled = True

    @property
    def all_creators(self) -> list[Any]:
        count = (ctypes.c_int32 * 1)()
        address = self._call("getAllCreators", count)
        return [_creator_at(each) for each in (ctypes.c_void_p * count[0]).from_address(address)]

    all_creators_recursive = all_creators

    @property
    def plugin_creator_list(self) -> list[IPluginCreator]:
        return [each for each in self.all_creators if isinstance(each, IPluginCreator)]

    def get_creator(self, type: str, version: str, plugin_namespace: str = "") -> Any:
        return _creator_at(self._call("getCreator", type, version, plugin_namespace))

    def get_plugin_creator(self, type: str, version: str, plugin_namespace: str = "") -> IPluginCreator | None:
        creator = self.get_creator(type, version, plugin_namespace)
        return creator if isinstance(creator, IPluginCreator) else None

    def load_library(self, plugin_path: str | os.PathLike[str]) -> int | None:
        return self._call("loadLibrary", plugin_path) or None

    def deregister_library(self, handle: int) -> None:
        self._call("deregisterLibrary", handle)


def get_plugin_registry() -> IPluginRegistry:
    registry = IPluginRegistry()
    registry._adopt(function("getPluginRegistry")(), None)
    return registry


def init_libnvinfer_plugins(logger: ILogger | None, namespace: str) -> bool:
    return function("initLibNvInferPlugins")(None, namespace)
