"""Giving an engine other weights."""

import ctypes

import numpy as np

from ._callbacks import ILogger, Reporting
from ._engine import ICudaEngine
from ._enums import TensorLocation, WeightsRole
from ._native import from_text, function, handle_of
from ._types import Weights, WeightsLike, as_weights


class Refitter(Reporting):
    """Weights are copied at once, and those that are not given stay, so none is ever missing."""

    _NATIVE_NAME = "IRefitter"

    weights_validation = True
    max_threads = 1

    def __init__(self, engine: ICudaEngine, logger: ILogger) -> None:
        self._logger = logger
        self._adopt(function("createInferRefitter")(handle_of(engine, ICudaEngine), handle_of(logger, ILogger)), engine)
        if not self._address:
            raise ValueError("the engine was built without BuilderFlag.REFIT")

    @property
    def logger(self) -> ILogger:
        return self._logger

    def set_weights(self, layer_name: str, role: WeightsRole, weights: WeightsLike) -> bool:
        return self._call("setWeights", layer_name, role, as_weights(weights))

    def set_named_weights(
        self, name: str, weights: WeightsLike, location: TensorLocation = TensorLocation.HOST
    ) -> bool:
        return self._call("setNamedWeights", name, as_weights(weights), location)

    def get_named_weights(self, weights_name: str) -> np.ndarray:
        return self._call("getNamedWeights", weights_name).numpy()

    def get_weights_location(self, weights_name: str) -> TensorLocation:
        return TensorLocation.HOST

    def unset_named_weights(self, weights_name: str) -> bool:
        return self._call("unsetNamedWeights", weights_name)

    def refit_cuda_engine(self) -> bool:
        return self._call("refitCudaEngine")

    def refit_cuda_engine_async(self, stream_handle: int) -> bool:
        return self.refit_cuda_engine()

    def get_weights_prototype(self, weights_name: str) -> Weights:
        return self._call("getWeightsPrototype", weights_name)

    def get_all(self) -> tuple[list[str], list[WeightsRole]]:
        count = self._call("getAll", 0, None, None)
        layers = (ctypes.c_char_p * count)()
        roles = (ctypes.c_int32 * count)()
        self._call("getAll", count, layers, roles)
        return [from_text(layer) or "" for layer in layers], [WeightsRole(role) for role in roles]

    def get_all_weights(self) -> list[str]:
        names = (ctypes.c_char_p * self._call("getAllWeights", 0, None))()
        self._call("getAllWeights", len(names), names)
        return [from_text(name) or "" for name in names]

    def get_missing(self) -> tuple[list[str], list[WeightsRole]]:
        return [], []

    def get_missing_weights(self) -> list[str]:
        return []
