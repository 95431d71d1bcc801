"""From images to a class for each pixel."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._engine import Engine
from ._frames import native_frame
from ._options import Path, Preprocessing, Preset


class Segmenter:
    """Runs an engine that gives each position scores or a class. It takes images as a `Detector` does."""

    def __init__(
        self,
        engine: Engine,
        preprocessing: Preset | Preprocessing | None = None,
        labels: Path | Sequence[str] | None = None,
    ) -> None:
        """What is not given comes from the plan. Preprocessing must come from one or the other."""
        self._native = _native.Segmenter(engine._native, {"preprocessing": preprocessing, "labels": labels})
        self._device = engine.device
        self._lock = threading.Lock()

    @property
    def labels(self) -> list[str]:
        return self._native.labels()

    def segment(self, image: Any) -> np.ndarray:
        """The classes as uint16, at the image's height and width."""
        with native_frame(image, self._device) as frame, self._lock:
            return self._native.segment(frame)

    def draw(self, image: Any, classes: np.ndarray) -> np.ndarray:
        """A copy of the image as RGB, tinted by class and with a legend."""
        with native_frame(image) as frame:
            return _native.draw_classes(frame, classes, self.labels)
