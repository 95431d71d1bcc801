"""Times a detector from a frame to boxes, and sets the rate of `ingot detect` on a video beside that of decoding alone.

    python bench/detect.py MODEL VIDEO [--ultralytics yolo11n.pt]

The video should take some seconds to decode. Its first frame is the one that is timed.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, compile_file, with_ingot


def command_rate(command: list[str]) -> float:
    """Frames a second, from the first result to the last."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=1 << 20) as process:
        assert process.stdout
        process.stdout.readline()
        start, frames = time.perf_counter(), 0
        while chunk := process.stdout.read1():  # type: ignore[attr-defined]
            frames, last = frames + chunk.count(b"\n"), time.perf_counter()
    if process.returncode != 0 or frames == 0:
        sys.exit(f"detect gave {frames} frames after the first, and status {process.returncode}")
    return frames / (last - start)


def ultralytics_rate(weights: str, video: str) -> float:
    results = importlib.import_module("ultralytics").YOLO(weights).predict(video, stream=True, half=True, verbose=False)
    next(results)
    start = time.perf_counter()
    return sum(1 for _ in results) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("video")
    parser.add_argument("--calls", type=int, default=100_000, help="to time on one frame")
    parser.add_argument("--ultralytics", metavar="WEIGHTS", help="also times that package on the video")
    parser.add_argument("--ingot", type=Path, default=ROOT / "build/bin/ingot", help="the command")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.ingot.resolve().parent.parent / "lib"
        libraries = [*with_ingot(folder, "ingot_vision"), *with_ingot(folder)]
        timer = compile_file("detector_times.cpp", Path(scratch) / "detector_times", *libraries)
        times = json.loads(subprocess.check_output([timer, arguments.model, arguments.video, str(arguments.calls)]))
    print(f"A frame to {times['boxes']} boxes: median {times['median_ms']} ms, 99th percentile {times['p99_ms']} ms")
    growth = f"resident memory grew by {times['growth_mib']} MiB, and the GPU's by {times['device_growth_mib']}"
    print(f"Over {arguments.calls} frames, {growth}", flush=True)

    command = [str(arguments.ingot), "detect", arguments.model, arguments.video, "--json"]
    for place, options in (("device", []), ("cpu", ["--no-nvdec"])):
        decoding, detecting = times[f"{place}_decoding"], command_rate(command + options)
        print(f"Frames a second, decoded on the {place}: {decoding:.0f} alone, {detecting:.0f} with detect", flush=True)
    if arguments.ultralytics:
        print(f"Frames a second with Ultralytics: {ultralytics_rate(arguments.ultralytics, arguments.video):.0f}")


if __name__ == "__main__":
    main()
