import logging
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import pytest
from onnx import helper

RELU = "(float[N, 3] x) => (float[N, 3] y, float[N, 3] negated) { negated = Neg(x) y = Relu(negated) }"
X = np.arange(-6, 6, dtype=np.float32).reshape(4, 3)


@pytest.fixture
def context(model):
    return ingot.Engine.open(model(RELU), device="cpu").create_context()


def check(outputs, x=X):
    assert list(outputs) == ["y", "negated"]
    np.testing.assert_array_equal(outputs["y"], np.maximum(-x, 0), strict=True)
    np.testing.assert_array_equal(outputs["negated"], -x, strict=True)


def test_an_engine_describes_itself_and_comes_from_the_cache(model, caplog):
    with caplog.at_level(logging.INFO, "ingot"):
        first, second = (ingot.Engine.open(model(RELU), device="cpu", batch=2) for _ in range(2))
    assert (first.from_cache, second.from_cache, first.device, first.precision) == (False, True, "cpu", "fp32")
    assert first.inputs == [ingot.Binding("x", np.dtype("float32"), (None, 3), (2, 3))]
    assert [message.split(" on ")[0] for message in caplog.messages] == ["building an engine for model.onnx"]


class Foreign:
    """An array of a library that Ingot knows only through DLPack."""

    def __init__(self, array, device=1):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: (device, 0)


UNALIGNED = np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(X.shape)
READ_ONLY = np.frombuffer(X.tobytes(), np.float32).reshape(X.shape)


@pytest.mark.parametrize(
    "given",
    [X, {"x": X}, X.tolist(), np.asfortranarray(X), X.astype(">f4"), X.astype("i2"), UNALIGNED, READ_ONLY, Foreign(X)],
)
def test_inputs_of_any_form(context, given):
    check(context.run(given))
    check(context.run(given, {"y": np.empty_like(X)}))


def test_outputs_outlive_their_context_and_later_runs(model):
    context = ingot.Engine.open(model(RELU)).create_context()
    first, empty, last = (context.run(x) for x in (X, X[:0], 2 * X))
    del context
    check(first)
    check(empty, X[:0])
    check(last, 2 * X)


@pytest.mark.parametrize("name", ["f2", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "bool"])
def test_every_type_comes_back_as_it_went_in(name):
    x = np.arange(6).reshape(2, 3).astype(name)
    a, b = (
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), s)
        for n, s in [("a", [2, 3]), ("b", [3, 2])]
    )
    graph = helper.make_graph([helper.make_node("Transpose", ["a"], ["b"])], "", [a], [b])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    np.testing.assert_array_equal(ingot.Engine.from_onnx(model).create_context().run(x)["b"], x.T, strict=True)


def test_outputs_are_written_in_place(context):
    y = np.empty_like(X)
    outputs = context.run(X, {"y": y})
    assert outputs["y"] is y
    check(outputs)


def test_bad_arrays_are_named_and_the_context_goes_on(context):
    shared = np.empty_like(X)
    for inputs, outputs, message in [
        ({}, None, "'x' is missing"),
        ({"z": X}, None, "no input 'z'"),
        (X.T, None, "3x4"),
        (X.T, {"y": shared}, "3x4"),
        (X * 1j, None, "complex64"),
        (None, None, "object"),
        ([[1], [2, 3]], None, "cannot be read"),
        (X.astype("f8") * 1e300, None, "cannot hold"),
        (Foreign(X, device=2), None, "not on the host"),
        (X, shared, "give them in a dict"),
        (X, {"z": shared}, "no output 'z'"),
        (X, {"y": shared[:2]}, r"is \(2, 3\), but the output is \(4, 3\)"),
        (X, {"y": shared.astype("f8")}, "is float64"),
        (X, {"y": np.asfortranarray(shared)}, "row-major"),
        (X, {"y": READ_ONLY}, "writable"),
        (X, {"y": X}, "overlaps that for 'x'"),
        (X, {"y": shared, "negated": shared}, "overlaps that for 'y'"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            context.run(inputs, outputs)
    check(context.run(X))


def test_integers_are_never_rounded(model):
    context = ingot.Engine.open(model("(int32[N] x) => (int32[N] y) { y = Neg(x) }")).create_context()
    assert context.run([1, 2])["y"].tolist() == [-1, -2]
    for values in [0.5], [2**31], [np.nan]:
        with pytest.raises(ingot.Error, match="cannot hold"):
            context.run(values)


@pytest.mark.parametrize("outputs", [None, np.empty(1, np.float32)])
def test_an_index_out_of_range_is_an_error_of_its_own_run(model, outputs):
    lookup = model("(int64[N] i) => (float[N] y) <float[2] table = {5, 7}> { y = Gather(table, i) }")
    context = ingot.Engine.open(lookup, device="cpu").create_context()
    with pytest.raises(ingot.Error, match="index"):
        context.run([2], outputs)
    assert context.run([1], outputs)["y"].tolist() == [7]


def test_sizes_that_depend_on_the_data(model):
    context = ingot.Engine.open(
        model("(float[N] x) => (int64[1, M] y) { y = NonZero(x) }"), device="cpu"
    ).create_context()
    assert context.run([0, 5, 0, 7])["y"].tolist() == [[1, 3]]
    room = np.empty((1, 3), np.int64)
    found = context.run([0, 5, 7], room)["y"]
    assert found.tolist() == [[1, 2]] and np.shares_memory(found, room)
    assert (context.max_shape("y"), context.result_shape("y")) == ((1, 3), (1, 2))
    with pytest.raises(ingot.Error, match=r"is \(1, 1\), but the output is \(1, 2\)"):
        context.run([0, 5], np.empty((1, 1), np.int64))

    unbounded = ingot.Engine.open(model("(float[N] x) => (float[M] y) { y = Unique(x) }"), device="cpu")
    with pytest.raises(ingot.Error, match="depends on the data, with no bound"):
        unbounded.create_context().run([0, 5], np.empty(2, np.float32))


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"precison": "fp32"}, TypeError, "no option 'precison'"),
        ({"batch": "two"}, TypeError, "'batch' cannot be 'two'"),
        ({"outputs": "y"}, TypeError, "'outputs' cannot be 'y'"),
        ({"labels": 3}, TypeError, "labels"),
        ({"preprocessing": 3}, TypeError, "preprocessing"),
        ({"precision": "fp4"}, ingot.Error, "unknown precision 'fp4'"),
        ({"device": "gpu"}, ingot.Error, "unknown device 'gpu'"),
        ({"shapes": [{"x": (1, 4)}]}, ingot.Error, "1x4"),
        ({"weights": "net.caffemodel"}, ingot.Error, "holds its own weights"),
    ],
)
def test_bad_options_are_named(model, options, error, message):
    with pytest.raises(error, match=message):
        ingot.Engine.open(model(RELU), **options)


