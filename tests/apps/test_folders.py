"""The folders of `classify` and `--calibrate`: no file is used twice, or silently left out."""

from pathlib import Path

import numpy as np
import pytest

POINTWISE = "(float[N, 3, 4, 4] x) => (float[N, 1, 4, 4] y) <float[1, 3, 1, 1] w = {1, 2, 3}> { y = Conv(x, w) }"


@pytest.fixture
def photos(png):
    def save(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(png("red"))

    return save


def test_links_are_followed_once_and_never_upwards(ingot, colours, photos):
    photos("photos/z/a.png", "trip/b.png", "private/c.png")
    links = {"photos/again": "z", "photos/trip": "../trip", "photos/up": "..", "trip/back": "../photos"}
    for link, target in links.items():
        Path(link).symlink_to(target)
    results = ingot.json("classify", colours, "photos", "--preprocess", "vgg")
    assert [result["file"] for result in results] == ["photos/trip/b.png", "photos/z/a.png"]


def test_what_is_left_out_is_named(ingot, colours, photos):
    photos("photos/a.png", "photos/no_extension")
    Path("photos/unplugged").symlink_to("../absent")
    Path("photos/loop").symlink_to("loop")
    messages = ingot("classify", colours, "photos", "--preprocess", "vgg").stderr
    assert all(f"'photos/{name}'" in messages for name in ("no_extension", "unplugged", "loop"))


@pytest.mark.parametrize(("images", "arrays", "unused"), [(3, 1, "data/0.npy"), (1, 3, "data/0.png")])
def test_calibration_takes_the_kind_that_there_is_more_of(ingot, model, photos, images, arrays, unused):
    photos(*(f"data/{index}.png" for index in range(images)))
    for index in range(arrays):
        np.save(f"data/{index}.npy", np.arange(48, dtype=np.float32).reshape(3, 4, 4))
    build = ["build", model(POINTWISE), "--precision", "int8", "--calibrate", "data", "--preprocess", "vgg", "-o", "a"]
    assert f"leaving out '{unused}'" in ingot(*build).stderr
    assert ingot.json(*build)[0]["quantization"]["samples"] == 3
