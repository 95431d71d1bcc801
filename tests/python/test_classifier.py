import pickle
import re

import ingot
import numpy as np
import onnx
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


@pytest.mark.parametrize("samples", [np.uint16([0, 20 * 257]), np.int32([0, 20]), np.float32([0, 20 / 255])])
def test_deep_pillow_images_are_scaled(model, samples):
    flatten = model("(float[1, 1, 1, 2] x) => (float[1, 2] y) { y = Flatten(x) }")
    classifier = ingot.Classifier(ingot.Engine.open(flatten), ingot.Preprocessing(scale=0.05))
    (best,) = classifier.classify(Image.fromarray(samples[None]), top=1)
    assert (best.class_index, best.score) == (1, pytest.approx(1, abs=1e-3))


def test_class_names_come_from_the_models_metadata(colours, png):
    proto = onnx.load(colours)
    onnx.helper.set_model_props(proto, {"names": str(LABELS)})
    onnx.save(proto, colours)
    engine = ingot.Engine.open(colours)
    assert engine.metadata == {"names": str(LABELS)}
    assert ingot.Classifier(engine, "inception").classify(png("blue"))[0].label == "blue"


def test_labels_that_do_not_fit_are_not_saved(colours, tmp_path):
    with pytest.raises(ingot.Error, match="2 labels for 3 classes"):
        ingot.Engine.open(colours, labels=LABELS[:2]).save(tmp_path / "a.plan")
    assert not (tmp_path / "a.plan").exists()
