import json

import pytest


@pytest.fixture
def examine(ingot):
    return lambda: {part["part"]: part for part in json.loads(ingot("doctor", "--json").stdout)["parts"]}


def test_it_finds_the_cpu_the_codecs_and_the_cached_engines(ingot, examine, colours, tmp_path):
    assert examine()["Cache"]["detail"] == f"0 engines in {tmp_path}/cache"
    ingot("inspect", colours, "--device", "cpu")
    parts = examine()
    assert parts["Cache"]["detail"] == f"1 engine in {tmp_path}/cache"
    assert parts["CPU"]["usable"] and parts["CPU"]["detail"]
    assert parts["Video"]["usable"] and "h264" in parts["Video"]["detail"]


def test_a_missing_compiler_comes_with_its_remedy(ingot, examine, monkeypatch):
    monkeypatch.setenv("INGOT_NVRTC", "/nonexistent/libnvrtc.so")
    assert not examine()["NVRTC"]["usable"]
    (line,) = [line for line in ingot("doctor").stdout.splitlines() if line.startswith("NVRTC")]
    assert "unusable" in line and "/nonexistent/libnvrtc.so" in line and "install the CUDA toolkit" in line


def test_a_cache_that_cannot_be_written_comes_with_its_remedy(examine, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "file" / "cache"))
    cache = examine()["Cache"]
    assert not cache["usable"] and "INGOT_CACHE_DIR" in cache["remedy"]
