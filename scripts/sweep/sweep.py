#!/usr/bin/env python3
"""Checks Ingot's answers on many architectures against PyTorch's, and that they repeat to the bit.

It needs a GPU, torch, torchvision, timm and onnx. With no cases it runs networks.txt, spreading the
precisions, batch sizes, tuning and kernel generations over it. A case is a network and perhaps more
words, as in hrnet_w18:fp32:batch=3:tuned:compute_80:runs=100.
"""

import argparse
import collections
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, listed_networks, parse_case, spread_case


def call_ingot(case: Case, arguments: argparse.Namespace, *words: object) -> None:
    command = [arguments.ingot, *words, "--device", arguments.device, *([] if case.is_tuned else ["--no-tune"])]
    variables = os.environ | ({"INGOT_CUDA_ARCH": "compute_80"} if case.is_compute_80 else {})
    subprocess.run(
        [str(word) for word in command],
        env=variables,
        capture_output=True,
        text=True,
        timeout=arguments.patience,
        check=True,
    )


def answers(case: Case, precision: str, folder: Path, arguments: argparse.Namespace) -> list[Any]:
    """Each from a process of its own, so that none finds the last one's values in memory."""
    plan = folder / "model.plan"
    call_ingot(case, arguments, "build", folder / "model.onnx", "--precision", precision, "-o", plan)
    results = []
    for _ in range(case.runs):
        call_ingot(case, arguments, "run", plan, "--input", f"x={folder / 'x.npy'}", "--save", folder)
        results.append(np.load(folder / "output_0.npy"))
    return results


def judge(case: Case, folder: Path, arguments: argparse.Namespace) -> tuple[str, str]:
    import reference  # PyTorch is slow to load, and only the workers need it

    try:
        expected, precision, allowed = reference.prepare(case, folder, arguments.device, arguments.extra_models)
    except Exception as error:
        return "not tried", repr(error)[:200]
    try:
        results = answers(case, precision, folder, arguments)
    except subprocess.CalledProcessError as error:
        return "refused", error.stderr.strip()[-300:]
    except subprocess.TimeoutExpired:
        return "refused", f"no answer in {arguments.patience} s"

    worst = max(reference.relative_error(result, expected) for result in results)
    details = f"error {worst:.1e} of {allowed:.1e} in {precision}"
    if any(result.tobytes() != results[0].tobytes() for result in results):
        return "differs between runs", details
    is_right = results[0].shape == expected.shape and worst <= allowed
    return "right" if is_right else "wrong", details


def check(case: Case, arguments: argparse.Namespace) -> str:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        verdict, details = judge(case, Path(folder), arguments)
    print(f"{verdict}: {case}: {details} ({time.monotonic() - start:.0f} s)", flush=True)
    return verdict


def chosen_cases(arguments: argparse.Namespace) -> list[Case]:
    cases = [parse_case(text) for text in arguments.cases]
    if cases and not (arguments.short or arguments.all):
        return cases
    networks = listed_networks(arguments.short)
    if arguments.extra_models and not arguments.short:
        networks += [f"extra/{name}" for name in runpy.run_path(arguments.extra_models)["MODELS"]]
    named = {case.network for case in cases}
    cases += [spread_case(network, arguments.seed) for network in networks if network not in named]
    return sorted(cases, key=lambda case: not case.is_tuned)  # the slowest start first


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ingot", help="the command")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--short", action="store_true", help="add the few networks that the list marks")
    parser.add_argument("--all", action="store_true", help="add the whole list")
    parser.add_argument("--seed", type=int, default=0, help="another spreads the ways of running differently")
    parser.add_argument(
        "--extra-models",
        metavar="FILE.py",
        help="its MODELS maps names to functions that give (network, [sample]); they are called extra/NAME",
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--patience", type=int, default=300, help="seconds for one call of the command")
    arguments = parser.parse_intermixed_args()
    try:
        cases = chosen_cases(arguments)
    except ValueError as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("INGOT_CACHE_DIR", cache)
        with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
            verdicts = collections.Counter(pool.imap_unordered(partial(check, arguments=arguments), cases))
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return verdicts["right"] != len(cases)


if __name__ == "__main__":
    sys.exit(main())
