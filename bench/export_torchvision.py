#!/usr/bin/env python3
"""Writes torchvision classifiers with seeded random weights as ONNX files whose batch is free. Needs PyTorch."""

import argparse
import pathlib
import warnings

import torch
import torchvision


def image_side(name: str) -> int:
    return 299 if name == "inception_v3" else 224


def create(name: str) -> torch.nn.Module:
    """The model with weights that keep its activations in range and its logits dependent on the input."""
    torch.manual_seed(0)
    options = {"aux_logits": False, "init_weights": False} if name in ("googlenet", "inception_v3") else {}
    model: torch.nn.Module = torchvision.models.get_model(name, **options)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            # Random networks amplify rounding far more than trained ones do, unless units are mostly active.
            torch.nn.init.constant_(module.weight, 0.5)
            torch.nn.init.constant_(module.bias, 0.5)
        elif isinstance(module, torch.nn.Linear) and not module.weight.any():
            torch.nn.init.normal_(module.weight, std=0.02)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, image_side(name), image_side(name)))
    return model.eval()


def export(name: str, path: pathlib.Path) -> None:
    example = torch.randn(2, 3, image_side(name), image_side(name))
    free_batch = {"input": {0: "batch"}, "logits": {0: "batch"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            create(name),
            (example,),
            str(path),
            input_names=["input"],
            output_names=["logits"],
            dynamic_axes=free_batch,
            opset_version=17,
            dynamo=False,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("models", nargs="+", help="torchvision's names, such as resnet50")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        export(name, arguments.folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
