"""From images to classes."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import _native
from ._engine import Engine
from ._frames import source_of
from ._options import Path, Preprocessing, Preset


class Prediction(NamedTuple):
    class_index: int
    label: str
    """Empty if there are no labels."""
    score: float
    """A probability."""


class Outcome(NamedTuple):
    """What became of one of many images."""

    top: list[Prediction]
    error: str
    """Why there are no predictions; otherwise empty."""


class Classifier:
    """Runs an engine that has one image input and one output of class scores. Threads that share one take turns.

    An image is a file's path, a file's bytes, a Pillow image, a `Frame`, or an array of RGB bytes, (H, W, 3).
    """

    def __init__(
        self,
        engine: Engine,
        preprocessing: Preset | Preprocessing | None = None,
        labels: Path | Sequence[str] | None = None,
    ) -> None:
        """What is not given comes from the plan. Preprocessing must come from one or the other."""
        self._native = _native.Classifier(engine._native, {"preprocessing": preprocessing, "labels": labels})
        self._threads = engine._load_options.get("threads") or 0
        self._lock = threading.Lock()

    def classify(self, image: Any, top: int = 5) -> list[Prediction]:
        """The best `top` classes, best first."""
        source = source_of(image)
        with self._lock:
            return [Prediction(*each) for each in self._native.classify(source, top)]

    def classify_batch(self, images: Iterable[Any], top: int = 5) -> list[Outcome]:
        """Decodes some images while others run, in batches. One that cannot be read does not stop the rest."""
        sources, refusals = [], {}
        for index, image in enumerate(images):
            try:
                sources.append(source_of(image))
            except _native.Error as error:
                sources.append(b"")
                refusals[index] = str(error)
        with self._lock:
            results = self._native.classify_batch(sources, top, self._threads)
        return [
            Outcome([Prediction(*each) for each in best], refusals.get(index, error))
            for index, (best, error) in enumerate(results)
        ]
