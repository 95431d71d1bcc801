"""The C API, as another language sees it."""

import ctypes
import subprocess
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from conftest import COMMAND

LIBRARY = COMMAND.parents[1] / "lib/libingot_c.so"
OK, INVALID_ARGUMENT, FAILED = range(3)
INPUT, OUTPUT = range(2)
DEVICE_MEMORY = 0
FIND = "(float[N] x) => (float[N] twice, int64[1, M] found) { twice = Add(x, x) found = NonZero(x) }"


class Api:
    def __init__(self):
        self.library = ctypes.CDLL(LIBRARY)
        self.library.ingot_last_error.restype = c_char_p

    def status(self, name, *arguments):
        as_c = [str(each).encode() if isinstance(each, str | Path) else each for each in arguments]
        return getattr(self.library, f"ingot_{name}")(*as_c)

    def __call__(self, name, *arguments):
        assert self.status(name, *arguments) == OK, self.error()

    def error(self):
        return self.library.ingot_last_error().decode()

    def make(self, name, *arguments):
        handle = c_void_p()
        self(name, *arguments, byref(handle))
        return handle

    def pointer(self, name, handle):
        function = getattr(self.library, f"ingot_{name}")
        function.restype = c_void_p
        return c_void_p(function(handle))

    def shape(self, name, *arguments):
        sizes, rank = POINTER(c_int64)(), c_size_t()
        self(name, *arguments, byref(sizes), byref(rank))
        return sizes[: rank.value]


@pytest.fixture
def api():
    return Api()


def test_it_exports_just_the_promised_symbols():
    """A release may add to the list, and never take from it."""
    table = subprocess.run(["nm", "-D", "--defined-only", LIBRARY], capture_output=True, text=True, check=True).stdout
    promised = (Path(__file__).parent / "exported_c_symbols.txt").read_text().split()
    assert {line.split()[-1] for line in table.splitlines()} == set(promised)


def test_a_saved_plan_runs_on_a_stream_at_a_new_shape(api, model, tmp_path):
    options = api.make("options_create")
    api("options_set", options, "precision", "fp32")
    api("options_set_shape", options, "x", (c_int64 * 1)(8), c_size_t(1))
    built = api.make("engine_open", model(FIND), options)
    api("engine_save", built, tmp_path / "plan")
    api.status("engine_destroy", built)
    plan = (tmp_path / "plan").read_bytes()
    engine = api.make("engine_deserialize", plan, c_size_t(len(plan)), None)

    count, name, kind = c_size_t(), c_char_p(), c_int()
    api("engine_count", engine, OUTPUT, byref(count))
    shape = api.shape("engine_binding", engine, OUTPUT, c_size_t(1), byref(name), byref(kind))
    assert (count.value, name.value, api.status("type_size", kind), shape) == (2, b"found", 8, [1, -1])

    context, stream = api.make("context_create", engine), api.make("stream_create", engine)
    assert api.shape("context_max_shape", context, "x") == [8]
    api("context_set_shape", context, "x", (c_int64 * 1)(3), c_size_t(1))
    assert api.shape("context_max_shape", context, "found") == [1, 3]
    arrays = {"x": np.float32([5, 0, 7]), "twice": np.empty(3, np.float32), "found": np.empty(3, np.int64)}
    buffers = {name: api.make("buffer_create", engine, DEVICE_MEMORY, c_size_t(arrays[name].nbytes)) for name in arrays}
    api.status("engine_destroy", engine)  # the others do not need it
    data = {name: api.pointer("buffer_data", buffer) for name, buffer in buffers.items()}
    for name, address in data.items():
        api("context_bind", context, name, address)
    api("stream_copy", stream, data["x"], arrays["x"].ctypes, c_size_t(12))
    api("context_enqueue", context, api.pointer("stream_handle", stream))
    for name in ("twice", "found"):
        api("stream_copy", stream, arrays[name].ctypes, data[name], c_size_t(arrays[name].nbytes))
    api("context_synchronize", context, api.pointer("stream_handle", stream))
    assert api.shape("context_result_shape", context, "found") == [1, 2]
    assert (arrays["twice"].tolist(), arrays["found"][:2].tolist()) == ([10, 0, 14], [0, 2])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("precison", "fp16", "no option 'precison'; the options are allow_fallback, batch"),
        ("precision", "half", "cannot be 'half': expected one of auto, fp32"),
        ("threads", "-1", "expected a whole number"),
        ("threads", "2 cores", "expected a whole number"),
        ("tune", "yes", "expected true or false"),
        ("tune", None, "'value' is null"),
    ],
)
def test_a_bad_option_is_named(api, name, value, message):
    assert api.status("options_set", api.make("options_create"), name, value) == INVALID_ARGUMENT
    assert message in api.error()


def test_a_failure_leaves_the_result_alone(api, model):
    engine = c_void_p(7)
    assert api.status("engine_open", "absent.onnx", None, byref(engine)) == FAILED
    assert "absent.onnx" in api.error() and engine.value == 7
    assert api.status("context_execute", None) == INVALID_ARGUMENT

    engine = api.make("engine_open", model(FIND), None)
    assert api.status("engine_binding", engine, INPUT, c_size_t(1), None, None, None, None) == INVALID_ARGUMENT
    assert api.error() == "there is no input 1: the engine has 1"
    assert api.status("context_execute", api.make("context_create", engine)) == FAILED


def test_messages_reach_the_sink(api, model):
    messages = []
    sink = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)(lambda *arguments: messages.append(arguments))
    api.status("set_log_sink", sink, c_void_p(5))
    api.make("engine_open", model(FIND), None)
    api.status("set_log_sink", None, None)
    assert any(user == 5 and severity == 1 and b"building an engine" in text for user, severity, text in messages)


def test_the_example(model):
    def run(*words):
        return subprocess.run([COMMAND.parent / "example_c", model(FIND), *words], capture_output=True, text=True)

    assert run("batch", "3").stdout == "twice: 2 2 2\nfound:\n"
    assert "no option 'speed'" in run("speed", "3").stderr
