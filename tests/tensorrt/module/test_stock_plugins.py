import numpy as np
import pytest
import tensorrt as trt
from workshop import assert_near, random

X = random(2, 4, 3, 3)
SCALE = random(4)
COLUMN = SCALE[:, None, None]


def run_plugin(w, name, inputs, **fields):
    assert trt.init_libnvinfer_plugins(w.log, "")
    given = trt.PluginFieldCollection()
    for key, value in fields.items():
        if isinstance(value, int):
            given.append(trt.PluginField(key, np.int32([value]), trt.PluginFieldType.INT32))
        else:
            given.append(trt.PluginField(key, np.float32(value), trt.PluginFieldType.FLOAT32))
    creator = trt.get_plugin_registry().get_plugin_creator(name, "1")
    assert creator in trt.get_plugin_registry().plugin_creator_list
    assert set(fields) <= {field.name for field in creator.field_names}
    plugin = creator.create_plugin("plugin", given).clone()
    assert len(plugin.serialize()) == plugin.serialization_size
    layer = w.network.add_plugin_v2([w.input(np.float32(each)) for each in inputs], plugin)
    for i in range(layer.num_outputs):
        w.network.mark_output(layer.get_output(i))
    return w.run()


def normalised(groups):
    rows = X.reshape(2, groups, -1)
    return ((rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 0.1)).reshape(
        X.shape
    ) * COLUMN + COLUMN


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    ("name", "inputs", "fields", "expected"),
    [
        ("GroupNormalizationPlugin", [X, SCALE, SCALE], {"eps": 0.1, "num_groups": 2}, normalised(2)),
        (
            "InstanceNormalization_TRT",
            [X],
            {"epsilon": 0.1, "scales": SCALE, "bias": SCALE, "relu": 1},
            normalised(4).clip(0),
        ),
        ("LReLU_TRT", [X], {"negSlope": 0.5}, np.maximum(X, X / 2)),
        ("Clip_TRT", [X], {"clipMin": 0.0, "clipMax": 0.5}, X.clip(0, 0.5)),
        ("CustomGeluPluginDynamic", [X[..., :1, :1]], {"bias": SCALE}, gelu(X[..., :1, :1] + COLUMN)),
        ("ResizeNearest_TRT", [X], {"scale": 2.0}, X.repeat(2, 2).repeat(2, 3)),
        ("FlattenConcat_TRT", [X, -X], {"axis": 1}, np.concatenate([X, -X], 1).reshape(2, -1, 1, 1)),
        ("CoordConvAC", [X], {}, np.concatenate([X, [np.mgrid[-1:2, -1:2]] * 2], 1)),
        (
            "CropAndResize",
            [X, np.reshape([[0, 0.5, 1, 1], [0.25, 1, 0.25, 1.5]] * 2, (2, 2, 4, 1))],
            {"crop_height": 3, "crop_width": 2},
            np.stack([X[..., 1:], X[:, :, :2, 2:].mean(2, keepdims=True) * ([[1, 0]] * 3)], 1),
        ),
    ],
)
def test_those_with_one_output(w, name, inputs, fields, expected):
    assert_near(run_plugin(w, name, inputs, **fields), expected)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("EfficientNMS_TRT", {"max_output_boxes": 3, "score_threshold": 0.1, "iou_threshold": 0.5}),
        ("BatchedNMSDynamic_TRT", {"topK": 3, "keepTopK": 3, "scoreThreshold": 0.1, "iouThreshold": 0.5}),
    ],
)
def test_suppression(w, name, fields):
    boxes = np.float32([[[0, 0, 0.2, 0.2], [0, 0, 0.2, 0.21], [0.5, 0.5, 0.9, 0.9]]])
    count, found, scores, classes = run_plugin(w, name, [boxes[:, :, None], [[[0.5, 0], [0.4, 0], [0, 0.8]]]], **fields)
    assert count.tolist() == [[2]] and classes[0, :2].tolist() == [1, 0]
    assert_near(found[0, :2], boxes[0, [2, 0]])
    assert_near(scores, [[0.8, 0.5, 0]])


def test_a_missing_field_is_named(w):
    with pytest.raises(AssertionError, match="needs one number as its field 'negSlope'"):
        run_plugin(w, "LReLU_TRT", [X])
