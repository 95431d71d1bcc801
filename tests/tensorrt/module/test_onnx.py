import numpy as np
import onnx.parser
import tensorrt as trt
from workshop import execute, shared


def model(graph, domains=""):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21{domains}]> graph {graph}'
    ).SerializeToString()


def parse(w, graph):
    assert trt.OnnxParser(w.network, w.log).parse(model(graph)), w.log.text


def test_the_parser_lists_its_errors(w, tmp_path):
    parser = trt.OnnxParser(w.network, w.log)
    assert not parser.parse_from_file(tmp_path / "missing.onnx")
    assert not parser.parse(model("(float[2] x) => (float[2] y) { y = mine.Mystery(x) }", ', "mine": 1'))
    missing, unsupported = (parser.get_error(i) for i in range(parser.num_errors))
    assert "missing.onnx" in str(missing)
    assert unsupported.code() == trt.ErrorCode.UNSUPPORTED_NODE and unsupported.node_operator() == "mine.Mystery"


def test_parsed_layers_have_the_kinds_that_tools_look_for(w):
    parse(
        w,
        """(float[2] x) => (int64[1, ?] y) <float s = {0.5}, int8 z = {0}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  y = NonZero(d) }""",
    )
    assert [layer.type.name for layer in w.network] == ["QUANTIZE", "DEQUANTIZE", "NON_ZERO"]
    assert w.run(x=np.float32([0.1, 3])).tolist() == [[1]]


def test_an_output_without_a_bound_needs_an_allocator(w):
    parse(
        w,
        "(int64[2] x) => (int64[?] y) { i = ArgMax<keepdims = 0>(x)  n = Gather(x, i)  y = Range(i, n, i) }",
    )
    context = w.build().create_execution_context()
    assert context.get_max_output_size("y") == -1
    assert (
        not execute(context, shared(np.int64([0, 4])), shared(np.zeros(9, np.int64)))
        and "IOutputAllocator" in w.log.text
    )
    assert w.run(context=context, x=np.int64([0, 4])).tolist() == [1, 2, 3]


def test_a_model_refits_an_engine(w):
    graph = "(float[2] x) => (float[2] y) <float[2] a = {%d, 2}, float[2] b = {1, 1}> { c = Add(a, b)  y = Mul(x, c) }"
    parse(w, graph % 1)
    w.config.set_flag(trt.BuilderFlag.REFIT)
    engine = w.build()
    refitter = trt.Refitter(engine, w.log)
    assert trt.OnnxParserRefitter(refitter, w.log).refit_from_bytes(model(graph % 9)) and refitter.refit_cuda_engine()
    assert list(w.run(context=engine.create_execution_context(), x=np.float32([1, 1]))) == [10, 3]


def test_an_added_layer_joins_a_model_in_half_precision(w):
    parse(w, "(float16[2] x) => (float16[2] half) { half = Neg(x) }")
    half = w.network.get_output(0)
    w.network.unmark_output(half)
    layer = w.network.add_elementwise(half, w.constant([1, 2], np.float32), trt.ElementWiseOperation.SUM)
    assert list(w.run(layer, x=np.float16([1, 1]))) == [0, 1]
