"""Video for `classify`, `detect` and `segment`. OpenCV writes the files, and reads the saved ones."""

import json
import os
import signal
import struct
import subprocess
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import COMMAND
from rtsp_server import Camera
from vision_models import cell_detector, colour_segmenter, picture

FRAMES = 16


def moving_box(number):
    return [number % 4 * 32, 0, number % 4 * 32 + 32, 32]


def film(name, codec="mp4v"):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*codec), 10, (128, 64))
    for number in range(FRAMES):
        writer.write(np.asarray(picture((128, 64), blue=moving_box(number)))[..., ::-1].copy())
    writer.release()
    return Path(name)


def read_all(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames, capture.get(cv2.CAP_PROP_FPS)


def boxes_of(lines):
    return [(line["frame"], [box["box"] for box in line["boxes"]]) for line in lines]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a:b.mkv", "FFV1"), ("a.avi", "MJPG")])
def test_a_file_gives_every_frame(ingot, name, codec):
    source = film(f"made{Path(name).suffix}", codec).rename(name)
    lines = ingot.json("detect", cell_detector(), source)
    assert boxes_of(lines) == [(number, [moving_box(number)]) for number in range(FRAMES)]
    assert {line["file"] for line in lines} == {name}
    assert min(line["boxes"][0]["score"] for line in lines) > 0.9


@pytest.mark.parametrize("saved", ["b.mp4", "b.webm", "b.avi"])
def test_saves_a_video_that_plays(ingot, saved):
    ingot("detect", cell_detector(), film("a.mp4"), "--save", saved)
    frames, rate = read_all(saved)
    assert (len(frames), rate, frames[0].shape) == (FRAMES, 10, (64, 128, 3))
    np.testing.assert_allclose(frames[5][22, 48], [255, 0, 0], atol=25)


def test_classify_and_segment_take_video_among_images(ingot, colours):
    picture((8, 8), red=(0, 0, 8, 8)).save("a.png")
    lines = ingot.json("classify", colours, "a.png", film("b.mp4"), "a.png", "--frames", 2, "--preprocess", "inception")
    assert [(line.get("frame"), line["top"][0]["index"]) for line in lines] == [(None, 0), (0, 2), (1, 2), (None, 0)]
    ingot("segment", colour_segmenter(), "b.mp4", "--frames", 2, "--save-masks", "masks")
    assert sorted(os.listdir("masks/b")) == ["000000.png", "000001.png"]


def test_a_folder_without_images_stands_for_its_videos(ingot):
    Path("clips/day").mkdir(parents=True)
    sources = [str(film("clips/a.mp4")), str(film("clips/day/a.mp4"))]
    lines = ingot.json("detect", cell_detector(), "clips", "--frames", 1, "--save", "drawn")
    assert [line["file"] for line in lines] == sources
    assert len(read_all("drawn/day/a.mp4")[0]) == 1


def test_a_phones_video_is_turned_upright(ingot):
    path = film("a.mp4")
    content = path.read_bytes()
    upright = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    clockwise = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 64 << 16, 0, 1 << 30)
    track = content.index(b"tkhd")
    path.write_bytes(content[:track] + content[track:].replace(upright, clockwise, 1))
    assert boxes_of(ingot.json("detect", cell_detector(), path, "--frames", 1)) == [(0, [[32, 0, 64, 32]])]


def test_damage_is_named_and_the_rest_go_on(ingot):
    content = film("a.avi", "MJPG").read_bytes()
    start = [i for i in range(len(content)) if content.startswith(b"\xff\xd8\xff", i)][3]
    end = content.index(b"\xff\xd9", start)
    Path("a.avi").write_bytes(content[:start] + bytes(end - start) + content[end:])
    whole = film("b.mkv", "FFV1").read_bytes()
    Path("b.mkv").write_bytes(whole[: len(whole) // 2])
    Path("c.mp4").write_bytes(film("c.mp4").read_bytes()[:500])

    done = ingot("detect", cell_detector(), "c.mp4", "b.mkv", "absent.mp4", "a.avi", "--json", status=1)
    assert "'c.mp4': this is not a video, or its recording was never finished" in done.stderr
    assert "'b.mkv': the video ends early" in done.stderr
    assert "'absent.mp4': cannot open it: No such file" in done.stderr
    assert "'a.avi', frame 3: it is damaged" in done.stderr
    lines = [line for line in map(json.loads, done.stdout.splitlines()) if line["file"] == "a.avi"]
    assert boxes_of(lines) == [(number, [moving_box(number)]) for number in range(FRAMES) if number != 3]


def test_a_stream_is_opened_again_and_ctrl_c_leaves_a_video_that_plays(ingot):
    camera = Camera([picture((64, 32), **{colour: (0, 0, 16, 16)}) for colour in ("red", "blue")], frames=60)
    address = f"rtsp://viewer:secret@127.0.0.1:{camera.port}/live"
    words = [COMMAND, "detect", cell_detector(), address, "--json", "--save", "live.mp4"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.daemon = True
        watchdog.start()
        lines = [json.loads(process.stdout.readline())]
        while lines[-1]["boxes"][0]["label"] != "blue":
            lines.append(json.loads(process.stdout.readline()))
        process.send_signal(signal.SIGINT)
        lines += map(json.loads, process.stdout)
        messages = process.stderr.read()
        watchdog.cancel()
    assert process.returncode == 0, messages
    assert lines[0]["boxes"][0]["label"] == "red" and lines[0]["file"] == address.replace(":secret", "")
    assert "is open again" in messages and " dropped" in messages and "secret" not in messages
    assert len(read_all("live.mp4")[0]) == len(lines)


def test_a_failure_keeps_what_was_recorded_of_a_stream(ingot):
    camera = Camera([picture((64, 32)), picture((64, 32), red=(0, 0, 16, 16))], frames=30)
    words = ["detect", cell_detector(), f"rtsp://127.0.0.1:{camera.port}/live", "--scale", "3/255", "--json"]
    done = ingot(*words, "--save", "live.mp4", status=1)
    assert "/live', frame " in done.stderr and "the model gives a score of" in done.stderr
    assert len(read_all("live.mp4")[0]) == len(done.stdout.splitlines()) > 0


def test_only_video_loads_ffmpeg(ingot):
    picture((8, 8)).save("a.png")
    tracing = os.environ | {"LD_DEBUG": "files"}
    assert "libavcodec" not in ingot("detect", cell_detector(), "a.png", env=tracing).stderr
    assert "libavcodec" in ingot("detect", "model.onnx", film("a.mp4"), env=tracing).stderr
