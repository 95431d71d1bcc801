import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

COMMAND = Path(os.environ.get("TRTEXEC", Path(__file__).parents[2] / "build/tensorrt/bin/trtexec")).resolve()
COMMAND_10 = COMMAND.parents[2] / "tensorrt10/bin/trtexec"
BRIEF = ["--warmUp=0", "--duration=0", "--iterations=20"]
STAMP = r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[I\] "


def trtexec(*words, passes=True, command=COMMAND):
    done = subprocess.run([command, *words], capture_output=True, text=True, timeout=120)
    lines = done.stdout.splitlines()
    assert done.returncode == (0 if passes else 1), done.stderr
    assert lines[0].startswith("&&&& RUNNING TensorRT.trtexec")
    assert lines[-1].startswith(f"&&&& {'PASSED' if passes else 'FAILED'} TensorRT.trtexec")
    return done.stdout + done.stderr


def load(name):
    return json.loads(Path(name).read_text())


def save(name, graph):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {graph}'), name)


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("twice.onnx", "(float[n, 2] x) => (float[n, 2] y) { y = Add(x, x) }")
    Path("net.prototxt").write_text("""input: "data" input_shape { dim: 1 dim: 16 dim: 8 dim: 8 }
        layer { name: "c" type: "Convolution" bottom: "data" top: "c"
                convolution_param { num_output: 16 kernel_size: 3 } }""")


def test_prints_the_lines_that_scripts_read():
    text = trtexec("--onnx=twice.onnx", "--fp16", "--workspace=16", "--explicitBatch", "--useCudaGraph", *BRIEF)
    number = r"\d+\.\d+(e-\d+)?"
    for heading in ["Model Options", "Build Options", "Inference Options", "Device Information", "Performance summary"]:
        assert re.search(f"{STAMP}=== {heading} ===", text)
    for title in ["Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency"]:
        names = ["min", "max", "mean", "median", *(rf"percentile\({p}%\)" for p in (90, 95, 99))]
        assert re.search(f"{STAMP}{title}: " + ", ".join(f"{name} = {number} ms" for name in names), text)
    assert re.search(f"{STAMP}Throughput: {number} qps", text)
    assert re.search(rf"{STAMP}Engine built in \S+ sec\.", text) and re.search(f"{STAMP}Starting", text)
    assert len(re.findall(rf"Average on 10 runs - GPU latency: {number} ms - Host latency: {number} ms \(", text)) == 2
    fields = next(line for line in text.splitlines() if "GPU Compute Time: min" in line).split()
    assert fields[13] == "mean" and float(fields[15]) > 0


def test_a_saved_engine_runs_other_shapes_and_exports():
    shapes = ["--minShapes=x:1x2", "--optShapes='x':2x2", "--maxShapes=x:4x2", "--memPoolSize=workspace:1G"]
    assert "Throughput" not in trtexec("--onnx=twice.onnx", "--saveEngine=e.plan", "--skipInference", *shapes)
    np.arange(6, dtype=np.float32).tofile("x.bin")
    exports = [f"--export{kind}={kind}.json" for kind in ("Output", "Times", "Profile", "LayerInfo")]
    trtexec("--loadEngine=e.plan", "--shapes=x:3x2", "--loadInputs=x:x.bin", "--streams=2", *exports, *BRIEF)
    assert load("Output.json") == [{"name": "y", "dimensions": "3x2", "values": [0, 2, 4, 6, 8, 10]}]
    times = load("Times.json")
    assert len(times) == 40
    assert times[0]["latencyMs"] == pytest.approx(times[0]["h2dMs"] + times[0]["computeMs"] + times[0]["d2hMs"])
    count, *steps = load("Profile.json")
    assert count == {"count": 20} and sum(step["percentage"] for step in steps) == pytest.approx(100)
    assert [layer["Name"] for layer in load("LayerInfo.json")["Layers"]] == [step["name"] for step in steps]
    assert "allows 1x2 to 4x2" in trtexec("--loadEngine=e.plan", "--shapes=x:5x2", passes=False)


def test_saving_replaces_only_plans():
    Path("nvidia.engine").write_bytes(b"ftrt and more")
    for name, message in [("nvidia.engine", "is a TensorRT engine"), ("twice.onnx", "is not an Ingot plan")]:
        before = Path(name).read_bytes()
        assert message in trtexec("--onnx=twice.onnx", f"--saveEngine={name}", passes=False)
        assert Path(name).read_bytes() == before
    for _ in range(2):
        trtexec("--onnx=twice.onnx", "--saveEngine=e.plan", "--skipInference")


@pytest.mark.parametrize("kind", ["Output", "Times", "Profile", "LayerInfo"])
def test_an_export_replaces_only_exports(kind):
    Path("settings.json").write_text('[{"name": "mine"}]')
    for name in ("twice.onnx", "settings.json"):
        before = Path(name).read_bytes()
        message = trtexec("--onnx=twice.onnx", f"--export{kind}={name}", *BRIEF, passes=False)
        assert f"'{name}' exists and is not an export" in message
        assert Path(name).read_bytes() == before

    words = ["--onnx=twice.onnx", f"--export{kind}=export.json", *BRIEF]
    trtexec(*words)
    Path("export.json").chmod(0o600)
    trtexec(*words)
    assert Path("export.json").stat().st_mode & 0o777 == 0o600
    assert "both name" in trtexec("--onnx=twice.onnx", f"--export{kind}=e", "--saveEngine=./e", passes=False)


def test_a_timing_cache_spares_a_calibration_table():
    table = "Ingot calibration table 1, for model \nx: 1\n"
    Path("table").write_text(table)
    trtexec("--onnx=twice.onnx", "--timingCacheFile=table", "--skipInference")
    assert Path("table").read_text() == table


