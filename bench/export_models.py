"""Writes the ONNX files that the benchmarks time.

    pip install torch torchvision onnx onnxruntime huggingface_hub
    python bench/export_models.py FOLDER [MODEL...] [--free-batch]

The image models are torchvision's architectures with seeded weights, as speed does not depend on training.
"""

import argparse
import shutil
from pathlib import Path

import torch
import torchvision

# torchvision's name for each model, and the side of its input.
IMAGE_MODELS = {
    "resnet50": 224,
    "googlenet": 224,
    "inception_v3": 299,
    "vgg16": 224,
    "mobilenet_v2": 224,
    "efficientnet_b1": 240,
    "squeezenet1_1": 224,
    "vit_b_16": 224,
}
MINILM_FILES = {"minilm": "onnx/model.onnx", "minilm_int8": "onnx/model_quantized.onnx"}


def seeded_model(name: str, image: torch.Tensor) -> torch.nn.Module:
    """Keeps activations at an ordinary size: subnormal numbers are slow, and zeros would hide wrong results."""
    options = {"aux_logits": False, "init_weights": False} if name in ("googlenet", "inception_v3") else {}
    model = torchvision.models.get_model(name, **options).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear" if name == "vit_b_16" else "relu")
            if layer.bias is not None:
                torch.nn.init.normal_(layer.bias, std=0.1)
        if isinstance(layer, torch.nn.BatchNorm2d):
            # A small scale and a shift keep a deep random network from being chaotic, and so amplifying rounding.
            torch.nn.init.uniform_(layer.weight, 0.3, 0.7)
            torch.nn.init.uniform_(layer.bias, 0.2, 0.6)
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        model(image)
    return model.eval()


class RandomImages:
    def __init__(self) -> None:
        self.left = [{"image": torch.randn(1, 3, 224, 224).numpy()} for _ in range(4)]

    def get_next(self) -> object:
        return self.left.pop() if self.left else None


def quantize(source: Path, target: Path) -> None:
    """Q/DQ with unsigned activations and per-channel signed weights, the form that ONNX Runtime is fastest on."""
    from onnxruntime import quantization

    types = quantization.QuantType
    quantization.quantize_static(
        source, target, RandomImages(), per_channel=True, activation_type=types.QUInt8, weight_type=types.QInt8
    )


def export_image_model(model: torch.nn.Module, image: torch.Tensor, path: Path, free_batch: bool) -> None:
    torch.onnx.export(
        model,
        (image,),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}} if free_batch else None,
        opset_version=17,
        dynamo=False,
    )


def export(name: str, folder: Path, free_batch: bool) -> None:
    path = folder / f"{name}.onnx"
    torch.manual_seed(0)
    if name in MINILM_FILES:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", MINILM_FILES[name]), path)
    elif name == "resnet50_int8":
        export("resnet50", folder, free_batch)
        quantize(folder / "resnet50.onnx", path)
    else:
        image = torch.randn(1, 3, IMAGE_MODELS[name], IMAGE_MODELS[name])
        export_image_model(seeded_model(name, image), image, path, free_batch)


def main() -> None:
    known = [*IMAGE_MODELS, *MINILM_FILES, "resnet50_int8"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--free-batch", action="store_true", help="leave the image models' batch size free")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(known):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models or known:
        export(name, arguments.folder, arguments.free_batch)
        print(name, flush=True)


if __name__ == "__main__":
    main()
