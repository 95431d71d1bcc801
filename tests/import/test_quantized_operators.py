"""What ONNX Runtime's quantisers write."""

import ml_dtypes
import numpy as np
import pytest

ONE_STEP = 1.01 / 128  # a result that lies near a tie may round the other way
GRIDS = {"fine": 0.02, "coarse": 0.05, "tiny": 1 / 256, "zero": np.uint8(120), "other": np.uint8(131)}


@pytest.mark.parametrize(
    "call",
    [
        "QLinearAdd(x, fine, zero, x, coarse, other, coarse, zero)",
        "QLinearMul(x, fine, zero, x, fine, other, coarse, zero)",
        "QLinearSigmoid(x, coarse, zero, tiny, other)",
        "QLinearLeakyRelu <alpha = 0.3> (x, fine, zero, fine, other)",
        "QLinearSoftmax <opset = 11, axis = 2> (x, fine, zero, tiny, other)",
        "QLinearConcat <axis = 1> (coarse, zero, x, fine, zero, x, coarse, other)",
        "QLinearWhere(mask, x, fine, zero, x, coarse, other, coarse, zero)",
        "QLinearGlobalAveragePool <channels_last = 1> (x, coarse, zero, fine, other)",
        "QLinearAveragePool <channels_last = 1, kernel_shape = [2, 2]> (x, fine, zero, fine, other)",
        "QLinearConv <channels_last = 1, pads = [1, 0, 1, 0]> (x, fine, zero, w, scales, other, coarse, zero, b)",
        "NhwcMaxPool <kernel_shape = [2, 2], strides = [2, 1]> (x)",
    ],
)
def test_operators_on_bytes(net, normal, integers, call):
    graph = f"(uint8[2, 4, 5, 3] x) => (uint8[] y) {{ y = com.microsoft.{call} }}"
    layer = {"w": integers(np.uint8, 2, 3, 3, 1), "scales": [0.004, 0.006], "b": np.array([900, -500], np.int32)}
    net(graph, mask=normal(2, 4, 5, 3) > 0, **layer, **GRIDS).check(
        tolerance=ONE_STEP, x=integers(np.uint8, 2, 4, 5, 3)
    )


def test_reduce_mean_on_bytes(net):
    graph = """(uint8[2, 2] x) => (uint8[] y) {
        y = com.microsoft.QLinearReduceMean <axes = [1], keepdims = 0> (x, coarse, zero, fine, other)
    }"""
    net(graph, **GRIDS).check([np.array([141, 91], np.uint8)], x=np.array([[122, 126], [100, 108]], np.uint8))


def test_a_product_of_two_activations_needs_no_reference_kernel(net, integers):
    graph = "(uint8[2, 6, 6] x) => (uint8[] y) { y = QLinearMatMul(x, fine, zero, x, fine, other, coarse, zero) }"
    model, x = net(graph, **GRIDS), integers(np.uint8, 2, 6, 6)
    model.check(tolerance=ONE_STEP, x=x)
    assert not any("QLinearMatMul" in step for step in model.steps(x=x))


def test_dynamic_products(net, normal, integers):
    graph = """(float[2, 5, 16] x) => (float[] a, float[] b, float[] c) {
        a = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zeros, bias)
        bytes, scale, zero = DynamicQuantizeLinear(x)
        b = com.microsoft.MatMulIntegerToFloat(bytes, w, scale, scales, zero, zeros)
        c = com.microsoft.QAttention <num_heads = 2> (bytes, w, bias, scale, scales, lengths, zero, zeros)
    }"""
    weights = {"w": integers(np.uint8, 16, 24), "scales": np.linspace(0.002, 0.004, 24), "bias": normal(24)}
    zeros = 120 + integers(np.uint8, 24, end=16)
    net(graph, **weights, zeros=zeros, lengths=np.array([5, 3], np.int32)).check(x=normal(2, 5, 16))


