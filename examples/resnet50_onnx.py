#!/usr/bin/env python3
"""Writes microsoft/resnet-50 from the Hugging Face hub as ONNX with a free batch, and its labels beside it."""

import argparse
from pathlib import Path

from hub_model import HubModelWriter

REPOSITORY = "microsoft/resnet-50"
BLOCKS_PER_STAGE = (3, 4, 6, 3)


class ResNetWriter(HubModelWriter):
    def layer(self, x: str, name: str, module: str, stride: int = 1) -> str:
        return self.normalised_convolution(x, name, f"{module}.convolution", f"{module}.normalization", stride)

    def bottleneck(self, x: str, stage: int, block: int) -> str:
        name, module = f"res{stage + 2}{'abcdef'[block]}", f"resnet.encoder.stages.{stage}.layers.{block}"
        stride = 2 if stage > 0 and block == 0 else 1
        y = self.layer(x, f"{name}.1", f"{module}.layer.0")
        y = self.add("Relu", f"{y}.relu", y)
        y = self.layer(y, f"{name}.2", f"{module}.layer.1", stride)
        y = self.add("Relu", f"{y}.relu", y)
        y = self.layer(y, f"{name}.3", f"{module}.layer.2")
        if block == 0:
            x = self.layer(x, f"{name}.shortcut", f"{module}.shortcut", stride)
        return self.add("Relu", name, self.add("Add", f"{name}.sum", y, x))

    def network(self, x: str) -> str:
        x = self.layer(x, "stem", "resnet.embedder.embedder", stride=2)
        x = self.add("Relu", "stem.relu", x)
        x = self.add("MaxPool", "stem.pool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS_PER_STAGE):
            for block in range(blocks):
                x = self.bottleneck(x, stage, block)
        x = self.add("Flatten", "features", self.add("GlobalAveragePool", "pool", x))
        return self.add("Gemm", "logits", x, "classifier.1.weight", "classifier.1.bias", transB=1)


def write_resnet50(path: Path) -> Path:
    """Writes the model to `path`, and returns the path of its labels."""
    writer = ResNetWriter(REPOSITORY)
    output = writer.network("input")
    return writer.save(path, {"input": ["batch", 3, 224, 224]}, {output: ["batch", 1000]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    write_resnet50(parser.parse_args().output)
