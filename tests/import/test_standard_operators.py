"""Corners of the standard that its node cases leave out."""

import ml_dtypes
import numpy as np
import onnx
import pytest


@pytest.mark.parametrize(
    "call",
    [
        "RandomNormal <seed = 3.0, shape = [4, 50], mean = 1.0, scale = 2.0> ()",
        "RandomUniform <seed = 4.0, shape = [4, 50], low = -1.0, high = 3.0> ()",
        "RandomNormalLike <seed = 5.0> (x)",
        "RandomUniformLike <seed = 6.0> (x)",
        "Multinomial <seed = 7.0, sample_size = 9> (x)",
    ],
)
def test_a_seed_gives_the_numbers_of_onnx_runtime(net, normal, call):
    graph = f"(float[n, 50] x) => (float[] y) {{ drawn = {call} y = Cast <to = 1> (drawn) }}"
    net(graph).check(x=normal(4, 50))


def test_nodes_and_iterations_draw_numbers_of_their_own(net):
    graph = """(float[2000] x) => (float[] a, float[] b, float[] rows) {
        a = Bernoulli(x)
        b = Bernoulli(x)
        rows = Loop(two, "") <body = step (int64 i, bool go) => (bool again, float[2000] row) {
            again = Identity(go)
            row = Bernoulli(x)
        }>
    }"""
    a, b, rows = net(graph, two=2).run(x=np.full(2000, 0.25, np.float32))
    draws = np.stack([a, b, *rows])
    np.testing.assert_allclose(draws.mean(axis=1), 0.25, atol=0.04)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.1)


REALS = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", REALS)
def test_casts_round_every_tie_to_even(net, name, saturate):
    dtype = np.dtype(getattr(ml_dtypes, name))
    limits = ml_dtypes.finfo(dtype)
    codes = np.arange(2**limits.bits).astype(f"u{dtype.itemsize}").view(dtype).astype(np.float32)
    values = np.unique(codes[np.isfinite(codes) & ((np.abs(codes) > 1e-30) | (codes == 0))])
    ties = values[:-1] / 2 + values[1:] / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([values, ties, *near, np.float32([3.4e38, -3.4e38, np.inf, -np.inf])])
    graph = f"""(float[n] x) => (float[] fast, float[] folded) {{
        a = CastLike <saturate = {saturate}> (x, model) fast = Cast <to = 1> (a)
        b = CastLike <saturate = {saturate}> (known, model) folded = Cast <to = 1> (b)
    }}"""
    is_clamped = name == "float4_e2m1fn" or (saturate and name != "bfloat16")
    largest = np.float32(limits.max)
    expected = (np.clip(x, -largest, largest) if is_clamped else x).astype(dtype).astype(np.float32)
    model = net(graph, 23, model=np.zeros(1, dtype), known=x)
    for got in model.run(x=x):
        np.testing.assert_array_equal(got, expected)
    assert not any("reference" in step for step in model.steps(x=x))


def test_a_bfloat16_model_computes_in_fast_kernels(net, normal):
    graph = """(float[3, 16] x) => (float[] y) {
        narrow = Cast <to = 16> (x)
        product = MatMul(narrow, w)
        active = Relu(product)
        y = Cast <to = 1> (active)
    }"""
    x, w = normal(3, 16), normal(16, 8).astype(ml_dtypes.bfloat16)
    model = net(graph, w=w)
    model.check([np.maximum(x.astype(w.dtype).astype(np.float32) @ w.astype(np.float32), 0)], x=x)
    assert not any("reference" in step for step in model.steps(x=x))


def test_narrow_inputs_and_outputs_are_files_of_wider_numbers(net):
    x = np.array([1, 2.5, -257], np.float32)
    model = net("(bfloat16[3] x) => (bfloat16[] y, bfloat16[] same) { y = Neg(x) same = Identity(x) }")
    model.check([np.float32([-1, -2.5, 256]), np.float32([1, 2.5, -256])], x=x)


@pytest.mark.parametrize("name", ["int4", "uint4", "float8_e4m3fn"])
def test_activations_are_quantised_to_narrow_types(net, normal, name):
    graph = "(float[200] x) => (float[] y) { q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero) }"
    zero = np.array(0 if "float" in name else 3).astype(getattr(ml_dtypes, name))
    model, x = net(graph, 21, scale=0.125, zero=zero), normal(200)
    model.check(x=x)
    assert not any("reference" in step for step in model.steps(x=x))


@pytest.mark.parametrize("length", [1, 12, 64, 2501])
def test_dft_of_any_length_along_an_inner_axis(net, normal, length):
    graph = """(float[2, n, 3, 2] x) => (float[] y, float[] back) {
        y = DFT(x, "", axis)
        back = DFT <inverse = 1> (y, "", axis)
    }"""
    x = normal(2, length, 3, 2)
    spectrum = np.fft.fft(x[..., 0] + 1j * x[..., 1], axis=1)
    net(graph, 20, axis=1).check([np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32), x], x=x)


