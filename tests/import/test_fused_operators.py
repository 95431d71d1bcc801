"""The layers and norms that ONNX Runtime's optimiser writes. Those that it runs only on a GPU are spelt out."""

import numpy as np
import pytest


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"Tanh"',
        '"Sigmoid"',
        '"LeakyRelu", activation_params = [0.2]',
        '"Clip", activation_params = [-0.5, 2.0]',
        '"HardSigmoid", activation_params = [0.3, 0.4]',
    ],
)
def test_fused_conv_adds_before_its_activation(net, normal, activation):
    graph = f"""(float[2, 3, 6, 6] x, float[2, 4, 3, 3] z) => (float[] y) {{
        y = com.microsoft.FusedConv <activation = {activation}, pads = [1, 1, 1, 1], strides = [2, 2]> (x, w, b, z)
    }}"""
    net(graph, w=normal(4, 3, 3, 3), b=normal(4)).check(x=normal(2, 3, 6, 6), z=normal(2, 4, 3, 3))


@pytest.mark.parametrize(
    "activation",
    [
        '"LeakyRelu", activation_alpha = 0.3',
        '"Selu", activation_alpha = 1.5, activation_gamma = 1.2',
        '"ScaledTanh", activation_alpha = 1.5, activation_beta = 0.2',
    ],
)
def test_fused_gemm(net, normal, activation):
    graph = f"""(float[3, 5] x) => (float[] y) {{
        y = com.microsoft.FusedGemm <activation = {activation}, transB = 1, alpha = 0.5, beta = 2.0> (x, w, b)
    }}"""
    net(graph, w=normal(4, 5), b=normal(4)).check(x=normal(3, 5))


@pytest.mark.parametrize("flags", ["transA = 1", "transB = 1", "transBatchA = 1", "transBatchB = 1, transB = 1"])
def test_fused_matmul_turns_computed_factors(net, normal, flags):
    graph = f"""(float[n, 3, 3, 3] x, float[n, 3, 3, 3] b) => (float[] y) {{
        shape = Shape(b)
        a = Reshape(x, shape)
        y = com.microsoft.FusedMatMul <{flags}, alpha = 0.5> (a, b)
    }}"""
    net(graph).check(x=normal(3, 3, 3, 3), b=normal(3, 3, 3, 3))


def test_expansions_in_a_branch_know_the_outer_tensors(net, normal):
    graph = """(bool flag, float[2, 4, 3] x) => (float[] y) {
        y = If(flag) <
            then_branch = a () => (float[] r) { r = com.microsoft.FusedMatMul <transA = 1> (x, w) },
            else_branch = b () => (float[] s) { s = com.microsoft.FusedMatMul <transA = 1, transB = 1> (x, w) }>
    }"""
    for flag in (True, False):
        net(graph, w=normal(4, 4)).check(flag=np.array(flag), x=normal(2, 4, 3))


@pytest.mark.parametrize("call", ["BiasGelu(x, b)", "FastGelu(x, b)", "FastGelu(x)", "QuickGelu(x)", "Gelu(x)"])
def test_gelus(net, normal, call):
    net(f"(float[2, 5, 8] x) => (float[] y) {{ y = com.microsoft.{call} }}", b=normal(8)).check(x=normal(2, 5, 8))


def test_constants_take_the_type_of_a_half_precision_model(net, normal):
    graph = "(float16[4, 8] x) => (float16[] y) { y = com.microsoft.FusedMatMul <alpha = 0.25, transB = 1> (x, x) }"
    x = normal(4, 8).astype(np.float16)
    net(graph).check([x @ x.T / 4], tolerance=2e-3, x=x)


@pytest.mark.parametrize(
    "call",
    [
        "SkipLayerNormalization(x, skip, gamma, beta, bias)",
        "SkipLayerNormalization(x, skip, gamma)",
        "SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, skip, gamma, bias)",
    ],
)
def test_skip_norms_may_name_outputs_that_nothing_reads(net, normal, call):
    graph = f"""(float[2, 5, 8] x, float[5, 8] skip) => (float[] y, float[] sum) {{
        y, mean, inverse, sum = com.microsoft.{call}
    }}"""
    net(graph, gamma=normal(8), beta=normal(8), bias=normal(8)).check(x=normal(2, 5, 8), skip=normal(5, 8))


def test_simplified_layer_norm(net, normal):
    graph = "(float[2, 5, 8] x) => (float[] y) { y = SimplifiedLayerNormalization <epsilon = 0.1> (x, gamma) }"
    net(graph, gamma=normal(8)).check(x=normal(2, 5, 8))


