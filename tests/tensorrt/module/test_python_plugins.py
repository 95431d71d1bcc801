import gc
import weakref

import numpy as np
import onnx.parser
import pytest
import tensorrt as trt
from workshop import Workshop, assert_near, copy, execute, random, shared, wait


def read(desc, address):
    wait()
    array = shared(np.zeros(desc.dims, trt.nptype(desc.type)))
    copy(array.ctypes.data, address, array.nbytes)
    return array


def write(address, values):
    array = shared(values)
    copy(address, array.ctypes.data, array.nbytes)


class Repeat(trt.IPluginV2DynamicExt):
    alive = weakref.WeakSet()

    def __init__(self, times):
        trt.IPluginV2DynamicExt.__init__(self)
        self.plugin_type, self.times = "Repeat", times
        self.alive.add(self)

    def clone(self):
        return Repeat(self.times)

    def get_output_datatype(self, index, input_types):
        return input_types[0]

    def get_output_dimensions(self, output_index, inputs, builder):
        output = trt.DimsExprs(inputs[0])
        output[0] = builder.operation(trt.DimensionOperation.PROD, output[0], builder.constant(self.times))
        return output

    def supports_format_combination(self, pos, in_out, num_inputs):
        return in_out[pos].type == trt.float16

    def serialize(self):
        return str(self.times)

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        x = read(input_desc[0], inputs[0])
        if x[0] < 0:
            raise ArithmeticError("it is negative")
        write(outputs[0], x.repeat(self.times))


class RepeatCreator(trt.IPluginCreator):
    name = "Repeat"
    field_names = trt.PluginFieldCollection([trt.PluginField("times", np.array([]), trt.PluginFieldType.INT32)])

    def create_plugin(self, name, fields):
        return Repeat(fields[0].data[0])

    def deserialize_plugin(self, name, data):
        return Repeat(int(data))


class Above(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
    def __init__(self, least):
        self.plugin_name, self.num_outputs, self.least = "Above", 2, least

    def get_output_data_types(self, input_types):
        return [input_types[0], trt.int64]

    def get_output_shapes(self, inputs, shape_inputs, builder):
        return [trt.DimsExprs([builder.declare_size_tensor(1, inputs[0][0], inputs[0][0])]), trt.DimsExprs(0)]

    def supports_format_combination(self, pos, in_out, num_inputs):
        return in_out[pos].desc.format == trt.TensorFormat.LINEAR

    def get_valid_tactics(self):
        return [7, 8]

    def set_tactic(self, tactic):
        self.tactic = tactic

    def get_fields_to_serialize(self):
        return trt.PluginFieldCollection(
            [trt.PluginField("least", np.array([self.least]), trt.PluginFieldType.FLOAT32)]
        )

    def attach_to_context(self, context):
        return self.clone()

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        assert self.tactic == 7
        x = read(input_desc[0], inputs[0])
        write(outputs[0], x[x > self.least])
        write(outputs[1], np.int64((x > self.least).sum()))


class Corner(Above):
    """The rows and columns of a matrix that begin with a value above the least."""

    def __init__(self, least, cuts_rows):
        super().__init__(least)
        self.plugin_name, self.num_outputs, self.cuts_rows = "Corner", 3, cuts_rows

    def get_output_data_types(self, input_types):
        return [input_types[0], trt.int32, trt.int32]

    def get_output_shapes(self, inputs, shape_inputs, builder):
        rows, columns = (builder.declare_size_tensor(1 + i, inputs[0][i], inputs[0][i]) for i in range(2))
        return [trt.DimsExprs([rows if self.cuts_rows else inputs[0][0], columns]), trt.DimsExprs(0), trt.DimsExprs(0)]

    def expected(self, x):
        return x[(x[:, 0] > self.least) | (not self.cuts_rows)][:, x[0] > self.least]

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        y = self.expected(read(input_desc[0], inputs[0]))
        for address, values in zip(outputs, [y, *np.int32(y.shape)], strict=True):
            write(address, values)


class AboveCreator(trt.IPluginCreatorV3One):
    name = "Above"

    def create_plugin(self, name, fields, phase):
        assert phase == trt.TensorRTPhase.RUNTIME
        return Above(fields[0].data[0])


@pytest.fixture(autouse=True)
def creators():
    registry = trt.get_plugin_registry()
    both = [RepeatCreator(), AboveCreator()]
    assert all(map(registry.register_creator, both)) and not registry.register_creator(AboveCreator())
    assert registry.get_creator("Above", "1") is both[1]
    yield
    assert all(map(registry.deregister_creator, both))


def test_one_of_the_second_generation_serves_an_onnx_node():
    w = Workshop()
    text = """<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (float[n] x) => (float[m] y) { y = my.Repeat<times = 2>(x) }"""
    assert trt.OnnxParser(w.network, w.log).parse(onnx.parser.parse_model(text).SerializeToString()), w.log.text
    w.config.add_optimization_profile(w.profile(x=[(1,), (2,), (4,)]))
    context = w.build().create_execution_context()
    assert list(w.run(context=context, x=np.float32([1, 2, 3]))) == [1, 1, 2, 2, 3, 3]
    with pytest.raises(ArithmeticError, match="it is negative"):
        w.run(context=context, x=np.float32([-1]))
    del w, context
    gc.collect()
    assert not Repeat.alive


def test_one_of_the_third_generation_sizes_its_output(w):
    x = random(20)
    assert_near(w.run(w.network.add_plugin_v3([w.input(x)], [], Above(0.25))), x[x > 0.25])


def test_a_plugin_may_size_two_axes(w):
    x, plugin = random(6, 9), Corner(0, cuts_rows=True)
    w.mark(w.network.add_plugin_v3([w.input(x)], [], plugin))
    context = w.builder.build_engine(w.network, w.config).create_execution_context()
    assert_near(w.run(context=context), plugin.expected(x))


def test_an_output_that_a_plugin_sizes_goes_to_an_address_that_holds_its_bound(w):
    x, plugin = random(6, 9), Corner(0, cuts_rows=False)
    w.mark(w.network.add_plugin_v3([w.input(x)], [], plugin))
    context = w.builder.build_engine(w.network, w.config).create_execution_context()
    assert context.get_max_output_size("y") == x.nbytes
    for given in (x, -x):
        y, expected = shared(np.zeros(x.size, np.float32)), plugin.expected(given)
        assert execute(context, shared(given), y), w.log.text
        assert_near(y[: expected.size].reshape(context.get_tensor_shape("y")), expected)


def test_a_resource_lasts_from_its_first_user_to_its_last():
    class Resource(trt.IPluginResource):
        def release(self):
            released.append(self)

    released = []
    registry = trt.get_plugin_registry()
    first = registry.acquire_plugin_resource("key", Resource())
    assert registry.acquire_plugin_resource("key", Resource()) is first
    assert registry.release_plugin_resource("key") == 0 and not released
    assert registry.release_plugin_resource("key") == 0 and released == [first]
