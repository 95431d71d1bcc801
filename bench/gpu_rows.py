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
class Row:
    model: str
    batch: int
    work: Path

    def __str__(self) -> str:
        return f"{self.model}:{self.batch}"

    @property
    def shape(self) -> tuple[int, int, int, int]:
        side = 299 if self.model == "inception_v3" else 224
        return self.batch, 3, side, side

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def onnx(self) -> Path:
        return self.work / f"{self.model}-{self.shape[-1]}.onnx"

    def file(self, name: str) -> Path:
        folder = self.work / f"{self.model}-batch-{self.batch}"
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
        error = float(np.max(np.linalg.norm(output - expected, axis=1) / np.linalg.norm(expected, axis=1)))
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
