"""Calibration, constraints, refitting, and the classes that a script implements."""

import gc

import numpy as np
import pytest
import tensorrt as trt
from workshop import Workshop, assert_near, copy, execute, random, shared

X = random(1, 16, 4, 4)
KERNEL = random(16, 16) / 4


def convolve(kernel, x=X):
    return np.einsum("kc,nchw->nkhw", kernel, x)


def add_convolution(w, shape=None):
    layer = w.network.add_convolution_nd(w.input(X, shape=shape), 16, (1, 1), KERNEL)
    layer.name = "conv"
    return layer


class Calibrator(trt.IInt8MinMaxCalibrator):
    def __init__(self):
        trt.IInt8MinMaxCalibrator.__init__(self)
        # One sample, and behind it what no calibration may read.
        self.memory = shared(np.concatenate([X, np.full((7, 16, 4, 4), 1e6, np.float32)]))
        self.batches = iter([[self.memory.ctypes.data]])
        self.cache = None

    def get_batch_size(self):
        return 1

    def get_batch(self, names):
        assert names == ["x"]
        return next(self.batches, None)

    def read_calibration_cache(self):
        return self.cache

    def write_calibration_cache(self, cache):
        self.cache = bytes(cache)


def calibrate(w, calibrator):
    w.config.set_flag(trt.BuilderFlag.INT8)
    w.config.int8_calibrator = calibrator


@pytest.mark.parametrize("least_batch", [1, 8])
def test_calibration_has_the_shapes_of_its_own_profile(w, least_batch):
    w.mark(add_convolution(w, (-1, 16, 4, 4)))
    w.config.add_optimization_profile(w.profile(x=[(least_batch, 16, 4, 4), (8, 16, 4, 4), (8, 16, 4, 4)]))
    w.config.set_calibration_profile(w.profile(x=[X.shape] * 3))
    calibrate(w, Calibrator())
    batch = np.repeat(X, 8, 0)
    for _ in ("calibrates", "reads the cache"):
        error = np.abs(w.run(x=batch) - convolve(KERNEL, batch)).max()
        assert 3e-3 < error < 0.1
        assert b"\nx: " in w.config.int8_calibrator.cache


def test_a_calibrator_gives_an_int8_binding_its_range(w):
    w.mark(add_convolution(w))
    w.network.get_input(0).dtype = trt.int8
    calibrate(w, Calibrator())
    assert_near(w.run(x=np.rint(X * 127 / np.abs(X).max()).astype(np.int8)), convolve(KERNEL), 0.1)


def test_an_exception_of_a_calibrator_reaches_the_script(w):
    class Failing(Calibrator):
        def get_batch(self, names):
            raise KeyError("no such image")

    calibrate(w, Failing())
    with pytest.raises(KeyError, match="no such image"):
        w.build(add_convolution(w))


def test_an_output_type_of_float32_keeps_a_layer_exact(w):
    layer = add_convolution(w)
    calibrate(w, Calibrator())
    layer.set_output_type(0, trt.float32)
    assert_near(w.run(layer), convolve(KERNEL))


def test_an_identity_in_int8_keeps_its_numbers_real(w):
    convolution = add_convolution(w)
    calibrate(w, Calibrator())
    identity = w.network.add_identity(convolution.get_output(0))
    identity.set_output_type(0, trt.int8)
    y = w.run(w.network.add_unary(identity.get_output(0), trt.UnaryOperation.NEG))
    assert y.dtype == np.float32 and np.abs(y + convolve(KERNEL)).max() < 0.05 * np.abs(y).max()


def test_a_constraint_that_must_be_obeyed_needs_its_flag(w):
    layer = add_convolution(w)
    layer.precision = trt.float16
    w.config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    assert not w.build(layer) and "'conv' must be in float16, but kFP16 is not set" in w.log.text


def test_a_refit_reaches_contexts_and_plans(w):
    layer = add_convolution(w)
    w.network.set_weights_name(KERNEL, "kernel")
    with pytest.raises(ValueError, match="without BuilderFlag.REFIT"):
        trt.Refitter(w.build(layer), w.log)
    w.config.set_flag(trt.BuilderFlag.REFIT)
    engine = w.build()
    context = engine.create_execution_context()
    assert_near(w.run(context=context), convolve(KERNEL))

    refitter = trt.Refitter(engine, w.log)
    assert refitter.get_all() == (["conv"], [trt.WeightsRole.KERNEL]) and refitter.get_all_weights() == ["kernel"]
    assert not refitter.set_named_weights("kernel", KERNEL[1:]) and "has 256 values, but 240 were given" in w.log.text
    assert refitter.set_weights("conv", trt.WeightsRole.KERNEL, KERNEL.T) and refitter.refit_cuda_engine()
    assert_near(w.run(context=context), convolve(KERNEL.T))
    loaded = trt.Runtime(w.log).deserialize_cuda_engine(engine.serialize())
    assert_near(trt.Refitter(loaded, w.log).get_named_weights("kernel"), KERNEL.T.ravel())


