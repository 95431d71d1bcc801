"""The models behind the fixtures. NumPy never changes what a RandomState gives, so their weights need no files."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

LABELS = ["red", "green", "blue", "grün und weiß"]


def noise(seed, *shape):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def parse(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def free_shapes():
    graph = """(float[N, 3, H, W] x) => (float[N, 8, A, B] maps, float[N, C] rows) {
        wide = Conv<pads = [1, 1, 1, 1]>(x, w, b)
        normal = BatchNormalization(wide, gain, b, mean, variance)
        positive = Relu(normal)
        maps = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(positive)
        batch = Shape<end = 1>(x)
        flat = Concat<axis = 0>(batch, rest)
        rows = Reshape(maps, flat)
    }"""
    norm = {"gain": noise(3, 8), "mean": noise(4, 8), "variance": noise(5, 8) + 2}
    return parse(graph, w=noise(1, 8, 3, 3, 3), b=noise(2, 8), rest=np.array([-1]), **norm)


def convolutions():
    graph = """(float[N, 8, 6, 6] x) => (float[N, 16, 6, 6] y) {
        first = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
        positive = Relu(first)
        second = Conv(positive, w2)
        y = Add(second, positive)
    }"""
    return parse(graph, w1=noise(1, 16, 8, 3, 3) / 4, b1=noise(2, 16), w2=noise(3, 16, 16, 1, 1) / 4)


def classifier():
    graph = """(float[N, 3, 4, 4] x) => (float[N, 4] y) { flat = Flatten(x) y = MatMul(flat, w) }"""
    return parse(graph, w=noise(1, 48, 4) / 4)


def control_flow():
    graph = """(float[N, 4] x, bool flag, int64 trips) => (float[N, 4] y, float[T, N, 4] history) {
        start = If(flag) <
            then_branch = yes() => (float[N, 4] product) { product = MatMul(x, w) },
            else_branch = no() => (float[N, 4] negated) { negated = Neg(x) }>
        y, history = Loop(trips, always, start) <
            body = step(int64 i, bool go, float[N, 4] state) => (bool again, float[N, 4] next, float[N, 4] seen) {
                again = Identity(go)
                mixed = MatMul(state, w)
                squashed = Tanh(mixed)
                next = Add(squashed, x)
                seen = Identity(next)
            }>
    }"""
    return parse(graph, w=noise(1, 4, 4), always=np.array(True))


def long_graph():
    """A chain of 60 convolutions, of which the last 20 each add the result from 40 layers back."""
    lines = []
    for layer in range(1, 61):
        skip = layer - 40 if layer > 40 else layer - 1
        lines.append(f"c{layer} = Conv(t{layer - 1}, w{layer % 3}) t{layer} = Add(c{layer}, t{skip})")
    graph = f"(float[N, 4, 5, 5] t0) => (float[N, 4, 5, 5] t60, float[N, 4, 5, 5] t40) {{ {' '.join(lines)} }}"
    return parse(graph, **{f"w{index}": noise(index, 4, 4, 1, 1) / 8 for index in range(3)})
