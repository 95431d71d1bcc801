"""The backend in the real server, through the real client. Instances are on a GPU if there is one."""

import itertools
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
import tritonclient.grpc as grpc
import tritonclient.http as http
import tritonclient.utils.shared_memory as shared_memory
from triton_server import Server, inputs_of
from tritonclient.utils import InferenceServerException

TWO_OUTPUTS = "(float[N, 3] x) => (float[N, 3] y, float[N, 3] z) { y = Neg(x) z = Add(x, x) }"
LOOKUP = "(int64[N, 2] x) => (float[N, 2] y) <float[3] table = {10, 20, 30}> { y = Gather(table, x) }"
# The server waits until a batch is full.
BATCHES_OF_6 = """max_batch_size: 6
    dynamic_batching { preferred_batch_size: 6 max_queue_delay_microseconds: 20000000 }"""

names = (f"model{number}" for number in itertools.count())


def onnx_file(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {graph}').SerializeToString()


def rows(count, first=0):
    return np.arange(first, first + 3 * count, dtype=np.float32).reshape(count, 3)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("triton")) as running:
        yield running


class Served:
    def __init__(self, server, files, config):
        self.name, self.client = next(names), server.client
        server.add(self.name, files, config)
        self.client.load_model(self.name)
        self.config = self.client.get_model_config(self.name).config

    def start(self, outputs=None, **arrays):
        future = Future()

        def finish(result, error):
            future.set_exception(error) if error else future.set_result(result)

        self.client.async_infer(self.name, inputs_of(arrays), finish, outputs=outputs)
        return future

    def __call__(self, **arrays):
        return self.start(**arrays).result(60).as_numpy("y")

    def statistics(self):
        return self.client.get_inference_statistics(self.name).model_stats[0]


@pytest.fixture
def serve(server):
    def load(model, config=""):
        return Served(server, {"model.onnx": onnx_file(model)} if isinstance(model, str) else model, config)

    return load


def test_the_configuration_is_completed_from_the_model(serve):
    model = serve(TWO_OUTPUTS)
    tensors = [(each.name, each.data_type, list(each.dims)) for each in [*model.config.input, *model.config.output]]
    assert tensors == [(name, grpc.model_config_pb2.TYPE_FP32, [3]) for name in "xyz"]
    assert model.config.max_batch_size == 4 and model.config.HasField("dynamic_batching")
    np.testing.assert_array_equal(model(x=rows(2)), -rows(2))


def test_a_configuration_for_another_backend_needs_only_its_name_changed(serve, server):
    model = serve(
        TWO_OUTPUTS,
        """max_batch_size: 8
        input { name: "x" data_type: TYPE_FP32 dims: 3 }
        output { name: "z" data_type: TYPE_FP32 dims: 3 }
        model_warmup { name: "zeros" batch_size: 2
                       inputs { key: "x" value { data_type: TYPE_FP32 dims: 3 zero_data: true } } }""",
    )
    assert [output.name for output in model.config.output] == ["z"]
    with http.InferenceServerClient(server.http_url) as client:
        result = client.infer(model.name, inputs_of({"x": rows(5)}, http))
    np.testing.assert_array_equal(result.as_numpy("z"), 2 * rows(5))


@pytest.mark.parametrize(
    "nodes, reason",
    [
        ("y = Softmax<axis = 0>(x)", "depends on the other rows"),
        ("axis = Constant<value = int64 {0}>() y = CumSum(x, axis)", "depends on the other rows"),
        ("q, scale, zero = DynamicQuantizeLinear(x) y = DequantizeLinear(q, scale, zero)", "depends on the other rows"),
        ("eye = EyeLike(x) y = Add(x, eye)", "depends on its place"),
        ("y = Concat<axis = 0>(x, x)", "for a batch of 2"),
    ],
)
def test_requests_are_not_joined_if_that_would_change_their_answers(serve, server, nodes, reason):
    model = serve(f"(float[N, 3] x) => (float[M, 3] y) {{ {nodes} }}")
    assert model.config.max_batch_size == 0 and not model.config.HasField("dynamic_batching")
    assert list(model.config.input[0].dims) == [-1, 3]
    (line,) = [line for line in server.log.read_text().splitlines() if f"'{model.name}' gets no dynamic" in line]
    assert reason in line


def test_each_request_of_a_batch_gets_its_own_rows_and_outputs(serve):
    model = serve(TWO_OUTPUTS, BATCHES_OF_6)
    inputs = [rows(1, 100), rows(3, 200), rows(2, 300)]
    wanted = [None, [grpc.InferRequestedOutput("z")], None]
    futures = [model.start(outputs, x=x) for x, outputs in zip(inputs, wanted, strict=True)]
    results = [future.result(60) for future in futures]
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result.as_numpy("z"), 2 * x)
    assert results[1].as_numpy("y") is None
    np.testing.assert_array_equal(results[2].as_numpy("y"), -inputs[2])
    assert (model.statistics().execution_count, model.statistics().inference_count) == (1, 6)


