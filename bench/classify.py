"""Sets the rate of `ingot classify` beside the rate at which this machine decodes the same JPEG files.

    pip install pillow scikit-image
    python bench/classify.py PLAN [--photos FOLDER]

Build PLAN with a free batch, tuned as in `--batch 64`. The photos are by default scikit-image's, at 500x375 and quality
90, which is usual for ImageNet. The two take turns on one folder, which holds each photo many times.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, compile_file, with_ingot


def sample_photos(folder: Path) -> list[Path]:
    from PIL import Image, ImageOps
    from skimage import data

    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        ImageOps.fit(Image.fromarray(getattr(data, name)()), (500, 375)).save(folder / f"{name}.jpg", quality=90)
    return sorted(folder.glob("*.jpg"))


def classify_rates(command: list[str], count: int) -> tuple[float, float]:
    """Images a second from when the engine is open to the last result, and over the command's whole life."""
    start = opened = last = time.perf_counter()
    lines = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0) as process:
        assert process.stdout
        for message in process.stdout:
            opened = time.perf_counter()
            if b"centre crop" in message:  # the note that comes just before the first image is read
                break
            sys.stderr.buffer.write(message)
        while chunk := process.stdout.read(1 << 16):
            lines, last = lines + chunk.count(b"\n"), time.perf_counter()
            if b"ingot: " in chunk:
                sys.stderr.buffer.write(chunk[chunk.index(b"ingot: ") :].partition(b"\n")[0] + b"\n")
    if process.returncode != 0 or lines != count:
        sys.exit(f"classify gave {lines} lines for {count} images, and status {process.returncode}")
    return count / (last - opened), count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("plan")
    parser.add_argument("--photos", type=Path, help="a folder of .jpg files")
    parser.add_argument("--count", type=int, default=50_000, help="images in a turn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ingot", type=Path, default=ROOT / "build/bin/ingot", help="the command")
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        photos = sorted(arguments.photos.resolve().glob("*.jpg")) if arguments.photos else sample_photos(scratch)
        if not photos:
            parser.error(f"there are no .jpg files in {arguments.photos}")
        (folder := scratch / "many").mkdir()
        for index in range(arguments.count):
            (folder / f"{index:07}.jpg").symlink_to(photos[index % len(photos)])
        libraries = with_ingot(arguments.ingot.resolve().parent.parent / "lib", "ingot_vision")
        decoder = compile_file("decode_rate.cpp", scratch / "decode_rate", "-pthread", *libraries)
        command = [str(arguments.ingot), "classify", arguments.plan, str(folder), "--preprocess", "imagenet", "--json"]

        shares = []
        for _ in range(arguments.rounds):
            decoding = float(subprocess.check_output([decoder, folder, str(threads)]))
            running, overall = classify_rates(command, arguments.count)
            shares.append(running / decoding)
            print(
                f"Images a second: decoding {decoding:.0f}, classify {running:.0f}, or {overall:.0f} with start-up",
                flush=True,
            )
    print(f"On {threads} threads, classify runs at {statistics.median(shares):.0%} of the decoding rate.")


if __name__ == "__main__":
    main()