@pytest.mark.parametrize(("samples", "length"), [(4096, 4096), (3000, 3375), (5000, 4410)])
def test_long_real_transforms_need_no_reference(net, normal, samples, length):
    graph = """(float[3, n, 1] x) => (float[] y, float[] back) {
        y = DFT <onesided = 1> (x, length)
        back = DFT <inverse = 1, onesided = 1> (y, length)
    }"""
    model, x = net(graph, 20, length=length), normal(3, samples, 1)
    spectrum = np.fft.rfft(x[..., 0], length)
    back = np.fft.irfft(spectrum, length)[..., None]
    model.check([np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32), back.astype(np.float32)], x=x)
    assert not any("reference" in step for step in model.steps(x=x))


@pytest.mark.parametrize(("length", "shape"), [(20, "2, n"), (400, "2, n, 1"), (4096, "2, n, 1")])
def test_stft_with_a_window(net, normal, length, shape):
    graph = f"(float[{shape}] x) => (float[] y) {{ w = HannWindow(length) y = STFT(x, step, w, length) }}"
    x = normal(2, 2 * length + 3)
    frames = np.lib.stride_tricks.sliding_window_view(x, length, axis=1)[:, :: length // 4]
    spectrum = np.fft.rfft(frames * np.hanning(length + 1)[:-1])
    expected = np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)
    net(graph, length=length, step=length // 4).check([expected], x=x[..., None] if shape.endswith("1") else x)


@pytest.mark.parametrize("op", ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh"])
def test_trigonometric_functions_are_accurate_at_every_size(net, op):
    sizes = np.concatenate([np.logspace(-30, 38, 400), np.linspace(0, 2, 201), [89.3, 1 - 2**-24, 1 + 2**-23, np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    [y] = net(f"(float[n] x) => (float[] y) {{ y = {op}(x) }}").run(x=x)
    with np.errstate(all="ignore"):
        expected = getattr(np, op.lower().replace("a", "arc", op.startswith("A")))(x.astype(float)).astype(np.float32)
    np.testing.assert_allclose(y, expected, rtol=2e-6)


@pytest.mark.parametrize("limit", [5, 2**23 - 1, 2**24, 2**40])
@pytest.mark.parametrize("op", ["Equal", "Less", "GreaterOrEqual"])
def test_integers_compare_exactly(net, op, limit):
    x = np.array([limit - 1, limit, limit + 1, -limit, 2**62, -(2**62)])
    net(f"(int64[6] x) => (bool[] y) {{ y = {op}(x, limit) }}", limit=limit).check(x=x)


def test_text_does_no_harm_where_no_output_needs_it(net, normal):
    labels, x = np.array(["cat", "dog"], object), normal(2)
    nodes = "best = ArgMax(x) label = Gather(labels, best) y = Neg(x)"
    net(f"(float[2] x) => (float[] y) {{ {nodes} }}", labels=labels).check([-x], x=x)
    message = net(f"(float[2] x) => (string[] label) {{ {nodes} }}", labels=labels).error(x=x)
    assert "tensor 'labels': element type string is not supported" in message


@pytest.mark.parametrize(
    "call",
    [
        "Affine <alpha = 2.0, beta = -1.0> (x)",
        "Crop <border = [1, 2, 0, 1]> (x)",
        "Crop <border = [1, 2, 0, 0], scale = [2, 3]> (x)",
        "ImageScaler <scale = 0.5, bias = [1.0, 2.0, 3.0]> (x)",
        "MeanVarianceNormalization <across_channels = 1> (x)",
        "ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)",
        "Scale <scale = 3.0> (x)",
        "ScaledTanh <alpha = 2.0, beta = 0.5> (x)",
        "BatchNormalization <spatial = 0> (x, a, b, b, a)",
    ],
)
def test_withdrawn_operators(net, normal, call):
    graph = f"(float[1, 3, 5, 6] x) => (float[] y) {{ y = {call} }}"
    net(graph, 7, a=np.abs(normal(3, 5, 6)), b=normal(3, 5, 6)).check(x=normal(1, 3, 5, 6))


def test_an_input_without_a_rank_takes_the_given_or_the_only_one(net, ingot, normal):
    free = net("(float[] x) => (float[] y) { y = Relu(x) }")
    free.check(x=normal(2, 3))
    assert "input 'x' has no shape, and the nodes do not tell its rank" in free.error()

    onnx.save(net("(float[] x) => (float[] y) { a = Relu(x) y = Conv(a, w) }", w=normal(2, 3, 1)).proto, "conv.onnx")
    ingot("build", "conv.onnx", "--device", "cpu", "-o", "conv.plan")
    np.save("x.npy", normal(1, 3, 7))
    [report] = ingot.json("run", "conv.plan", "--device", "cpu", "--input", "x=x.npy")
    assert report["outputs"][0]["shape"] == [1, 2, 7]
