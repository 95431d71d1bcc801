"""Labels and metadata on their way into a plan. tests/vision has the forms of label files."""

from pathlib import Path

import onnx
import pytest

NAMES = ["red", "green", "blue"]


def set_metadata(path, entries):
    proto = onnx.load(path)
    onnx.helper.set_model_props(proto, entries)
    onnx.save(proto, path)


@pytest.fixture
def classify(ingot, png):
    """Gives the labels in order of class."""
    Path("image.png").write_bytes(png((3, 2, 1)))

    def labels(model, *options):
        (result,) = ingot.json("classify", model, "image.png", "--preprocess", "inception", *options)
        return [entry["label"] for entry in sorted(result["top"], key=lambda entry: entry["index"])]

    return labels


def test_wrong_labels_leave_the_old_plan(ingot, colours, classify):
    build = ["build", colours, "--labels", "labels.txt", "-o", "plan"]
    Path("labels.txt").write_text("Class name\nred\ngreen\nblue\n")
    assert "as a heading" in ingot(*build).stderr
    Path("labels.txt").write_text("cat\ndog\n")
    assert "'labels.txt': there are 2 labels for 3 classes" in ingot.error(*build)
    assert classify("plan") == NAMES


def test_a_detector_keeps_any_labels(ingot, model):
    boxes = model("(float[1, 6, 9] x) => (float[1, 6, 9] y) { y = Relu(x) }")
    Path("labels.txt").write_text("cat\ndog\n")
    assert "not checked" in ingot("build", boxes, "--labels", "labels.txt", "-o", "plan").stderr
    assert ingot.json("inspect", "plan")[0]["labels"] == 2


def test_class_names_come_from_metadata_unless_labels_are_given(ingot, colours, classify):
    assert classify(colours) == [""] * 3  # which leaves an engine without metadata in the cache
    set_metadata(colours, {"names": str(dict(enumerate(NAMES)))})
    assert classify(colours) == NAMES
    assert ingot.json("build", colours, "-o", "plan")[0]["from_cache"]
    assert classify("plan") == NAMES

    Path("labels.txt").write_text("r\ng\nb\n")
    ingot("build", colours, "--labels", "labels.txt", "-o", "plan")
    assert classify("plan") == classify(colours, "--labels", "labels.txt") == ["r", "g", "b"]


@pytest.mark.parametrize("names", ["['red', 'green']", "{0: 'red"])
def test_unusable_names_in_metadata_only_warn(ingot, colours, classify, names):
    set_metadata(colours, {"names": names, "vision.labels": "not JSON"})
    assert classify(colours) == [""] * 3
    assert "not using the model's metadata 'names'" in ingot("build", colours, "-o", "plan").stderr


def test_inspect_shows_the_metadata_of_the_file_at_hand(ingot, colours):
    for entries in [{}, {"author": "Ada", "imgsz": "[4, 4]"}, {"author": "Grace"}]:
        set_metadata(colours, entries)
        ingot("build", colours, "--preprocess", "vgg", "-o", "plan")
        assert ingot.json("inspect", "plan")[0]["metadata"] == entries
    assert "metadata  author  Grace" in ingot("inspect", "plan").stdout
