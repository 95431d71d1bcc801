"""Installs Ingot as users do, into new environments outside the checkout. `make test-packages` runs this."""

import json
import subprocess
import venv
from pathlib import Path

import pytest
from PIL import Image, TiffImagePlugin
from vision_models import cell_detector, picture

PROJECT = Path(__file__).parents[2]


class Environment:
    def __init__(self, folder, requirements):
        self.folder = folder
        venv.create(folder, with_pip=True)
        self.run("pip", "install", *requirements)

    def run(self, program, *words, status=0):
        done = subprocess.run([self.folder / "bin" / program, *words], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *words):
        return json.loads(self.run("ingot", *words, "--json").stdout)


@pytest.fixture(scope="module")
def from_wheels(tmp_path_factory):
    (engine,) = PROJECT.glob("build/dist/ingot_engine*.whl")
    (tensorrt,) = PROJECT.glob("build/dist/ingot_tensorrt*.whl")
    return Environment(tmp_path_factory.mktemp("wheels"), [f"{engine}[cuda]", tensorrt])


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("git"), [f"git+{PROJECT.as_uri()}"])


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.mark.parametrize("source", ["from_wheels", "from_git"])
def test_it_classifies_and_detects(source, request, colours):
    installed = request.getfixturevalue(source)
    for name, options in {"a.png": {}, "a.jpg": {}, "a.webp": {}, "a.tif": {"compression": "tiff_lzw"}}.items():
        Image.new("RGB", (9, 6), "blue").save(name, **options)
        assert installed.json("classify", colours, name, "--preprocess", "imagenet")["top"][0]["index"] == 2

    picture((256, 128), blue=(128, 64, 192, 128)).save("photo.png")
    (box,) = installed.json("detect", cell_detector(), "photo.png")["boxes"]
    assert (box["label"], box["box"]) == ("blue", [128, 64, 192, 128])
    program = "import ingot; print(ingot.Engine.open('model.onnx').outputs[0].name)"
    assert installed.run("python", "-c", program).stdout == "y\n"


def test_the_wheel_uses_no_library_that_it_leaves_out(from_wheels):
    (command,) = from_wheels.folder.glob("lib/*/site-packages/ingot/bin/ingot")
    linked = [
        line.split() for line in subprocess.check_output(["ldd", command], text=True).splitlines() if "=>" in line
    ]
    outside = {name for name, _, path, *_ in linked if not path.startswith(str(from_wheels.folder))}
    assert outside <= {"libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"}
    (notices,) = from_wheels.folder.glob("lib/*/site-packages/ingot_engine-*.dist-info/licenses")
    assert {"LICENSE", "bundled.md", "libcsv3.txt", "LGPL-2.1", "nanobind.txt"} <= {f.name for f in notices.iterdir()}


def test_the_wheel_refuses_jbig_with_the_cause(from_wheels, colours):
    Image.new("1", (8, 8)).save("fax.tif")
    tag = TiffImagePlugin.COMPRESSION.to_bytes(2, "little") + bytes([3, 0, 1, 0, 0, 0])
    jbig = (34661).to_bytes(2, "little")
    Path("fax.tif").write_bytes(Path("fax.tif").read_bytes().replace(tag + b"\1\0", tag + jbig))
    done = from_wheels.run("ingot", "classify", colours, "fax.tif", "--preprocess", "imagenet", status=1)
    assert "does not read JBIG" in done.stderr


def test_the_extra_brings_nvrtc(from_wheels, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "libs")
    opened = [line for line in from_wheels.run("ingot", "doctor").stderr.splitlines() if "calling init" in line]
    assert any("libnvrtc.so" in line and str(from_wheels.folder) in line for line in opened)


def test_the_module_tensorrt_loads(from_wheels):
    from_wheels.run("python", "-c", "import tensorrt as trt; assert trt.Builder(trt.Logger()).create_network()")
