#!/usr/bin/env python3
"""Builds a pretrained classifier, classifies a picture and measures it; then draws a detector's boxes on a photo."""

import argparse
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import detr_onnx
from PIL import Image, ImageDraw
from resnet50_onnx import REPOSITORY, write_resnet50
from skimage import data

EXAMPLES = Path(__file__).parent


@dataclass
class Demo:
    model: Path
    labels: Path
    picture: Path
    preprocessing: str


def imagenet_demo(folder: Path) -> Demo:
    model, photo = folder / "resnet50.onnx", folder / "cat.png"
    labels = model.with_suffix(".labels.json")
    if not model.exists():
        print(f"Fetching {REPOSITORY} from the Hugging Face hub", flush=True)
        write_resnet50(model)
    Image.fromarray(data.chelsea()).save(photo)  # by Stefan van der Walt, CC0
    return Demo(model, labels, photo, "--preprocess imagenet")


def digits_demo(folder: Path) -> Demo:
    picture = Image.new("L", (64, 64))
    ImageDraw.Draw(picture).line([(14, 5), (48, 5), (40, 32), (24, 63)], fill=255, width=12, joint="curve")
    picture.save(folder / "seven.png")
    preprocessing = "--preprocess imagenet --resize stretch --mean 0 --deviation 1"
    return Demo(EXAMPLES / "digits.onnx", EXAMPLES / "digits.txt", folder / "seven.png", preprocessing)


def run(*command: str | Path) -> None:
    print(f"\n$ {shlex.join(map(str, command))}", flush=True)
    if status := subprocess.call(command):
        sys.exit(status)


def detection_demo(ingot: str, folder: Path) -> None:
    model, photo, boxes = folder / "detr.onnx", folder / "coffee.png", folder / "boxes.jpg"
    try:
        if not model.exists():
            print(f"\nFetching {detr_onnx.REPOSITORY} from the Hugging Face hub", flush=True)
            detr_onnx.write_detr(model)
    except Exception as error:  # as for the classifier
        print(f"Cannot get {detr_onnx.REPOSITORY} ({type(error).__name__}: {error}), so no objects are found.")
        return
    Image.fromarray(data.coffee()).save(photo)  # by Rachel Michetti, CC0
    run(ingot, "detect", model, photo, "--labels", model.with_suffix(".labels.json"), "--save", boxes)
    print(f"\nThe boxes are drawn in {boxes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ingot", help="the ingot command")
    parser.add_argument("folder", type=Path, help="where to keep the model and its plan")
    arguments = parser.parse_args()
    ingot, folder = arguments.ingot, arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    try:
        demo = imagenet_demo(folder)
    except Exception as error:  # the hub's client has no one type for all the ways in which a download fails
        print(f"Cannot get {REPOSITORY} from the hub ({type(error).__name__}: {error})")
        print("Running a small classifier of digits instead.")
        demo = digits_demo(folder)

    plan = folder / f"{demo.model.stem}.plan"
    run(ingot, "build", demo.model, "--labels", demo.labels, *demo.preprocessing.split(), "-o", plan)
    run(ingot, "classify", plan, demo.picture)
    run(ingot, "bench", plan)
    detection_demo(ingot, folder)


if __name__ == "__main__":
    main()
