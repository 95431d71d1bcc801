"""The types, formats and shapes of inputs and outputs."""

import numpy as np
import pytest
import tensorrt as trt
from workshop import STRONGLY_TYPED, Workshop, assert_near, execute, random, shared


def negate(w, tensor):
    return w.network.add_unary(tensor, trt.UnaryOperation.NEG).get_output(0)


def test_64_bit_integers_stay_so(w):
    x = np.int64([5, 2**40, -7])
    tensor = w.input(x)
    y, shape = w.run(negate(w, tensor), w.network.add_shape(tensor))
    assert y.dtype == shape.dtype == np.int64 and list(y) == list(-x) and list(shape) == [3]


def test_tf32_is_on_and_the_workspace_is_the_device(w):
    config = w.builder.create_builder_config()
    assert (
        config.get_flag(trt.BuilderFlag.TF32) and config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE) > 1 << 30
    )


def test_a_strongly_typed_network_has_the_types_of_its_layers():
    w = Workshop(STRONGLY_TYPED)
    half = w.network.add_activation(w.input(np.float16([-1, 300])), trt.ActivationType.CLIP)
    half.alpha, half.beta = 0, 1000
    wide = w.network.add_cast(half.get_output(0), trt.float32).get_output(0)
    y, square = w.run(half, w.network.add_elementwise(wide, wide, trt.ElementWiseOperation.PROD))
    assert y.dtype == np.float16 and list(y) == [0, 300]
    assert square.dtype == np.float32 and list(square) == [0, 90000]


def test_a_cast_gives_an_output_its_type(w):
    assert w.run(w.network.add_cast(w.input(np.float32([1.5])), trt.float16)).dtype == np.float16


def test_bf16_bindings(w):
    y = negate(w, w.network.add_input("x", trt.bfloat16, (2,)))
    y.dtype = trt.bfloat16
    x = shared((np.float32([1.5, -(2.0**100)]).view(np.uint32) >> 16).astype(np.uint16))
    result = shared(np.zeros(2, np.uint16))
    assert execute(w.build(y).create_execution_context(), x, result), w.log.text
    assert list(result) == list(x ^ 0x8000)


def test_int8_bindings_hold_real_numbers(w):
    x = w.input(np.int8([127, 64, -32]))
    y = negate(w, x)
    x.dynamic_range, y.dtype = (-1, 1), trt.int8
    assert not w.build(y) and "'y' holds real numbers in int8, so it needs a range" in w.log.text
    y.dynamic_range = (-0.5, 0.5)
    assert list(w.run()) == [-128, -128, 64]
    y.dtype = trt.float32
    assert_near(w.run(), [-1, -64 / 127, 32 / 127])


def stored(x, lanes, has_planes):
    padded = np.pad(np.moveaxis(x, 1, -1), [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[1] % lanes)])
    return np.moveaxis(padded.reshape(*padded.shape[:-1], -1, lanes), -2, 1) if has_planes else padded


@pytest.mark.parametrize(
    ("name", "lanes", "strides"),
    [
        ("HWC", 1, (30, 1, 15, 5)),
        ("HWC8", 8, (6, 1, 3, 1)),
        ("CHW2", 2, (18, 6, 3, 1)),
        ("CHW4", 4, (12, 6, 3, 1)),
        ("CDHW32", 32, (12, 12, 6, 3, 1)),
    ],
)
@pytest.mark.parametrize("side", ["x", "y"])
def test_formats(w, name, lanes, strides, side):
    x = random(2, 5, 2, 2, 3) if "D" in name else random(2, 5, 2, 3)
    tensors = {"x": w.input(x, shape=(-1, *x.shape[1:]))}
    tensors["y"] = negate(w, tensors["x"])
    tensors[side].allowed_formats = 1 << trt.TensorFormat[name]
    w.config.add_optimization_profile(w.profile(x=[(1, *x.shape[1:]), x.shape, x.shape]))
    engine = w.build(tensors["y"])
    assert engine.get_tensor_format(side) == trt.TensorFormat[name] and engine.get_tensor_shape(side) == (
        -1,
        *x.shape[1:],
    )
    assert engine.get_tensor_components_per_element(side) == lanes
    assert engine.get_tensor_vectorized_dim(side) == (1 if lanes > 1 else -1)

    arrays = {"x": x, "y": -x}
    arrays[side] = stored(arrays[side], lanes, name.startswith("C"))
    context = engine.create_execution_context()
    context.set_input_shape("x", x.shape)
    result = shared(np.ones_like(arrays["y"]))
    assert execute(context, shared(arrays["x"]), result)
    assert context.get_tensor_shape("y") == x.shape and context.get_tensor_strides(side) == strides
    assert_near(result, arrays["y"])


