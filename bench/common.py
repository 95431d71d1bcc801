"""What the benchmark scripts share."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TITLES = {
    "resnet50": "ResNet-50",
    "googlenet": "GoogLeNet",
    "inception_v3": "Inception-v3",
    "vgg16": "VGG-16",
    "mobilenet_v2": "MobileNetV2",
    "efficientnet_b1": "EfficientNet-B1",
    "squeezenet1_1": "SqueezeNet 1.1",
    "vit_b_16": "ViT-B/16",
    "minilm": "all-MiniLM-L6-v2",
    "minilm_int8": "all-MiniLM-L6-v2, dynamic int8",
    "resnet50_int8": "ResNet-50, int8",
    "mobilenet_v2_int8": "MobileNetV2, int8",
    "yolo11n": "YOLO11n",
}


def compile_file(source: str, target: Path, *options: str) -> Path:
    subprocess.run(["c++", "-std=c++20", "-O2", ROOT / "bench" / source, "-o", target, *options], check=True)
    return target


def with_ingot(libraries: Path, name: str = "ingot") -> list[str]:
    """The compiler's options for using one of Ingot's libraries in a folder."""
    folder = libraries.resolve()
    if not (found := sorted(folder.glob(f"lib{name}.so*"))):
        raise FileNotFoundError(f"there is no lib{name}.so in {folder}")
    return [f"-I{ROOT}/include", str(found[0]), f"-Wl,-rpath,{folder}", "-Wl,--allow-shlib-undefined"]


def markdown_table(headings: list[str], rows: list[list[str]]) -> str:
    """All columns but the first are numbers."""
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in [headings, rule, *rows])
