#!/usr/bin/env python3
"""Has the released command write the fixtures: make_fixtures.py RELEASED_COMMAND"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import command_surface
import onnx
import released_models as models

FIXTURES = Path(__file__).resolve().parent / "fixtures"


def write_plans(command):
    def build(model, plan, options=""):
        onnx.save(model, "source.onnx")
        command_surface.output_of(command, f"build source.onnx --device cpu -o {plan} {options}")

    build(models.free_shapes(), "free_shapes.plan", "--shape x=2x3x8x8")
    (entry,) = Path("cache/engines").glob("*.plan")
    shutil.copy(entry, FIXTURES / "free_shapes.cache_entry")

    int8 = "--precision int8 --calibrate samples --no-cache"
    build(models.convolutions(), "int8.plan", f"{int8} --save-table ranges.table")
    build(models.convolutions(), "unused.plan", f"{int8} --save-table ranges.tensorrt --table-format tensorrt")
    Path("labels.json").write_text(json.dumps(models.LABELS))
    images = "--preprocess caffe --mean 100,110,120 --deviation 50,60,70 --labels labels.json"
    build(models.classifier(), "classifier.plan", images)
    build(models.control_flow(), "control_flow.plan")
    build(models.long_graph(), "long_graph.plan")
    for name in ("free_shapes", "int8", "classifier", "control_flow", "long_graph"):
        shutil.copy(f"{name}.plan", FIXTURES)
    for table in ("ranges.table", "ranges.tensorrt"):
        shutil.copy(table, FIXTURES)


def write_lines(name, lines):
    (FIXTURES / name).write_text("".join(f"{line}\n" for line in sorted(lines)))


def main():
    command = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["INGOT_CACHE_DIR"] = f"{folder}/cache"
        write_lines("flags.txt", command_surface.flags(command))
        # This leaves the calibration samples behind, and the cache empty.
        write_lines("json_fields.txt", command_surface.json_fields(command))
        write_plans(command)


if __name__ == "__main__":
    main()
