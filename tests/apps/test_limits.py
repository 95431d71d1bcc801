"""Past a stated limit comes a refusal that names it, within 1 GB of memory and 5 s of processor time."""

import resource
import struct
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

EXAMPLES = Path(__file__).parents[2] / "examples"


def confine():
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def build(ingot, path, *words, status=1):
    words = ("build", path, *words, "--device", "cpu", "--threads", 1, "-o", "plan")
    message = ingot(*words, status=status, preexec_fn=confine).stderr
    assert Path("plan").exists() == (status == 0)
    return message


def field(number, content):
    """A protobuf field that holds bytes. Made by hand, as the onnx package has limits of its own."""
    length, size = b"", len(content)
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def doubling(first, times):
    return f"t0 = {first} " + " ".join(f"t{i + 1} = Concat<axis = 0>(t{i}, t{i})" for i in range(times))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[4294967296, 4294967296] x) => (float[] y) { y = Relu(x) }", "more than 2^40 elements"),
        ("(float[N, 9223372036854775807] x) => (float[] y) { y = Relu(x) }", "more than 2^40 elements"),
        ("() => (float[] y) <int64[2] s = {2097152, 2097152}> { y = ConstantOfShape(s) }", "more than 2^40"),
        ("(float[2] x) => (float[] y) <int64[1] r = {4611686018427387904}> { y = Tile(x, r) }", "more than 2^40"),
        (f"() => (float[] t50) <float[1] c = {{1}}> {{ {doubling('Identity(c)', 50)} }}", "more than 2^40"),
        (f"(float[{','.join(['1'] * 33)}] x) => (float[] y) {{ y = Relu(x) }}", "33 axes, but the limit is 32"),
        (
            "(float x) => (float[] y) <int64 a = {0}, int64 b = {1000000}, int64 c = {1}>"
            "{ axes = Range(a, b, c) y = Unsqueeze(x, axes) }",
            "1000000 axes, but the limit is 32",
        ),
    ],
    ids=range(7),
)
def test_a_tensor_is_too_large(ingot, model, graph, message):
    assert message in build(ingot, model(graph))


@pytest.mark.parametrize(
    "graph",
    [
        "(float[1] x) => (float[] y) <int64[2] s = {100000, 100000}> { c = ConstantOfShape(s) y = Add(x, c) }",
        "(float[30000, 30000] x) => (int64[] y) { y = NonZero(x) }",
        "(float x) => (float y) <bool go = {1}, float c = {0}> { s = Loop(, go, c) <body = b (int64 i, bool k, float v)"
        "=> (bool l, float w) { l = Identity(k) w = Identity(v) }> y = Add(x, s) }",
    ],
    ids=["constant", "selection", "loop"],
)
def test_a_build_leaves_vast_or_endless_work_for_the_run(ingot, model, graph):
    build(ingot, model(graph), status=0)


def test_an_onnx_file_is_too_long_or_too_deep(ingot):
    opset = field(8, b"\x10\x11")
    Path("long.onnx").write_bytes(field(7, field(1, b"") * 20_000_000) + opset)
    assert "more than 250000 nodes" in build(ingot, "long.onnx")
    graph = b""
    for _ in range(3000):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    Path("deep.onnx").write_bytes(field(7, graph) + opset)
    assert "nested more than 64 deep" in build(ingot, "deep.onnx")


def test_functions_or_a_sparse_tensor_unfold_too_far(ingot):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")

    def calls(level):
        op, domain = (f"f{level}", "local") if level else ("Neg", "")
        return [helper.make_node(op, [a], [b], domain=domain) for a, b in ("xt", "ty")]

    functions = [helper.make_function("local", f"f{i + 1}", ["x"], ["y"], calls(i), opsets) for i in range(40)]
    graph = helper.make_graph(calls(40), "g", [x], [y])
    onnx.save(helper.make_model(graph, functions=functions, opset_imports=opsets), "calls.onnx")
    assert "more than 250000 nodes" in build(ingot, "calls.onnx")

    parts = helper.make_tensor("y", TensorProto.FLOAT, [1], [1]), helper.make_tensor("", TensorProto.INT64, [1], [0])
    graph = helper.make_graph([], "g", [], [y], sparse_initializer=[helper.make_sparse_tensor(*parts, [1 << 31])])
    onnx.save(helper.make_model(graph, opset_imports=opsets), "sparse.onnx")
    assert "the limit for a sparse tensor" in build(ingot, "sparse.onnx")


@pytest.mark.parametrize(
    ("text", "times", "message"),
    [
        ("layer{}", 1_500_000, "more than 250000 nodes"),
        ("a{", 1_000_000, "nested more than 64 deep"),
        (
            "layer { type: 'InnerProduct' bottom: 'x' top: 'y' inner_product_param { num_output: 900000000 } }",
            1,
            "limit",
        ),
    ],
    ids=range(3),
)
def test_a_prototxt_asks_too_much(ingot, text, times, message):
    Path("net.prototxt").write_text("input: 'x' input_shape { dim: [1, 8] }" + text * times)
    assert message in build(ingot, "net.prototxt", "--random-weights")


def test_an_image_or_an_array_is_too_large(ingot):
    Path("vast.bmp").write_bytes(b"BM" + struct.pack("<8xIIiiHHI20x", 54, 40, 60000, 60000, 1, 24, 0))
    digits = (EXAMPLES / "digits.onnx", "--device", "cpu", "--threads", 1)
    message = ingot.error("classify", *digits, "vast.bmp", "--preprocess", "vgg", preexec_fn=confine)
    assert "60000x60000, but the limit is" in message
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (100000, 100000)}"
    Path("vast.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
    assert "takes 40000000000 bytes" in ingot.error("run", *digits, "--input", "vast.npy", preexec_fn=confine)


def test_an_image_that_memory_cannot_hold_is_named(ingot):
    def confine_more():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**8, 2 * 10**8))

    Path("large.ppm").write_bytes(b"P6 11000 11000 255 0")
    words = (
        "classify",
        EXAMPLES / "digits.onnx",
        "large.ppm",
        "--preprocess",
        "vgg",
        "--device",
        "cpu",
        "--threads",
        1,
    )
    assert "'large.ppm': out of host memory" in ingot.error(*words, preexec_fn=confine_more)