def test_a_bad_request_fails_alone(serve):
    model = serve(LOOKUP, BATCHES_OF_6)
    futures = [model.start(x=np.array([[0, index]] * 2)) for index in (1, 99, 2)]
    assert futures[0].result(60).as_numpy("y").tolist() == [[10, 20]] * 2
    assert "99" in str(futures[1].exception(60))
    assert futures[2].result(60).as_numpy("y").tolist() == [[10, 30]] * 2
    counts = model.statistics().inference_stats
    assert (counts.success.count, counts.fail.count) == (2, 1)


def test_shapes_that_the_model_cannot_take_fail_with_the_cause(serve):
    model = serve("(float[A] x, float[B] w) => (float[C] y) { y = Add(x, w) }", 'input { name: "x" dims: -1 }')
    with pytest.raises(InferenceServerException, match="Add"):
        model(x=np.ones(2, np.float32), w=np.ones(3, np.float32))
    assert model(x=np.ones(2, np.float32), w=np.ones(2, np.float32)).tolist() == [2, 2]


def test_an_output_whose_first_size_is_not_the_batch_is_an_error(serve):
    model = serve("(float[N, 3] x) => (float[M, 3] y) { y = Concat<axis = 0>(x, x) }", "max_batch_size: 4")
    with pytest.raises(InferenceServerException, match="'y' is 4x3 for a batch of 2"):
        model(x=rows(2))


def test_many_clients_on_several_instances_all_get_their_own_answers(serve, server):
    model = serve(TWO_OUTPUTS, "max_batch_size: 8 instance_group { count: 3 }")

    def ask(number):
        with server.connect() as client:
            for turn in range(10):
                x = rows(1 + (number + turn) % 3, 50 * number + turn)
                np.testing.assert_array_equal(client.infer(model.name, inputs_of({"x": x})).as_numpy("y"), -x)

    with ThreadPoolExecutor(32) as clients:
        list(clients.map(ask, range(32)))
    assert model.statistics().inference_stats.success.count == 320


