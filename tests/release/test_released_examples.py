"""The release's examples, against today's headers, libraries, package and command."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND
from PIL import Image

EXAMPLES = Path(__file__).parent / "examples"
BIN = COMMAND.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def best_class(ingot, colours):
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    Image.new("RGB", (20, 10), "blue").save("photo.jpg")
    return lambda *program: run(*program, colours, "labels.txt", "photo.jpg").split()[1]


def test_classify(best_class):
    assert best_class(BIN / "released_classify") == "blue"


@pytest.mark.skipif(not importlib.util.find_spec("ingot"), reason="the Python package is not built")
def test_classify_in_python(best_class):
    assert best_class(sys.executable, EXAMPLES / "classify.py") == "blue"


def test_zero_copy(ingot, model):
    scaled = model("(float[1, 3] x) => (float[1, 3] y) <float[3] k = {1, 3, 2}> { kx = Mul(x, k) y = Add(kx, k) }")
    assert run(BIN / "released_zero_copy", scaled).splitlines() == [
        f"frame {frame}: the largest output is {3 * frame + 3}, at 1" for frame in range(4)
    ]


def test_detect(ingot):
    Path("labels.txt").write_text("background\nsquare\n")
    words = "--random-weights --preprocess inception --mean 0 --deviation 1 --labels labels.txt -o plan"
    ingot("build", EXAMPLES.parents[1] / "examples/bright_squares.prototxt", *words.split())
    picture = Image.new("RGB", (256, 128))
    picture.paste("white", (128, 64, 192, 128))
    picture.save("picture.png")
    assert run(BIN / "released_detect", "plan", "picture.png", "boxes.png") == "square 1 at 128 64 192 128\n"


def test_demo_without_a_network(ingot):
    # These stand in for what fetches ResNet-50 and its photo, so that the demo takes its digits.
    Path("resnet50_onnx.py").write_text("REPOSITORY = 'nothing'\ndef write_resnet50(path): raise OSError('offline')\n")
    Path("skimage.py").write_text("data = None\n")
    output = run(sys.executable, EXAMPLES / "demo.py", COMMAND, "demo", env=os.environ | {"PYTHONPATH": os.getcwd()})
    _, _, classified, measured = output.split("\n$ ")
    labels = (EXAMPLES / "digits.txt").read_text().split()
    assert next(word for word in classified.split() if word in labels) == "seven"
    assert "throughput" in measured


def test_their_cmake_project_finds_an_installed_tree(best_class):
    run("cmake", "--install", BIN.parent, "--prefix", "installed")
    run("cmake", "-G", "Ninja", "-S", EXAMPLES, "-B", "project", f"-DCMAKE_PREFIX_PATH={Path('installed').resolve()}")
    run("cmake", "--build", "project", "--target", "example_classify")
    assert best_class("project/example_classify") == "blue"
