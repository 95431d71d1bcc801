"""The examples, as the build made them and against an installed Ingot."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from vision_models import cell_detector, picture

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


def test_detect_draws_a_box_where_the_object_is(ingot):
    Path("labels.txt").write_text("background\nsquare\n")
    words = "--random-weights --preprocess yolo --labels labels.txt -o plan"
    ingot("build", Path(__file__).parent / "bright_squares.prototxt", *words.split())
    picture((256, 128), white=(128, 64, 192, 128)).save("picture.png")
    assert run(BIN / "example_detect", "plan", "picture.png", "boxes.png") == "square 1 at 128 64 192 128\n"
    drawn = Image.open("boxes.png")
    assert drawn.getpixel((160, 100)) == (255, 255, 255) != drawn.getpixel((128, 100))


@pytest.mark.usefixtures("ingot")
def test_ros_node_takes_rows_with_padding():
    rows = np.asarray(picture((128, 64), red=(32, 0, 64, 32)))[..., ::-1].reshape(64, -1)
    np.pad(rows, ((0, 0), (0, 16)), constant_values=255).tofile("message")
    with open("message") as message:
        printed = run(BIN / "example_ros_node", cell_detector(), "128", "64", "400", "bgr8", stdin=message)
    assert printed == "red at 48 16, 32x32\n"


def test_an_installed_tree_serves_cmake_and_pkg_config_wherever_it_is_moved(finds_blue, monkeypatch):
    run("cmake", "--install", BIN.parent, "--strip", "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    (library,) = prefix.glob("lib*/libingot.so")
    assert library.stat().st_size < 15e6
    assert run(prefix / "bin/ingot", "--version").startswith("ingot ")
    assert (library.parent / "libingot_video.so").exists()

    run("cmake", "-G", "Ninja", "-S", ROOT / "examples", "-B", "examples", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "examples", "--target", "example_classify")
    assert finds_blue("examples/example_classify")

    monkeypatch.setenv("PKG_CONFIG_PATH", str(library.parent / "pkgconfig"))

    def flags(package):
        return run("pkg-config", "--cflags", "--libs", package).split()

    run("c++", ROOT / "examples/classify.cpp", *flags("ingot-vision"), "-o", "classify")
    assert finds_blue("./classify")

    apart = library.parent / "ingot"
    assert all(apart in path.parents for name in ("Nv*", "libnv*", "trtexec") for path in prefix.rglob(name))
    for name, major in [("tensorrt", 8), ("tensorrt10", 10)]:
        assert "--onnx" in run(apart / name / "bin/trtexec", "--help")
        check = f"!getPluginRegistry() || NV_TENSORRT_MAJOR != {major}"
        Path("version.cpp").write_text(f"#include <NvInfer.h>\nint main() {{ return {check}; }}")
        run("c++", "version.cpp", "-lnvinfer", *flags(f"ingot-{name}"), "-o", "version")
        run("./version")
