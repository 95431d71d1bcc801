#!/usr/bin/env python3
"""Calibrates a classifier on a folder of photos, and compares its 8-bit plan with float32 on random crops.

    check_int8.py PHOTOS resnet50.onnx --preprocess imagenet
    check_int8.py PHOTOS deploy.prototxt --weights net.caffemodel --preprocess caffe --device cuda
    check_int8.py PHOTOS vit.onnx --preprocess inception --device cuda --precision fp8

Options that it does not know go to `ingot build`. It needs Pillow.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

LEAST_AGREEMENT = {"int8": 0.97, "fp8": 0.99}
STEP_PREFIX = {"int8": "int8 ", "fp8": "float8 "}
LEAST_8_BIT_SHARE = 0.90
# Where float32 itself is unsure, another answer is not a worse one.
CONFIDENT = 0.5


def write_crops(photos: Path, folder: Path, each: int) -> None:
    """Other parts and scales than the centre crops that calibration sees, half of them mirrored."""
    generator = random.Random(0)
    folder.mkdir()
    for path in sorted(path for path in photos.iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png")):
        photo = Image.open(path).convert("RGB")
        for number in range(each):
            side = round(min(photo.size) * generator.uniform(0.5, 0.85))
            left, top = (generator.randint(0, size - side) for size in photo.size)
            crop = photo.crop((left, top, left + side, top + side))
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if number % 2 else crop
            crop.save(folder / f"{path.stem}-{number}.ppm")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("model")
    parser.add_argument("--ingot", default=Path(__file__).resolve().parents[1] / "build/bin/ingot")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="int8", choices=LEAST_AGREEMENT)
    parser.add_argument("--crops", type=int, default=12, help="of each photo")
    options, build_options = parser.parse_known_args()

    def ingot(*arguments: str | Path) -> list[Any]:
        command = [options.ingot, *arguments, "--device", options.device, "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    with tempfile.TemporaryDirectory() as scratch:
        crops, exact, rounded = (Path(scratch) / name for name in ("crops", "fp32.plan", "8-bit.plan"))
        write_crops(options.photos, crops, options.crops)
        build = ["build", options.model, *build_options]
        ingot(*build, "--precision", "fp32", "-o", exact)
        [built] = ingot(*build, "--precision", options.precision, "--calibrate", options.photos, "-o", rounded)
        expected, got = ([line["top"][0] for line in ingot("classify", plan, crops)] for plan in (exact, rounded))
        steps = ingot("inspect", rounded)[0]["steps"]

    same = [a["index"] == b["index"] for a, b in zip(expected, got, strict=True)]
    confident = [agrees for agrees, top in zip(same, expected, strict=True) if top["score"] > CONFIDENT]
    if not confident:
        sys.exit("float32 is confident of no crop; is the preprocessing right?")
    agreement = sum(confident) / len(confident)
    work = sum(step["multiply_adds"] for step in steps)
    prefix = STEP_PREFIX[options.precision]
    share = sum(step["multiply_adds"] for step in steps if step["kind"].startswith(prefix)) / work
    report = built["quantization"]
    print(f"built in {built['seconds']:.0f} s; error {report['error']:.3f}; the guard kept {report['guarded_layers']}")
    print(f"top-1 agreement on the {len(confident)} confident crops: {agreement:.1%}")
    print(f"top-1 agreement on all {len(same)}: {sum(same) / len(same):.1%}")
    print(f"multiply-adds in {options.precision}: {share:.1%}")
    return 0 if agreement >= LEAST_AGREEMENT[options.precision] and share >= LEAST_8_BIT_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