@pytest.mark.parametrize("scales", [(2,), (2, 16)])
def test_dynamic_lstm(net, normal, integers, scales):
    graph = """(float[5, 2, 6] x) => (float[] y, float[] h) {
        y, h = com.microsoft.DynamicQuantizeLSTM <hidden_size = 4, direction = "bidirectional"> (
            x, w, r, b, "", "", "", "", scales, zeros, scales, zeros)
    }"""
    weights = {"w": integers(np.uint8, 2, 6, 16), "r": integers(np.uint8, 2, 4, 16), "b": normal(2, 32)}
    grids = {"scales": 0.003 + np.abs(normal(*scales)) / 1000, "zeros": np.full(scales, 125, np.uint8)}
    # ONNX Runtime rounds the activations to 8 bits too.
    net(graph, **weights, **grids).check(tolerance=2e-2, x=normal(5, 2, 6))


def test_quantized_embeddings(net, integers):
    graph = """(int32[2, 5] ids, int32[2, 5] kinds) => (float[] y, int32[] count) {
        y, count = com.microsoft.QEmbedLayerNormalization(ids, kinds, words, places, segments, gamma, beta, "",
            fine, coarse, tiny, fine, coarse, zero, other, zero, other, zero)
    }"""
    sizes = {"words": (20, 8), "places": (9, 8), "segments": (2, 8), "gamma": (8,), "beta": (8,)}
    tables = {name: integers(np.uint8, *shape) for name, shape in sizes.items()}
    net(graph, **tables, **GRIDS).check(ids=integers(np.int32, 2, 5, end=20), kinds=integers(np.int32, 2, 5, end=2))


@pytest.mark.parametrize(
    ("bits", "more_inputs"),
    [(4, ""), (4, ', packed, "", bias'), (4, ", reals"), (4, ', "", blocks'), (8, ", packed"), (2, "")],
)
def test_matmul_nbits_with_a_short_last_block(net, normal, integers, bits, more_inputs):
    if bits == 2:
        pytest.importorskip("onnxruntime", "1.24")  # 1.23 refuses them
    depth = 48 if "blocks" in more_inputs else 40
    graph = f"""(float[2, {depth}] x) => (float[] y) {{
        y = com.microsoft.MatMulNBits <K = {depth}, N = 5, bits = {bits}, block_size = 16> (x, w, scales{more_inputs})
    }}"""
    zeros = {"packed": integers(np.uint8, 5 * -(-3 * bits // 8)), "reals": 8 + normal(15)}
    weights = {"w": integers(np.uint8, 5, 3, 2 * bits), "scales": normal(15), "bias": normal(5)}
    net(graph, **weights, **zeros, blocks=integers(np.int32, depth, end=3)).check(x=normal(2, depth))


@pytest.mark.parametrize("kind", [0, 1])
def test_matmul_bnb4(net, normal, integers, kind):
    graph = f"""(float[2, 24] x) => (float[] y) {{
        y = com.microsoft.MatMulBnb4 <K = 24, N = 5, block_size = 16, quant_type = {kind}> (x, w, scales)
    }}"""
    net(graph, w=integers(np.uint8, 60), scales=normal(8)).check(x=normal(2, 24))


@pytest.mark.parametrize("form", ["int4", "bytes", "bytes with zeros"])
def test_gather_block_quantized(net, normal, integers, form):
    graph = f"""(int64[2, 3] ids) => (float[] y) {{
        y = com.microsoft.GatherBlockQuantized <block_size = 16> (table, ids, scales{", zeros" * ("zeros" in form)})
    }}"""
    narrow = (integers(np.int8, 7, 32) // 16).astype(ml_dtypes.int4)
    table = narrow if form == "int4" else integers(np.uint8, 7, 16)
    model = net(graph, 21, table=table, scales=normal(7, 2), zeros=integers(np.uint8, 7, 1))
    model.check(ids=integers(np.int64, 2, 3, end=7))


def test_packed_weights_that_are_too_few_are_refused(net, normal, integers):
    graph = """(float[2, 32] x) => (float[] y) {
        y = com.microsoft.MatMulNBits <K = 32, N = 4, block_size = 16> (x, w, scales)
    }"""
    message = net(graph, w=integers(np.uint8, 4, 1, 8), scales=normal(8)).error(x=normal(2, 32))
    assert "uint8 4x1x8 does not hold 4x32 elements of 4 bits" in message
