"""Plans, calibration tables and a cache entry that the release wrote, judged by ONNX's own evaluator."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import released_models as models
from onnx.reference import ReferenceEvaluator
from PIL import Image

FIXTURES = Path(__file__).parent / "fixtures"
# Of a result's norm. Winograd's method, the least exact of the float32 tactics, gives about 5e-6.
FLOAT32_ERROR = 2e-5
# Four tensors are rounded to 8 bits, which adds about 0.5% each.
INT8_ERROR = 0.02


def run(ingot, model, inputs, *options):
    words = []
    for name, value in inputs.items():
        np.save(f"{name}.npy", value)
        words += ["--input", f"{name}={name}.npy"]
    (report,) = ingot.json("run", model, "--device", "cpu", "--save", "outputs", *words, *options)
    return [np.load(output["file"]) for output in report["outputs"]]


def error_against(model, inputs, outputs):
    """The largest relative error of any output."""
    errors = []
    for actual, expected in zip(outputs, ReferenceEvaluator(model).run(None, inputs), strict=True):
        assert actual.shape == expected.shape
        errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    return np.max(errors)


def inspect(ingot, plan):
    (report,) = ingot.json("inspect", plan, "--device", "cpu")
    return report


def test_free_shapes_keep_their_bindings(ingot):
    report = inspect(ingot, FIXTURES / "free_shapes.plan")
    assert [(each["name"], each["shape"], each["default_shape"]) for each in report["inputs"] + report["outputs"]] == [
        ("x", [-1, 3, -1, -1], [2, 3, 8, 8]),
        ("maps", [-1, 8, -1, -1], [2, 8, 4, 4]),
        ("rows", [-1, -1], [2, 128]),
    ]


@pytest.mark.parametrize("shape", [(2, 3, 8, 8), (1, 3, 2, 2), (3, 3, 14, 10)])
def test_free_shapes_run_at_any_size(ingot, shape):
    inputs = {"x": models.noise(7, *shape)}
    outputs = run(ingot, FIXTURES / "free_shapes.plan", inputs)
    assert error_against(models.free_shapes(), inputs, outputs) < FLOAT32_ERROR


@pytest.mark.parametrize("flag, trips", [(True, 1), (True, 4), (False, 3)])
def test_control_flow(ingot, flag, trips):
    x = models.noise(7, 3, 4)
    y, history = run(ingot, FIXTURES / "control_flow.plan", {"x": x, "flag": np.array(flag), "trips": np.array(trips)})

    # ONNX's evaluator joins a Loop's rows where it should stack them.
    weights = models.noise(1, 4, 4)
    states = [x @ weights if flag else -x]
    for _ in range(trips):
        states.append(np.tanh(states[-1] @ weights) + x)
    np.testing.assert_allclose(y, states[-1], atol=FLOAT32_ERROR, strict=True)
    np.testing.assert_allclose(history, np.stack(states[1:]), atol=FLOAT32_ERROR, strict=True)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_long_graph_with_distant_skips(ingot, batch):
    inputs = {"t0": models.noise(7, batch, 4, 5, 5)}
    outputs = run(ingot, FIXTURES / "long_graph.plan", inputs)
    assert error_against(models.long_graph(), inputs, outputs) < FLOAT32_ERROR


def test_labels_and_preprocessing(ingot):
    pixels = np.random.RandomState(7).randint(0, 256, (4, 4, 3)).astype(np.uint8)
    Image.fromarray(pixels).save("picture.png")
    (report,) = ingot.json("classify", FIXTURES / "classifier.plan", "picture.png", "--device", "cpu")

    normalised = (pixels[..., ::-1] - [100, 110, 120]) / [50, 60, 70]
    x = normalised.transpose(2, 0, 1)[None].astype(np.float32)
    ((logits,),) = ReferenceEvaluator(models.classifier()).run(None, {"x": x})
    scores = np.exp(logits) / np.exp(logits).sum()
    order = np.argsort(-scores)
    assert [each["label"] for each in report["top"]] == [models.LABELS[index] for index in order]
    np.testing.assert_allclose([each["score"] for each in report["top"]], scores[order], atol=FLOAT32_ERROR)


def check_int8(ingot, plan):
    kinds = [step["kind"] for step in inspect(ingot, plan)["steps"]]
    assert sum(kind.startswith("int8 convolution") for kind in kinds) == 2
    inputs = {"x": models.noise(7, 2, 8, 6, 6)}
    assert error_against(models.convolutions(), inputs, run(ingot, plan, inputs)) < INT8_ERROR


def test_int8(ingot):
    check_int8(ingot, FIXTURES / "int8.plan")


def test_int8_keeps_its_ranges_and_its_measured_accuracy(ingot):
    (report,) = ingot.json("build", FIXTURES / "int8.plan", "--device", "cpu", "-o", "plan", "--save-table", "table")
    assert Path("table").read_text() == (FIXTURES / "ranges.table").read_text()
    assert report["quantization"]["samples"] == 8
    assert 0 < report["quantization"]["error"] < INT8_ERROR


@pytest.mark.parametrize("table", ["ranges.table", "ranges.tensorrt"])
def test_a_calibration_table_still_belongs_to_its_model(ingot, table):
    onnx.save(models.convolutions(), "model.onnx")
    done = ingot(
        "build", "model.onnx", "--device", "cpu", "--precision", "int8", "--table", FIXTURES / table, "-o", "plan"
    )
    assert "warning" not in done.stderr
    check_int8(ingot, "plan")


def test_a_cache_entry_is_used_rightly_or_replaced(ingot):
    model = models.free_shapes()
    onnx.helper.set_model_props(model, {"author": "someone"})  # the release stored none of these
    onnx.save(model, "model.onnx")
    options = ["--shape", "x=2x3x8x8"]
    inputs = {"x": models.noise(7, 2, 3, 8, 8)}
    # An entry's name depends on the processor, so the release's content takes the place of today's.
    run(ingot, "model.onnx", inputs, *options)
    (entry,) = ingot.json("cache", "list")[0]["engines"]
    shutil.copyfile(FIXTURES / "free_shapes.cache_entry", entry["file"])

    assert error_against(model, inputs, run(ingot, "model.onnx", inputs, *options)) < FLOAT32_ERROR
    (report,) = ingot.json("build", "model.onnx", "--device", "cpu", *options, "-o", "plan")
    assert report["from_cache"]
    assert inspect(ingot, "plan")["metadata"]["author"] == "someone"
