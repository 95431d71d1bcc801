import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check_includes.py"
TABLE = """# Architecture

## Folders

| Folder | Its one job | May also use |
| --- | --- | --- |
| `include/ingot/` | | |
| `src/core/` | | |
| `src/graph/` | | |
| `src/steps/` | | |
| `src/lower/` | mentions `tune` | `steps` |
| `src/tune/` | | `lower` |
| `src/engine/` | | all above |
| `src/vision/` | | `core/text.h` |
| `apps/` | | |

## Next

| `src/new/` | is in another table | |
"""
HEADERS = """include/ingot/api.h src/core/text.h src/core/error.h src/graph/graph.h src/steps/step.h src/lower/lower.h
src/tune/tuner.h src/engine/state.h src/vision/support.h apps/ingot/npy.h"""


@pytest.fixture
def check(tmp_path):
    def run(source, line, table=TABLE):
        for name, text in (dict.fromkeys(HEADERS.split(), "") | {"docs/architecture.md": table, source: line}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        done = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (1 if done.stdout else 0, "")
        return done.stdout.strip()

    return run


@pytest.mark.parametrize(
    "folder, include",
    [
        ("src/lower", '"steps/step.h"'),
        ("src/lower/rules", '"lower/lower.h"'),
        ("src/lower", '"graph/graph.h"'),
        ("src/engine", '"tune/tuner.h"'),
        ("src/vision", '"core/text.h"'),
        ("apps/ingot", '"ingot/api.h"'),
        ("apps/ingot", '"npy.h"'),
        ("apps/ingot", "<error.h>"),
    ],
)
def test_what_the_table_allows_passes(check, folder, include):
    assert check(f"{folder}/a.cpp", f"#include {include}") == ""


@pytest.mark.parametrize(
    "folder, include, header",
    [
        ("src/lower", '"tune/tuner.h"', "src/tune/tuner.h"),
        ("src/lower", "<tune/tuner.h>", "src/tune/tuner.h"),
        ("src/lower", '"../tune/tuner.h"', "src/tune/tuner.h"),
        ("src/tune", '"steps/step.h"', "src/steps/step.h"),
        ("src/core", '"graph/graph.h"', "src/graph/graph.h"),
        ("src/engine", '"vision/support.h"', "src/vision/support.h"),
        ("src/engine", '"npy.h"', "apps/ingot/npy.h"),
        ("src/vision", '"core/error.h"', "src/core/error.h"),
        ("apps", '"core/text.h"', "src/core/text.h"),
        ("include/ingot", '"core/text.h"', "src/core/text.h"),
    ],
)
def test_a_wrong_include_is_named(check, folder, include, header):
    assert check(f"{folder}/a.cpp", f"\n#include {include}") == f"{folder}/a.cpp:2: {folder}/ may not use {header}"


@pytest.mark.parametrize("include", ['"/opt/probe.h"', "</opt/probe.h>"])
def test_an_absolute_path_is_named(check, include):
    assert check("src/tune/a.cpp", f"#include {include}") == "src/tune/a.cpp:1: /opt/probe.h is a path on one machine"


def test_a_folder_must_be_in_the_table(check):
    assert check("src/new/a.cpp", "") == "src/new/a.cpp: its folder is not in the table"


def test_the_table_cannot_hold_a_cycle(check):
    assert "`tune` is used by a row that does not" in check("apps/a.cpp", "", TABLE.replace("`steps` |", "`tune` |"))


def test_the_table_must_be_there(check):
    assert "no table" in check("apps/a.cpp", "", TABLE.replace("## Folders", "## Parts"))
