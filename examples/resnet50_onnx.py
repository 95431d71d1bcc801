#!/usr/bin/env python3
"""Writes microsoft/resnet-50 from the Hugging Face hub as ONNX with a free batch, and its labels beside it."""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

REPOSITORY = "microsoft/resnet-50"
BLOCKS_PER_STAGE = (3, 4, 6, 3)


class ResNetWriter:
    """Each method appends nodes and returns the name of their result."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def normalised_convolution(self, x: str, name: str, module: str, stride: int = 1) -> str:
        kernel = f"{module}.convolution.weight"
        size = self.weights[kernel].shape[-1]
        x = self.add("Conv", name, x, kernel, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
        statistics = (f"{module}.normalization.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return self.add("BatchNormalization", f"{name}.bn", x, *statistics)

    def bottleneck(self, x: str, stage: int, block: int) -> str:
        name, module = f"res{stage + 2}{'abcdef'[block]}", f"resnet.encoder.stages.{stage}.layers.{block}"
        stride = 2 if stage > 0 and block == 0 else 1
        y = self.normalised_convolution(x, f"{name}.1", f"{module}.layer.0")
        y = self.add("Relu", f"{y}.relu", y)
        y = self.normalised_convolution(y, f"{name}.2", f"{module}.layer.1", stride)
        y = self.add("Relu", f"{y}.relu", y)
        y = self.normalised_convolution(y, f"{name}.3", f"{module}.layer.2")
        if block == 0:
            x = self.normalised_convolution(x, f"{name}.shortcut", f"{module}.shortcut", stride)
        return self.add("Relu", name, self.add("Add", f"{name}.sum", y, x))

    def network(self, x: str) -> str:
        x = self.normalised_convolution(x, "stem", "resnet.embedder.embedder", stride=2)
        x = self.add("Relu", "stem.relu", x)
        x = self.add("MaxPool", "stem.pool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS_PER_STAGE):
            for block in range(blocks):
                x = self.bottleneck(x, stage, block)
        x = self.add("Flatten", "features", self.add("GlobalAveragePool", "pool", x))
        return self.add("Gemm", "logits", x, "classifier.1.weight", "classifier.1.bias", transB=1)


def write_resnet50(path: Path) -> Path:
    """Writes the model to `path`, and returns the path of its labels."""
    config = hf_hub_download(REPOSITORY, "config.json")
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    writer = ResNetWriter(weights)
    output = writer.network("input")
    used = {name for node in writer.nodes for name in node.input}
    graph = helper.make_graph(
        writer.nodes,
        "resnet50",
        [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(weights[name], name) for name in sorted(used & weights.keys())],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    labels = path.with_suffix(".labels.json")
    shutil.copyfile(config, labels)
    partial = path.with_suffix(".partial")
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    partial.write_bytes(model.SerializeToString())
    partial.replace(path)
    return labels


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    write_resnet50(parser.parse_args().output)
