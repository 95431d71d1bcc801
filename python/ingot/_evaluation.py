"""How well an engine does on labelled images."""

from collections.abc import Sequence
from typing import NamedTuple

from . import _native
from ._engine import Engine
from ._options import Decoder, Path, Preprocessing, Preset


class Evaluation(NamedTuple):
    """The figures are from 0 to 1, and None unless they are of the dataset's task."""

    top1: float | None
    top5: float | None
    map50: float | None
    map50_95: float | None
    miou: float | None
    images: int
    """How many images they are of."""
    errors: list[str]
    """Why each of the others was left out."""
    latency_ms: float
    """The median time of the model alone, on the first image."""


def evaluate(
    engine: Engine,
    dataset: Path,
    preprocessing: Preset | Preprocessing | None = None,
    labels: Path | Sequence[str] | None = None,
    *,
    images: Path = "",
    decoder: Decoder | None = None,
    threshold: float | None = None,
    iou: float | None = None,
) -> Evaluation:
    """Takes the datasets of `ingot eval`. `images` is the folder of a COCO file's, if they are in no usual place."""
    settings = dict(preprocessing=preprocessing, labels=labels, decoder=decoder, threshold=threshold, iou=iou)
    return Evaluation(*_native.evaluate(engine._native, dataset, images, settings))
