"""Detector, Segmenter, Video and evaluate. The command's tests cover what they share with it."""

import pickle
import time
from pathlib import Path

import cv2
import ingot
import numpy as np
import pytest
from rtsp_server import Camera
from vision_models import COLOURS, cell_detector, colour_segmenter, giving, picture

BOX = (32, 0, 64, 32)
PICTURE = picture((128, 64), red=BOX)
RGB = np.asarray(PICTURE)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def detector():
    return ingot.Detector(ingot.Engine.open(cell_detector()))


def nv12(rgb):
    luma, cb, cr = np.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420).ravel(), [rgb.size // 3, rgb.size * 5 // 12])
    return np.concatenate([luma, np.stack([cb, cr], axis=1).ravel()]).reshape(-1, rgb.shape[1])


def test_images_of_any_form(detector):
    PICTURE.save("a.png")
    padded = np.pad(RGB, ((0, 0), (5, 5), (0, 0)))[:, 5:-5]
    frames = [
        ingot.Frame(RGB[..., ::-1], "bgr"),
        ingot.Frame(PICTURE.convert("RGBA"), "rgba"),
        ingot.Frame(nv12(RGB), "nv12"),
    ]
    for image in ["a.png", Path("a.png").read_bytes(), PICTURE, RGB, padded, *frames]:
        assert detector.detect(image) == [ingot.Detection(0, "red", pytest.approx(1, abs=0.01), BOX, [], None)]
    assert (detector.decoder, detector.labels) == ("yolov8", COLOURS)
    with pytest.raises(ingot.Error, match=r"must be uint8 \(H, W, 3\)"):
        detector.detect(RGB.astype("f"))


def test_nv12_has_opencvs_colours():
    noise = np.random.default_rng(0).integers(16, 236, (12, 8), np.uint8)
    expected = cv2.cvtColor(noise, cv2.COLOR_YUV2RGB_NV12).astype(int)
    np.testing.assert_allclose(ingot.Frame(noise, "nv12").to_rgb(), expected, atol=1)


def test_masks_are_drawn_and_a_plan_keeps_the_settings():
    rows = np.array([[[8, 16, 40, 32, 0.3, 0, 1], [0, 0, 9, 9, 0.26, 0, 1]]], "f")
    model = giving({"y": rows, "prototypes": np.ones((1, 1, 4, 4), "f")})
    engine = ingot.Engine.open(model, preprocessing=ingot.Preprocessing(letterbox="top-left"), threshold=0.28)
    detector = ingot.Detector(pickle.loads(pickle.dumps(engine)))
    (found,) = detector.detect(RGB)
    assert (found.mask.left, found.mask.top, found.mask.pixels.sum()) == (16, 32, 64 * 32)
    assert detector.draw(RGB, [found])[48, 48].any() and not RGB[48, 48].any()
    with pytest.raises(ingot.Error, match="no decoder 'yolo'"):
        ingot.Detector(engine, decoder="yolo")


def test_segmenter():
    segmenter = ingot.Segmenter(ingot.Engine.open(colour_segmenter()), "inception")
    image = picture((64, 32), blue=(0, 0, 32, 32))
    classes = segmenter.segment(image)
    np.testing.assert_array_equal(classes, np.argmax(image, axis=2))
    assert segmenter.draw(image, classes).shape == (32, 64, 3)


def test_int8_is_judged_by_a_detector_and_evaluated(detector):
    Path("images").mkdir()
    Path("labels").mkdir()
    PICTURE.save("images/a.png")
    Path("labels/a.txt").write_text("0 0.375 0.25 0.25 0.5")
    engine = ingot.Engine.open("model.onnx", precision="int8", calibration=[detector.inputs_for(RGB)], judge=detector)
    evaluation = ingot.evaluate(engine, ".")
    assert (evaluation.map50_95, evaluation.top1, evaluation.images, evaluation.errors) == (1, None, 1, [])


def test_a_written_video_reads_back(detector):
    with ingot.VideoWriter("a.mp4", rate=10) as writer:
        for seconds in (None, None, 0.5):
            writer.write(RGB, seconds)
    with ingot.Video("a.mp4") as video:
        frames = list(video)
    assert [(frame.number, frame.seconds) for frame in frames] == [(0, 0), (1, pytest.approx(0.1)), (2, 0.5)]
    assert detector.detect(frames[2])[0].box == BOX
    np.testing.assert_allclose(frames[2].to_rgb()[16, 48], [255, 0, 0], atol=3)


def test_a_live_source_drops_and_counts_what_the_caller_is_too_late_for():
    camera = Camera([picture((64, 32))], frames=1000)
    with ingot.Video(f"rtsp://127.0.0.1:{camera.port}") as video:
        first = next(video)
        dropped = video.dropped
        while video.dropped < dropped + 3:
            time.sleep(0.01)
        assert video.is_live and next(video).number >= first.number + 4
    assert list(video) == []
