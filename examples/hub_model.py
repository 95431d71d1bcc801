"""Writes a model from the Hugging Face hub as ONNX, with no need of PyTorch."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

Shape = list[int | str]


class HubModelWriter:
    """Each method that appends nodes returns the name of their result."""

    def __init__(self, repository: str) -> None:
        self.config = hf_hub_download(repository, "config.json")
        self.weights = load_file(hf_hub_download(repository, "model.safetensors"))
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def constant(self, name: str, value: np.ndarray) -> str:
        self.weights[name] = value
        return name

    def normalised_convolution(self, x: str, name: str, convolution: str, norm: str, stride: int = 1) -> str:
        kernel = f"{convolution}.weight"
        size = self.weights[kernel].shape[-1]
        x = self.add("Conv", name, x, kernel, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return self.add("BatchNormalization", f"{name}.bn", x, *statistics)

    def save(self, path: Path, inputs: dict[str, Shape], outputs: dict[str, Shape]) -> Path:
        """Returns the path of the labels, which it puts beside the model."""

        def described(shapes: dict[str, Shape]) -> list[onnx.ValueInfoProto]:
            return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name]) for name in shapes]

        used = {name for node in self.nodes for name in node.input}
        constants = [numpy_helper.from_array(self.weights[name], name) for name in sorted(used & self.weights.keys())]
        graph = helper.make_graph(self.nodes, path.stem, described(inputs), described(outputs), constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        path.parent.mkdir(parents=True, exist_ok=True)
        labels = path.with_suffix(".labels.json")
        shutil.copyfile(self.config, labels)
        partial = path.with_suffix(".partial")
        partial.write_bytes(model.SerializeToString())
        partial.replace(path)
        return labels
