from pathlib import Path

import numpy as np
import pytest

POINTWISE = """(float[N,3,4,4] x) => (float[N,2,4,4] y) <float[2,3,1,1] w = {1, -2, 3, 0.5, 0.25, -1}> {
    [mix] y = Conv(x, w)
}"""
INT8 = ("--device", "cpu", "--precision", "int8")


@pytest.fixture
def data(ingot):
    Path("data").mkdir()
    for seed in range(3):
        np.save(f"data/{seed}.npy", np.random.default_rng(seed).normal(size=(3, 4, 4)))
    Path("data/.trash").mkdir()
    np.save("data/.trash/0.npy", np.ones((3, 4, 4)))
    return "data"


def test_calibrates_and_comes_from_the_cache_until_the_data_changes(ingot, model, data):
    command = ("build", model(POINTWISE), *INT8, "--calibrate", data, "-o", "a.plan")
    [built] = ingot.json(*command)
    assert built["precision"] == "int8" and built["quantization"]["samples"] == 3
    assert 0 < built["quantization"]["error"] < 0.02
    assert ingot.json(*command)[0]["from_cache"]
    np.save("data/0.npy", np.ones((1, 3, 4, 4)))
    assert not ingot.json(*command)[0]["from_cache"]


@pytest.mark.parametrize("form", ["ingot", "tensorrt"])
def test_saves_and_loads_tables(ingot, model, data, form):
    build = ("build", model(POINTWISE), *INT8, "-o", "a.plan")
    ingot(*build, "--calibrate", data, "--save-table", "ranges", "--table-format", form)
    assert Path("ranges").read_text().startswith("TRT-") == (form == "tensorrt")
    assert "accuracy was not measured" in ingot(*build, "--table", "ranges").stderr
    steps = ingot.json("inspect", "a.plan", "--device", "cpu")[0]["steps"]
    assert any(step["kind"].startswith("int8 ") for step in steps)


def test_a_table_that_an_editor_saved(ingot, model, data):
    build = ("build", model(POINTWISE), *INT8, "-o", "a.plan")
    ingot(*build, "--calibrate", data, "--save-table", "ranges")
    text = Path("ranges").read_text()
    for line_end in ("\r\n", "\r"):
        Path("edited").write_text(text, newline=line_end)
        ingot(*build, "--table", "edited", "--save-table", "again")
        assert Path("again").read_text() == text
    Path("edited").write_text(text, encoding="utf-16")
    assert "it is UTF-16" in ingot.error(*build, "--table", "edited")


def test_a_table_replaces_only_tables(ingot, model, data):
    source = model(POINTWISE)
    content = source.read_bytes()
    build = ("build", source, *INT8, "--calibrate", data, "-o", "a.plan", "--save-table")
    assert "not a calibration table" in ingot.error(*build, source)
    assert source.read_bytes() == content
    ingot(*build, "ranges")
    ingot(*build, "ranges", "--table-format", "tensorrt")
    assert Path("ranges").read_text().startswith("TRT-")


def test_a_value_that_overflows_its_input_is_refused(ingot, model):
    halves = model("(float16[2] x) => (float16[2] y) { y = Neg(x) }")
    np.save("x.npy", [-np.inf, 0.1])
    ingot("run", halves, "--input", "x.npy")
    np.save("x.npy", [1e5, 0.1])
    assert "float16, which cannot hold" in ingot.error("run", halves, "--input", "x.npy")


def test_calibrates_on_images_only_with_named_preprocessing(ingot, model):
    Path("photos").mkdir()
    Path("photos/a.ppm").write_bytes(b"P6 4 4 255\n" + bytes(range(48)))
    build = ("build", model(POINTWISE), *INT8, "--calibrate", "photos", "-o", "a.plan")
    assert "--preprocess" in ingot.error(*build, status=2)
    ingot(*build, "--preprocess", "caffe", "--method", "min-max", "--save-table", "ranges")
    assert "x: 123\n" in Path("ranges").read_text()


def test_refuses_int8_without_ranges_and_ranges_without_int8(ingot, model, data):
    build = ("build", model(POINTWISE), "-o", "a.plan")
    assert "int8 needs ranges" in ingot.error(*build, *INT8)
    assert "--precision int8" in ingot.error(*build, "--calibrate", data, status=2)
    assert "no layer 'max'" in ingot.error(*build, *INT8, "--calibrate", data, "--layer-precision", "max=float")
    assert not Path("a.plan").exists()


def test_compare_lists_errors_and_names_what_is_not_finite(ingot, model, data):
    [result] = ingot.json("compare", model(POINTWISE), *INT8, "--calibrate", data)
    assert [layer["layer"] for layer in result["layers"]] == ["mix"] and 0 < result["layers"][0]["error"] < 0.02
    roots = model("(float[64] x) => (float[64] y) { [root] r = Sqrt(x) y = Neg(r) }")
    assert "not finite is Sqrt 'root'" in ingot("compare", roots, status=1).stderr
