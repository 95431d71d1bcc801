import pickle
import re

import ingot
import numpy as np
import pytest
from PIL import Image

LABELS = ["red", "green", "blue"]


def test_images_of_any_form(colours, png, tmp_path):
    path = tmp_path / "blue.png"
    path.write_bytes(png((1, 2, 3)))
    pixels = np.asarray(Image.open(path))
    images = [path, str(path), path.read_bytes(), Image.open(path).convert("RGBA"), pixels, pixels.swapaxes(0, 1)]
    classifier = ingot.Classifier(ingot.Engine.open(colours), ingot.Preprocessing(), LABELS)
    scores = np.exp([3, 2]) / np.exp([1, 2, 3]).sum()
    expected = [(2, "blue", pytest.approx(scores[0], rel=1e-3)), (1, "green", pytest.approx(scores[1], rel=1e-3))]
    assert classifier.classify_batch(images, top=2) == [(expected, "")] * len(images)
    assert classifier.classify(path, top=2) == expected
    assert classifier.classify_batch([]) == []


def test_a_plan_keeps_its_labels_and_preprocessing(colours, png, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    preprocessing = ingot.Preprocessing("inception", mean=(0, 2, 0), bgr=True)
    engine = pickle.loads(
        pickle.dumps(ingot.Engine.open(colours, preprocessing=preprocessing, labels=tmp_path / "labels.txt"))
    )
    assert [each.label for each in ingot.Classifier(engine).classify(png((200, 255, 0)))] == ["blue", "red", "green"]


def test_bad_images_and_settings_are_named(colours, png):
    engine = ingot.Engine.open(colours)
    with pytest.raises(ingot.Error, match="no preprocessing"):
        ingot.Classifier(engine)
    with pytest.raises(ingot.Error, match="2 labels for 3 classes"):
        ingot.Classifier(engine, "imagenet", LABELS[:2])
    classifier = ingot.Classifier(engine, "imagenet")
    for image, message in [
        ("absent.png", "absent.png"),
        (png("red")[:50], "PNG"),
        (np.zeros((4, 4, 3)), "float64"),
        (np.zeros((3, 4, 4), np.uint8), r"\(3, 4, 4\)"),
        (np.zeros((0, 4, 3), np.uint8), "0"),
        (None, "object"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            classifier.classify(image)
        bad, good = classifier.classify_batch([image, png("red")], top=1)
        assert bad.top == [] and re.search(message, bad.error)
        assert good.top[0].class_index == 0 and good.error == ""
