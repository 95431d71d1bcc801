"""From images to boxes."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._engine import Engine
from ._frames import native_frame
from ._options import Decoder, Path, Preprocessing, Preset


class Keypoint(NamedTuple):
    x: float
    y: float
    score: float


class Mask(NamedTuple):
    """A rectangle of the image."""

    left: int
    top: int
    pixels: np.ndarray
    """(H, W), and true where the object is."""


class Detection(NamedTuple):
    """Positions are in the image's pixels, from its top left."""

    class_index: int
    label: str
    """Empty if there are no labels."""
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    keypoints: Sequence[Keypoint] = ()
    mask: Mask | None = None


class Detector:
    """Runs an engine that finds objects. Threads that share one take turns.

    It takes images as a `Classifier` does, and also arrays and `Frame`s on the engine's GPU.
    """

    def __init__(
        self,
        engine: Engine,
        preprocessing: Preset | Preprocessing | None = None,
        labels: Path | Sequence[str] | None = None,
        *,
        decoder: Decoder | None = None,
        threshold: float | None = None,
        iou: float | None = None,
    ) -> None:
        """What is not given comes from the plan, or else from the model's metadata and outputs."""
        settings = dict(preprocessing=preprocessing, labels=labels, decoder=decoder, threshold=threshold, iou=iou)
        self._native = _native.Detector(engine._native, settings)
        self._device = engine.device
        self._lock = threading.Lock()

    @property
    def decoder(self) -> str:
        return self._native.decoder()

    @property
    def labels(self) -> list[str]:
        return self._native.labels()

    def detect(self, image: Any) -> list[Detection]:
        """Best first."""
        with native_frame(image, self._device) as frame, self._lock:
            found = self._native.detect(frame)
        return [
            Detection(index, label, score, tuple(box), [Keypoint(*each) for each in points], mask and Mask(*mask))
            for index, label, score, box, points, mask in found
        ]

    def inputs_for(self, image: Any) -> dict[str, np.ndarray]:
        """What the model is given for an image, as for int8's calibration."""
        with native_frame(image) as frame, self._lock:
            return self._native.inputs_for(frame)

    def draw(self, image: Any, detections: Iterable[Detection]) -> np.ndarray:
        """A copy of the image as RGB, with the detections on it."""
        with native_frame(image) as frame:
            return _native.draw_detections(frame, list[Any](detections))
