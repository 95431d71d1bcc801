"""Tests `detect`. Each decoder gets its own spelling of one box."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image
from vision_models import ULTRALYTICS, cell_detector, giving, picture, save

# In the 64x64 input, which has 84 cells at strides of 8, 16 and 32. Its class is 2, and its score 0.8.
CORNERS, CENTRE, CELLS = np.array([8, 16, 40, 32]), np.array([24, 24, 32, 16]), 84


def table(count, *rows):
    values = np.zeros((1, count, len(rows[0])), "f")
    values[0, : len(rows)] = rows
    return values


def yolov8(*rows):
    return table(CELLS, *rows).transpose(0, 2, 1)


def yolox():
    values = np.zeros((1, CELLS, 8), "f")
    values[0, 64 + 1 * 4 + 1] = [0.5, 0.5, np.log(2), 0, 1, 0, 0.1, 0.8]  # the cell at (1, 1) of stride 16
    return values


def detectnet(names, offsets):
    coverage, boxes = np.zeros((1, 3, 4, 4), "f"), np.zeros((1, 12, 4, 4), "f")
    coverage[0, 2, 1, 2], boxes[0, 8:, 1, 2] = 0.8, offsets
    return dict(zip(names, (coverage, boxes), strict=True))


def lists(box, count_type):
    """The second box is beyond the count."""
    return {
        "num_detections": np.array([[1]], count_type),
        "detection_boxes": table(5, box, box),
        "detection_scores": np.array([[0.8, 0.7, 0, 0, 0]], "f"),
        "detection_classes": np.array([[2, 1, 0, 0, 0]], count_type),
    }


NO_OBJECT = [[-9, -9, -9, 9]] * 9
RT_DETR_LOGITS = np.full((1, 300, 3), -9, "f")
RT_DETR_LOGITS[0, 0, 2] = np.log(4)
FORMS = {
    "yolov8": ("yolov8", {"y": yolov8([*CENTRE, 0, 0.1, 0.8])}, True),
    "yolov8 in float16": ("yolov8", {"y": yolov8([*CENTRE, 0, 0.1, 0.8]).astype("e")}, True),
    "yolov8 transposed": ("yolov8", {"y": table(CELLS, [*CENTRE, 0, 0.1, 0.8])}, False),
    "yolov5": ("yolov5", {"y": table(3 * CELLS, [*CENTRE, 0.8, 0, 0.5, 1])}, True),
    "yolox": ("yolox", {"y": yolox()}, False),
    "rows": ("end-to-end", {"y": table(300, [*CORNERS, 0.8, 2])}, True),
    "lists": ("end-to-end", {"labels": np.array([[2]]), "boxes": table(1, CORNERS), "s": np.array([[0.8]], "f")}, True),
    "counted lists": ("efficient-nms", lists(CORNERS, np.int32), True),
    "tensorflow": ("ssd", lists(CORNERS[[1, 0, 3, 2]] / 64, np.float32), True),
    "caffe": ("ssd", {"y": table(9, [0, 2, 0.8, *CORNERS / 64], [-1, -1, -1, 0, 0, 0, 0])[None]}, True),
    "anchors": ("ssd", {"scores": table(9, [0.1, 0.1, 0.8], [1, 0, 0]), "boxes": table(9, CORNERS / 64)}, False),
    "detr": (
        "detr",
        {"logits": table(10, np.log([1, 1, 16, 2]), *NO_OBJECT), "pred_boxes": table(10, CENTRE / 64)},
        True,
    ),
    "rt-detr": ("rt-detr", {"logits": RT_DETR_LOGITS, "pred_boxes": table(300, CENTRE / 64)}, False),
    "digits": ("detectnet", detectnet(["coverage", "bboxes"], CORNERS - [32, 16, 32, 16]), True),
    "tao": (
        "detectnet",
        detectnet(["output_cov/Sigmoid", "output_bbox/BiasAdd"], np.array([24.5, 0.5, 7.5, 15.5]) / 35),
        True,
    ),
}


@pytest.fixture
def detect(ingot):
    picture((128, 64)).save("photo.png")

    def boxes(model, *options):
        (line,) = ingot.json("detect", model, "photo.png", "--precision", "fp32", *options)
        assert (line["file"], line["frame"]) == ("photo.png", 0)
        return line["boxes"]

    return boxes


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_box_and_is_chosen_only_without_doubt(ingot, detect, form):
    decoder, outputs, is_plain = FORMS[form]
    model = giving(outputs)
    if not is_plain:
        assert decoder in ingot.error("detect", model, "photo.png").partition("name one of:")[2]
    (found,) = detect(model, "--resize", "stretch", *([] if is_plain else ["--decoder", decoder]))
    assert (found["index"], found["score"]) == (2, pytest.approx(0.8, abs=1e-3))
    assert found["box"] == pytest.approx([16, 16, 80, 32], abs=1e-3)


@pytest.mark.parametrize(("preset", "box"), [("yolo", [16, 0, 80, 32]), ("yolox", [16, 32, 80, 64])])
def test_boxes_come_back_from_a_letterbox(detect, preset, box):
    assert detect(giving(FORMS["rows"][1]), "--preprocess", preset)[0]["box"] == box


@pytest.mark.parametrize(("size", "box"), [((256, 128), (128, 64, 192, 128)), ((128, 256), (0, 64, 64, 128))])
def test_an_ultralytics_export_needs_no_flag(ingot, size, box):
    picture(size, blue=box).save("photo.png")
    (line,) = ingot.json("detect", cell_detector(), "photo.png")
    assert line["boxes"] == [{"index": 2, "label": "blue", "score": pytest.approx(1, abs=1e-3), "box": list(box)}]


def test_a_letterbox_has_opencvs_pixels_and_a_free_size_the_least_padding(ingot):
    noise = np.random.default_rng(0).integers(0, 256, (37, 101, 3), np.uint8)
    Image.fromarray(noise).save("photo.png")
    expected = np.pad(cv2.resize(noise, (64, 23)), ((4, 5), (0, 0), (0, 0)), constant_values=114)
    # A row for each value of the input: a box whose score is that value, and whose class is its place.
    nodes = [
        helper.make_node("Reshape", ["x", "column"], ["scores"]),
        helper.make_node("Mul", ["scores", "zeros"], ["boxes"]),
        helper.make_node("Pow", ["scores", "zero"], ["ones"]),
        helper.make_node("CumSum", ["ones", "axis"], ["places"], exclusive=1),
        helper.make_node("Concat", ["boxes", "scores", "places"], ["y"], axis=2),
    ]
    constants = {"column": [1, -1, 1], "zeros": np.zeros(4, "f"), "zero": np.float32(0), "axis": 1}
    model = save(nodes, constants, ["y"], (1, 3, "h", "w"), ULTRALYTICS | {"end2end": "True"})
    pixels = np.zeros(expected.size)
    for box in ingot.json("detect", model, "photo.png", "--threshold", 0, "--precision", "fp32")[0]["boxes"]:
        pixels[box["index"]] = round(255 * box["score"])
    np.testing.assert_array_equal(pixels.reshape(3, 32, 64).transpose(1, 2, 0), expected)


def test_suppression_is_within_a_class_and_the_limits_are_stored(ingot, detect):
    shifted = CENTRE + [8, 0, 0, 0]  # an overlap of 0.6
    model = giving({"y": yolov8([*CENTRE, 0.9, 0], [*shifted, 0.8, 0], [*CENTRE, 0, 0.3], [*CENTRE, 0.2, 0])})

    def scores(*words):
        return [round(box["score"], 2) for box in detect(*words)]

    assert scores(model) == [0.9, 0.8, 0.3]
    assert scores(model, "--iou", 0.5) == [0.9, 0.3]
    ingot("build", model, "--iou", 0.5, "--threshold", 0.4, "--decoder", "yolov8", "-o", "plan")
    assert scores("plan") == [0.9]
    assert scores("plan", "--iou", 0.7) == [0.9, 0.8]
    assert scores("plan", "--threshold", 0.95) == []


def test_keypoints(detect):
    model = giving(
        {"y": yolov8([*CENTRE, 0.8, 10, 20, 0.5, 30, 40, 1])}, ULTRALYTICS | {"task": "pose", "kpt_shape": "[2, 3]"}
    )
    assert detect(model)[0]["keypoints"] == [[20, 8, 0.5], [60, 48, 1]]


def test_a_mask_is_cut_to_its_box_and_an_empty_one_is_dropped(detect):
    prototypes = np.ones((1, 2, 16, 16), "f")
    prototypes[0, 0, :, 6:] = -1
    (found,) = detect(giving({"y": yolov8([*CENTRE, 0.8, 1, 0]), "prototypes": prototypes}))
    counts = found["mask"]["counts"]
    mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(found["mask"]["size"][::-1]).T
    expected = np.zeros((64, 128))
    expected[:32, 16:48] = 1
    np.testing.assert_array_equal(mask, expected)
    assert detect(giving({"y": yolov8([*CENTRE, 0.8, 0, -1]), "prototypes": prototypes})) == []


def test_inputs_that_describe_the_image_and_a_fixed_batch(detect):
    mask = helper.make_tensor_value_info("pixel_mask", TensorProto.INT64, [2, 64, 64])
    outputs = {name: np.concatenate([value, value * 0]) for name, value in FORMS["detr"][1].items()}
    (found,) = detect(giving(outputs, shape=(2, 3, 64, 64), more_inputs=[mask]))
    assert found["box"] == [16, 16, 80, 32]


def test_labels_may_leave_out_the_background_but_no_class(ingot, detect):
    Path("labels.txt").write_text("cat\ndog\n")
    assert detect(giving(FORMS["caffe"][1]), "--labels", "labels.txt")[0]["label"] == "dog"
    words = ("detect", "model.onnx", "photo.png", "--labels", "labels.txt")
    giving(FORMS["rows"][1])
    assert "class 2, but there are only 2 labels" in ingot.error(*words)
    giving(FORMS["yolov8"][1])
    assert "2 labels for 3 classes" in ingot.error(*words)
    assert "2 labels for 3 classes" in ingot.error("build", "model.onnx", "--labels", "labels.txt", "-o", "plan")


@pytest.mark.parametrize(
    ("outputs", "metadata", "options", "message"),
    [
        ({"y": np.zeros((1, 10), "f")}, {}, [], "'y' 1x10, fit none of the decoders"),
        (FORMS["yolov8"][1], {}, ["--decoder", "detr"], "do not fit the decoder detr"),
        (FORMS["yolov8"][1], ULTRALYTICS | {"task": "obb"}, [], "its task as 'obb'"),
        ({"y": yolov8([*CENTRE, 0.8, 10, 20])}, {}, [], "a score of 20"),
        ({"y": yolov8([*CENTRE, np.nan, np.nan])}, {}, [], "not finite"),
        ({"y": table(300, [*CORNERS, 0.8, 0.5])}, {}, [], "a class of 0.5"),
    ],
)
@pytest.mark.usefixtures("detect")
def test_what_cannot_be_right_is_an_error(ingot, outputs, metadata, options, message):
    assert message in ingot.error("detect", giving(outputs, metadata), "photo.png", *options)


def test_draws_boxes_and_text_and_goes_on_after_a_damaged_image(ingot):
    Path("photos/more").mkdir(parents=True)
    picture((256, 256), red=(64, 64, 128, 128)).save("photos/more/b.bmp")
    Path("photos/a.png").write_text("damaged")
    Path("labels.json").write_text(json.dumps(["café \x1b", "lime", "blue"]))
    done = ingot("detect", cell_detector(), "photos", "--save", "out", "--labels", "labels.json", status=1)
    assert "'photos/a.png'" in done.stderr
    assert done.stdout.split() == ["photos/more/b.bmp", "100.00%", "0", "café", "\\x1b", "64", "64", "128", "128"]

    drawn = np.asarray(Image.open("out/more/b.bmp.png"))
    outline = drawn[100, 64]
    assert outline.tolist() != [255, 0, 0] and (drawn[127, 64:128] == outline).all()
    assert (drawn[70:120, 70:120] == [255, 0, 0]).all() and not drawn[130:].any()
    plate = drawn[50:64, 64:128]
    assert (plate[:, 0] == outline).all() and len(np.unique(plate)) > 20


def test_saving_never_replaces_a_source_or_another_kind_of_file(ingot):
    for name in ("a/photo.png", "b/photo.png"):
        Path(name).parent.mkdir()
        picture((9, 9)).save(name)
    words = ("detect", cell_detector(), "a")
    assert "would replace a source" in ingot.error(*words, "--save", "a", status=2)
    assert "would both be saved" in ingot.error(*words, "b", "--save", "out", status=2)
    assert "give it a folder" in ingot.error(*words, "b", "--save", "out.jpg", status=2)
    Path("notes.jpg").write_text("mine")
    assert "not a PNG or JPEG" in ingot(*words, "--save", "notes.jpg", status=1).stderr
    ingot(*words, "--save", "out.jpg")
    assert Image.open("out.jpg").size == (9, 9) and Path("notes.jpg").read_text() == "mine"


def test_int8_calibrates_with_no_flag_and_is_judged_by_boxes(ingot):
    Path("photos").mkdir()
    picture((64, 32), red=(0, 0, 16, 16)).save("photos/a.png")
    (built,) = ingot.json("build", cell_detector(), "--precision", "int8", "--calibrate", "photos", "-o", "plan")
    assert built["quantization"]["ranges"] == 1 and built["quantization"]["error"] == 0
    assert ingot.json("detect", "plan", "photos")[0]["boxes"][0]["box"] == [0, 0, 16, 16]

    # Ranges that clip the image lose the box, so the guard takes the layer out.
    Path("table").write_text("TRT-7000-EntropyCalibration2\ncells: 38000000\n")
    words = ("--precision", "int8", "--calibrate", "photos", "--table", "table", "-o", "plan")
    assert ingot.json("build", "model.onnx", *words, "--error-budget", "inf")[0]["quantization"]["error"] == 1
    assert ingot.json("build", "model.onnx", *words)[0]["quantization"]["guarded_layers"] == ["pure"]
