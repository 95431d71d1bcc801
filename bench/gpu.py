"""Times Ingot and its peers on this GPU, checks their outputs, and writes JSON, tables and a chart.

    pip install torch torchvision timm transformers ultralytics onnx matplotlib
    python bench/gpu.py FOLDER [MODEL:BATCH[:tf32]...] [--also int8 --also builds=resnet50:1]

FOLDER keeps models, compiled kernels and results from run to run. A figure that a run does not measure stays as it
was, so `--peers none` sets a new build of Ingot beside the saved peers. docs/performance.md describes the method.
"""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gpu_report
from common import ROOT
from gpu_programs import Ingot, find_trtexec, output_of, time_trtexec
from gpu_rows import MODELS, Figure, Results, Row
from gpu_worker import Worker

TORCH_PEERS = ["cudnn", "compile", "eager"]
EXTRAS = {
    "mma": "Ingot on the mma.sync kernels, which GPUs other than Hopper get",
    "int8": "Ingot in int8",
    "fp8": "Ingot in fp8",
    "calls": "one call at a time with resident, copied and mapped memory, and the bare transfer",
    "builds": "a cold build, a build with cached kernels, and a plan's first result",
}
SECONDS = 0.15  # of warm-up, and then again of single calls, before the windows that are timed


def parse_row(text: str, work: Path) -> Row:
    found = re.fullmatch(r"(\w+):([1-9]\d*)(?::(tf32))?", text)
    if not found or found[1] not in MODELS:
        raise ValueError(f"'{text}' is not MODEL:BATCH or MODEL:BATCH:tf32, with one of {', '.join(MODELS)}")
    return Row(found[1], int(found[2]), work, found[3] or "fp16")


def columns_by_row(arguments: argparse.Namespace) -> dict[Row, list[str]]:
    """What is asked for, in the order in which it is measured."""
    usual = [f"{name}:{batch}" for name, model in MODELS.items() for batch in model.batches]
    usual += [f"{name}:{batch}:tf32" for name, model in MODELS.items() for batch in model.tf32_batches]
    rows = [parse_row(text, arguments.folder) for text in arguments.rows or usual]
    peers = [] if arguments.peers == "none" else arguments.peers.split(",")
    if unknown := set(peers) - set(gpu_report.PEERS):
        raise ValueError(f"unknown peers: {', '.join(sorted(unknown))}")
    if "trtexec" in peers and not find_trtexec():
        raise ValueError("NVIDIA's trtexec is not on the PATH")
    asked = {row: {*peers, *([] if arguments.no_ingot else ["ingot"])} for row in rows}
    for extra, _, chosen in (text.partition("=") for text in arguments.also):
        if extra not in EXTRAS:
            raise ValueError(f"--also takes {', '.join(EXTRAS)}, not '{extra}'")
        for row in [parse_row(text, arguments.folder) for text in chosen.split(",")] if chosen else rows:
            asked.setdefault(row, set()).add(extra)
    order = [*TORCH_PEERS, "trtexec", "builds", "ingot", "calls", "mma", "int8", "fp8"]
    return {row: sorted(columns, key=order.index) for row, columns in asked.items()}


