"""Tests `classify`. Through a network that only flattens its input, the scores reveal the preprocessed pixels."""

import os
import pty
import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import COMMAND
from PIL import Image, ImageOps

EXAMPLES = Path(__file__).parents[2] / "examples"
NOISE = np.random.default_rng(0).integers(0, 256, (13, 18, 3), np.uint8)
PICTURE = Image.fromarray(NOISE)


@pytest.fixture
def pixels(ingot, model):
    def read(path, width, height, *options):
        # The appended 0 is the yardstick that undoes the softmax.
        count = height * width * 3
        flatten = model(
            f"(float[1, {height}, {width}, 3] x) => (float[1, {count + 1}] y) <float[1, 1] zero = {{0}}>"
            "{ flat = Flatten(x) y = Concat<axis = 1>(flat, zero) }"
        )
        plain = ["--preprocess", "vgg", "--mean", 0, "--scale", "1/255", "--precision", "fp32"]
        (result,) = ingot.json("classify", flatten, path, "--top", count + 1, *plain, *options)
        scores = np.array([entry["score"] for entry in sorted(result["top"], key=lambda entry: entry["index"])])
        return np.rint(255 * np.log(scores[:-1] / scores[-1])).reshape(height, width, 3)

    return read


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")],
        ("JPEG", "RGB", {"progressive": True}),
        *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        *[("BMP", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
        *[("TIFF", mode, {"compression": "tiff_lzw"}) for mode in ("RGB", "RGBA", "L")],
        ("WEBP", "RGB", {}),
        ("WEBP", "RGBA", {"lossless": True, "exact": True}),
        ("PPM", "RGB", {}),
        ("PPM", "L", {}),
    ],
)
def test_images_decode_as_in_pillow_and_never_in_part(ingot, pixels, kind, mode, options):
    picture = PICTURE.convert(mode)
    if mode.endswith("A"):
        picture.putalpha(PICTURE.getchannel("G"))
    picture.save("picture.data", kind, **options)
    expected = np.asarray(Image.open("picture.data").convert("RGB"))
    np.testing.assert_allclose(pixels("picture.data", *PICTURE.size), expected, atol=1 if kind == "JPEG" else 0)

    whole = Path("picture.data").read_bytes()
    Path("cut.data").write_bytes(whole[: len(whole) * 3 // 4])
    assert "'cut.data'" in ingot.error("classify", EXAMPLES / "digits.onnx", "cut.data")


@pytest.mark.parametrize("name", ["deep.png", "deep.ppm"])
def test_16_bit_samples_are_scaled(pixels, name):
    cv2.imwrite(name, NOISE[..., ::-1].astype(np.uint16) * 257)
    np.testing.assert_array_equal(pixels(name, *PICTURE.size), NOISE)


@pytest.mark.parametrize("name", ["deep.png", "deep.ppm", "deep.tiff"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_16_bit_files_of_shallower_samples_are_not_dark(ingot, pixels, name, bits):
    white = 2**bits - 1
    cv2.imwrite(name, np.rint(NOISE[..., ::-1] / 255 * white).astype(np.uint16))
    np.testing.assert_array_equal(pixels(name, *PICTURE.size), NOISE)
    messages = ingot("classify", EXAMPLES / "digits.onnx", name).stderr
    assert f"'{name}': the 16-bit samples" in messages and f"{white} as white" in messages


def test_a_dark_picture_that_was_widened_stays_dark(ingot, pixels):
    cv2.imwrite("dark.png", (NOISE[..., ::-1] // 20).astype(np.uint16) * 257)
    np.testing.assert_array_equal(pixels("dark.png", *PICTURE.size), NOISE // 20)
    assert "16-bit" not in ingot("classify", EXAMPLES / "digits.onnx", "dark.png").stderr


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("i1", -128, 127),
        ("i2", -32768, 32767),
        ("i2", -1024, 3071),
        ("i2", 0, 32767),
        ("i4", 0, 255),
        ("i4", 0, 65535),
        ("f4", 0, 1),
        ("f4", -1, 1),
        ("f4", 0, 255),
        ("f8", -40, 85),
    ],
)
def test_signed_and_real_tiffs_run_from_black_to_white(pixels, dtype, black, white):
    grey = NOISE[..., 0].copy()
    grey[0, :2] = 0, 255
    samples = black + grey / 255 * (white - black)
    cv2.imwrite("scan.tiff", (samples if dtype.startswith("f") else np.rint(samples)).astype(dtype))
    np.testing.assert_array_equal(pixels("scan.tiff", *PICTURE.size), np.dstack([grey] * 3))


def write_tiff(path, blocks, tags, is_tiled=False):
    """A big-endian file of PICTURE's size, in layouts that Pillow and OpenCV do not write."""
    sizes = [len(block) for block in blocks]
    offsets = [8 + sum(sizes[:index]) for index in range(len(blocks))]
    places = {324: offsets, 325: sizes} if is_tiled else {273: offsets, 279: sizes}
    body, entries = b"".join(blocks), []
    for tag, value in sorted(({256: PICTURE.width, 257: PICTURE.height} | places | tags).items()):
        values = np.atleast_1d(value).astype(">u4")
        entries.append(struct.pack(">HHII", tag, 4, len(values), values[0] if len(values) == 1 else 8 + len(body)))
        body += values.tobytes()
    directory = struct.pack(">H", len(entries)) + b"".join(entries) + bytes(4)
    Path(path).write_bytes(b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + directory)


def test_deep_tiffs_in_tiles_and_planes(ingot, pixels):
    planes = np.zeros((3, 16, 32), ">u2")
    planes[:, :13, :18] = np.rint(NOISE.transpose(2, 0, 1) / 255 * 4095)
    tiles = [plane[:, left : left + 16].tobytes() for plane in planes for left in (0, 16)]
    tags = {258: 16, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    write_tiff("tiles.tiff", tiles, tags, is_tiled=True)
    np.testing.assert_array_equal(pixels("tiles.tiff", *PICTURE.size), NOISE)
    write_tiff("short.tiff", [*tiles[:-1], tiles[-1][:10]], tags | {325: [512] * 5 + [9000]}, is_tiled=True)
    assert "'short.tiff'" in ingot.error("classify", EXAMPLES / "digits.onnx", "short.tiff")


def test_a_tiff_of_packed_samples_with_white_at_zero(pixels):
    samples = np.rint((255 - NOISE[..., :1]) / 255 * 1023).astype(int)
    bits = (samples >> np.arange(9, -1, -1) & 1).reshape(PICTURE.height, -1)
    write_tiff("packed.tiff", [np.packbits(bits, axis=1).tobytes()], {258: 10, 262: 0})
    np.testing.assert_array_equal(pixels("packed.tiff", *PICTURE.size), NOISE[..., :1].repeat(3, 2))


@pytest.mark.parametrize(
    ("kind", "orientation"), [*[("PNG", n) for n in range(1, 9)], ("JPEG", 6), ("WEBP", 8), ("TIFF", 3), ("TIFF", 6)]
)
def test_orientation_is_applied(pixels, kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    PICTURE.save("turned", kind, exif=exif)
    upright = ImageOps.exif_transpose(Image.open("turned"))
    np.testing.assert_allclose(pixels("turned", *upright.size), np.asarray(upright), atol=1)


@pytest.mark.parametrize("size", [(7, 5), (9, 13), (40, 31), (2, 30)])
def test_resizing_matches_opencv_and_pillow(pixels, size):
    PICTURE.save("noise.png")
    np.testing.assert_allclose(pixels("noise.png", *size), cv2.resize(NOISE, size), atol=1)
    expected = np.asarray(PICTURE.resize(size, Image.Resampling.BILINEAR))
    np.testing.assert_array_equal(pixels("noise.png", *size, "--filter", "antialiased"), expected)


def test_a_crop_is_cut_from_the_centre(pixels):
    PICTURE.save("noise.png")
    expected = np.asarray(PICTURE.resize((11, 8), Image.Resampling.BILINEAR))[0:7, 2:9]
    np.testing.assert_array_equal(pixels("noise.png", 7, 7, "--resize", "crop", "--filter", "antialiased"), expected)


def colour_model(model, batch="N"):
    """Its classes are red, green and blue."""
    return model(f"(float[{batch}, 3, 4, 4] x) => (float[{batch}, 3, 1, 1] y) {{ y = GlobalAveragePool(x) }}")


@pytest.mark.parametrize("batch", ["N", 1, 2])
def test_a_folder_is_classified_past_a_bad_image(ingot, model, batch):
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    ingot("build", colour_model(model, batch), "--labels", "labels.txt", "--preprocess", "imagenet", "-o", "plan")
    Path("photos/more").mkdir(parents=True)
    colours = {"photos/a.PNG": "blue", "photos/c é.jpg": "red", "photos/more/d.png": "green"}
    for name, colour in colours.items():
        Image.new("RGB", (9, 6), colour).save(name)
    for name in ("b.jpg", "notes.txt", "._a.png"):
        Path("photos", name).touch()

    results = ingot.json("classify", "plan", "photos", "--top", 1, status=1)
    assert [(result["file"], result["top"][0]["label"]) for result in results] == list(colours.items())
    messages = ingot("classify", "plan", "photos", status=1).stderr
    assert messages.count("error") == 1 and "'photos/b.jpg': the file is empty" in messages


def test_a_terminal_gets_a_progress_bar(ingot, model):
    PICTURE.save("image.png")
    words = ["classify", colour_model(model, "N"), *["image.png"] * 3, "--preprocess", "vgg"]
    reader, terminal = pty.openpty()
    done = subprocess.run([COMMAND, *words], stdout=subprocess.PIPE, stderr=terminal, text=True, timeout=120)
    shown = os.read(reader, 1 << 16).decode()
    assert "] 0/3" in shown and shown.endswith("\r\033[K")
    piped = ingot(*words)
    assert "0/3" not in piped.stderr and piped.stdout == done.stdout


def test_probabilities_are_left_as_they_are(ingot, model):
    Image.new("RGB", (4, 4), (20, 50, 30)).save("image.png")
    words = ["--preprocess", "vgg", "--mean", 0, "--scale", 0.01]
    (result,) = ingot.json("classify", colour_model(model), "image.png", *words)
    assert [entry["score"] for entry in result["top"]] == pytest.approx([0.5, 0.3, 0.2], abs=1e-3)


def test_a_mean_file_is_kept_in_the_plan(ingot, model):
    sizes = b"\x08\x01\x10\x03\x18\x01\x20\x01"
    Path("mean.binaryproto").write_bytes(sizes + b"\x2a\x0c" + np.float32([9, 0, 9]).tobytes())
    ingot("build", colour_model(model), "--preprocess", "caffe", "--mean", "mean.binaryproto", "-o", "plan")
    Image.new("RGB", (4, 4)).save("black.png")
    assert ingot.json("classify", "plan", "black.png")[0]["top"][0]["index"] == 1


@pytest.mark.parametrize(("classes", "labels", "best"), [(1000, 1001, "l8"), (1001, 1000, "l6"), (1000, 999, None)])
def test_only_the_background_class_may_be_unmatched(ingot, model, classes, labels, best):
    picture = Image.new("L", (classes, 1))
    picture.putpixel((7, 0), 255)
    picture.save("image.png")
    Path("labels.txt").write_text("".join(f"l{index}\n" for index in range(labels)))
    flatten = model(f"(float[1, 1, 1, {classes}] x) => (float[1, {classes}] y) {{ y = Flatten(x) }}")
    words = ["classify", flatten, "image.png", "--labels", "labels.txt", "--preprocess", "vgg", "--top", 1]
    done = ingot(*words, status=0 if best else 1)
    assert f"{labels} labels for {classes} classes" in done.stderr
    assert ("error: 'labels.txt': " in done.stderr) == (best is None)
    assert done.stdout.split()[-2:] == (["7", best] if best else [])


def test_a_model_that_takes_no_images_is_refused(ingot, model):
    empty = model("(float[0, 3, 4, 4] x) => (float[0, 3] y) { means = GlobalAveragePool(x) y = Flatten(means) }")
    assert "takes no images" in ingot.error("classify", empty, "any.png", "--preprocess", "vgg")


@pytest.mark.parametrize(("option", "message"), [("--deviation=0", "positive"), ("--scale=1e30/1e-30", "finite")])
def test_unusable_preprocessing_is_not_stored(ingot, colours, option, message):
    assert message in ingot.error("build", colours, "-o", "a.plan", "--preprocess", "vgg", option)
    assert not Path("a.plan").exists()
