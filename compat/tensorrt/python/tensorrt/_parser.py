"""Reading ONNX models."""

import os
from dataclasses import dataclass
from typing import Any

from ._callbacks import ILogger, Reporting
from ._enums import ErrorCode, OnnxParserFlag
from ._layers import ITensor
from ._native import Answer, Setting, buffer_of, function, handle_of
from ._network import INetworkDefinition
from ._refitter import Refitter

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class ParserError:
    _code: ErrorCode
    _description: str
    _node: int
    _node_name: str
    _node_operator: str

    def code(self) -> ErrorCode:
        return self._code

    def desc(self) -> str:
        return self._description

    def node(self) -> int:
        return self._node

    def node_name(self) -> str:
        return self._node_name

    def node_operator(self) -> str:
        return self._node_operator

    def local_function_stack(self) -> list[str]:
        return []

    def local_function_stack_size(self) -> int:
        return 0

    def file(self) -> str:
        return ""

    def func(self) -> str:
        return "parse"

    def line(self) -> int:
        return 0

    def __repr__(self) -> str:
        return f"{self._code.name}: {self._description}"


class _WithErrors(Reporting):
    num_errors = Answer("getNbErrors", int)

    def get_error(self, index: int) -> ParserError | None:
        error = self._call("getError", index)
        if not error:
            return None
        code, *rest = (
            function(f"IParserError.{name}")(error) for name in ("code", "desc", "node", "nodeName", "nodeOperator")
        )
        return ParserError(ErrorCode(code), *rest)

    def clear_errors(self) -> None:
        self._call("clearErrors")


class OnnxParser(_WithErrors):
    _NATIVE_NAME = "IParser"

    flags = Setting("Flags", int)

    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self._network = network
        self._adopt(
            function("createParser")(handle_of(network, INetworkDefinition), handle_of(logger, ILogger)), logger
        )

    def parse(self, model: Any, path: PathLike | None = None) -> bool:
        """External data is looked for beside `path`, else in the working folder."""
        data = buffer_of(model)
        return self._call("parse", data.ctypes.data, data.size, path)

    parse_with_weight_descriptors = parse
    supports_model_v2 = parse

    def parse_from_file(self, model: PathLike) -> bool:
        return self._call("parseFromFile", model, 0)

    def supports_operator(self, op_name: str) -> bool:
        return self._call("supportsOperator", op_name)

    def set_flag(self, flag: OnnxParserFlag) -> None:
        self._call("setFlag", flag)

    def clear_flag(self, flag: OnnxParserFlag) -> None:
        self._call("clearFlag", flag)

    def get_flag(self, flag: OnnxParserFlag) -> bool:
        return self._call("getFlag", flag)

    def get_layer_output_tensor(self, name: str, i: int) -> ITensor | None:
        return ITensor._at(self._call("getLayerOutputTensor", name, i), self._network)

    def get_used_vc_plugin_libraries(self) -> list[str]:
        return []

    def set_builder_config(self, builder_config: object) -> bool:
        """Only a DLA needs it."""
        return True


class OnnxParserRefitter(_WithErrors):
    _NATIVE_NAME = "IParserRefitter"

    def __init__(self, refitter: Refitter, logger: ILogger) -> None:
        address = function("createParserRefitter")(handle_of(refitter, Refitter), handle_of(logger, ILogger))
        self._adopt(address, (refitter, logger))

    def refit_from_bytes(self, model: Any, path: PathLike | None = None) -> bool:
        data = buffer_of(model)
        return self._call("refitFromBytes", data.ctypes.data, data.size, path)

    def refit_from_file(self, model: PathLike) -> bool:
        return self._call("refitFromFile", model)