def start_workers(plan: dict[Row, list[str]], device: str) -> dict[Row, Worker]:
    """One for each row that has need of PyTorch. They export and compile side by side."""
    peers = {row: [column for column in columns if column in TORCH_PEERS] for row, columns in plan.items()}
    rows = [row for row in plan if peers[row] or not (row.onnx.exists() and row.expected.exists())]
    threads = -(-len(os.sched_getaffinity(0)) // max(len(rows), 1))
    exporters = {row.onnx: row for row in reversed(rows) if not row.onnx.exists()}.values()
    return {row: Worker(row, peers[row], device, row in exporters, threads) for row in rows}


def measure(plan: dict[Row, list[str]], arguments: argparse.Namespace, results: Results) -> list[str]:
    """Gives the failures. Nothing is timed until all is prepared, and then one thing at a time."""
    start, failures = time.monotonic(), []
    workers = start_workers(plan, arguments.device)
    prepared = {row: worker.wait_until_prepared() for row, worker in workers.items()}
    print(f"{time.monotonic() - start:4.0f} s  prepared", flush=True)

    ingot = Ingot(arguments.ingot, arguments.device, arguments.folder, SECONDS)
    trtexec = find_trtexec()

    def time_peer(peer: str, row: Row) -> Figure:
        return time_trtexec(trtexec, row) if trtexec and peer == "trtexec" else workers[row].time(peer, 2 * SECONDS)

    ways: dict[str, Callable[[Row], Figure]] = {
        **{peer: partial(time_peer, peer) for peer in gpu_report.PEERS},
        "ingot": ingot.sustained,
        "mma": partial(ingot.sustained, architecture="compute_80"),
        "int8": partial(ingot.sustained, precision="int8"),
        "fp8": partial(ingot.sustained, precision="fp8"),
        "calls": ingot.whole_calls,
        "builds": ingot.build_times,
    }
    for row, columns in plan.items():
        for column in columns:
            try:
                figure = prepared.get(row) or ways[column](row)
            except Exception as error:  # one failure must not lose the other figures
                figure = {"failure": str(error)}
            results.add(row, column, figure)
            parts = [f"{key} {round(item, 5) if isinstance(item, float) else item}" for key, item in figure.items()]
            if column in gpu_report.OURS and (ratio := gpu_report.times_faster(results.rows[str(row)], column)):
                parts.append(f"{ratio:.2f} times faster")
            print(f"{time.monotonic() - start:4.0f} s  {row} {column}: {', '.join(parts)}", flush=True)
            if "failure" in figure:
                failures.append(f"{row} {column}: {figure['failure']}")
        if row in workers:
            workers[row].close()
    return failures


def device_name(device: str) -> str:
    return "CPU" if device == "cpu" else output_of("nvidia-smi", "--query-gpu=name", "--format=csv").splitlines()[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("rows", nargs="*", metavar="MODEL:BATCH", help="by default those of the documentation")
    peers = ",".join(TORCH_PEERS + ["trtexec"] * bool(find_trtexec()))
    parser.add_argument("--peers", default=peers, help=f"none, or some of {','.join(gpu_report.PEERS)} [{peers}]")
    extras = "".join(f"\n  {name}: {meaning}" for name, meaning in EXTRAS.items())
    parser.add_argument("--also", action="append", default=[], metavar="WHAT[=ROW,...]", help=f"repeatable{extras}")
    parser.add_argument("--no-ingot", action="store_true", help="measure only the peers, and what --also names")
    parser.add_argument("--resume", action="store_true", help="skip the figures that are saved")
    parser.add_argument("--results", type=Path, help="read, then updated; .md and .svg go beside it [FOLDER/gpu.json]")
    parser.add_argument("--ingot", type=Path, default=ROOT / "build/bin/ingot", help="the command")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu only tries this script out")
    arguments = parser.parse_intermixed_args()
    try:
        plan = columns_by_row(arguments)
        version, device = output_of(arguments.ingot, "--version").strip(), device_name(arguments.device)
        results = Results(arguments.results or arguments.folder / "gpu.json")
    except (ValueError, OSError, RuntimeError) as error:
        parser.error(str(error))
    if results.machine.get("device", device) != device:
        parser.error(f"{results.path} is from another device, {results.machine['device']}; give --results a new file")
    results.machine = {"device": device, "ingot": version}
    for folder in (arguments.folder, results.path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    if arguments.resume:
        plan = {row: [column for column in columns if not results.has(row, column)] for row, columns in plan.items()}

    failures = measure({row: columns for row, columns in plan.items() if columns}, arguments, results)
    print("\n" + gpu_report.write_tables(results), flush=True)
    gpu_report.write_chart(results)
    if failures:
        sys.exit("\n".join(f"FAILED {failure}" for failure in failures))


if __name__ == "__main__":
    main()
