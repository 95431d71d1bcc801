"""Writes the inputs that the fuzzers start from: seeds.py INGOT_COMMAND FOLDER."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

LARGEST_SEED = 6000

CAFFE_LAYERS = {
    "Convolution": "convolution_param { num_output: 4 kernel_size: 3 pad: 1 stride: 2 group: 2 dilation: 1 }",
    "Deconvolution": "convolution_param { num_output: 2 kernel_h: 2 kernel_w: 3 stride: 2 }",
    "Pooling": "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
    "InnerProduct": "inner_product_param { num_output: 3 axis: 1 }",
    "LRN": "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }",
    "BatchNorm": "batch_norm_param { eps: 0.01 }",
    "Scale": "scale_param { axis: 1 num_axes: 1 bias_term: true }",
    "Reshape": "reshape_param { shape { dim: [0, -1, 2] } axis: 0 }",
    "Permute": "permute_param { order: [0, 2, 3, 1] }",
    "ArgMax": "argmax_param { top_k: 2 axis: 1 }",
    "Reduction": "reduction_param { axis: 2 }",
    "Tile": "tile_param { tiles: 2 }",
    "Slice": 'top: "rest" slice_param { slice_point: 1 }',
    "Crop": 'bottom: "data" crop_param { axis: 2 offset: 0 }',
    "Concat": 'bottom: "data" concat_param { axis: 1 }',
    "Eltwise": 'bottom: "data" eltwise_param { coeff: [1, -1] }',
    "PriorBox": 'bottom: "data" prior_box_param { min_size: 2 max_size: 3 aspect_ratio: 2 variance: 0.1 }',
    **dict.fromkeys(["PReLU", "Softmax", "Flatten", "MVN", "Power", "Bias", "Normalize"], ""),
}


def onnx_seeds() -> Iterator[bytes]:
    """ONNX's own cases: as they are, with constants for all inputs but the first, and with constants for all."""
    for path in sorted((Path(onnx.__file__).parent / "backend/test/data/node").glob("*/model.onnx")):
        model = onnx.load(path)
        if not all(value.type.HasField("tensor_type") for value in model.graph.input):
            continue
        for output in model.graph.output:
            output.ClearField("type")
        yield model.SerializeToString()
        for index in reversed(range(len(model.graph.input))):
            tensor = onnx.load_tensor(path.parent / f"test_data_set_0/input_{index}.pb")
            tensor.name = model.graph.input.pop().name
            model.graph.initializer.append(tensor)
            if index <= 1:
                yield model.SerializeToString()


def caffe_seeds() -> Iterator[bytes]:
    start = 'input: "data" input_shape { dim: [2, 4, 6, 5] }\n'
    for kind, fields in CAFFE_LAYERS.items():
        yield f'{start}layer {{ name: "a" type: "{kind}" bottom: "data" top: "a" {fields} }}'.encode()
    # Layer "a" of a caffemodel, with one blob of four zeros.
    weights = b"\xa2\x06\x1c\x0a\x01a\x3a\x17\x3a\x03\x0a\x01\x04\x2a\x10" + bytes(16)
    yield f'{start}layer {{ name: "a" type: "Bias" bottom: "data" top: "a" }}\0'.encode() + weights


def plan_seeds(command: str, models: list[bytes]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        model, plan = Path(folder, "model"), Path(folder, "plan")
        for content in models:
            model.write_bytes(content)
            words = ["--device", "cpu", "--no-cache", "--preprocess", "imagenet"]
            if content.startswith(b"input:"):
                words += ["--random-weights", "--precision", "int8", "--stand-in-ranges"]
            if subprocess.run([command, "build", model, "-o", plan, *words], capture_output=True).returncode == 0:
                yield plan.read_bytes()


def npy_seeds() -> Iterator[bytes]:
    for kind in ("<f4", ">f8", "f2", "i1", ">u2", "i8", "?"):
        for array in (np.ones((), kind), np.ones((2, 0), kind), np.ones((2, 3, 4), kind, order="F")):
            file = io.BytesIO()
            np.save(file, array)
            yield file.getvalue()


def label_seeds() -> Iterator[bytes]:
    yield from [b"name;id;notes\na;1;x\nb;0;y\n", b"nc: 2\nnames:\n  0: a\n  1: b\n", b"{0: 'a', 1: u'\\xe9',}"]
    lines = ["cat\ndog\n", "n01440764 cat\r\nn01443537 dog", "id,name\n0,\"a, b\"\n1,'c'\n2\tdoré", "{0: 'a',\n1: 'b'}"]
    for text in [*lines, '["a", "b"]', '{"1": ["n1", "b"], "0": "a"}', '{"id2label": {"0": "a"}}', '{"a": 0}']:
        yield from (text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"))


def calibration_seeds() -> Iterator[bytes]:
    yield b"Ingot calibration table 1, for model \ndata: 2.5\nconv: 1e-3\nsum: 7\nfc: 0\n"
    yield b"TRT-8601-EntropyCalibration2\r\ndata: 3c010a14\r\nconv: 3d000000\r\nsum: 3e7fffff\r\nfc: 0\r\n"


def image_seeds() -> Iterator[bytes]:
    picture = Image.fromarray(np.arange(90, dtype=np.uint8).reshape(5, 6, 3))
    exif = Image.Exif()
    exif[0x112] = 6
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM"):
        for mode in ("RGB", "L", "1"):
            file = io.BytesIO()
            picture.convert(mode).save(file, kind, exif=exif)
            yield file.getvalue()


def main(command: str, folder: str) -> None:
    models, networks = [seed for seed in onnx_seeds() if len(seed) <= LARGEST_SEED], list(caffe_seeds())
    seeds = {
        "onnx": iter(models),
        "caffe": iter(networks),
        "plan": plan_seeds(command, models[::7] + networks),
        "npy": npy_seeds(),
        "labels": label_seeds(),
        "calibration": calibration_seeds(),
        "image": image_seeds(),
    }
    for target, contents in seeds.items():
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(contents):
            Path(folder, target, f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