@pytest.mark.parametrize(
    "name, dtype",
    [("bool", bool), ("float16", np.float16), ("float", np.float32), ("double", np.float64)]
    + [(name, np.dtype(name)) for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64")],
)
def test_every_type_passes(serve, name, dtype):
    model = serve(f"({name}[N, 3] x) => ({name}[N, 6] y) {{ y = Concat<axis = 1>(x, x) }}")
    x = rows(2).astype(dtype)
    np.testing.assert_array_equal(model(x=x), np.hstack([x, x]), strict=True)


@pytest.mark.parametrize(
    "graph, x, expected",
    [
        ("(float x) => (float y) { y = Neg(x) }", [2], [-2]),
        ("(float[N] x) => (float[N] y) { y = Neg(x) }", [[2], [3]], [[-2], [-3]]),
        ("(float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }", [[2, 3]], [[-2, -3]]),
        ("(float[N, W] x) => (float[N, W] y) { y = Neg(x) }", [[2, 3, 4]], [[-2, -3, -4]]),
        ("(float[4] x) => (int64[1, K] y) { y = NonZero(x) }", [0, 5, 0, 6], [[1, 3]]),
        ("(float[4] x) => (int64[1, K] y) { y = NonZero(x) }", [0, 0, 0, 0], [[]]),
        ("(float[4] x) => (float[K] y) { y = Unique(x) }", [7, 5, 7, 6], [5, 6, 7]),
        ("(float x) => (float[K] y) <float a = {0}, float b = {1}> { y = Range(a, x, b) }", [3], [0, 1, 2]),
        (
            """(float[3] x) => (float[K] y) <float a = {0}, float b = {1}>
               { sum = ReduceSum<keepdims = 0>(x) y = Range(a, sum, b) }""",
            [1, 1, 2],
            [0, 1, 2, 3],
        ),
    ],
)
def test_scalars_fixed_batches_and_sizes_that_the_data_decides(serve, graph, x, expected):
    assert serve(graph)(x=np.array(x, np.float32)).tolist() == expected


def test_an_input_may_be_an_output(serve):
    model = serve("(float[N, 3] y) => (float[N, 3] y, float[N, 3] z) { z = Neg(y) }")
    np.testing.assert_array_equal(model(y=rows(2)), rows(2))


def test_a_plan_takes_the_batch_that_it_was_built_for(serve, ingot, model, tmp_path):
    ingot("build", model(TWO_OUTPUTS), "-o", tmp_path / "built.plan", "--batch", 16)
    served = serve({"model.plan": (tmp_path / "built.plan").read_bytes()})
    np.testing.assert_array_equal(served(x=rows(16)), -rows(16))


def test_plans_caffe_and_other_layouts_of_the_folder(serve, ingot, model, tmp_path):
    ingot("build", model(TWO_OUTPUTS), "-o", tmp_path / "built.plan")
    plan, file = (tmp_path / "built.plan").read_bytes(), onnx_file(TWO_OUTPUTS)
    prototxt = b"""input: "x" input_shape { dim: 1 dim: 3 }
                   layer { name: "y" type: "Power" bottom: "x" top: "y" power_param { scale: -1 } }"""
    for files, config in [
        ({"model.plan": plan}, "max_batch_size: 4"),
        ({"model.plan": b"ftrt, from TensorRT", "model.onnx": file}, ""),
        ({"model.onnx/model.onnx": file}, ""),
        ({"other.bin": file}, 'default_model_filename: "other.bin"'),
        ({"model.prototxt": prototxt}, ""),
    ]:
        np.testing.assert_array_equal(serve(files, config)(x=rows(2)), -rows(2))


@pytest.mark.parametrize(
    "model, config, cause",
    [
        ({"notes.txt": b""}, "", "has no model.onnx"),
        ({"model.onnx": b"not a model"}, "", "model.onnx"),
        (TWO_OUTPUTS, 'input { name: "image" }', "no input 'image', only 'x'"),
        (TWO_OUTPUTS, 'output { name: "scores" }', "'scores'"),
        (TWO_OUTPUTS, 'input { name: "x" data_type: TYPE_FP16 }', "TYPE_FP16 in the configuration, but TYPE_FP32"),
        (TWO_OUTPUTS, 'max_batch_size: 2 input { name: "x" dims: 5 }', r"\?x5 in the configuration.* but \?x3"),
        ("(float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }", "max_batch_size: 4", "with a free batch"),
        (TWO_OUTPUTS, 'parameters { key: "precision" value { string_value: "fp3" } }', "expected one of"),
        (TWO_OUTPUTS, 'parameters { key: "colour" value { string_value: "red" } }', "no option 'colour'"),
        (TWO_OUTPUTS, "sequence_batching {}", "does not support sequence_batching"),
        (TWO_OUTPUTS, 'input { name: "x" optional: true }', "'x' has optional"),
    ],
)
def test_a_model_that_cannot_be_served_is_refused_with_the_cause(serve, model, config, cause):
    with pytest.raises(InferenceServerException, match=cause):
        serve(model, config)


@pytest.mark.parametrize("memory, kind", [("host", "KIND_AUTO"), ("gpu", "KIND_GPU"), ("gpu", "KIND_CPU")])
def test_tensors_in_shared_memory(serve, server, ingot, memory, kind):
    has_gpu = any(part["part"] == "GPU 0" for part in ingot.json("doctor")[0]["parts"])
    if memory == "gpu" and not has_gpu:
        pytest.skip("there is no GPU")
    model = serve(TWO_OUTPUTS, f"instance_group {{ kind: {kind} }}")
    x, name, client = rows(2), f"ingot_{server.process.pid}_{model.name}", server.client
    if memory == "gpu":
        import tritonclient.utils.cuda_shared_memory as regions

        region = regions.create_shared_memory_region(name, 2 * x.nbytes, 0)
        client.register_cuda_shared_memory(name, regions.get_raw_handle(region), 0, 2 * x.nbytes)
    else:
        regions = shared_memory
        region = regions.create_shared_memory_region(name, f"/{name}", 2 * x.nbytes)
        client.register_system_shared_memory(name, f"/{name}", 2 * x.nbytes)

    def run(output_bytes):
        given, wanted = grpc.InferInput("x", x.shape, "FP32"), grpc.InferRequestedOutput("y")
        given.set_shared_memory(name, x.nbytes)
        wanted.set_shared_memory(name, output_bytes, offset=x.nbytes)
        client.infer(model.name, [given], outputs=[wanted])

    try:
        regions.set_shared_memory_region(region, [x])
        with pytest.raises(InferenceServerException, match="24 bytes"):
            run(x.nbytes // 2)
        run(x.nbytes)
        np.testing.assert_array_equal(regions.get_contents_as_numpy(region, np.float32, (4, 3)), np.vstack([x, -x]))
    finally:
        client.unregister_cuda_shared_memory()
        client.unregister_system_shared_memory()
        regions.destroy_shared_memory_region(region)


def test_unloading_gives_the_memory_back(serve, server):
    graph = onnx.load_from_string(onnx_file("(float[N, 1024] x) => (float[N, 1024] y) { y = MatMul(x, w) }"))
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(1024, dtype=np.float32), "w"))
    model = serve({"model.onnx": graph.SerializeToString()})
    x = np.ones((1, 1024), np.float32)
    megabytes = []
    for _ in range(50):
        np.testing.assert_array_equal(model(x=x), x)
        server.unload(model.name)
        megabytes.append(server.resident_megabytes())
        server.client.load_model(model.name)
    # The heaps of the server's threads fill in the first rounds. Keeping the weights would take 4 MB in each.
    assert min(megabytes[-10:]) - max(megabytes[:20]) < 8
