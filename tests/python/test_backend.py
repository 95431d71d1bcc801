from pathlib import Path

import ingot
import ingot.backend
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

CASES = Path(onnx.__file__).parent / "backend/test/data/node"


@pytest.mark.parametrize(
    "name", ["basic_conv_with_padding", "top_k", "nonzero_example", "constant", "if", "reduce_sum_keepdims_example"]
)
def test_onnx_cases(name):
    folder = CASES / f"test_{name}"
    inputs, expected = (
        [numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(folder.glob(f"test_data_set_0/{role}_*.pb"))]
        for role in ("input", "output")
    )
    outputs = ingot.backend.run_model(onnx.load(folder / "model.onnx"), inputs)
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, wanted, rtol=1e-6, strict=True)


def test_a_node_on_its_own():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    outputs = ingot.backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    assert outputs[0] is outputs["y"] and outputs.y.tolist() == [1, 2]


def test_devices_and_wrong_inputs():
    assert ingot.backend.supports_device("CPU") and not ingot.backend.supports_device("CUDA:99")
    with pytest.raises(ingot.Error, match="2 were given"):
        ingot.backend.prepare(onnx.load(CASES / "test_relu/model.onnx")).run([1, 2])
