"""Holds the module against the headers and the table of calls."""

import copy
import ctypes
import enum
import inspect
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorrt as trt
from tensorrt import _native
from workshop import driver

PROJECT = Path(__file__).parents[3]
BUILD = Path(trt.__file__).parents[2]
INCLUDE = BUILD / "tensorrt10/include"


def test_the_enumerations_have_the_values_of_the_headers():
    scopes = {
        "ErrorCode": "nvonnxparser::ErrorCode",
        "ErrorCodeTRT": "ErrorCode",
        "OnnxParserFlag": "nvonnxparser::OnnxParserFlag",
        "Severity": "ILogger::Severity",
    }
    renamed = {"KV_CACHE_UPDATE": "KVCACHE_UPDATE"}
    lines = ["#include <NvOnnxParser.h>", "using namespace nvinfer1;"]
    for kind in [trt.Logger.Severity, *(each for each in vars(trt).values() if isinstance(each, enum.EnumMeta))]:
        for name, member in kind.__members__.items():
            if name != "EXPLICIT_PRECISION" and not name.endswith("_0805"):
                scope = scopes.get(kind.__name__, kind.__name__)
                lines.append(f"static_assert(int({scope}::k{renamed.get(name, name)}) == {int(member)});")
    assert len(lines) > 300
    subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", f"-I{INCLUDE}", "-xc++", "-"],
        input="\n".join(lines),
        text=True,
        check=True,
    )


def test_every_call_and_property_is_in_the_table():
    classes = [each for each in vars(trt).values() if inspect.isclass(each) and issubclass(each, _native.Native)]
    for each in classes:
        own = [base for base in each.__mro__ if base.__module__.startswith("tensorrt")]
        names = [name for base in own for name in re.findall(r'self\._call\(\s*"(\w+)"', inspect.getsource(base))]
        for member in [inspect.getattr_static(each, name) for name in dir(each)]:
            if isinstance(member, _native.Answer | _native.Attached):
                names += [name for key, name in vars(member).items() if key in ("_getter", "_setter")]
        assert all(_native._method(each, name) for name in names)


def test_the_versions_agree():
    major, minor, patch, _ = map(int, trt.__version__.split("."))
    assert _native.function("getInferLibVersion")() == major * 10000 + minor * 100 + patch
    version = re.search(r"project\(ingot VERSION ([0-9.]+)", (PROJECT / "CMakeLists.txt").read_text())[1]
    project = (PROJECT / "compat/tensorrt/python/pyproject.toml").read_text()
    assert f'\nversion = "{version}"' in project and f'"ingot-engine=={version}"' in project


def test_dims_and_types_behave_as_scripts_expect():
    dims = trt.Dims([1, 3, 4])
    dims[0] = 2
    assert dims == (2, 3, 4) and dims != [2, 3] and dims[1:] == (3, 4) and str(dims) == "(2, 3, 4)"
    assert np.empty(dims, trt.nptype(trt.float16)).nbytes == trt.volume(dims) * trt.float16.itemsize
    assert trt.float32 and trt.float32 != trt.LayerType.CONVOLUTION and str(trt.float32) == "DataType.FLOAT"
    assert trt.DimsHW(2, 5).w == 5 and trt.DimsHW(w=5, h=2) == (2, 5)
    assert trt.tensorrt.Dims is trt.Dims


def test_a_plan_is_an_array_of_bytes(w):
    plan = w.build(w.network.add_identity(w.input(np.ones(2, np.float32)))).serialize()
    assert np.array(plan).shape == (plan.nbytes,)
    assert trt.Runtime(w.log).deserialize_cuda_engine(np.array(plan))


def test_a_setting_that_does_not_exist_is_refused(w):
    layer = w.network.add_quantize(w.input(np.ones((2, 2), np.float32)), w.constant(1, np.float32))
    with pytest.raises(AttributeError, match="IQuantizeLayer has no setting 'block_shape'"):
        layer.block_shape = (1, 2)
    with pytest.raises(TypeError, match="expected a str"):
        layer.name = 3


def test_an_object_of_the_library_is_not_copied(w):
    for duplicate in (copy.copy, copy.deepcopy):
        with pytest.raises(TypeError, match="cannot copy or pickle IBuilderConfig"):
            duplicate(w.config)
    assert copy.deepcopy(trt.Logger(trt.Logger.ERROR)).min_severity == trt.Logger.ERROR


def test_the_logger_prints_what_is_severe_enough(capsys):
    assert trt.Runtime(trt.Logger(trt.Logger.ERROR)).deserialize_cuda_engine(b"no plan") is None
    assert re.fullmatch(r"\[[-\d/:]+\] \[TRT\] \[E\] deserializeCudaEngine: .*\n", capsys.readouterr().err)


@pytest.mark.skipif(bool(driver()), reason="the plugin computes on the host")
def test_a_script_for_version_8_runs_the_engine_of_a_program_with_its_plugin(w, tmp_path):
    ctypes.CDLL(BUILD / "lib/libingot_tensorrt_plugins.so").save_engine(bytes(tmp_path / "plan"))
    with trt.Runtime(w.log) as runtime:
        engine = runtime.deserialize_cuda_engine((tmp_path / "plan").read_bytes())
    assert engine, w.log.text
    arrays = [np.ones((engine.max_batch_size, *engine.get_binding_shape(name)), np.float32) for name in engine]
    context = engine.create_execution_context()
    assert context.execute_async(batch_size=3, bindings=[array.ctypes.data for array in arrays], stream_handle=0)
    assert arrays[1].tolist() == [[3, 3]] * 3 + [[1, 1]]
