"""The measurements of bench/gpu.py that run a program: `ingot`, bench/gpu_probe.cpp or NVIDIA's trtexec."""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from common import compile_file, with_ingot
from gpu_rows import Figure, Row

TOLERANCE = {"fp16": 0.02, "tf32": 0.02, "int8": 0.1, "fp8": 0.1}  # of the norm of each sample's output
CALIBRATION_SAMPLES = 8
PATIENCE_SECONDS = 900


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if done.returncode != 0:
        reason = (done.stderr.strip() or done.stdout.strip())[-400:]
        raise RuntimeError(f"`{Path(words[0]).name} {words[1]}` ended with status {done.returncode}: {reason}")
    return done.stdout


def find_trtexec() -> Path | None:
    """NVIDIA's: Ingot has a program of that name too."""
    programs = (Path(folder) / "trtexec" for folder in [*os.get_exec_path(), "/usr/src/tensorrt/bin"])
    return next((path for path in programs if path.is_file() and b"libingot" not in path.read_bytes()), None)


def time_trtexec(program: Path, row: Row) -> Figure:
    """Its throughput is of calls queued back to back, as `sustained_ms` is."""
    model = [f"--onnx={row.onnx}", f"--shapes=image:{row.shape_text}"]
    if row.precision == "fp16":
        model.append("--fp16")
    log = output_of(program, *model, "--useCudaGraph", "--useSpinWait", "--noDataTransfers", "--duration=1")
    if not (found := re.search(r"Throughput: ([\d.e+]+) qps", log)):
        raise RuntimeError("trtexec printed no throughput")
    return {"ms": 1000 / float(found[1])}


class Ingot:
    def __init__(self, program: Path, device: str, work: Path, seconds: float) -> None:
        self.program, self.device, self.work, self.seconds = program, device, work, seconds
        self.cache = work / "ingot-cache"
        self.build_seconds: dict[Path, float] = {}  # of the plans that this run made

    def sustained(self, row: Row, precision: str = "", architecture: str = "") -> Figure:
        precision = precision or row.precision
        variables = {"INGOT_CUDA_ARCH": architecture} if architecture else {}
        plan = self._plan(row, precision, variables)
        self._command("run", plan, "--input", row.input, "--save", row.file("outputs"), **variables)
        verdict = row.judge(np.load(row.file("outputs") / "output_0.npy"), TOLERANCE[precision])
        figures = self._bench(row, plan, "resident", variables)
        times = {"ms": figures["sustained_ms"], "latency_ms": figures["median_ms"], "build_s": self.build_seconds[plan]}
        return times | verdict

    def whole_calls(self, row: Row) -> Figure:
        plan = self._plan(row, row.precision, {})
        times = {kind: self._bench(row, plan, kind, {})["median_ms"] for kind in ("resident", "copy", "mapped")}
        return {f"{kind}_ms": ms for kind, ms in times.items()} | {"transfer_ms": self._probe("transfer", plan)}

    def build_times(self, row: Row) -> Figure:
        plan = row.file(f"{row.precision}.plan")
        with tempfile.TemporaryDirectory(dir=self.work) as empty:
            cold = self._build(row, plan, row.precision, Path(empty), {})
            warm = self._build(row, plan, row.precision, Path(empty), {})
            shutil.copytree(Path(empty) / "kernels", self.cache / "kernels", dirs_exist_ok=True)
        first_result = statistics.median(self._probe("first-result", plan) for _ in range(3))
        return {"cold_s": cold, "warm_s": warm, "first_result_ms": first_result}

    def _command(self, *arguments: object, **variables: str) -> Any:
        variables.setdefault("INGOT_CACHE_DIR", str(self.cache))
        return json.loads(output_of(self.program, *arguments, "--device", self.device, "--json", **variables))

    def _bench(self, row: Row, plan: Path, memory: str, variables: dict[str, str]) -> Any:
        options = ["--input", row.input, "--memory", memory, "--seconds", self.seconds, "--no-fallback"]
        return self._command("bench", plan, *options, **variables)

    def _plan(self, row: Row, precision: str, variables: dict[str, str]) -> Path:
        plan = row.file("-".join([precision, *variables.values()]) + ".plan")
        if plan not in self.build_seconds:
            self._build(row, plan, precision, self.cache, variables)
        return plan

    def _build(self, row: Row, plan: Path, precision: str, cache: Path, variables: dict[str, str]) -> float:
        """Builds anew, with whatever kernels and timed tactics the cache has. Gives the seconds."""
        shutil.rmtree(cache / "engines", ignore_errors=True)
        options: list[object] = ["--shape", f"image={row.shape_text}", "--precision", precision, "--no-fallback"]
        if precision in ("int8", "fp8"):
            (samples := row.file("calibration")).mkdir(exist_ok=True)
            np.save(samples / "samples.npy", np.load(row.input, mmap_mode="r")[:CALIBRATION_SAMPLES])
            options += ["--calibrate", samples, "--error-budget", "inf"]
        report = self._command("build", row.onnx, "-o", plan, *options, INGOT_CACHE_DIR=str(cache), **variables)
        if report["from_cache"]:
            raise RuntimeError("the engine came from the cache, and was not built")
        self.build_seconds[plan] = float(report["seconds"])
        return self.build_seconds[plan]

    @cached_property
    def _probe_program(self) -> Path:
        libraries = self.program.resolve().parent.parent / "lib"
        return compile_file("gpu_probe.cpp", self.work / "gpu_probe", "-O1", *with_ingot(libraries))

    def _probe(self, what: str, plan: Path) -> float:
        with tempfile.TemporaryDirectory(dir=self.work) as empty:
            return float(output_of(self._probe_program, what, plan, self.device, INGOT_CACHE_DIR=empty))
