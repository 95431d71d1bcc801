"""Puts into a wheel the libraries that it needs, but none under the GPL, and their notices. For Debian and Ubuntu."""

import argparse
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from check import PAGE, foreign_libraries, works_under

LEFT_OUT = {
    "ingot_engine": ["libav*", "libswscale*"],  # FFmpeg stays the distribution's
    "ingot_tensorrt": ["libingot.so"],  # it is in the other wheel
}


def run(*words: str | Path, **variables: str) -> str:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    return subprocess.run(words, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def make_libtiff_without_jbig(folder: Path) -> None:
    original = Path(run("pkg-config", "--variable=libdir", "libtiff-4"), "libtiff.so").resolve()
    copy = Path(shutil.copy(original, folder))
    (folder / run("patchelf", "--print-soname", copy)).symlink_to(copy)
    refusal = "libingot_refusal.so"
    source = Path(__file__).with_name("refusal.c")
    run("cc", "-shared", "-fPIC", f"-Wl,-soname,{refusal}", source, "-o", folder / refusal)
    run("patchelf", "--replace-needed", "libjbig.so.0", refusal, copy)


def package_with(library: str) -> str:
    return run("dpkg-query", "--search", f"*/{library}").partition(":")[0]


def add_notices(wheel: Path, folder: Path) -> None:
    packages = [package_with(library) for library in foreign_libraries(wheel)]
    packages += [work.key for work in works_under("Compiled in") if work.key]
    folder.mkdir(exist_ok=True)
    shutil.copy(PAGE, folder)
    for package in packages:
        notice = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / f"{package}.txt").write_text(notice)
        # Debian's notices refer to these, and do not repeat them.
        for licence in re.findall(r"/usr/share/common-licenses/(?:Apache-2\.0|LGPL-2\.1)", notice):
            shutil.copy(licence, folder)
    nanobind = importlib.metadata.distribution("nanobind").read_text("licenses/LICENSE")
    assert nanobind, "nanobind has moved its licence"
    (folder / "nanobind.txt").write_text(nanobind)


def bundle(wheel: Path, destination: Path, scratch: Path) -> None:
    make_libtiff_without_jbig(scratch)
    exclusions = [f"--exclude={pattern}" for pattern in LEFT_OUT[wheel.name.partition("-")[0]]]
    run("auditwheel", "repair", *exclusions, "--wheel-dir", scratch, wheel, LD_LIBRARY_PATH=str(scratch))
    (repaired,) = scratch.glob("*.whl")
    run("wheel", "unpack", repaired, "--dest", scratch)
    (metadata,) = scratch.glob("*/*.dist-info")
    add_notices(repaired, metadata / "licenses")
    destination.mkdir(parents=True, exist_ok=True)
    print(run("wheel", "pack", metadata.parent, "--dest-dir", destination))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+", type=Path)
    parser.add_argument("--into", required=True, type=Path)
    arguments = parser.parse_args()
    for wheel in arguments.wheels:
        with tempfile.TemporaryDirectory() as scratch:
            bundle(wheel, arguments.into, Path(scratch))


if __name__ == "__main__":
    main()
