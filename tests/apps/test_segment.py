from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from vision_models import colour_segmenter, giving, picture

HALVES = np.tile(np.arange(64) >= 32, (64, 1))


@pytest.fixture
def classes(ingot):
    picture((64, 64)).save("photo.png")

    def of(output):
        ingot("segment", giving({"y": output}), "photo.png", "--save-masks", "masks", "--precision", "fp32")
        return np.asarray(Image.open("masks/photo.png"))

    return of


@pytest.mark.parametrize("preset", ["inception", "imagenet", "yolo"])
def test_classes_are_at_the_sources_size(ingot, preset):
    image = picture((128, 64), red=(0, 0, 128, 64), blue=(32, 16, 96, 48))
    image.save("photo.bmp")
    options = ("--preprocess", preset, "--save-masks", "masks", "--save", "drawn.png")
    (line,) = ingot.json("segment", colour_segmenter(), "photo.bmp", *options)
    assert line["classes"] == [
        {"index": 0, "label": "red", "pixels": 6144},
        {"index": 2, "label": "blue", "pixels": 2048},
    ]
    np.testing.assert_array_equal(Image.open("masks/photo.png"), np.argmax(image, axis=2))
    assert len(np.unique(np.asarray(Image.open("drawn.png"))[30:].reshape(-1, 3), axis=0)) == 2
    assert Image.open("drawn.png").getpixel((64, 32)) != (0, 0, 255)


@pytest.mark.parametrize(
    ("output", "highest"),
    [
        (np.stack([~HALVES, HALVES], axis=2)[None].astype("f"), 1),
        (HALVES[None] * 300, 300),
        (HALVES[None, None].astype("f") * 7, 7),
        (HALVES[None, None].astype("f") * 0.6 + 0.2, 1),
        (HALVES[None, :, :, None].astype("f") * 5.3 - 5, 1),
    ],
    ids=["channels last", "integer classes", "real classes", "probabilities", "logits"],
)
def test_forms_of_output(classes, output, highest):
    np.testing.assert_array_equal(classes(output), HALVES * highest)


def test_coarse_scores_are_enlarged_before_the_best_is_taken(classes):
    scores = np.random.default_rng(0).random((8, 8, 3), "f")
    np.testing.assert_array_equal(classes(scores.transpose(2, 0, 1)[None]), cv2.resize(scores, (64, 64)).argmax(2))


@pytest.mark.usefixtures("classes")
def test_refusals(ingot):
    def error(output, *options, **status):
        return ingot.error("segment", giving({"y": output}), "photo.png", *options, **status)

    assert "not a class or scores" in error(np.zeros((1, 84, 8400), "f"))
    assert "holds NaN" in error(np.full((1, 2, 8, 8), np.nan, "f"))
    Path("labels.txt").write_text("a\nb\n")
    assert "2 labels for 5 classes" in error(np.zeros((1, 5, 8, 8), "f"), "--labels", "labels.txt")
    assert "would both write" in error(HALVES[None], "--save", "out", "--save-masks", "out", status=2)
