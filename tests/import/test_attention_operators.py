"""ONNX Runtime's attention operators."""

import numpy as np
import pytest

MASKS = {
    "lengths": np.array([7, 4], np.int32),
    "ends_and_starts": np.array([7, 5, 0, 2], np.int32),
    "keys": (np.arange(7) < [[7], [3]]).astype(np.int32),
    "pairs": (np.arange(2 * 7 * 7).reshape(2, 7, 7) % 3 > 0).astype(np.int32),
}


def declared(inputs):
    names = {"float32": "float", "int32": "int32", "int64": "int64"}
    return ", ".join(f"{names[array.dtype.name]}{list(array.shape) or ''} {name}" for name, array in inputs.items())


@pytest.mark.parametrize("mask", MASKS)
def test_packed_attention_with_each_mask(net, normal, mask):
    inputs = {"x": normal(2, 7, 16), "mask": MASKS[mask], "extra": normal(1, 2, 7, 7)}
    graph = f"""({declared(inputs)}) => (float[] y) {{
        y = com.microsoft.Attention <num_heads = 2, qkv_hidden_sizes = [16, 16, 32], scale = 0.1> (
            x, w, b, mask, "", extra)
    }}"""
    net(graph, w=normal(16, 64) / 4, b=normal(64)).check(**inputs)


@pytest.mark.parametrize("tokens", [1, 3])
def test_packed_attention_goes_on_from_its_past(net, normal, tokens):
    inputs = {"x": normal(2, tokens, 16), "past": normal(2, 2, 2, 7 - tokens, 8), "mask": MASKS["keys"]}
    graph = f"""({declared(inputs)}) => (float[] y, float[] present) {{
        y, present = com.microsoft.Attention <num_heads = 2, unidirectional = 1> (x, w, b, mask, past)
    }}"""
    net(graph, w=normal(16, 48) / 4, b=normal(48)).check(**inputs)


def test_attention_is_one_step(net, normal):
    inputs = {"x": normal(2, 7, 64), "mask": MASKS["lengths"]}
    graph = f"({declared(inputs)}) => (float[] y) {{ y = com.microsoft.Attention <num_heads = 2> (x, w, b, mask) }}"
    steps = net(graph, w=normal(64, 192), b=normal(192)).steps(**inputs)
    assert sum(step.lower().startswith("attention") for step in steps) == 1, steps


@pytest.mark.parametrize("mask", ["lengths", "keys", "pairs"])
def test_multi_head_attention_with_each_mask(net, normal, mask):
    inputs = {"q": normal(2, 7, 16), "k": normal(2, 7, 16), "v": normal(2, 7, 8), "mask": MASKS[mask]}
    graph = f"""({declared(inputs)}) => (float[] y) {{
        y = com.microsoft.MultiHeadAttention <num_heads = 2, mask_filter_value = -3e38> (q, k, v, b, mask)
    }}"""
    net(graph, b=normal(40)).check(**inputs)


def test_multi_head_attention_in_a_decoder(net, normal):
    inputs = {name: normal(2, 3, 16) for name in "qkv"} | {"old_k": normal(2, 2, 4, 8), "old_v": normal(2, 2, 4, 8)}
    graph = f"""({declared(inputs)}) => (float[] y, float[] keys, float[] values, float[] cross) {{
        y, keys, values = com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> (
            q, k, v, b, "", extra, old_k, old_v)
        cross = com.microsoft.MultiHeadAttention <num_heads = 2> (q, old_k, old_v, b)
    }}"""
    net(graph, b=normal(48), extra=normal(2, 1, 3, 7)).check(**inputs)


def test_multi_head_attention_takes_packed_inputs(net, normal):
    q, k, v = normal(3, 2, 5, 16)
    apart = """(float[2, 5, 16] q, float[2, 5, 16] k, float[2, 5, 16] v) => (float[] y) {
        y = com.microsoft.MultiHeadAttention <num_heads = 2> (q, k, v)
    }"""
    [y] = net(apart).expected(q=q, k=k, v=v)
    packed = """(float[2, 5, 2, 3, 8] qkv, float[2, 5, 16] q, float[2, 5, 2, 2, 8] kv) => (float[] a, float[] b) {
        a = com.microsoft.MultiHeadAttention <num_heads = 2> (qkv)
        b = com.microsoft.MultiHeadAttention <num_heads = 2> (q, kv)
    }"""
    qkv = np.stack([x.reshape(2, 5, 2, 8) for x in (q, k, v)], axis=3)
    net(packed).check([y, y], qkv=qkv, q=q, kv=qkv[:, :, :, 1:])


