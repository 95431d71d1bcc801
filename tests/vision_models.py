"""Tiny detectors and segmenters whose right answers are plain, and pictures for them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

COLOURS = ["red", "lime", "blue"]
ULTRALYTICS = {"author": "Ultralytics", "task": "detect", "stride": "32", "imgsz": "[64, 64]"}


def save(nodes, constants, outputs, shape, metadata, more_inputs=()):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape), *more_inputs]
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(
        nodes, "model", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], initializers
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, "model.onnx")
    return Path("model.onnx")


def giving(outputs, metadata=None, shape=(1, 3, 64, 64), more_inputs=()):
    """A model that gives these arrays for any image."""
    nodes = [helper.make_node("Identity", [f"{name}/value"], [name]) for name in outputs]
    constants = {f"{name}/value": value for name, value in outputs.items()}
    return save(nodes, constants, outputs, shape, metadata, more_inputs)


def cell_detector():
    """In YOLOv8's form: each 16x16 cell of its 64x64 input is a box, whose score for a colour is how pure that is."""
    centres = [(x + 8, y + 8, 16, 16) for y in range(0, 64, 16) for x in range(0, 64, 16)]
    constants = {
        "purity": (2 * np.eye(3, dtype="f") - 1).reshape(3, 3, 1, 1),
        "flat": np.array([1, 3, 16]),
        "boxes": np.array(centres, "f").T[None],
    }
    nodes = [
        helper.make_node("AveragePool", ["x"], ["cells"], kernel_shape=[16, 16], strides=[16, 16]),
        helper.make_node("Conv", ["cells", "purity"], ["pure"]),
        helper.make_node("Relu", ["pure"], ["grid"]),
        helper.make_node("Reshape", ["grid", "flat"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["y"], axis=1),
    ]
    return save(nodes, constants, ["y"], (1, 3, 64, 64), ULTRALYTICS | {"names": str(dict(enumerate(COLOURS)))})


def colour_segmenter():
    """A pixel's class is its strongest channel."""
    return save([helper.make_node("Relu", ["x"], ["y"])], {}, ["y"], (1, 3, 32, 32), {"names": str(COLOURS)})


def picture(size, **boxes):
    """Black, with a rectangle of each named colour."""
    image = Image.new("RGB", size)
    for colour, box in boxes.items():
        image.paste(colour, box)
    return image
