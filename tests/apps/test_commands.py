import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest

RELU = "(float[N, 3, 4] x) => (float[N, 3, 4] y) { negated = Neg(x) y = Relu(negated) }"
X = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)


def test_a_plan_gives_the_outputs_in_the_order_asked_for(ingot, model):
    (built,) = ingot.json("build", model(RELU), "--output", "y", "--output", "negated", "-o", "plan")
    assert built["inputs"][0]["shape"] == [-1, 3, 4]
    np.save("x.npy", X)
    ingot("run", "plan", "--input", "x=x.npy", "--save", "new/folder")
    assert sorted(os.listdir("new/folder")) == ["output_0.npy", "output_1.npy"]
    np.testing.assert_array_equal(np.load("new/folder/output_0.npy"), np.maximum(-X, 0), strict=True)
    np.testing.assert_array_equal(np.load("new/folder/output_1.npy"), -X, strict=True)


@pytest.mark.parametrize("array", [np.asfortranarray(X), X.astype(">f4"), X.astype(">f8", "F"), X.astype("i2")])
def test_npy_files_are_converted(ingot, model, array):
    np.save("x.npy", array)
    ingot("run", model(RELU), "--input", "x.npy", "--save", ".")
    np.testing.assert_array_equal(np.load("output_0.npy"), np.maximum(-X, 0), strict=True)


def test_bad_inputs_are_named_and_leave_no_file(ingot, model):
    np.save("x.npy", X)
    np.save("halves.npy", X / 2)
    np.save("wide.npy", np.zeros((1, 3, 5)))
    np.save("complex.npy", X * 1j)
    Path("short.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    for words, message in [
        ([], "input 'x' (float32 ?x3x4) is missing"),
        (["--input", "z=x.npy"], "'x'"),
        (["--input", "x=wide.npy"], "1x3x5"),
        (["--input", "x=short.npy"], "'short.npy': the file ends early"),
        (["--input", "x=complex.npy"], "'<c8'"),
        (["--input", "x=absent.npy"], "'absent.npy': No such file"),
    ]:
        assert message in ingot.error("run", model(RELU), *words, "--save", "out")
    integers = model("(int32[N, 3, 4] x) => (int32[N, 3, 4] y) { y = Neg(x) }")
    assert "cannot hold" in ingot.error("run", integers, "--input", "halves.npy", "--save", "out")
    assert not os.path.exists("out")


def test_a_full_disk_leaves_no_file(ingot, model):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    np.save("x.npy", X)
    relu = model(RELU)
    assert "cannot write" in ingot.error("run", relu, "--input", "x.npy", "--save", ".", preexec_fn=limit)
    assert "cannot write" in ingot.error("build", relu, "-o", "plan", preexec_fn=limit)
    assert os.listdir() == ["x.npy"]


def test_build_replaces_only_plans(ingot, model):
    relu = model(RELU)
    before = relu.read_bytes()
    assert "is not an Ingot plan" in ingot.error("build", relu, "-o", relu)
    assert relu.read_bytes() == before
    assert [ingot.json("build", relu, "-o", "plan")[0]["from_cache"] for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    "words",
    [
        "",
        "compile m",
        "build m",
        "bench m --batch 0",
        "bench m --shape x=1x",
        "bench m --shape 1x3",
        "bench m --device gpu0",
        "bench m --precision int3",
        "bench m --workspace lots",
        "bench m --weights w --random-weights",
        "build m -o plan --mean 0",
        "cache",
    ],
)
def test_wrong_usage_has_its_own_status(ingot, words):
    assert "--help" in ingot.error(*words.split(), status=2)


@pytest.mark.parametrize("memory", ["resident", "copy", "mapped"])
def test_bench_reports_what_it_ran(ingot, model, memory):
    words = ["bench", model(RELU), "--batch", 3, "--memory", memory, "--seconds", 0, "--stats", "stats"]
    printed = ingot.json(*words) + ingot.json(*words)
    assert [json.loads(line) for line in Path("stats").read_text().splitlines()] == printed
    figures = printed[0]
    assert (figures["inputs"], figures["memory"]) == ([{"name": "x", "shape": [3, 3, 4]}], memory)
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["p99_ms"]
    assert figures["throughput"] == pytest.approx(3000 / figures["sustained_ms"], rel=1e-5)


@pytest.mark.parametrize(("shape", "samples"), [("[0, 3]", 0), ("", 1)])
def test_bench_counts_the_samples_that_there_are(ingot, model, shape, samples):
    (figures,) = ingot.json("bench", model(f"(float{shape} x) => (float{shape} y) {{ y = Neg(x) }}"), "--seconds", 0)
    assert figures["batch"] == samples
    assert figures["throughput"] == pytest.approx(1000 * samples / figures["sustained_ms"], rel=1e-5)


def test_a_gpu_plan_needs_nvrtc_only_if_its_kernels_are_ignored(ingot, model, monkeypatch):
    if ingot.json("build", model(RELU), "-o", "plan", "--no-cache")[0]["device"] == "cpu":
        pytest.skip("there is no GPU")
    np.save("x.npy", X)
    words = ["run", "plan", "--input", "x.npy", "--device", "cuda", "--no-cache", "--save"]
    ingot(*words, "afresh", "--no-stored-kernels")
    monkeypatch.setenv("INGOT_NVRTC", "/no/such/libnvrtc.so")
    ingot(*words, "stored")
    assert "NVRTC" in ingot.error(*words, "neither", "--no-stored-kernels")
    for folder in "afresh", "stored":
        np.testing.assert_array_equal(np.load(f"{folder}/output_0.npy"), np.maximum(-X, 0))


def test_bench_never_times_another_shape(ingot, model):
    assert "1x3" in ingot.error("bench", model("(float[1, 3] x) => (float[1, 3] y) { y = Relu(x) }"), "--batch", 2)
    free = model("(float[N, L] x) => (float[N, L] y) { y = Relu(x) }")
    assert "--shape x=" in ingot.error("bench", free)
    assert "--batch is 2" in ingot.error("bench", free, "--shape", "x=1x5", "--batch", 2)
    assert ingot.json("bench", free, "--shape", "x=2x5", "--seconds", 0)[0]["inputs"][0]["shape"] == [2, 5]


def test_names_from_a_model_stay_text(ingot):
    Path("net.prototxt").write_text(r"""
        input: "a=b" input_shape { dim: [1, 3, 8, 8] }
        layer { name: "\033[2J\"" type: "Convolution" bottom: "a=b" top: "\033[2J\377"
                convolution_param { num_output: 4 kernel_size: 3 } }""")
    words = ["inspect", "net.prototxt", "--random-weights", "--shape", "a=b=1x3x4x4"]
    table = ingot(*words).stdout
    assert "\033" not in table and r"\x1b[2J\xff" in table
    (report,) = ingot.json(*words)
    assert report["outputs"][0]["name"] == "\033[2J\ufffd"
    assert sum(step["multiply_adds"] for step in report["steps"]) == 4 * 2 * 2 * 27
    assert "\033" not in ingot.error("inspect", "net.prototxt")


def test_the_cache_is_listed_and_cleared(ingot, model):
    ingot("build", model(RELU), "-o", "plan", "--no-cache")
    assert ingot.json("cache", "list")[0]["engines"] == []
    ingot("build", model(RELU), "-o", "plan")
    (entry,) = ingot.json("cache", "list")[0]["engines"]
    assert "model.onnx" in entry["description"]
    assert ingot.json("cache", "clear")[0]["bytes_freed"] >= entry["bytes"]
    assert ingot.json("cache", "list")[0]["engines"] == []
