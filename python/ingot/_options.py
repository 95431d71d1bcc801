"""What an engine is built with."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
Preset: TypeAlias = Literal["imagenet", "vgg", "inception", "caffe", "yolo", "yolox", "detr", "rt-detr"]
Decoder: TypeAlias = Literal[
    "yolov5", "yolov8", "end-to-end", "efficient-nms", "yolox", "detr", "rt-detr", "ssd", "detectnet"
]


@dataclass(frozen=True)
class Preprocessing:
    """How an image becomes a network's input: each value is (pixel * scale - mean) / deviation.

    A part that is None comes from the preset. With no preset, the image is stretched and its RGB is left as it is.
    """

    preset: Preset | None = None
    crop_fraction: float | None = None
    """The part of the short side that a centre crop takes; 0 stretches the image instead."""
    filter: Literal["bilinear", "antialiased"] | None = None
    bgr: bool | None = None
    scale: float | None = None
    mean: tuple[float, float, float] | None = None
    deviation: tuple[float, float, float] | None = None
    mean_image: Path | None = None
    """A Caffe .binaryproto, which replaces `mean`."""
    letterbox: Literal["none", "centred", "top-left"] | None = None
    """Keeps the whole image and its proportions, and pads it with the grey `fill`. It excludes a crop."""
    fill: int | None = None


class Options(TypedDict, total=False):
    """The keywords of `Engine.open`, `Engine.from_onnx` and `Engine.deserialize`."""

    device: str
    """One of auto (the GPU if there is a usable one), cpu, cuda and cuda:N."""
    precision: Literal["auto", "fp32", "tf32", "fp16", "bf16", "int8", "fp8"]
    weights: Path
    """The caffemodel that goes with a prototxt."""
    random_weights: bool
    outputs: Sequence[str]
    """Any tensors of the model, instead of its own outputs."""
    shapes: Sequence[dict[str, Sequence[int]]]
    """Sets of input shapes to tune for. Other shapes still run."""
    batch: int
    """The batch size to tune for."""
    float32_layers: set[str]
    """Layers that run in float32 whatever the precision."""
    tune: bool
    workspace_limit: int
    """The most bytes of scratch memory that a tactic may ask for."""
    allow_fallback: bool
    """If false, a step that would leave the GPU is an error."""
    threads: int
    use_cache: bool
    use_stored_kernels: bool
    """If false, the GPU code inside a plan is ignored and compiled afresh."""
    progress: Callable[[str, int, int], object]
    """Is told a build's stage, how much of it is done, and out of how much."""

    preprocessing: Preset | Preprocessing
    """This and the next four are stored in the plan, for a `Classifier`, a `Detector` or a `Segmenter`."""
    labels: Path | Sequence[str]
    """A file of class names, or the names."""
    decoder: Decoder
    threshold: float
    iou: float

    calibration: Iterable[Any]
    """For int8: batches of real inputs on the host, each as `Context.run` takes them."""
    method: Literal["min-max", "percentile", "entropy"]
    percentile: float
    table: Path
    """Saved ranges, or a TensorRT calibration cache."""
    stand_in_ranges: bool
    error_budget: float
    float_layers: set[str]
    int8_layers: set[str]
    judge: Any
    """A `Detector` of the same model, whose boxes the accuracy guard then goes by."""