@pytest.mark.parametrize(
    "inputs",
    [
        "ids, kinds, words, places, segments, gamma, beta, mask",
        'ids, "", words, places, "", gamma, beta',
        'ids, "", words, places, "", gamma, beta, mask, kinds',
    ],
)
def test_embed_layer_norm(net, normal, integers, inputs):
    graph = f"""(int32[b, n] ids, int32[b, n] kinds, int32[b, n] mask) => (float[] y, int32[] count, float[] sum) {{
        y, count, sum = com.microsoft.EmbedLayerNormalization({inputs})
    }}"""
    tables = {"words": normal(20, 8), "places": normal(9, 8), "segments": normal(2, 8)}
    net(graph, **tables, gamma=normal(8), beta=normal(8)).check(
        ids=integers(np.int32, 2, 5, end=20),
        kinds=integers(np.int32, 2, 5, end=2),
        mask=(np.arange(5) < [[5], [2]]).astype(np.int32),
    )


GROUP_NORM = """
    image = Transpose <perm = [0, 3, 1, 2]> (s)
    normal = GroupNormalization <num_groups = 2> (image, gamma, beta)
    t = Transpose <perm = [0, 2, 3, 1]> (normal)
"""
ONLY_ON_A_GPU = {
    "BiasAdd(x, gamma, x)": "y = Sum(x, gamma, x)",
    "BiasDropout(x, gamma, x)": "y = Sum(x, gamma, x)",
    "BiasSoftmax <axis = 3, is_inner_broadcast = 0> (x, gamma)": "s = Add(x, gamma) y = Softmax(s)",
    "BiasSplitGelu(x, gamma)": """
        s = Add(x, gamma) a, b = Split <axis = 3, num_outputs = 2> (s) g = Gelu(b) y = Mul(a, g)""",
    "GemmFastGelu(x, matrix, gamma)": 'p = MatMul(x, matrix) s = Add(p, gamma) y = Gelu <approximate = "tanh"> (s)',
    "GroupNorm <groups = 2, activation = 1> (x, gamma, beta)": f"""
        s = Identity(x) {GROUP_NORM} g = Sigmoid(t) y = Mul(t, g)""",
    "SkipGroupNorm <groups = 2, activation = 0> (x, gamma, beta, skip, beta)": f"""
        spread = Unsqueeze(skip, middle) s = Sum(x, spread, beta) {GROUP_NORM} y = Identity(t)""",
    "NhwcConv <pads = [1, 0, 1, 0]> (x, filters, gamma)": """
        image = Transpose <perm = [0, 3, 1, 2]> (x)
        w = Transpose <perm = [0, 3, 1, 2]> (filters)
        c = Conv <pads = [1, 0, 1, 0]> (image, w, gamma)
        y = Transpose <perm = [0, 2, 3, 1]> (c)""",
}


@pytest.mark.parametrize("call", ONLY_ON_A_GPU)
def test_operators_for_gpus(net, normal, call):
    constants = {"gamma": normal(8), "beta": normal(8), "skip": normal(2, 8), "middle": [1, 2]}
    constants |= {"matrix": normal(8, 8), "filters": normal(8, 3, 2, 8)}
    x = normal(2, 4, 5, 8)
    header = "(float[2, 4, 5, 8] x) => (float[] y)"
    expected = net(f"{header} {{ {ONLY_ON_A_GPU[call]} }}", 21, **constants).expected(x=x)
    net(f"{header} {{ y = com.microsoft.{call} }}", **constants).check(expected, x=x)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = com.microsoft.QuickGelu <beta = 2.0> (x)", "QuickGelu 'y': attribute 'beta' is not supported"),
        ("y = com.microsoft.QuickGelu(x, x)", "input 1 ('x') is not supported"),
        ("y = com.microsoft.BiasGelu(x)", "input 1 is missing"),
        ("z, y = com.microsoft.SkipLayerNormalization(x, x, x)", "output 'y' is not supported"),
        ("a = Unheard(x) y = com.microsoft.FusedMatMul <transA = 1> (a, x)", "unsupported operator: Unheard"),
        ("y = com.microsoft.nchwc.ReorderInput(x)", "save it at the level ORT_ENABLE_EXTENDED"),
    ],
)
def test_what_is_not_understood_is_refused_only_if_it_is_used(net, normal, nodes, message):
    x = normal(4)
    assert message in net(f"(float[4] x) => (float[] y) {{ {nodes} }}").error(x=x)
    net(f"(float[4] x) => (float[] other) {{ {nodes} other = Neg(x) }}").check([-x], x=x)
