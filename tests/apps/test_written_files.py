"""Every file that a command writes: a failure loses nothing, and what is in the way is spared."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest

POINTWISE = """(float[N, 3, 4, 4] x) => (float[N, 2] y) <float[2, 3, 1, 1] w = {1, 2, 3, 4, 5, 6}> {
    mixed = Conv(x, w) means = GlobalAveragePool(mixed) y = Flatten(means)
}"""
INT8 = ["--precision", "int8", "--calibrate", "data"]
WRITERS = {
    "a.plan": ["build", "-o", "out/a.plan"],
    "table": ["build", "-o", "b.plan", *INT8, "--save-table", "out/table"],
    "output_0.npy": ["run", "--input", "data/x.npy", "--save", "out"],
    "stats": ["bench", "--seconds", 0, "--stats", "out/stats"],
    "page.html": ["inspect", "--html", "out/page.html"],
}


@pytest.fixture(autouse=True)
def folders(ingot):
    Path("out").mkdir()
    Path("data").mkdir()
    np.save("data/x.npy", np.random.default_rng(0).standard_normal((2, 3, 4, 4), np.float32))


@pytest.fixture(params=WRITERS)
def writer(request, model):
    """A file, and the command that writes it."""
    command, *options = WRITERS[request.param]
    return Path("out", request.param), [command, model(POINTWISE), *options]


def test_a_link_and_the_mode_are_kept(ingot, writer):
    path, words = writer
    path.symlink_to("../real")
    ingot(*words)
    Path("real").chmod(0o640)
    os.utime("real", (0, 0))
    ingot(*words)
    status = Path("real").stat()
    assert path.is_symlink() and status.st_mode & 0o777 == 0o640 and status.st_mtime > 0


@pytest.mark.parametrize(
    "content",
    ['<!DOCTYPE html>\n<html lang="en">\n<head>\n<title>Mine</title>', '{"0": "cat"}\n', "1\n2\n", "{\n}\n", "<"],
)
def test_another_kind_of_file_is_spared(ingot, writer, content):
    path, words = writer
    path.write_text(content)
    assert f"'{path}' exists and is not" in ingot.error(*words)
    assert path.read_text() == content


def test_a_full_disk_keeps_the_old_file(ingot, writer):
    path, words = writer
    ingot(*words)
    before = path.read_bytes()
    room = len(before) + 10 if path.name == "stats" else 10
    done = ingot(*words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "cannot write" in done.stderr
    assert path.read_bytes() == before and os.listdir("out") == [path.name]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_protected_file_is_spared(ingot, writer):
    path, words = writer
    ingot(*words)
    path.chmod(0o444)
    assert "Permission denied" in ingot.error(*words)


def test_a_build_that_fails_late_keeps_the_plan(ingot, model):
    build = ["build", model(POINTWISE), "-o", "out/a.plan"]
    ingot(*build)
    before = Path("out/a.plan").read_bytes()
    assert "--save-table needs" in ingot.error(*build, "--batch", 2, "--save-table", "out/table")
    assert Path("out/a.plan").read_bytes() == before and os.listdir("out") == ["a.plan"]


def test_a_plan_and_its_table_need_a_file_each(ingot, model):
    assert "both name" in ingot.error("build", model(POINTWISE), *INT8, "-o", "a", "--save-table", "./a", status=2)


def test_an_int8_plan_that_needs_no_ranges_loads(ingot, colours):
    ingot("build", colours, *INT8, "-o", "a.plan")
    ingot("run", "a.plan", "--input", "data/x.npy", "--save", "out")
    np.testing.assert_allclose(np.load("out/output_0.npy"), np.load("data/x.npy").mean((2, 3)), atol=2e-3)


def test_outputs_of_an_earlier_run_are_pointed_out(ingot, model):
    run = ["run", model(POINTWISE), "--input", "data/x.npy", "--save", "out", "--output", "y"]
    assert "warning" not in ingot(*run, "--output", "means").stderr
    assert "'out/output_1.npy' and any after it are not from this run" in ingot(*run).stderr


def test_figures_start_a_line_of_their_own(ingot, colours):
    Path("log.jsonl").write_text('{"machine": "mine"}')
    (figures,) = ingot.json("bench", colours, "--seconds", 0, "--stats", "log.jsonl")
    assert [json.loads(line) for line in Path("log.jsonl").read_text().splitlines()] == [{"machine": "mine"}, figures]


def test_redirected_output_is_written_in_place(ingot, colours):
    with open("log", "w") as log:
        print("before", file=log, flush=True)
        ingot("inspect", colours, "--html", f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert Path("log").read_text().startswith("before\n<!DOCTYPE html>")
