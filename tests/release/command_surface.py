"""Lists what scripts can rely on in a command: its flags and its JSON fields."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import released_models as models
from PIL import Image

SUBCOMMANDS = ["", "build", "run", "classify", "bench", "inspect", "compare", "cache", "cache list", "cache clear"]
JSON_CALLS = {
    "build": "build model.onnx -o int8.plan --device cpu --precision int8 --calibrate samples "
    "--layer-precision second=float",
    "run": "run model.onnx --device cpu --input samples/0.npy --save outputs",
    "classify": "classify colours.plan --device cpu picture.png",
    "bench": "bench model.onnx --device cpu --seconds 0.01",
    "inspect": "inspect int8.plan --device cpu",
    "compare": "compare model.onnx --device cpu --precision int8 --stand-in-ranges",
    "cache list": "cache list",
    "cache clear": "cache clear",
}
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def output_of(command, words):
    done = subprocess.run([command, *words.split()], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def flags(command):
    """Lines such as `build --precision`, and `build --precision fp16` for each choice."""
    found = set()
    for subcommand in SUBCOMMANDS:
        help_text = output_of(command, f"{subcommand} --help")
        for names, value in re.findall(r"^  (-[\w,-]+) ?(\S*)", help_text, re.MULTILINE):
            choices = re.fullmatch(r"(?:NAME=)?([a-z\d-]+(?:\|[a-z\d-]+)+)", value)
            for name in names.split(","):
                flag = f"{subcommand} {name}".strip()
                found.add(flag)
                if choices:
                    found.update(f"{flag} {choice}" for choice in choices[1].split("|"))
    return found


def fields_of(value, path):
    if value is not None:
        yield f"{path} {JSON_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields_of(member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from fields_of(element, f"{path}[]")


def write_samples(folder):
    folder.mkdir()
    for index in range(8):
        np.save(folder / f"{index}.npy", models.noise(100 + index, 1, 8, 6, 6))


def json_fields(command):
    """Lines such as `build: inputs[].name string`. It fills the working folder."""
    onnx.save(models.convolutions(), "model.onnx")
    onnx.save(models.classifier(), "colours.onnx")
    write_samples(Path("samples"))
    Image.new("RGB", (4, 4), "red").save("picture.png")
    Path("labels.json").write_text(json.dumps(models.LABELS))
    output_of(command, "build colours.onnx -o colours.plan --device cpu --preprocess imagenet --labels labels.json")
    found = set()
    for name, words in JSON_CALLS.items():
        report = json.loads(output_of(command, f"{words} --json"))
        for key, member in report.items():
            found.update(fields_of(member, f"{name}: {key}"))
    return found
