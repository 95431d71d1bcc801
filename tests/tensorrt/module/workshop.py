"""Short ways to build and run an engine, with memory that both the host and the device reach."""

import ctypes
import functools

import numpy as np
import tensorrt as trt

STRONGLY_TYPED = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
TYPES = {
    np.dtype(trt.nptype(each)): each for each in (trt.float32, trt.float16, trt.int8, trt.int32, trt.int64, trt.bool)
}


@functools.cache
def driver():
    """None without a GPU."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    context = ctypes.c_void_p()
    failed = cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or cuda.cuCtxSetCurrent(context)
    return None if failed else cuda


def shared(values):
    values = np.array(values, order="C")
    if not driver():
        return values
    address = ctypes.c_void_p()
    assert driver().cuMemHostAlloc(ctypes.byref(address), ctypes.c_size_t(values.nbytes + 1), 2) == 0
    array = np.frombuffer((ctypes.c_char * values.nbytes).from_address(address.value), values.dtype).reshape(
        values.shape
    )
    array[...] = values
    return array


def copy(to, source, size):
    if driver():
        assert driver().cuMemcpy(ctypes.c_void_p(to), ctypes.c_void_p(source), ctypes.c_size_t(size)) == 0
        wait()
    else:
        ctypes.memmove(to, source, size)


def wait():
    if driver():
        assert driver().cuCtxSynchronize() == 0


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


class Log(trt.ILogger):
    text = ""

    def log(self, severity, msg):
        if severity <= trt.ILogger.WARNING and "no CUDA device" not in msg:
            self.text += msg + "\n"


class Allocator(trt.IOutputAllocator):
    def __init__(self):
        trt.IOutputAllocator.__init__(self)
        self.memory = {}
        self.shapes = {}

    def reallocate_output(self, tensor_name, memory, size, alignment):
        self.memory[tensor_name] = shared(np.zeros(size, np.uint8))
        return self.memory[tensor_name].ctypes.data

    def notify_shape(self, tensor_name, shape):
        self.shapes[tensor_name] = tuple(shape)


class Workshop:
    def __init__(self, flags=0):
        self.log = Log()
        self.builder = trt.Builder(self.log)
        self.network = self.builder.create_network(flags)
        self.config = self.builder.create_builder_config()
        self.config.builder_optimization_level = 0
        self.config.clear_flag(trt.BuilderFlag.TF32)
        self.inputs = {}

    def input(self, values, name=None, shape=None):
        """An input that `run` gives these values."""
        values = np.asarray(values)
        name = name or "xuvw"[len(self.inputs)]
        self.inputs[name] = values
        return self.network.add_input(name, TYPES[values.dtype], values.shape if shape is None else shape)

    def constant(self, values, dtype=None):
        values = np.asarray(values, dtype)
        return self.network.add_constant(values.shape, values).get_output(0)

    def profile(self, **bounds):
        profile = self.builder.create_optimization_profile()
        for name, shapes in bounds.items():
            profile.set_shape(name, *shapes)
        return profile

    def mark(self, *results):
        for name, result in zip(["y", "z", "zz"], results, strict=False):
            tensor = result if isinstance(result, trt.ITensor) else result.get_output(0)
            tensor.name = name
            self.network.mark_output(tensor)

    def build(self, *results):
        """Through a plan, so that all must survive one. None if the build fails."""
        self.mark(*results)
        plan = self.builder.build_serialized_network(self.network, self.config)
        return plan and trt.Runtime(self.log).deserialize_cuda_engine(plan)

    def run(self, *results, context=None, **inputs):
        if not context:
            engine = self.build(*results)
            assert engine, self.log.text
            context = engine.create_execution_context()
        engine = context.engine
        arrays = {name: shared(values) for name, values in (self.inputs | inputs).items()}
        for name, array in arrays.items():
            assert context.set_input_shape(name, array.shape), self.log.text
            assert context.set_tensor_address(name, array.ctypes.data)
        allocator = Allocator()
        names = [name for name in engine if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT]
        for name in names:
            context.set_output_allocator(name, allocator)
        assert context.execute_async_v3(0), self.log.text
        wait()
        outputs = [
            np.ndarray(allocator.shapes[name], trt.nptype(engine.get_tensor_dtype(name)), allocator.memory[name])
            for name in names
        ]
        return outputs[0] if len(outputs) == 1 else outputs


def execute(context, *arrays):
    return context.execute_v2([array.ctypes.data for array in arrays])


def assert_near(found, expected, tolerance=1e-5):
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
