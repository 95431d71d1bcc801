"""TensorRT's nodes for non-maximum suppression, against a plain greedy search."""

import numpy as np
import pytest

IMAGES, BOXES, CLASSES, PLACES = 2, 40, 3, 25
OUTPUTS = "(int32[] count, float[] found, float[] best, {}[] classes)"


def overlap(a, b, edge):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + edge, 0))
    return shared / (np.prod(a[2:] - a[:2] + edge) + np.prod(b[2:] - b[:2] + edge) - shared)


def greedy(boxes, scores, is_candidate, any_class=False, edge=0):
    """The counts, boxes, scores and classes; -1 is the class of a spare row."""
    boxes = np.broadcast_to(boxes.reshape(IMAGES, BOXES, -1, 4), (IMAGES, BOXES, CLASSES, 4))
    found = np.zeros((IMAGES, PLACES, 4), np.float32)
    best = np.zeros((IMAGES, PLACES), np.float32)
    classes = np.full((IMAGES, PLACES), -1, np.int32)
    for image in range(IMAGES):
        kept = []
        for at in sorted(map(tuple, np.argwhere(is_candidate[image])), key=lambda at: -scores[image][at]):
            rivals = [other for other in kept if any_class or other[1] == at[1]]
            if all(overlap(boxes[image][at], boxes[image][other], edge) <= 0.25 for other in rivals):
                kept.append(at)
        for row, at in enumerate(kept[:PLACES]):
            found[image, row], best[image, row], classes[image, row] = boxes[image][at], scores[image][at], at[1]
    return (classes >= 0).sum(1, dtype=np.int32), found, best, classes


def scattered(normal, *shape):
    low = normal(*shape, 2) * 2
    return np.concatenate([low, low + 1 + 2 * np.abs(normal(*shape, 2))], -1)


def shape_of(array):
    return f"float[{', '.join(map(str, array.shape))}]"


def check_efficient_nms(net, attributes, expected, **inputs):
    arguments = ", ".join(f"{shape_of(array)} {name}" for name, array in inputs.items())
    model = net(
        f"""({arguments}) => {OUTPUTS.format("int32")} {{
            count, found, best, classes = EfficientNMS_TRT <plugin_version = "1", iou_threshold = 0.25,
                score_threshold = 0.75, max_output_boxes = {PLACES}, {attributes}> ({", ".join(inputs)})
        }}"""
    )
    count, found, best, classes = expected
    model.check([count[:, None], found, best, np.maximum(classes, 0)], **inputs)
    assert not any("reference" in step for step in model.steps(**inputs))


@pytest.mark.parametrize("any_class", [0, 1])
@pytest.mark.parametrize("sets", [(), (CLASSES,)])
@pytest.mark.parametrize("background", [-1, 0, 1])
def test_efficient_nms(net, normal, any_class, sets, background):
    boxes, scores = scattered(normal, IMAGES, BOXES, *sets), normal(IMAGES, BOXES, CLASSES)
    boxes[1, 0] += 100
    scores[1, 0, 2] = 0.75  # which is enough
    is_candidate = (scores >= 0.75) & (np.arange(CLASSES) != background)
    expected = greedy(boxes, scores, is_candidate, any_class)
    attributes = f"class_agnostic = {any_class}, background_class = {background}"
    check_efficient_nms(net, attributes, expected, boxes=boxes, scores=scores)


def test_efficient_nms_decodes_centres_from_anchors(net, normal):
    offsets, logits = normal(IMAGES, BOXES, 4) / 2, normal(IMAGES, BOXES, CLASSES)
    anchors = np.concatenate([normal(1, BOXES, 2), 1 + np.abs(normal(1, BOXES, 2))], -1)
    centres = offsets[..., :2] * anchors[..., 2:] + anchors[..., :2]
    sizes = np.exp(offsets[..., 2:]) * anchors[..., 2:]
    scores = 1 / (1 + np.exp(-logits))
    expected = greedy(np.concatenate([centres - sizes / 2, centres + sizes / 2], -1), scores, scores >= 0.75)
    attributes = "box_coding = 1, score_activation = 1"
    check_efficient_nms(net, attributes, expected, offsets=offsets, logits=logits, anchors=anchors)


@pytest.mark.parametrize(("op", "is_normalized"), [("BatchedNMS_TRT", 1), ("BatchedNMSDynamic_TRT", 0)])
def test_batched_nms(net, normal, op, is_normalized):
    boxes, scores = scattered(normal, IMAGES, BOXES, CLASSES), normal(IMAGES, BOXES, CLASSES)
    model = net(
        f"""({shape_of(boxes)} boxes, {shape_of(scores)} scores) => {OUTPUTS.format("float")} {{
            count, found, best, classes = {op} <shareLocation = 0, backgroundLabelId = 0, numClasses = {CLASSES},
                topK = 9, keepTopK = {PLACES}, scoreThreshold = 0.0, iouThreshold = 0.25,
                isNormalized = {is_normalized}, clipBoxes = {is_normalized}> (boxes, scores)
        }}"""
    )
    is_among_best = scores >= np.sort(scores, axis=1)[:, -9:-8]
    is_candidate = is_among_best & (scores > 0) & (np.arange(CLASSES) != 0)
    count, found, best, classes = greedy(boxes, scores, is_candidate, edge=1 - is_normalized)
    if is_normalized:
        found = found.clip(0, 1)
    else:
        count = count[:, None]
    model.check([count, found, best, classes.astype(np.float32)], boxes=boxes, scores=scores)
