import numpy as np
import pytest
import tensorrt as trt
from workshop import assert_near, execute, random, shared

Op = trt.ElementWiseOperation


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_a_convolution_keeps_weights_that_the_script_lets_go(w):
    x = random(1, 2, 4, 4)
    layer = w.network.add_convolution_nd(
        input=w.input(x), num_output_maps=3, kernel_shape=(1, 1), kernel=random(3, 2) * 2
    )
    layer.bias = np.arange(3, dtype=np.float32)
    layer.stride_nd = (2, 2)
    litter = [np.ones(6, np.float32) for _ in range(100)]
    assert layer.stride_nd == (2, 2) and list(layer.bias) == [0, 1, 2] and litter
    assert_near(
        w.run(layer), np.einsum("kc,nchw->nkhw", random(3, 2) * 2, x[..., ::2, ::2]) + np.arange(3)[:, None, None]
    )


def test_a_layer_of_the_network_shows_its_kind_until_it_is_cast(w):
    added = w.network.add_activation(w.input(random(2)), trt.ActivationType.TANH)
    layer = w.network[-1]
    assert layer == added and layer.type == trt.LayerType.ACTIVATION and len(list(w.network)) == 1
    layer.__class__ = trt.IActivationLayer
    assert layer.type == trt.ActivationType.TANH


@pytest.mark.parametrize(
    ("mode", "numpy_mode"), [("WRAP", "wrap"), ("CLAMP", "edge"), ("REFLECT", "reflect"), ("FILL", "constant")]
)
def test_a_slice_goes_past_the_edges(w, mode, numpy_mode):
    x = random(2, 3, 4)
    layer = w.network.add_slice(w.input(x), (0, -2, -1), (2, 7, 4), (1, 1, 2))
    layer.mode = trt.SampleMode[mode]
    filling = {"constant_values": 7} if mode == "FILL" else {}
    if filling:
        layer.set_input(4, w.constant(7, np.float32))
    assert_near(w.run(layer), np.pad(x, [(0, 0), (2, 2), (1, 2)], numpy_mode, **filling)[..., ::2])


def test_a_slice_names_its_axes(w):
    layer = w.network.add_slice(w.input(random(2, 3, 4)), (1,), (2,), (1,))
    layer.axes = (-1,)
    assert_near(w.run(layer), random(2, 3, 4)[..., 1:3])


@pytest.mark.parametrize("stride_is_a_tensor", [False, True])
def test_a_slice_with_a_stride_of_0_repeats(w, stride_is_a_tensor):
    x = random(2, 3, 4)
    layer = w.network.add_slice(w.input(x), (0, 1, 3), (2, 5, 2), (1, 0, -2))
    if stride_is_a_tensor:
        layer.set_input(3, w.constant([1, 0, -2], np.int32))
    assert_near(w.run(layer), x[:, [1] * 5, 3::-2])


def test_fills(w):
    w.input(random(1))
    line = w.network.add_fill((4,), trt.FillOperation.LINSPACE, trt.int64)
    line.alpha, line.beta = 2**60 + 1, 2
    plane = w.network.add_fill((2, 3), trt.FillOperation.LINSPACE)
    plane.set_input(1, w.constant(0.5, np.float32))
    plane.set_input(2, w.constant([10, 1], np.float32))
    noise = w.network.add_fill((1000,), trt.FillOperation.RANDOM_UNIFORM)
    noise.alpha, noise.beta = 3.0, 5.0
    integers, reals, numbers = w.run(line, plane, noise)
    assert list(integers) == [2**60 + step for step in (1, 3, 5, 7)]
    assert_near(reals, [[0.5, 1.5, 2.5], [10.5, 11.5, 12.5]])
    assert 3 <= numbers.min() < 3.1 and 4.9 < numbers.max() <= 5 and "same random numbers" in w.log.text