@pytest.mark.parametrize(
    ("shape", "attributes", "pairs", "positions"),
    [
        ((2, 3, 32), "interleaved = 0", 4, [[0, 1, 2], [7, 5, 3]]),
        ((2, 3, 32), "interleaved = 1", 8, [4]),
        ((2, 3, 32), "num_heads = 2, rotary_embedding_dim = 8", 4, [2]),
        ((2, 4, 3, 8), "interleaved = 0", 4, [[0, 1, 2], [7, 5, 3]]),
    ],
)
def test_rotary_embedding(net, normal, shape, attributes, pairs, positions):
    inputs = {"x": normal(*shape), "positions": np.array(positions)}
    graph = f"""({declared(inputs)}) => (float[] y) {{
        y = com.microsoft.RotaryEmbedding <{attributes}> (x, positions, cosines, sines)
    }}"""
    net(graph, cosines=normal(9, pairs), sines=normal(9, pairs)).check(**inputs)


@pytest.mark.parametrize(
    "attributes",
    ["scale = 0.2", "do_rotary = 1", "do_rotary = 1, rotary_interleaved = 1", "local_window_size = 2", "softcap = 1.5"],
)
@pytest.mark.parametrize(("tokens", "past", "lengths"), [(5, 0, [5, 5]), (1, 4, [5, 3]), (3, 2, [5])])
def test_group_query_attention(net, normal, attributes, tokens, past, lengths):
    if "window" in attributes:
        pytest.importorskip("onnxruntime", "1.24")  # 1.23 gives the window another meaning
    batch = len(lengths)
    inputs = {"q": normal(batch, tokens, 64), "k": normal(batch, tokens, 32), "v": normal(batch, tokens, 32)}
    inputs |= {"old_k": normal(batch, 2, past, 16), "old_v": normal(batch, 2, past, 16)}
    inputs |= {"last": np.array(lengths, np.int32) - 1, "total": np.array(5, np.int32)}
    tables = ", cosines, sines" if "rotary" in attributes else ""
    graph = f"""({declared(inputs)}) => (float[] y, float[] keys, float[] values) {{
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, {attributes}> (
            q, k, v, old_k, old_v, last, total{tables})
    }}"""
    net(graph, cosines=normal(8, 8), sines=normal(8, 8)).check(**inputs)


def test_group_query_attention_with_packed_heads_and_a_roomy_cache(net, normal):
    inputs = {"qkv": normal(2, 1, 128), "old_k": normal(2, 2, 8, 16), "old_v": normal(2, 2, 8, 16)}
    inputs |= {"last": np.array([4, 2], np.int32), "positions": np.array([[6], [1]]), "extra": normal(2, 1, 1, 5)}
    graph = f"""({declared(inputs)}) => (float[] y, float[] keys, float[] values) {{
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, do_rotary = 1> (
            qkv, "", "", old_k, old_v, last, total, cosines, sines, positions, extra)
    }}"""
    net(graph, total=np.int32(5), cosines=normal(8, 8), sines=normal(8, 8)).check(**inputs)


@pytest.mark.parametrize("is_bidirectional", [0, 1])
def test_relative_position_bias_has_the_buckets_of_t5(net, normal, is_bidirectional):
    table = normal(32, 3)
    graph = f"""(int64 length) => (float[] y) {{
        y = com.microsoft.RelativePositionBias <max_distance = 100, is_bidirectional = {is_bidirectional}> (
            table, length, length)
    }}"""
    lag = np.arange(120)[:, None] - np.arange(120)
    count = 16 if is_bidirectional else 32
    distance = np.abs(lag) if is_bidirectional else np.maximum(lag, 0)
    exact = count // 2
    far = exact + (np.log(np.maximum(distance, 1) / exact) / np.log(100 / exact) * exact).astype(int)
    buckets = np.where(distance < exact, distance, np.minimum(far, count - 1)) + is_bidirectional * count * (lag < 0)
    net(graph, table=table).check([table[buckets].transpose(2, 0, 1)[None]], length=np.array(120))