def test_only_sizes_that_a_profile_lets_vary_are_free(w):
    y = negate(w, w.input(random(2, 3), shape=(-1, -1)))
    w.config.add_optimization_profile(w.profile(x=[(2, 3)] * 3))
    engine = w.build(y)
    assert engine.get_tensor_shape("x") == engine.get_tensor_shape("y") == (2, 3)

    w.config.add_optimization_profile(w.profile(x=[(1, 3), (4, 3), (4, 3)]))
    engine = w.build()
    assert [engine.get_binding_shape(i) for i in range(4)] == [(2, 3), (2, 3), (-1, 3), (-1, 3)]
    assert engine.get_tensor_shape("y") == (-1, 3) and engine.get_tensor_profile_shape("x", 1)[0] == (1, 3)
    context = engine.create_execution_context()
    result = shared(np.zeros((2, 3), np.float32))
    assert execute(context, shared(random(2, 3)), result)
    assert_near(result, -random(2, 3))
    assert context.set_optimization_profile_async(1, 0) and context.infer_shapes() == ["x"]
    assert_near(w.run(context=context, x=random(1, 3)), -random(1, 3))


def reshape_by_input(w, least, most):
    x, sizes = w.input(random(6)), w.input(np.int32([3, 2]), "sizes")
    layer = w.network.add_shuffle(x)
    layer.set_input(
        1, w.network.add_elementwise(sizes, w.constant([1], np.int32), trt.ElementWiseOperation.PROD).get_output(0)
    )
    w.mark(layer)
    assert sizes.is_shape_tensor and not x.is_shape_tensor
    profile = w.profile()
    profile.set_shape_input("sizes", least, [3, 2], most)
    w.config.add_optimization_profile(profile)
    return w.build()


def test_an_input_that_decides_a_shape_is_read_from_the_host(w):
    engine = reshape_by_input(w, [-1, 2], [3, 6])
    assert engine.is_shape_inference_io("sizes") and engine.get_tensor_location("sizes") == trt.TensorLocation.HOST
    assert engine.get_tensor_profile_values(0, "sizes") == engine.get_tensor_profile_values("sizes", 0)
    assert engine.get_tensor_profile_values("sizes", 0)[2] == [3, 6] and engine.get_tensor_shape("y") == (-1, -1)
    context = engine.create_execution_context()
    assert context.infer_shapes() == ["sizes"]
    sizes = np.int32([0, 2, 3])[1:]
    context.set_tensor_address("sizes", sizes.ctypes.data)
    assert context.get_tensor_shape("y") == (2, 3)
    assert_near(w.run(context=context, sizes=np.int32([-1, 6])), random(6)[None])
    assert (
        context.set_shape_input(1, [3, 2]) and context.get_shape(1) == [3, 2] and context.get_binding_shape(2) == (3, 2)
    )
    assert not context.set_shape_input(1, [6, 1]) and "has the values 6x1, but profile 0 allows" in w.log.text


def test_values_that_a_profile_fixes_fix_the_output(w):
    assert reshape_by_input(w, [3, 2], [3, 2]).get_tensor_shape("y") == (3, 2)
    assert_near(w.run(), random(6).reshape(3, 2))


def test_an_output_that_the_data_sizes_has_a_bound(w):
    x = np.float32([[0, 7], [7, 7]])
    engine = w.build(w.network.add_non_zero(w.input(x)))
    context = engine.create_execution_context()
    assert engine.get_tensor_shape("y") == (2, -1) and context.get_max_output_size("y") == 32
    room = shared(np.zeros(8, np.int32))
    assert execute(context, shared(x), room) and context.get_tensor_shape("y") == (2, 3)
    assert list(room[:6]) == [0, 1, 1, 1, 0, 1]
    assert w.run(context=context).tolist() == [[0, 1, 1], [1, 0, 1]]
    assert w.run(context=context, x=0 * x).shape == (2, 0) and context.get_output_allocator("y").memory["y"].size == 1
