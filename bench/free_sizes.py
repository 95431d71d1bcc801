"""Times a model with one input at shapes that its plan was not built for, and checks the outputs.

    python bench/free_sizes.py yolov8n.onnx 1x3x640x640 1x3x480x640 1x3x320x320 --tuned 1

The first shape is the plan's. The others run with an empty cache and no NVRTC, so a kernel that the
plan lacks is an error. It needs onnxruntime, whose float32 answers are the reference.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from common import ROOT, compile_file, markdown_table, with_ingot
from gpu_programs import output_of


class Measurements:
    def __init__(self, model: Path, ingot: Path, folder: Path) -> None:
        self.model, self.ingot, self.folder = model, ingot, folder
        self.reference = onnxruntime.InferenceSession(model)
        self.input = self.reference.get_inputs()[0]
        self.without_compiler = {"INGOT_NVRTC": "/nonexistent", "INGOT_CACHE_DIR": str(folder / "empty")}

    def build(self, shape: str) -> Path:
        plan = self.folder / f"{shape}.plan"
        output_of(
            self.ingot, "build", self.model, "--device", "cuda", "--shape", f"{self.input.name}={shape}", "-o", plan
        )
        return plan

    def first_results(self, plan: Path, shapes: list[str]) -> list[float]:
        libraries = with_ingot(self.ingot.parent / "../lib")
        probe = compile_file("gpu_probe.cpp", self.folder / "gpu_probe", "-O1", *libraries)
        return [
            float(ms) for ms in output_of(probe, "new-shapes", plan, "cuda", *shapes, **self.without_compiler).split()
        ]

    def error(self, plan: Path, shape: str) -> float:
        """Of the first output, by norm. It leaves the input for `sustained`."""
        random = np.random.default_rng(0)
        sizes = [int(size) for size in shape.split("x")]
        is_text = self.input.type == "tensor(int64)"
        values = random.integers(1000, 20000, sizes) if is_text else random.random(sizes, np.float32)
        np.save(self.folder / "input.npy", values)
        self._on_input("run", plan, "--save", self.folder)
        expected = self.reference.run(None, {self.input.name: values})[0]
        return float(np.linalg.norm(np.load(self.folder / "output_0.npy") - expected) / np.linalg.norm(expected))

    def sustained(self, plan: Path) -> float:
        return float(json.loads(self._on_input("bench", plan, "--seconds", 0.1, "--json"))["sustained_ms"])

    def _on_input(self, command: str, plan: Path, *words: object) -> str:
        given = ["--device", "cuda", "--input", self.folder / "input.npy"]
        return output_of(self.ingot, command, plan, *given, *words, **self.without_compiler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("built_for", metavar="SHAPE")
    parser.add_argument("shapes", nargs="+", metavar="SHAPE")
    parser.add_argument("--tuned", type=int, metavar="N", help="tune a plan only for the first N, as that is slow")
    parser.add_argument("--ingot", type=Path, default=ROOT / "build/bin/ingot")
    arguments = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        measure = Measurements(arguments.model, arguments.ingot, Path(folder))
        plan = measure.build(arguments.built_for)
        for shape, first_ms in zip(arguments.shapes, measure.first_results(plan, arguments.shapes), strict=True):
            row = [shape, f"{first_ms:.1f}", f"{measure.error(plan, shape):.0e}", "", "", ""]
            if shape in arguments.shapes[: arguments.tuned]:
                general_ms = measure.sustained(plan)
                tuned_ms = measure.sustained(measure.build(shape))
                row[3:] = f"{general_ms:.3f}", f"{tuned_ms:.3f}", f"{tuned_ms / general_ms:.2f}"
            rows.append(row)
    print(markdown_table(["Shape", "First result", "Error", "Then", "Tuned for it", "Speed"], rows))


if __name__ == "__main__":
    main()