def test_bindings_take_other_types():
    np.array([1.5, -2], np.float16).tofile("x.bin")
    formats = ["--inputIOFormats=fp16:chw", "--outputIOFormats=int32:chw", "--noDataTransfers"]
    trtexec("--onnx=twice.onnx", "--loadInputs=x:x.bin", "--exportOutput=y.json", *formats, *BRIEF)
    values = load("y.json")[0]["values"]
    assert values == [3, -4] and all(type(value) is int for value in values)


@pytest.mark.parametrize(("command", "dtype"), [(COMMAND, np.int32), (COMMAND_10, np.int64)])
def test_each_version_has_its_own_integers(command, dtype):
    save("m.onnx", "(int64[2] x) => (int64[2] y) { y = Neg(x) }")
    np.array([5, 6], dtype).tofile("x.bin")
    trtexec("--onnx=m.onnx", "--loadInputs=x:x.bin", "--dumpRawBindingsToFile", *BRIEF, command=command)
    assert list(np.fromfile(f"y.output.2.{dtype.__name__}.raw", dtype)) == [-5, -6]


def test_profiles_wildcards_and_a_missing_cache():
    profiles = ["--profile=0", "--optShapes=*:1x2", "--profile=1", "--minShapes=x*:2x2", "--optShapes=x:3x2"]
    others = [
        "--layerPrecisions=*:bf16",
        "--int8",
        "--calib=new.cache",
        "--dumpOptimizationProfile",
        "--timeDeserialize",
    ]
    text = trtexec("--onnx=twice.onnx", *profiles, "--useProfile=1", *others, *BRIEF, command=COMMAND_10)
    assert "y with dimensions 3x2" in text and "(profile 1): min=2x2, opt=3x2, max=3x2" in text
    assert "no calibration cache 'new.cache'" in text and "Average deserialization time" in text


def test_the_shape_of_a_shape_input_is_its_values():
    save("m.onnx", "(float[24] x, int64[2] s) => (float[?, ?] y) { y = Reshape(x, s) }")
    assert "y with dimensions 6x4" in trtexec("--onnx=m.onnx", "--shapes=s:6x4", *BRIEF)
    trtexec("--onnx=m.onnx", "--minShapes=s:1x1", "--optShapes=s:6x4", "--maxShapes=s:24x24", "--saveEngine=e", *BRIEF)
    assert "y with dimensions 2x12" in trtexec("--loadEngine=e", "--shapes=s:2x12", *BRIEF)


def test_strong_types_formats_debug_tensors_and_a_refit():
    graph = "(float[1, 3, 1, 1] x) => (float16[1, 3, 1, 1] y) <float k = {%d}> { t = Mul(x, k)  y = Cast<to = 10>(t) }"
    save("old.onnx", graph % 2)
    save("new.onnx", graph % 5)
    np.float32([1, 2, 3, 0]).tofile("x.bin")
    build = ["--onnx=old.onnx", "--stronglyTyped", "--inputIOFormats=fp32:chw4", "--markDebug=t", "--refit"]
    run = [
        "--refitFromOnnx=new.onnx",
        "--dumpRefit",
        "--loadInputs=x:x.bin",
        "--saveDebugTensors=t:t.bin",
        "--exportOutput=y",
    ]
    assert "Named weights: k" in trtexec(*build, *run, *BRIEF, command=COMMAND_10)
    assert load("y")[0]["values"] == list(np.fromfile("t.bin", np.float32)) == [5, 10, 15]


def test_exports_are_json_whatever_the_names():
    Path("odd.prototxt").write_text(r"""input: "x" input_shape { dim: [1, 2, 1, 1] }
        layer { name: "a\"\377" type: "ReLU" bottom: "x" top: "y" }""")
    trtexec("--deploy=odd.prototxt", "--output=y", "--exportLayerInfo=l.json", "--exportProfile=p.json", *BRIEF)
    assert load("l.json")["Layers"][0]["Name"] == load("p.json")[1]["name"] == 'a"\ufffd'


def test_times_a_prototxt_in_int8_with_a_timing_cache():
    words = ["--deploy=net.prototxt", "--output=c", "--batch=4", "--int8", "--timingCacheFile=times", *BRIEF]
    text = trtexec(*words, "--useDLACore=0")
    assert "4x16x6x6" in text and "has 80 queries" in text and "mean nothing" in text and "DLA" in text
    records = Path("times").read_text()
    trtexec(*words)
    assert records.startswith("Ingot") and Path("times").read_text() == records


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--onnx=twice.onnx", "--fp17"], "Unknown option: --fp17"),
        (["--onnx=missing.onnx"], "missing.onnx"),
        (["--loadEngine=."], "it is a folder"),
        (["--uff=net.uff"], "tf2onnx"),
        (["--deploy=net.prototxt", "--output=d"], "output blob 'd'"),
        (["--onnx=twice.onnx", "--shapes=z:1x2"], "'z', which is not an input"),
        (["--onnx=twice.onnx", "--inputIOFormats=fp16:chw16"], "needs at least 3 dimensions"),
        (["--onnx=twice.onnx", "--buildDLAStandalone"], "is refused: Ingot does not use a DLA"),
        (["--onnx=twice.onnx", "--profile=1", "--optShapes=x:1x2"], "no --profile=0"),
        (["--onnx=twice.onnx", "--dumpRefit"], "build it with --refit"),
        (["--onnx=twice.onnx", "--saveEngine=nowhere/e.plan"], "cannot write"),
        (["--onnx=twice.onnx", "--exportTimes=nowhere/times.json", *BRIEF], "cannot write"),
    ],
)
def test_says_why_it_failed(words, message):
    assert message in trtexec(*words, passes=False)
