"""PyTorch and CuPy on a GPU. Where there is none, or the library is not installed, these are skipped."""

import pickle

import ingot
import numpy as np
import pytest
from vision_models import cell_detector, picture

DOUBLE = "(float[N, 1024] x) => (float[N, 1024] y) { y = Add(x, x) }"
LONG_WAIT = 400_000_000  # cycles: far longer than the host takes to queue what follows


@pytest.fixture
def engine(model):
    engine = ingot.Engine.open(model(DOUBLE), precision="fp32")
    if engine.device == "cpu":
        pytest.skip("there is no GPU")
    return engine


@pytest.fixture
def torch(engine):
    return pytest.importorskip("torch")


@pytest.fixture
def x(torch):
    return torch.randn(8, 1024, device="cuda")


def test_a_run_is_queued_on_the_callers_stream(engine, torch, x):
    context, stream = engine.create_context(), torch.cuda.Stream()
    late, y = torch.zeros_like(x), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        context.run(late, y)
        torch.cuda._sleep(LONG_WAIT)
        late.copy_(x)
        assert context.run(late, y)["y"] is y
        assert not stream.query()
    stream.synchronize()
    assert torch.equal(y, 2 * x)


def test_nothing_is_copied(engine, torch, x):
    """A captured run replays on the very addresses that it was given, and it allocated nothing."""
    context, graph, y = engine.create_context(), torch.cuda.CUDAGraph(), torch.zeros_like(x)
    context.run(x, y)
    with torch.cuda.graph(graph):
        allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
        context.run(x, y)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations
    x.normal_()
    graph.replay()
    assert torch.equal(y, 2 * x)

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        context.run(x, y)
        torch.cuda.synchronize()
    on_gpu = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    assert len(on_gpu) == 1 and "memcpy" not in on_gpu[0].lower()


def test_outputs_are_new_tensors_whatever_the_inputs_layout(engine, torch, x):
    context = pickle.loads(pickle.dumps(engine)).create_context()
    unaligned = torch.cat([x[0, :1], x.flatten()])[1:].view_as(x)
    for given in x, x.T.contiguous().T, unaligned, x.clone().requires_grad_(), x[:3], x[:0], x.cpu():
        y = context.run(given)["y"]
        assert y.device == given.device and torch.equal(y, 2 * given)


def test_a_change_of_stream_waits_for_the_last_run(engine, torch, x):
    context, first = engine.create_context(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(first):
        torch.cuda._sleep(LONG_WAIT)
        context.run(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        context.run(x)
    assert first.query()


def test_sizes_in_an_input_are_read_in_the_streams_order(model, torch, x):
    reshape = model("(float[N, 1024] x, int64[2] sizes) => (float[A, B] y) { y = Reshape(x, sizes) }")
    context = ingot.Engine.open(reshape, precision="fp32").create_context()
    sizes, wanted = torch.tensor([8, 1024], device="cuda"), torch.tensor([16, 512], device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(LONG_WAIT)
        sizes.copy_(wanted)
        assert torch.equal(context.run({"x": x, "sizes": sizes})["y"], x.view(16, 512))


def test_an_index_out_of_range_shows_at_synchronize(model, torch):
    lookup = model("(int64[N] i) => (float[N] y) <float[2] table = {5, 7}> { y = Gather(table, i) }")
    context = ingot.Engine.open(lookup).create_context()
    with pytest.raises(ingot.Error, match="index"):
        context.run(torch.tensor([2], device="cuda"))
        context.synchronize()
    assert context.run(torch.tensor([1], device="cuda"))["y"].tolist() == [7]


def test_wrong_tensors_are_named(engine, model, torch, x):
    context, on_cpu = engine.create_context(), ingot.Engine.open(model(DOUBLE), device="cpu").create_context()
    for run, message in [
        (lambda: context.run(x.half()), "is float16"),
        (lambda: context.run(x.bfloat16()), "bfloat16"),
        (lambda: context.run(x, x), "overlaps"),
        (lambda: context.run(x, x.cpu()), "on one device"),
        (lambda: context.run(x.cpu(), x.cpu()), "the engine is on cuda"),
        (lambda: on_cpu.run(x), "the engine is on cpu"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            run()


def test_cupy(engine):
    cupy = pytest.importorskip("cupy")
    context, values = engine.create_context(), np.random.default_rng(0).random((8, 1024), np.float32)
    for stream in cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True):
        with stream:
            x, y = cupy.asarray(values), cupy.empty(values.shape, np.float32)
            assert context.run(x, y)["y"] is y
            for result in y, context.run(cupy.asfortranarray(x))["y"]:
                np.testing.assert_array_equal(result.get(), 2 * values)


@pytest.mark.usefixtures("engine")
def test_a_video_that_the_gpu_decodes_gives_the_hosts_boxes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ingot.VideoWriter("a.mp4", 10) as writer:
        for number in range(40):
            writer.write(picture((256, 200), blue=(number % 4 * 64, 36, number % 4 * 64 + 64, 100)))
    engine = ingot.Engine.open(cell_detector())
    detector = ingot.Detector(engine)
    expected = [detector.detect(frame) for frame in ingot.Video("a.mp4")]
    held = list(ingot.Video("a.mp4", engine.device))  # more than the decoder has surfaces
    assert all(expected) and [detector.detect(frame) for frame in held] == expected


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_size_that_depends_on_the_data(engine, model, library):
    arrays = pytest.importorskip(library)
    on_gpu = (lambda values: arrays.tensor(values, device="cuda")) if library == "torch" else arrays.asarray
    context = ingot.Engine.open(model("(float[2, 2] x) => (int64[2, M] y) { y = NonZero(x) }")).create_context()
    assert context.max_shape("y") == (2, 4)
    for values in ([[0, 5], [7, 1]], [[0, 0], [0, 0]]):
        found = context.run(on_gpu(np.array(values, np.float32)))["y"]
        assert found.tolist() == np.array(np.nonzero(values)).tolist()
