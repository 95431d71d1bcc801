import json
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image
from vision_models import COLOURS, cell_detector, colour_segmenter, picture, save


def put(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        Path(path).write_text(content)
    else:
        content.save(path)


def figures(ingot, *words, status=0):
    (line,) = ingot.json("eval", *words, status=status)
    assert line["latency_ms"] > 0
    return {
        key: pytest.approx(value) for key, value in line.items() if key.startswith(("top", "map", "miou", "images"))
    }


@pytest.mark.parametrize("folders", [["Red", "lime", "blue"], ["0", "1", "2"], ["n01", "n02", "n03"]])
def test_a_folder_for_each_class(ingot, colours, folders):
    for folder, colour in zip(folders, ["red", "lime", "red"], strict=True):
        put(f"set/{folder}/a.png", Image.new("RGB", (9, 9), colour))
    put("labels.txt", "\n".join(COLOURS))
    assert figures(ingot, colours, "set", "--labels", "labels.txt") == {"images": 3, "top1": 2 / 3, "top5": 1}


def test_folders_that_fit_no_class(ingot, colours):
    put("set/cat/a.png", picture((9, 9)))
    assert "the folders 'cat'" in ingot.error("eval", colours, "set")


# Red is found exactly. Of two blue objects one is missed, and the other is found with an overlap of 0.8, which passes 7
# of the 10 levels. Half the objects reach 51 of the 101 recalls. Lime is found where there is none, and does not count.
BLUE = 51 / 101
EXPECTED = {"images": 2, "map50": (1 + BLUE) / 2, "map50_95": (1 + 0.7 * BLUE) / 2}
OBJECTS = {"a": [(0, 0, 0, 16, 16), (2, 32, 16, 19.9, 16)], "b": [(2, 0, 0, 8, 8)]}


@pytest.fixture
def yolo_set(ingot):
    put("set/images/val/a.png", picture((64, 32), red=(0, 0, 16, 16), blue=(32, 16, 48, 32)))
    put("set/images/val/b.png", picture((64, 32), lime=(16, 0, 32, 16)))
    put("set/images/train/unused.png", picture((9, 9)))
    for name, objects in OBJECTS.items():
        lines = [f"{kind} {(x + w / 2) / 64} {(y + h / 2) / 32} {w / 64} {h / 32}\n" for kind, x, y, w, h in objects]
        put(f"set/labels/val/{name}.txt", "".join(lines))
    return cell_detector()


def coco(**changes):
    """Its categories are numbered in another order than the model's classes."""
    boxes = [(name, each) for name, objects in OBJECTS.items() for each in objects]
    return {
        "images": [{"id": name, "file_name": f"{name}.png", "width": 64, "height": 32} for name in OBJECTS],
        "annotations": [{"image_id": name, "category_id": 9 - kind, "bbox": box} for name, (kind, *box) in boxes],
        "categories": [{"id": 9 - kind, "name": name} for kind, name in enumerate(COLOURS)],
    } | changes


def test_every_form_of_boxes_gives_the_same(ingot, yolo_set):
    assert figures(ingot, yolo_set, "set") == EXPECTED
    put("set/data.yaml", f"path: elsewhere\nval: images\\val\nnames: {COLOURS}\n")
    assert figures(ingot, yolo_set, "set/data.yaml") == EXPECTED
    put("set/val.txt", "".join(f"set/images/val/{name}.png\n" for name in OBJECTS))
    put("settings/data.yaml", f"path: set\nval: val.txt\nnames: {COLOURS}\n")
    assert figures(ingot, yolo_set, "settings/data.yaml") == EXPECTED
    put("set/annotations/instances_val.json", json.dumps(coco()))
    assert figures(ingot, yolo_set, "set/annotations/instances_val.json") == EXPECTED
    Path("set/labels/val/b.txt").write_text("# an outline\r\n2\t0 0 0.125 0 0.125 0.25\r\n\r\n", encoding="utf-16")
    assert figures(ingot, yolo_set, "set/labels") == EXPECTED


def test_a_box_in_a_crowd_costs_nothing(ingot, yolo_set):
    put("set/images/val/b.png", picture((64, 32), red=(16, 0, 32, 16)))
    put("a.json", json.dumps(coco(images=coco()["images"][::-1])))
    assert figures(ingot, yolo_set, "a.json", "--images", "set/images/val")["map50"] == (0.5 + BLUE) / 2
    crowd = {"image_id": "b", "category_id": 9, "bbox": [0, 0, 64, 32], "iscrowd": 1}
    put("a.json", json.dumps(coco(images=coco()["images"][::-1], annotations=[*coco()["annotations"], crowd])))
    assert figures(ingot, yolo_set, "a.json", "--images", "set/images/val") == EXPECTED


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0,5 0,5 0,1 0,1", "'0,5' is not a number"),
        ("2 32 16 8 8", "32 is not a fraction"),
        ("2 0.5 0.5 0.1", "there are 4 numbers"),
        ("-1 0.5 0.5 0.1 0.1", "'-1' is not a class's number"),
    ],
)
def test_a_damaged_line_is_named_and_the_rest_go_on(ingot, yolo_set, line, message):
    put("set/labels/val/b.txt", f"\n{line}\n")
    done = ingot("eval", yolo_set, "set", "--json", status=1)
    assert f"'set/labels/val/b.txt': line 2: {message}" in done.stderr
    assert json.loads(done.stdout)["images"] == 1 and json.loads(done.stdout)["map50"] == 1


