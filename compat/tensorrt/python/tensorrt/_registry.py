"""The registry of creators, and the plugins that come from libraries."""

import collections
import ctypes
import os
from typing import Any

from ._callbacks import ILogger
from ._enums import EngineCapability, TensorRTPhase
from ._native import Answer, Native, Owned, Setting, buffer_of, function
from ._plugin_bridge import bridge_creator, bridge_plugin
from ._plugin_structs import Fields, addresses_at, fields_at
from ._plugins import (
    IPluginCreator,
    IPluginCreatorInterface,
    IPluginCreatorV3One,
    IPluginResource,
    IPluginV2,
    IPluginV3,
    PluginFieldCollection,
)
from ._types import IHostMemory


class _NativeV2(Owned, IPluginV2):
    _NATIVE_NAME = "IPluginV2"

    plugin_type = Answer("getPluginType", str)
    plugin_version = Answer("getPluginVersion", str)
    plugin_namespace = Setting("PluginNamespace", str)
    num_outputs = Answer("getNbOutputs", int)
    serialization_size = Answer("getSerializationSize", int)

    def serialize(self) -> IHostMemory:
        data = IHostMemory(self.serialization_size)
        self._call("serialize", buffer_of(data).ctypes.data)
        return data

    def clone(self) -> Any:
        return self._at(self._call("clone"), self._owner)


class _NativeV3(Owned, IPluginV3):
    _NATIVE_NAME = "IPluginV3"

    def clone(self) -> Any:
        return self._at(self._call("clone"), self._owner)


def native_plugin(plugin: Any, expected: type) -> Any:
    """The plugin as an object of the library's. A network takes a clone of it."""
    if not isinstance(plugin, expected):
        raise TypeError(f"expected {expected.__name__}, but got {type(plugin).__name__}")
    if isinstance(plugin, Native):
        return plugin
    kind = _NativeV2 if expected is IPluginV2 else _NativeV3
    return kind._at(bridge_plugin(plugin), None)


class _NativeCreator(Native):
    name: Any = Answer("getPluginName", str)
    plugin_version: Any = Answer("getPluginVersion", str)
    plugin_namespace: Any = Answer("getPluginNamespace", str)
    field_names: Any = Answer("getFieldNames", fields_at)


# A plugin may go on pointing to what it was made from, so that is its owner.


class _NativeCreatorV2(_NativeCreator, IPluginCreator):
    _NATIVE_NAME = "IPluginCreator"

    def create_plugin(self, name: str, field_collection: PluginFieldCollection) -> IPluginV2 | None:
        fields = Fields(field_collection)
        return _NativeV2._at(self._call("createPlugin", name, fields.address), fields)

    def deserialize_plugin(self, name: str, serialized_plugin: Any) -> IPluginV2 | None:
        data = buffer_of(serialized_plugin)
        return _NativeV2._at(self._call("deserializePlugin", name, data.ctypes.data, data.size), data)


class _NativeCreatorV3(_NativeCreator, IPluginCreatorV3One):
    _NATIVE_NAME = "IPluginCreatorV3One"

    def create_plugin(
        self, name: str, field_collection: PluginFieldCollection, phase: TensorRTPhase
    ) -> IPluginV3 | None:
        fields = Fields(field_collection)
        return _NativeV3._at(self._call("createPlugin", name, fields.address, phase), fields)


class IPluginRegistry(Native):
    """There is one, which `get_plugin_registry` gives."""

    parent_search_enabled = True

    def __init__(self) -> None:
        self._adopt(function("getPluginRegistry")(), None)
        self._in_python: dict[int, IPluginCreatorInterface] = {}
        self._resources: dict[str, IPluginResource] = {}
        self._users: collections.Counter[str] = collections.Counter()

    def _creator_at(self, address: int) -> Any:
        if address in self._in_python:
            return self._in_python[address]
        kind = _NativeCreatorV3 if function("makesPluginV3")(address) else _NativeCreatorV2
        return kind._at(address, None)

    @property
    def all_creators(self) -> list[Any]:
        count = (ctypes.c_int32 * 1)()
        address = self._call("getAllCreators", count)
        return [self._creator_at(each) for each in addresses_at(address, count[0])]

    all_creators_recursive = all_creators

    @property
    def plugin_creator_list(self) -> list[IPluginCreator]:
        return [each for each in self.all_creators if isinstance(each, IPluginCreator)]

    def get_creator(self, type: str, version: str, plugin_namespace: str = "") -> Any:
        return self._creator_at(self._call("getCreator", type, version, plugin_namespace))

    def get_plugin_creator(self, type: str, version: str, plugin_namespace: str = "") -> IPluginCreator | None:
        creator = self.get_creator(type, version, plugin_namespace)
        return creator if isinstance(creator, IPluginCreator) else None

    def register_creator(self, creator: IPluginCreatorInterface, plugin_namespace: str = "") -> bool:
        """False if the name, version and namespace are taken."""
        if isinstance(creator, Native):
            return self._call("registerCreator", creator, plugin_namespace)
        address = bridge_creator(creator)
        if not self._call("registerCreator", address, plugin_namespace):
            function("deleteCreator")(address)
            return False
        self._in_python[address] = creator
        return True

    def deregister_creator(self, creator: IPluginCreatorInterface) -> bool:
        if isinstance(creator, Native):
            return self._call("deregisterCreator", creator)
        addresses = [address for address, each in self._in_python.items() if each is creator]
        for address in addresses:
            self._call("deregisterCreator", address)
            function("deleteCreator")(address)
            del self._in_python[address]
        return bool(addresses)

    def load_library(self, plugin_path: str | os.PathLike[str]) -> int | None:
        return self._call("loadLibrary", plugin_path) or None

    def deregister_library(self, handle: int) -> None:
        self._call("deregisterLibrary", handle)

    def acquire_plugin_resource(self, key: str, resource: IPluginResource) -> IPluginResource:
        """The first call for a key keeps a clone, for the plugins in Python, and the last release ends it."""
        if key not in self._resources:
            self._resources[key] = resource.clone()
        self._users[key] += 1
        return self._resources[key]

    def release_plugin_resource(self, key: str) -> int:
        if key not in self._resources:
            return -1
        self._users[key] -= 1
        if self._users[key] == 0:
            self._resources.pop(key).release()
        return 0


_REGISTRY = IPluginRegistry()


def get_plugin_registry() -> IPluginRegistry:
    return _REGISTRY


def get_builder_plugin_registry(capability: EngineCapability) -> IPluginRegistry:
    return _REGISTRY


def init_libnvinfer_plugins(logger: ILogger | None, namespace: str) -> bool:
    return function("initLibNvInferPlugins")(None, namespace)
