"""The execution provider, in the stock onnxruntime package."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ingot
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

pytestmark = pytest.mark.skipif(not ingot.onnxruntime.LIBRARY.exists(), reason="`make onnxruntime` builds the provider")

RANDOM = np.random.default_rng(0)


def net(graph, **constants):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17, "ai.onnx.ml": 3]> main {graph}')
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(constants[name], name) for name in constants)
    return proto.SerializeToString()


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


@pytest.fixture
def providers(tmp_path):
    """Checks the results for each set of inputs, and gives who ran each node of the first run."""

    def run(model, *feeds):
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
        session = ingot.onnxruntime.session(model, options, precision="fp32", tune=False)
        plain = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        for feed in feeds:
            for got, wanted in zip(session.run(None, feed), plain.run(None, feed), strict=True):
                np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)
        events = json.loads(Path(session.end_profiling()).read_text())
        names = [event["args"]["provider"] for event in events if event["cat"] == "Node"]
        return [name.removesuffix("ExecutionProvider") for name in names[: len(names) // len(feeds)]]

    return run


def test_a_whole_model_is_one_node_at_any_size(providers):
    model = net(
        """(float[N, 8, H, W] x) => (float[N, 16, H, W] y, int64[4, M] found) {
            features = Conv <pads = [1, 1, 1, 1]> (x, w)
            y = LeakyRelu <alpha = 0.25> (features)
            positive = Relu(x)
            found = NonZero(positive)
        }""",
        w=normal(16, 8, 3, 3) / 8,
    )
    assert providers(model, {"x": normal(1, 8, 5, 6)}, {"x": normal(3, 8, 9, 2)}) == ["Ingot"]


def test_an_operator_that_ingot_lacks_is_left_to_the_cpu_provider(providers):
    model = net(
        """(float[2, 4] x) => (float[2, 4] y) {
            a = MatMul(x, w)
            side = Tanh(a)
            b = ai.onnx.ml.Normalizer <norm = "L2"> (a)
            c = MatMul(b, w)
            y = Add(c, side)
        }""",
        w=normal(4, 4),
    )
    assert providers(model, {"x": normal(2, 4)}) == ["Ingot", "CPU", "Ingot"]


def test_branches_keep_the_constants_and_tensors_around_them(providers):
    model = net(
        """(float[300] x, bool choice) => (float[300] y) {
            a = Neg(x)
            y = If(choice) <
                then_branch = yes () => (float[300] sum) { sum = Add(a, w) },
                else_branch = no () => (float[300] product) {
                    two = Constant <value = float {2}> ()
                    product = Mul(a, two)
                }>
        }""",
        w=normal(300),
    )
    feeds = [{"x": normal(300), "choice": np.array(choice)} for choice in (True, False)]
    assert providers(model, *feeds) == ["Ingot"]


def test_threads_share_a_session_and_no_file_is_left(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    session = ingot.onnxruntime.session(net("(float[N] x) => (float[N] y) { y = Add(x, x) }"), precision="fp32")
    inputs = [normal(1 + i % 7) for i in range(100)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs))
    assert all(np.array_equal(y, 2 * x) for x, y in zip(inputs, results, strict=True))
    assert not list((tmp_path / "temporary").glob("ingot-*"))


def test_errors_name_their_cause():
    model = net("(float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    with pytest.raises(Exception, match="no option 'precison'"):
        ingot.onnxruntime.session(model, precison="fp16")
    session = ingot.onnxruntime.session(model)
    with pytest.raises(Exception, match="index 5 is outside"):
        session.run(None, {"x": normal(3), "i": np.array([5])})
    assert session.get_providers()[0] == ingot.onnxruntime.NAME
    assert session.run(None, {"x": np.float32([1, 2, 3]), "i": np.array([2])})[0] == 3