def test_coco_files_that_do_not_fit(ingot, yolo_set):
    def errors(**changes):
        put("a.json", json.dumps(coco(**changes)))
        return ingot("eval", yolo_set, "a.json", "--images", "set/images/val", status=1).stderr

    assert "no list 'categories'" in errors(categories=None)
    assert "annotations[0]: its bbox" in errors(
        annotations=[{"image_id": "a", "category_id": 9, "bbox": [1]}, *coco()["annotations"]]
    )
    assert "its labels are for 32x32" in errors(images=[each | {"width": 32} for each in coco()["images"]])
    others = [{"id": number, "name": f"kind {number}"} for number in (7, 9)]
    assert "no label of the model fits" in errors(categories=others)


def test_precisions_side_by_side(ingot, yolo_set):
    lines = ingot.json("eval", yolo_set, "set", "--precision", "fp32,int8")
    assert [line["precision"] for line in lines] == ["fp32", "int8"]
    assert [line["map50"] for line in lines] == [pytest.approx(EXPECTED["map50"])] * 2
    table = ingot("eval", yolo_set, "set", "--precision", "fp32", "--precision", "int8").stdout.splitlines()
    assert table[0].split() == ["precision", "images", "mAP50", "mAP50-95", "ms"]
    assert table[2].split()[:4] == ["int8", "2", "75.25%", "67.67%"]


def test_a_plan_is_calibrated_unless_it_has_ranges(ingot, yolo_set):
    ingot("build", yolo_set, "-o", "real.plan")
    ingot("build", yolo_set, "-o", "int8.plan", "--precision", "int8", "--calibrate", "set/images")
    for plan, calibrates in (("real.plan", True), ("int8.plan", False)):
        done = ingot("eval", plan, "set", "--precision", "int8")
        assert ("calibrating on 2" in done.stderr) == calibrates
        assert done.stdout.splitlines()[1].split()[:3] == ["int8", "2", "75.25%"]


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16"])
def test_masks(ingot, mode):
    put("set/images/a.bmp", picture((32, 32), red=(0, 0, 16, 32), blue=(16, 0, 32, 32)))
    truth = np.tile(np.repeat([0, 2, 255], [8, 20, 4]), (32, 1))
    mask = Image.fromarray(truth.astype(np.uint16 if mode == "I;16" else np.uint8))
    if mode == "P":
        mask.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    put("set/masks/a.png", mask.convert(mode))
    words = (colour_segmenter(), "set", "--preprocess", "yolo")
    assert figures(ingot, *words) == {"images": 1, "miou": (8 / 16 + 12 / 20) / 2}


def test_a_model_of_two_classes_that_misses_every_object(ingot):
    put("set/images/a.png", picture((32, 32), red=(0, 0, 32, 32)))
    put("set/masks/a.png", Image.fromarray(np.tile(np.repeat(np.uint8([0, 255]), [24, 8]), (32, 1))))
    red_or_green = helper.make_node("Gather", ["x", "channels"], ["y"], axis=1)
    model = save([red_or_green], {"channels": np.int64([0, 1])}, ["y"], (1, 3, 32, 32), {})
    assert figures(ingot, model, "set", "--preprocess", "yolo") == {"images": 1, "miou": (24 / 32 + 0) / 2}


def test_masks_that_do_not_fit(ingot):
    put("set/images/a.png", picture((32, 32)))
    for mask, message in [
        (Image.new("RGB", (32, 32), "red"), "holds colours"),
        (Image.new("L", (32, 32), 3), "holds class 3"),
        (Image.new("L", (16, 16)), "it is 16x16"),
    ]:
        put("set/masks/a.png", mask)
        assert message in ingot.error("eval", colour_segmenter(), "set")
