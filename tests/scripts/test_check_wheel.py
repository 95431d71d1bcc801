import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import COMMAND

PROJECT = Path(__file__).parents[2]
PAGE = PROJECT / "docs/bundled.md"


@pytest.fixture
def faults_of(tmp_path):
    def check(libraries, platform="manylinux_2_35_x86_64", page=PAGE):
        wheel = tmp_path / f"ingot_engine-0.1.0-cp311-cp311-{platform}.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            for library in libraries:
                archive.writestr(f"ingot_engine.libs/{library}", "")
        command = [sys.executable, PROJECT / "scripts/wheel/check.py", wheel, "--page", page]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == bool(done.stderr)
        return done.stderr

    return check


def test_the_page_lists_all_that_this_build_links(faults_of):
    linked = re.findall(r"(lib\S+) =>", subprocess.check_output(["ldd", COMMAND], text=True))
    assert any(name.startswith("libtiff") for name in linked)
    left_out = ("libc.", "libm.", "libstdc++", "libgcc_s", "libz.", "libjbig", "libpthread", "libdl", "librt")
    assert faults_of([name for name in linked if not name.startswith(left_out)]) == ""


def test_a_library_that_is_not_listed_is_a_fault(faults_of):
    assert faults_of(["libyaml-cpp-0123abcd.so.0.7.0"]) == ""
    assert "holds libjbig.so.0" in faults_of(["libfmt-0123abcd.so.9.1.0", "libjbig-0123abcd.so.0"])


def test_listing_one_under_the_gpl_does_not_help(faults_of, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE.read_text().replace("| fmt |", "| JBIG-KIT | `libjbig` | GPL-2.0-or-later |\n| fmt |"))
    assert "JBIG-KIT is under GPL-2.0-or-later" in faults_of(["libjbig-0123abcd.so.0"], page=page)


@pytest.mark.parametrize("platform", ["manylinux_2_36_x86_64", "linux_x86_64"])
def test_a_newer_c_library_is_a_fault(faults_of, platform):
    assert "does not run on glibc 2.35" in faults_of([], platform)