@pytest.mark.parametrize(
    ("axes", "groups", "affine"),
    [
        ((3,), 1, (1, 1, 1, 5)),
        ((2, 3), 1, (1, 4, 1, 1)),
        ((1,), 1, (1, 4, 1, 1)),
        ((2, 3), 2, (1, 2, 1, 1)),
        ((2, 3), 2, (1, 4, 1, 1)),
    ],
)
def test_normalisations(w, axes, groups, affine):
    x, scale = random(2, 4, 3, 5), random(*affine)
    layer = w.network.add_normalization(
        w.input(x), w.constant(scale), w.constant(-scale), sum(1 << axis for axis in axes)
    )
    layer.num_groups, layer.epsilon = groups, 0.01
    parts = x.reshape(2, groups, -1, 5) if groups > 1 else x
    normal = ((parts - parts.mean(axes, keepdims=True)) / np.sqrt(parts.var(axes, keepdims=True) + 0.01)).reshape(
        x.shape
    )
    scale = np.repeat(scale, 2, 1) if affine[1] == 2 else scale
    assert_near(w.run(layer), normal * scale - scale)


def test_attention_does_not_scale(w):
    q, k, v = random(1, 2, 3, 8), random(1, 2, 3, 8)[:, ::-1], random(1, 2, 3, 4)
    layer = w.network.add_attention(w.input(q), w.input(k), w.input(v), trt.AttentionNormalizationOp.SOFTMAX, True)
    assert_near(w.run(layer), softmax(np.where(np.tri(3, dtype=bool), q @ k.swapaxes(2, 3), -np.inf)) @ v)


def test_quantising_by_channel(w):
    x, scales = random(1, 2, 3), np.float32([0.1, 0.005])
    steps = w.network.add_quantize(w.input(x), w.constant(scales))
    back = w.network.add_dequantize(steps.get_output(0), w.constant(scales))
    steps.axis = back.axis = 1
    assert_near(w.run(back), np.clip(np.rint(x / scales[:, None]), -128, 127) * scales[:, None])


def test_layers_that_are_one_operator(w):
    x = random(2, 3)
    tensor, first = w.input(x), w.constant([0], np.int32)
    wider = w.network.add_unsqueeze(tensor, first).get_output(0)
    cases = [
        (w.network.add_einsum([tensor, tensor], "ij,kj->ik"), x @ x.T),
        (w.network.add_squeeze(wider, first), x),
        (
            w.network.add_cumulative(tensor, w.constant(1, np.int32), trt.CumulativeOperation.SUM, False, True),
            x[:, ::-1].cumsum(1)[:, ::-1],
        ),
        (w.network.add_reverse_sequence(tensor, w.constant([2, 3], np.int32)), [x[0, [1, 0, 2]], x[1, ::-1]]),
        (
            w.network.add_ragged_softmax(tensor, w.constant([[2], [3]], np.int32)),
            [[*softmax(x[0, :2]), 0], softmax(x[1])],
        ),
        (
            w.network.add_scatter(
                tensor, w.constant([[1]], np.int32), w.constant([[7, 8, 9]], np.float32), trt.ScatterMode.ND
            ),
            [x[0], [7, 8, 9]],
        ),
    ]
    for layer, _ in cases:
        w.network.mark_output(layer.get_output(0))
    for found, (_, expected) in zip(w.run(), cases, strict=True):
        assert_near(found, expected)


def test_rotary_embedding(w):
    x, angles = random(1, 1, 3, 4), random(1, 3, 2)
    cos, sin = np.cos(angles), np.sin(angles)
    layer = w.network.add_rotary_embedding(w.input(x), w.constant(cos), w.constant(sin), False, 0)
    a, b = x[..., :2], x[..., 2:]
    assert_near(w.run(layer), np.concatenate([a * cos - b * sin, a * sin + b * cos], -1))


def test_nms_orders_each_image_by_score(w):
    boxes = np.float32([[[0, 0, 1, 1], [0, 0, 1, 1.1], [5, 5, 6, 6]]] * 2)
    scores = np.float32([[[0.5, 0], [0.4, 0], [0, 0.8]], [[0, 0], [0.9, 0], [0, 0]]])
    layer = w.network.add_nms(w.input(boxes), w.input(scores), w.constant(5, np.int32))
    layer.set_input(3, w.constant(0.5, np.float32))
    context = w.build(layer, layer.get_output(1)).create_execution_context()
    rows, count = w.run(context=context)
    assert rows.tolist() == [[0, 1, 2], [0, 0, 0], [1, 0, 1]] and count == 3
    rows, count = w.run(context=context, u=0 * scores)
    assert rows.shape == (0, 3) and count == 0


