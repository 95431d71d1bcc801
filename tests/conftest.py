import io
import json
import os
import subprocess
from pathlib import Path

import onnx.parser
import pytest
from PIL import Image

COMMAND = Path(os.environ.get("INGOT_COMMAND", Path(__file__).parents[1] / "build/bin/ingot")).resolve()


class Ingot:
    """Runs the command in the working folder, and checks its exit status."""

    def __call__(self, *words, status=0, **options):
        done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, timeout=120, **options)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *words, status=0):
        return [json.loads(line) for line in self(*words, "--json", status=status).stdout.splitlines()]

    def error(self, *words, status=1, **options):
        done = self(*words, status=status, **options)
        assert done.stdout == "" and done.stderr.count("ingot: error: ") == 1, done.stderr
        return done.stderr


@pytest.fixture
def ingot(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return Ingot()


@pytest.fixture
def model(tmp_path):
    """Saves a graph, given in ONNX's text syntax, and returns its path."""

    def save(graph):
        path = tmp_path / "model.onnx"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {graph}'), path)
        return path

    return save


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def colours(model):
    """A classifier whose classes are red, green and blue."""
    return model("(float[N, 3, 4, 4] x) => (float[N, 3] y) { means = GlobalAveragePool(x) y = Flatten(means) }")


@pytest.fixture
def png():
    def encode(colour):
        file = io.BytesIO()
        Image.new("RGB", (9, 6), colour).save(file, "PNG")
        return file.getvalue()

    return encode
