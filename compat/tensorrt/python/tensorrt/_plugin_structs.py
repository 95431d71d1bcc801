"""The C structs of the calls of plugins, to and from Python."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._enums import DataType, PluginFieldType, TensorFormat
from ._native import CDims, array_of, from_c_dims, from_text, handle_of, to_text
from ._plugins import (
    DimsExprs,
    DynamicPluginTensorDesc,
    IDimensionExpr,
    PluginField,
    PluginFieldCollection,
    PluginTensorDesc,
)
from ._types import Dims, bytes_at

# The others come as bytes.
_FIELD_TYPES = {
    PluginFieldType.FLOAT16: np.float16,
    PluginFieldType.FLOAT32: np.float32,
    PluginFieldType.FLOAT64: np.float64,
    PluginFieldType.INT8: np.int8,
    PluginFieldType.INT16: np.int16,
    PluginFieldType.INT32: np.int32,
    PluginFieldType.INT64: np.int64,
    PluginFieldType.BF16: np.uint16,
}


class _CField(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("length", ctypes.c_int32),
    )


class _CFields(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("fields", ctypes.POINTER(_CField)))


class _CDesc(ctypes.Structure):
    _fields_ = (("dims", CDims), ("type", ctypes.c_int32), ("format", ctypes.c_int32), ("scale", ctypes.c_float))


class _CRange(ctypes.Structure):
    _fields_ = (("desc", _CDesc), ("min", CDims), ("max", CDims), ("opt", CDims))


class _CExprs(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int32), ("sizes", ctypes.c_void_p * Dims.MAX_DIMS))


def array_at(c_type: Any, address: int, count: int) -> Any:
    return (c_type * count).from_address(address) if count else []


class Fields:
    """A PluginFieldCollection in C, with the arrays that it points to."""

    def __init__(self, fields: Sequence[PluginField]) -> None:
        self._arrays = [_as_declared(each) for each in fields]
        given = [
            _CField(to_text(each.name), array.ctypes.data, each.type.value, array.size)
            for each, array in zip(fields, self._arrays, strict=True)
        ]
        self._collection = _CFields(len(given), array_of(_CField, given))
        self.address = ctypes.addressof(self._collection)


def _as_declared(given: PluginField) -> np.ndarray:
    if given.type in _FIELD_TYPES and given.type != PluginFieldType.BF16:
        return np.ascontiguousarray(given.data, _FIELD_TYPES[given.type])
    return given.data.reshape(-1).view(_FIELD_TYPES.get(given.type, np.uint8))


def fields_at(address: int) -> PluginFieldCollection:
    collection = _CFields.from_address(address) if address else _CFields()
    fields = PluginFieldCollection()
    for each in collection.fields[: collection.count] if collection.count else []:
        dtype = np.dtype(_FIELD_TYPES.get(PluginFieldType(each.type), np.uint8))
        data = np.frombuffer(bytes_at(each.data, each.length * dtype.itemsize if each.data else 0), dtype)
        fields.append(PluginField(from_text(each.name) or "", data.copy(), PluginFieldType(each.type)))
    return fields


def types_at(address: int, count: int) -> list[DataType]:
    return [DataType(each) for each in array_at(ctypes.c_int32, address, count)]


def addresses_at(address: int, count: int) -> list[int]:
    return list(array_at(ctypes.c_uint64, address, count))


def _desc_of(desc: _CDesc) -> PluginTensorDesc:
    return PluginTensorDesc(from_c_dims(desc.dims), DataType(desc.type), TensorFormat(desc.format), desc.scale)


def descs_at(address: int, count: int) -> list[PluginTensorDesc]:
    return [_desc_of(each) for each in array_at(_CDesc, address, count)]


def ranges_at(address: int, count: int) -> list[DynamicPluginTensorDesc]:
    return [
        DynamicPluginTensorDesc(_desc_of(each.desc), *map(from_c_dims, (each.min, each.max, each.opt)))
        for each in array_at(_CRange, address, count)
    ]


def shapes_at(address: int, count: int) -> list[DimsExprs]:
    def expression_at(size: int) -> Any:
        return IDimensionExpr._at(size, None)

    return [DimsExprs(map(expression_at, each.sizes[: each.rank])) for each in array_at(_CExprs, address, count)]


def store_shapes(shapes: Sequence[DimsExprs], address: int, count: int) -> None:
    for target, shape in zip(array_at(_CExprs, address, count), shapes, strict=True):
        target.sizes[: len(shape)] = [handle_of(size, IDimensionExpr) for size in shape]
        target.rank = len(shape)
