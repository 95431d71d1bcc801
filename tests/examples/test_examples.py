"""The examples, as the build made them and against an installed Ingot."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("INGOT_COMMAND", ROOT / "build/bin/ingot")).parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def finds_blue(ingot, colours):
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    Image.new("RGB", (20, 10), "blue").save("photo.jpg")
    return lambda *program: run(*program, colours, "labels.txt", "photo.jpg").split()[1] == "blue"


def test_classify(finds_blue):
    assert finds_blue(BIN / "example_classify")


@pytest.mark.skipif(not importlib.util.find_spec("ingot"), reason="the Python package is not built")
def test_classify_in_python(finds_blue):
    assert finds_blue(sys.executable, ROOT / "examples/classify.py")


def test_zero_copy(ingot, model):
    scaled = model("(float[1, 3] x) => (float[1, 3] y) <float[3] k = {1, 3, 2}> { kx = Mul(x, k) y = Add(kx, k) }")
    assert run(BIN / "example_zero_copy", scaled).splitlines() == [
        f"frame {frame}: the largest output is {3 * frame + 3}, at 1" for frame in range(4)
    ]


@pytest.mark.parametrize("size, box", [((256, 128), (128, 64, 192, 128)), ((128, 256), (0, 64, 64, 128))])
def test_detect_draws_a_box_where_the_object_is(ingot, size, box):
    Path("labels.txt").write_text("background\nsquare\n")
    words = "--random-weights --preprocess inception --mean 0 --deviation 1 --labels labels.txt -o plan"
    ingot("build", Path(__file__).parent / "bright_squares.prototxt", *words.split())
    picture = Image.new("RGB", size)
    picture.paste("white", box)
    picture.save("picture.png")
    assert run(BIN / "example_detect", "plan", "picture.png", "boxes.png") == "square 1 at {} {} {} {}\n".format(*box)

    picture.paste((0, 230, 60), box)
    picture.paste("white", tuple(np.add(box, (2, 2, -2, -2))))
    np.testing.assert_array_equal(Image.open("boxes.png"), picture)


def test_an_installed_tree_serves_cmake_and_pkg_config_wherever_it_is_moved(finds_blue):
    run("cmake", "--install", BIN.parent, "--strip", "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    (library,) = prefix.glob("lib*/libingot.so")
    assert library.stat().st_size < 15e6
    assert run(prefix / "bin/ingot", "--version").startswith("ingot ")

    run("cmake", "-G", "Ninja", "-S", ROOT / "examples", "-B", "examples", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "examples", "--target", "example_classify")
    assert finds_blue("examples/example_classify")

    def flags(package):
        return run("pkg-config", "--cflags", "--libs", "--with-path", library.parent / "pkgconfig", package).split()

    run("c++", ROOT / "examples/classify.cpp", *flags("ingot-vision"), "-o", "classify")
    assert finds_blue("./classify")

    tensorrt = library.parent / "ingot/tensorrt"
    assert all(tensorrt in path.parents for name in ("Nv*", "libnv*", "trtexec") for path in prefix.rglob(name))
    assert "--onnx" in run(tensorrt / "bin/trtexec", "--help")
    Path("version.cpp").write_text("#include <NvInfer.h>\nint main() { return getInferLibVersion() == 0; }")
    run("c++", "version.cpp", "-lnvinfer", *flags("ingot-tensorrt"), "-o", "version")
    run("./version")