def test_a_monitor_sees_balanced_phases_and_may_cancel(w):
    class Monitor(trt.IProgressMonitor):
        goes_on = True

        def phase_start(self, phase_name, parent_phase, num_steps):
            assert parent_phase == (open_phases[-1] if open_phases else None)
            open_phases.append(phase_name)

        def step_complete(self, phase_name, step):
            return self.goes_on

        def phase_finish(self, phase_name):
            assert open_phases.pop() == phase_name

    open_phases = []
    w.config.builder_optimization_level = 3
    w.config.progress_monitor = Monitor()
    assert w.build(add_convolution(w)) and not open_phases
    w.config.progress_monitor.goes_on = False
    assert not w.build() and "cancelled" in w.log.text and not open_phases


def test_a_recorder_is_handed_on(w):
    class Recorder(trt.IErrorRecorder):
        def report_error(self, val, desc):
            errors.append(desc)
            return False

    errors = []
    w.builder.error_recorder = Recorder()
    w.mark(add_convolution(w))
    context = w.builder.build_engine(w.network, w.config).create_execution_context()
    assert not context.set_tensor_address("nothing", 0) and "no input or output 'nothing'" in errors[0]


def two_steps(w):
    first = w.network.add_softmax(add_convolution(w).get_output(0))
    return w.network.add_convolution_nd(first.get_output(0), 16, (1, 1), KERNEL)


def test_an_allocator_serves_the_activations(w):
    class Counting(trt.IGpuAllocator):
        def allocate(self, size, alignment, flags):
            block = shared(np.zeros(size + alignment, np.uint8))
            address = block.ctypes.data + -block.ctypes.data % alignment
            blocks[address] = block
            return address

        def deallocate(self, memory):
            return blocks.pop(memory) is not None

    blocks = {}
    expected = w.run(two_steps(w))
    w.builder.gpu_allocator = Counting()
    context = w.builder.build_engine(w.network, w.config).create_execution_context()
    assert_near(w.run(context=context), expected)
    assert [block.any() for block in blocks.values()] == [True]
    del context
    assert not blocks


def test_a_debug_tensor_is_shown_and_is_no_binding(w):
    class Listener(trt.IDebugListener):
        def process_debug_tensor(self, addr, location, type, shape, name, stream):
            seen[name] = shared(np.zeros(shape, trt.nptype(type)))
            copy(seen[name].ctypes.data, addr, seen[name].nbytes)

    seen = {}
    last = two_steps(w)
    inner = w.network[0].get_output(0)
    inner.name = "inner"
    w.network.mark_debug(inner)
    engine = w.build(last)
    assert list(engine) == ["x", "y"] and engine.is_debug_tensor("inner")
    context = engine.create_execution_context()
    context.set_debug_listener(Listener())
    w.run(context=context)
    assert_near(seen.pop("inner"), convolve(KERNEL))
    context.set_tensor_debug_state("inner", False)
    w.run(context=context)
    assert not seen


def test_a_profiler_may_wait_until_it_is_asked_for(w):
    class Profiler(trt.IProfiler):
        def report_layer_time(self, layer_name, ms):
            names.append(layer_name)

    names = []
    context = w.build(two_steps(w)).create_execution_context()
    context.profiler, context.enqueue_emits_profile = Profiler(), False
    w.inputs["x"] = x = shared(X)
    y = shared(X)
    assert context.execute_async_v2([x.ctypes.data, y.ctypes.data], 0) and not names
    assert context.report_to_profiler() and len(names) == context.engine.num_layers


def test_plans_go_through_streams(w):
    class Pipe(trt.IStreamWriter, trt.IStreamReaderV2):
        def write(self, data):
            self.data = bytes(data)
            return len(data)

        def read(self, num_bytes, stream):
            piece, self.data = self.data[:100], self.data[100:]
            return piece

    pipe = Pipe()
    w.mark(add_convolution(w))
    assert w.builder.is_network_supported(w.network, w.config)
    assert w.builder.build_serialized_network_to_stream(w.network, w.config, pipe)
    context = trt.Runtime(w.log).deserialize_cuda_engine(pipe).create_execution_context()
    assert_near(w.run(context=context), convolve(KERNEL))


def test_a_context_outlives_all_that_made_it():
    w = Workshop()
    context = w.build(add_convolution(w)).create_execution_context()
    del w
    gc.collect()
    y = shared(X)
    assert not context.set_input_shape("x", (1,)) and execute(context, shared(X), y)
    assert_near(y, convolve(KERNEL))


def test_misuse_raises_and_does_not_crash(w):
    context = w.build(add_convolution(w)).create_execution_context()
    for error, misuse in [
        (TypeError, lambda: w.network.add_softmax(w.network[0])),
        (TypeError, lambda: w.network.mark_output(None)),
        (TypeError, lambda: trt.Builder(None)),
        (TypeError, lambda: trt.Weights(np.zeros(2))),
        (TypeError, lambda: context.set_tensor_address("x", X)),
        (ValueError, lambda: context.execute_v2([0])),
        (ValueError, lambda: context.set_input_shape("x", [1] * 9)),
        (ValueError, lambda: tuple(context.get_tensor_shape("nothing"))),
    ]:
        with pytest.raises(error):
            misuse()
    context.__del__()
    with pytest.raises(RuntimeError, match="was deleted"):
        context.execute_async_v3(0)
