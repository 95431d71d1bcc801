"""Runs small ONNX models through the command, and through ONNX Runtime as the judge."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

DEVICE = os.environ.get("INGOT_TEST_DEVICE", "cpu")


class Model:
    """A graph in ONNX's text form, less its name. Python's floats become float32."""

    def __init__(self, ingot, graph, opset=17, **constants):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
        self.ingot = ingot
        self.proto = onnx.parser.parse_model(f"{header} main {graph}")
        for name, value in constants.items():
            array = np.asarray(value)
            array = array.astype(np.float32) if array.dtype == np.float64 else array
            self.proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))

    def arguments(self, inputs):
        onnx.save(self.proto, "model.onnx")
        words = ["model.onnx", "--device", DEVICE, "--precision", "fp32", "--no-cache", "--no-tune"]
        for name, array in inputs.items():
            np.save(f"{name}.npy", array)
            words += ["--input", f"{name}={name}.npy"]
        return words

    def run(self, **inputs):
        [report] = self.ingot.json("run", *self.arguments(inputs), "--save", "out")
        return [np.load(Path(output["file"])) for output in report["outputs"]]

    def error(self, **inputs):
        return self.ingot.error("run", *self.arguments(inputs))

    def steps(self, **inputs):
        """What each step of the engine does, in words."""
        report = json.loads(self.ingot("inspect", *self.arguments(inputs), "--json").stdout)
        return [f"{step['kind']} {step['tactic']}" for step in report["steps"]]

    def expected(self, **inputs):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.proto.SerializeToString(), options).run(None, inputs)

    def check(self, expected=None, tolerance=2e-5, **inputs):
        """`tolerance` is a part of each output's largest magnitude."""
        expected = self.expected(**inputs) if expected is None else expected
        for got, wanted in zip(self.run(**inputs), expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            largest = np.abs(wanted.astype(float)).max(initial=0)
            np.testing.assert_allclose(got.astype(float), wanted, rtol=0, atol=tolerance * largest)


@pytest.fixture
def net(ingot):
    return lambda graph, opset=17, **constants: Model(ingot, graph, opset, **constants)


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)


@pytest.fixture
def integers():
    """Over the type's whole range, unless there is an `end`."""
    generator = np.random.default_rng(1)

    def draw(dtype, *shape, end=None):
        limits = (0, end) if end else (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
        return generator.integers(*limits, shape).astype(dtype)

    return draw