def test_an_assertion_is_said_to_go_unchecked(w):
    w.network.add_assertion(w.constant(True), "sizes agree")
    assert w.build(w.network.add_identity(w.input(random(2)))) and "sizes agree" in w.log.text


def test_a_counted_loop_iterates_and_concatenates(w):
    x = random(2, 4)
    loop = w.network.add_loop()
    loop.add_trip_limit(w.input(np.int32(3), "n"), trt.TripLimit.COUNT)
    column = loop.add_iterator(w.input(x, "x"), axis=1, reverse=True).get_output(0)
    total = loop.add_recurrence(w.constant([0, 0], np.float32))
    more = w.network.add_elementwise(total.get_output(0), column, Op.SUM).get_output(0)
    total.set_input(1, more)
    sums = loop.add_loop_output(more, trt.LoopOutput.CONCATENATE, axis=1)
    sums.set_input(1, w.constant(4, np.int32))
    last = loop.add_loop_output(total.get_output(0), trt.LoopOutput.LAST_VALUE)
    assert sums.get_output(0).shape == (2, 4)
    expected = x[:, :0:-1].cumsum(1)
    stacked, final = w.run(sums, last)
    assert_near(stacked, np.pad(expected, [(0, 0), (0, 1)]))
    assert_near(final, expected[:, -1])


@pytest.mark.parametrize("width", [4, -1])
def test_a_stack_with_a_length_has_its_shape_whatever_the_count(w, width):
    x = random(3, 4)
    loop = w.network.add_loop()
    row = loop.add_iterator(w.input(x, "x", (3, width))).get_output(0)
    loop.add_trip_limit(w.input(np.int32(0), "n"), trt.TripLimit.COUNT)
    doubled = w.network.add_elementwise(row, row, Op.SUM).get_output(0)
    stack = loop.add_loop_output(doubled, trt.LoopOutput.CONCATENATE)
    stack.set_input(1, w.constant(3, np.int32))
    w.config.add_optimization_profile(w.profile(x=[(3, 4)] * 3 if width > 0 else [(3, 1), (3, 2), (3, 8)]))
    context = w.build(stack).create_execution_context()
    assert context.set_input_shape("x", x.shape) and context.get_tensor_shape("y") == x.shape
    for count in (2, 0, 3):
        y = shared(np.ones_like(x))
        assert execute(context, shared(x), shared(np.int32(count)), y), w.log.text
        assert_near(y, np.pad(2 * x[:count], [(0, 3 - count), (0, 0)]))


def test_a_while_loop_tests_before_each_iteration_and_holds_a_conditional(w):
    def apply(a, b, op):
        return w.network.add_elementwise(a, w.constant(b, np.int32), op).get_output(0)

    # Doubles what is below 10, and adds 7 to the rest, until it reaches 30.
    loop = w.network.add_loop()
    state = loop.add_recurrence(w.input(np.int32(0)))
    number = state.get_output(0)
    loop.add_trip_limit(apply(number, 30, Op.LESS), trt.TripLimit.WHILE)
    choice = w.network.add_if_conditional()
    choice.set_condition(apply(number, 10, Op.LESS))
    entered = choice.add_input(number).get_output(0)
    state.set_input(1, choice.add_output(apply(entered, 2, Op.PROD), apply(entered, 7, Op.SUM)).get_output(0))
    context = w.build(loop.add_loop_output(number, trt.LoopOutput.LAST_VALUE)).create_execution_context()
    assert [w.run(context=context, x=np.int32(start)) for start in (3, 29, 30)] == [33, 36, 30]


def test_a_tensor_cannot_leave_a_loop_by_itself(w):
    loop = w.network.add_loop()
    loop.add_trip_limit(w.constant(2, np.int32), trt.TripLimit.COUNT)
    assert not w.build(w.network.add_identity(loop.add_iterator(w.input(random(2, 2))).get_output(0)))
    assert "read outside its loop" in w.log.text
