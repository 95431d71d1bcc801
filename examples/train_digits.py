#!/usr/bin/env python3
"""Trains digits.onnx, the small classifier that the demo falls back on.

Needs scikit-learn. The data is its copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).parent
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def to_onnx(network: MLPClassifier) -> onnx.ModelProto:
    """The input is 8x8, light on dark, from 0 to 1."""
    weights = dict(zip(("w1", "w2", "b1", "b2"), [*network.coefs_, *network.intercepts_], strict=True))
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["image"], ["pixels"], "flatten"),
            helper.make_node("Gemm", ["pixels", "w1", "b1"], ["sums"], "hidden"),
            helper.make_node("Relu", ["sums"], ["features"], "relu"),
            helper.make_node("Gemm", ["features", "w2", "b2"], ["logits"], "classifier"),
        ],
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", len(NAMES)])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    pixels, classes = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(pixels / 16, classes, random_state=0)
    network = MLPClassifier(hidden_layer_sizes=(64,), max_iter=1000, random_state=0).fit(train_x, train_y)
    print(f"{network.score(test_x, test_y):.1%} of {len(test_y)} held-out digits are right")

    onnx.save(to_onnx(network), FOLDER / "digits.onnx")
    (FOLDER / "digits.txt").write_text("\n".join(NAMES) + "\n")


if __name__ == "__main__":
    main()
