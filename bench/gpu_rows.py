"""A row of bench/gpu.py: its files, how its outputs are judged, and where its figures are kept."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# What one measurement gave: "ms" and the like, or "failure" with the reason. A wrong output has both.
Figure = dict[str, Any]


@dataclass(frozen=True)
class Model:
    title: str
    batches: tuple[int, ...]  # those of the documentation
    sample_shape: tuple[int, ...] = (3, 224, 224)
    takes_tokens: bool = False
    tf32_batches: tuple[int, ...] = ()


MODELS = {
    "resnet50": Model("ResNet-50", (1, 128), tf32_batches=(32,)),
    "googlenet": Model("GoogLeNet", (1,)),
    "mobilenet_v2": Model("MobileNetV2", (1, 128)),
    "inception_v3": Model("Inception-v3", (1,), (3, 299, 299)),
    "efficientnet_b1": Model("EfficientNet-B1", (1,)),
    "vgg16": Model("VGG-16", (1,)),
    "squeezenet1_1": Model("SqueezeNet 1.1", ()),
    "vit_b_16": Model("ViT-B/16", (1, 32), tf32_batches=(32,)),
    "convnext_tiny": Model("ConvNeXt-T", (32,)),
    "swin_t": Model("Swin-T", (32,)),
    "yolo11n": Model("YOLO11n", (1,), (3, 640, 640)),
    "yolo11m": Model("YOLO11m", (16,), (3, 640, 640)),
    "dinov2_b": Model("DINOv2-B", (8,), (3, 518, 518)),
    "depth_anything_s": Model("Depth Anything S", (1,), (3, 518, 518)),
    "sam_b": Model("SAM-B encoder", (1,), (3, 1024, 1024)),
    "whisper_base": Model("Whisper base encoder", (1,), (80, 3000)),
    "bert_384": Model("BERT base, 384 tokens", (32,), (384,), takes_tokens=True),
}


@dataclass(frozen=True)
class Row:
    model: str
    batch: int
    work: Path
    precision: str = "fp16"  # or tf32, for the peers too

    def __str__(self) -> str:
        return f"{self.model}:{self.batch}" + ("" if self.precision == "fp16" else f":{self.precision}")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.batch, *MODELS[self.model].sample_shape

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def onnx(self) -> Path:
        return self.work / f"{self.model}-{self.shape[-1]}.onnx"

    def file(self, name: str) -> Path:
        folder = self.work / f"{self.model}-batch-{self.batch}-{self.precision}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    @property
    def input(self) -> Path:
        return self.file("input.npy")

    @property
    def expected(self) -> Path:
        """PyTorch's float32 output for `input`."""
        return self.file("expected.npy")

    def judge(self, output: NDArray[Any], tolerance: float) -> Figure:
        """Each sample is held to the tolerance by itself, so that a batch cannot hide a wrong one."""
        expected = np.load(self.expected)
        if output.shape != expected.shape:
            return {"failure": f"WRONG OUTPUT: its shape is {output.shape}, not {expected.shape}"}
        differences = np.linalg.norm((output - expected).reshape(self.batch, -1), axis=1)
        norms = np.linalg.norm(expected.reshape(self.batch, -1), axis=1)
        error = float(np.max(differences / norms))
        if error <= tolerance:
            return {"error": error}
        return {"failure": f"WRONG OUTPUT: it differs from float32 by {error:.2g} of the norm; {tolerance} is allowed"}


class Results:
    """Figures by row and column, in a JSON file that is rewritten after each."""

    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.machine: dict[str, str] = saved.get("machine", {})
        self.rows: dict[str, dict[str, Figure]] = saved.get("rows", {})

    def has(self, row: Row, column: str) -> bool:
        figure = self.rows.get(str(row), {}).get(column)
        return figure is not None and "failure" not in figure

    def add(self, row: Row, column: str, figure: Figure) -> None:
        self.rows.setdefault(str(row), {})[column] = figure
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps({"machine": self.machine, "rows": self.rows}, indent=1) + "\n")
        partial.replace(self.path)