def test_a_message_that_is_not_utf8_still_arrives():
    with pytest.raises(ingot.Error, match=r"absent\\xff"):
        ingot.Engine.open("absent\udcff")


def test_an_engine_pickles_as_its_plan(model, tmp_path):
    engine = ingot.Engine.open(model(RELU), device="cpu", batch=2)
    (tmp_path / "model.onnx").unlink()
    pickled = pickle.dumps(engine)
    assert engine.serialize() in pickled
    engine.save(tmp_path / "plan")
    for copy in pickle.loads(pickled), ingot.Engine.open(tmp_path / "plan"):
        assert copy.inputs == engine.inputs
        check(copy.create_context().run(X))


@pytest.fixture
def network(tmp_path):
    """Opens a convolution with random weights."""
    (tmp_path / "net.prototxt").write_text("""
        input: "x" input_shape { dim: [1, 32, 16, 16] }
        layer { name: "c" type: "Convolution" bottom: "x" top: "y"
                convolution_param { num_output: 32 kernel_size: 3 } }""")
    return lambda **options: ingot.Engine.open(tmp_path / "net.prototxt", random_weights=True, **options)


def test_int8_is_calibrated_on_an_iterable(network):
    batches = np.random.default_rng(0).normal(size=(3, 2, 32, 16, 16))
    engine = network(precision="int8", calibration=(batch for batch in batches), method="min-max")
    exact, rounded = (each.create_context().run(batches[0])["y"] for each in (network(precision="fp32"), engine))
    assert engine.precision == "int8"
    assert 1e-3 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.03


def test_a_layer_can_be_kept_in_float32(network):
    x = np.random.default_rng(0).normal(size=(1, 32, 16, 16))
    engines = network(precision="fp32"), network(precision="int8", calibration=[x], float32_layers={"c"})
    exact, kept = (engine.create_context().run(x)["y"] for engine in engines)
    assert np.linalg.norm(kept - exact) / np.linalg.norm(exact) < 1e-5


def test_a_callback_can_stop_a_build(network):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        network(progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        network(precision="int8", calibration=map(interrupt, [0]))
    assert not network().from_cache


@pytest.mark.parametrize("bound", [False, True])
def test_other_threads_go_on_during_a_run(network, bound):
    context = network(device="cpu", threads=1).create_context()
    x, y = np.ones((8, 32, 64, 64), np.float32), np.empty((8, 32, 62, 62), np.float32) if bound else None
    begun, other_ran = threading.Event(), []
    other = threading.Thread(target=lambda: begun.wait() and other_ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the other thread can now run only if this one gives up the GIL
    try:
        other.start()
        begun.set()
        ran = any(context.run(x, y) and other_ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert ran


def test_threads_may_share_a_context(context):
    inputs = [np.tile(X, (rows, 1)) for rows in range(1, 200)]
    with ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(inputs, pool.map(lambda x: context.run(x, {"y": np.empty_like(x)}), inputs), strict=True):
            check(outputs, x)


def test_torch_tensors_on_the_host(context):
    torch = pytest.importorskip("torch")
    x, y = torch.tensor(X, requires_grad=True), torch.empty(X.shape)
    for outputs in context.run(x), context.run(x.T.contiguous().T, {"y": y}):
        check({name: tensor.numpy() for name, tensor in outputs.items()})
    assert torch.equal(y, torch.relu(-x))
    with pytest.raises(ingot.Error, match="cannot be read"):
        context.run(x.bfloat16())


def test_the_package_brings_the_command():
    done = subprocess.run([sys.executable, "-m", "ingot", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"ingot {ingot.__version__}\n"
