#!/usr/bin/env python3
"""Exports well-known networks with both of PyTorch's exporters, runs them through `ingot`, and compares the results
with ONNX Runtime's.

It needs torch, torchvision, timm, transformers, onnx, onnxscript and onnxruntime. Weights come from the Hugging Face
hub; torchvision's networks, which are not there, always get seeded random ones.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Array]

# The error allowed, by norm.
TOLERANCE = {"fp32": 1e-4, "fp16": 2e-2}
# Two inputs must give outputs at least this far apart, or agreement would prove little.
LEAST_SPREAD = 0.06

IMAGE_SIZES = {"detr": (480, 640), "fcn_resnet50": (360, 640)}
# Batch and length. The first is what the network is exported with.
TEXT_SHAPES = [(2, 16), (2, 16), (1, 1), (1, 7), (3, 33), (1, 128), (2, 384)]
ON_THE_HUB = ["resnet50", "vit", "detr", "minilm"]
NETWORKS = [*ON_THE_HUB, "fcn_resnet50", "convnext_tiny", "shufflenet_v2"]


@dataclass(frozen=True)
class Model:
    network: str
    # "torchscript", "dynamo", or "xenova" for the hub's own ONNX file.
    source: str
    pretrained: bool

    @property
    def name(self) -> str:
        return f"{self.network}-{self.source}{'' if self.pretrained else '-random'}"


def image(random: np.random.Generator, height: int, width: int) -> Inputs:
    """Coloured blocks at several scales: plain noise looks the same to a network every time."""
    pixels = np.zeros((1, 3, height, width))
    for block in (1, 8, 56, max(height, width)):
        coarse = random.normal(0, random.uniform(0.1, 0.9), (1, 3, height // block + 1, width // block + 1))
        pixels += coarse[..., np.arange(height)[:, None] // block, np.arange(width) // block]
    return {"pixels": pixels.astype(np.float32)}


def text(random: np.random.Generator, batch: int, length: int) -> Inputs:
    """Each sentence after the first ends in more padding."""
    tokens = random.integers(1000, 30000, (batch, length))
    mask = (np.arange(length) < length - 3 * np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": tokens * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def samples_for(network: str) -> list[Inputs]:
    """The first two have the same shapes."""
    random = np.random.default_rng(0)
    if network == "minilm":
        return [text(random, *shape) for shape in TEXT_SHAPES]
    return [image(random, *IMAGE_SIZES.get(network, (224, 224))) for _ in range(2)]


def obtain(model: Model, folder: Path) -> Path:
    """The model's file, which is made unless an earlier run left it."""
    home = folder / model.name
    if not home.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch) / model.name
            draft.mkdir()
            # These imports take seconds, and a kept file needs neither.
            if model.source == "xenova":
                from huggingface_hub import hf_hub_download

                shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), draft / "model.onnx")
            else:
                from torch_networks import export

                export(model.network, model.source, model.pretrained, samples_for(model.network), draft / "model.onnx")
            draft.rename(home)
    return home / "model.onnx"


def run_ingot(path: Path, inputs: Inputs, options: argparse.Namespace) -> list[Array]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [options.ingot, "run", path, "--device", options.device, "--precision", options.precision]
        command += ["--save", scratch, *(["--no-fallback"] if options.no_fallback else [])]
        for name, value in inputs.items():
            np.save(f"{scratch}/{name}.npy", value)
            command += ["--input", f"{name}={scratch}/{name}.npy"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"ingot ended with status {result.returncode}: {result.stderr.strip()[-600:]}")
        count = len(list(Path(scratch).glob("output_*.npy")))
        return [np.load(f"{scratch}/output_{i}.npy") for i in range(count)]


def distance(got: list[Array], expected: list[Array]) -> float:
    """The largest relative error of any output, by norm; NaN if any is."""
    if [(x.dtype, x.shape) for x in got] != [(x.dtype, x.shape) for x in expected]:
        raise RuntimeError(f"the outputs are {[x.shape for x in got]}, not {[x.shape for x in expected]}")
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(got, expected, strict=True)]))


def check(model: Model, options: argparse.Namespace, folder: Path) -> bool:
    try:
        path, samples = obtain(model, folder), samples_for(model.network)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 2
        session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
        expected = [session.run(None, inputs) for inputs in samples]
        spread = distance(expected[1], expected[0])
        if not spread >= LEAST_SPREAD:
            raise RuntimeError(f"the output hardly depends on the input: it moves by {spread:.1e}")
        errors = [distance(run_ingot(path, x, options), y) for x, y in zip(samples, expected, strict=True)]
        passed = all(error <= TOLERANCE[options.precision] for error in errors)
        report = f"error {np.max(errors):.1e} over {len(errors)} inputs; another input moves the output by {spread:.2f}"
    except Exception as error:  # One model must not stop the others, whatever a library raises.
        passed, report = False, f"{type(error).__name__}: {error}"
    print(f"{'ok  ' if passed else 'FAIL'} {model.name:34} {report}", flush=True)
    return passed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="check only models whose names hold one of these, as vit-dynamo")
    parser.add_argument("--ingot", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin/ingot")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=TOLERANCE, default="fp32")
    parser.add_argument("--no-fallback", action="store_true", help="a step that leaves the GPU is a failure")
    parser.add_argument("--random-weights", action="store_true", help="the same architectures, with no download")
    parser.add_argument("--jobs", type=int, default=1, help="how many models to work on at once")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the exported files here, and use them again")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    models = [
        Model(network, source, network in ON_THE_HUB and not options.random_weights)
        for network in NETWORKS
        for source in ("torchscript", "dynamo")
    ]
    if not options.random_weights:
        models.append(Model("minilm", "xenova", pretrained=True))
    chosen = [model for model in models if any(text in model.name for text in options.filters or [""])]
    if not chosen:
        sys.exit(f"no model matches; there are {', '.join(model.name for model in models)}")

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            results = list(pool.map(partial(check, options=options, folder=folder), chosen))
    print(f"{sum(results)} of {len(results)} models agree with ONNX Runtime")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
