"""Ingot as an execution provider of ONNX Runtime."""

import importlib
import os
import threading
from pathlib import Path
from typing import Any

from ._native import Error

NAME = "IngotExecutionProvider"
LIBRARY = Path(__file__).parent / "lib" / "libingot_onnxruntime.so"
"""What `onnxruntime.register_execution_provider_library` takes."""

_registering = threading.Lock()


def session(model: str | bytes | os.PathLike[str], session_options: Any = None, **options: object) -> Any:
    """An `onnxruntime.InferenceSession` in which Ingot runs all that it can, and the CPU provider the rest.

    `options` are such as `precision="fp16"` and `device="cuda:1"`. The provider is added to `session_options`.
    """
    onnxruntime = importlib.import_module("onnxruntime")
    if session_options is None:
        session_options = onnxruntime.SessionOptions()
    session_options.add_provider_for_devices(_devices(onnxruntime), {name: str(options[name]) for name in options})
    # After a failure it would otherwise try again without Ingot, and only print the cause.
    return onnxruntime.InferenceSession(model, session_options, enable_fallback=False)


def _devices(onnxruntime: Any) -> list[Any]:
    def registered() -> list[Any]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]

    with _registering:
        if not registered():
            if not LIBRARY.exists():
                raise Error("this Ingot was built without ONNX Runtime's headers, and so has no provider")
            onnxruntime.register_execution_provider_library(NAME, str(LIBRARY))
        return registered()
