"""Ingot behind the interface of `onnx.backend`, for ONNX's test runner and the tools that take such a backend."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from . import Engine, Error, _native


class BackendRep(base.BackendRep):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._context = engine.create_context()
        self._inputs = [binding.name for binding in engine.inputs]
        self._results = base.namedtupledict("Outputs", [binding.name for binding in engine.outputs])

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict or a lone array. The result is indexed by position or by name."""
        if isinstance(inputs, list | tuple):
            if len(inputs) != len(self._inputs):
                raise Error(f"the model has the inputs {self._inputs}, but {len(inputs)} were given")
            inputs = dict(zip(self._inputs, inputs, strict=True))
        return self._results(*self._context.run(inputs).values())


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> BackendRep:
        """Takes the keywords of `ingot.Options`. The precision is fp32 by default, as ONNX's tests expect."""
        options = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
        options.setdefault("precision", "fp32")
        return BackendRep(Engine.from_onnx(model.SerializeToString(), device=device.lower(), **options))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
    ) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(array) for name, array in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in arrays.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", options.pop("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **options).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        wanted = base.Device(device)
        return wanted.type == base.DeviceType.CPU or wanted.device_id < _native.cuda_device_count()


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
