"""Times Ingot, ONNX Runtime and OpenVINO on this CPU, in turns and with the same threads.

    pip install numpy onnxruntime openvino
    python bench/cpu.py FOLDER [MODEL...]

FOLDER holds the files that bench/export_models.py writes, and any others with one output; a quantised one's name ends
in int8. docs/performance-cpu.md describes the method.
"""

import argparse
import ctypes
import importlib.metadata
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from common import ROOT, TITLES, compile_file, markdown_table, with_ingot
from numpy.typing import NDArray

TOKENS = 128
TOLERANCE = 1e-4  # of the norm of ONNX Runtime's output
INT8_TOLERANCE = 1e-1  # as a value near a tie may round to the other step
# In dynamic quantisation such a step moves the scales too. OpenVINO is 0.13 from ONNX Runtime, and both are 0.2
# from the float model.
DYNAMIC_TOLERANCES = {"minilm_int8": 2e-1}
SETTLING_SECONDS = 0.08  # for an engine's threads to stop spinning

Array = NDArray[Any]
Inputs = dict[str, Array]
Call = Callable[[], Array]


def fma_peak(threads: int, scratch: Path) -> float:
    """In GFLOP/s, with the widest vectors that Ingot will use."""
    flags = Path("/proc/cpuinfo").read_text().split()
    wide = "avx512f" in flags and os.environ.get("INGOT_CPU_ISA", "avx512").startswith("avx512")
    vector_bytes = 64 if wide else 32 if "avx2" in flags else 16
    sizes = [f"-DVECTOR_BYTES={vector_bytes}", f"-DTHREADS={threads}"]
    program = compile_file("fma_peak.cpp", scratch / "peak", "-march=native", "-ffp-contract=fast", "-pthread", *sizes)
    return float(subprocess.check_output(program))


def sample_inputs(session: onnxruntime.InferenceSession) -> Inputs:
    random = np.random.default_rng(0)
    inputs: Inputs = {}
    for given in session.get_inputs():
        if given.type == "tensor(float)":
            inputs[given.name] = random.standard_normal((1, *given.shape[1:]), dtype=np.float32)
        elif given.type == "tensor(uint8)":
            inputs[given.name] = random.integers(0, 256, (1, *given.shape[1:]), dtype=np.uint8)
        elif given.name == "input_ids":
            inputs[given.name] = random.integers(1000, 20000, (1, TOKENS))
        else:
            inputs[given.name] = np.full((1, TOKENS), given.name == "attention_mask", dtype=np.int64)
    return inputs


def take_turn(call: Call, seconds: float) -> list[float]:
    """The milliseconds of each call after a warm-up."""

    def latencies(duration: float, fewest: int) -> list[float]:
        times: list[float] = []
        while len(times) < fewest or sum(times) < 1000 * duration:
            start = time.perf_counter()
            call()
            times.append(1000 * (time.perf_counter() - start))
        return times

    time.sleep(SETTLING_SECONDS)
    latencies(seconds / 3, 1)
    return latencies(seconds, 2)


def together(calls: list[Call]) -> Call:
    """Makes each call on a thread of its own, and gives the first one's result."""
    if len(calls) == 1:
        return calls[0]
    threads = ThreadPoolExecutor(len(calls))
    return lambda: [future.result() for future in [threads.submit(call) for call in calls]][0]


def open_onnx_runtime(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def openvino_call(model: Path, inputs: Inputs, threads: int, contexts: int) -> Call:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads * contexts}
    settings |= {"PERFORMANCE_HINT": "LATENCY"} if contexts == 1 else {"NUM_STREAMS": contexts}
    compiled = core.compile_model(network, "CPU", settings)
    requests = [compiled.create_infer_request() for _ in range(contexts)]
    for request in requests:
        request.infer(inputs)

    def call(request: openvino.InferRequest) -> Array:
        request.infer(share_outputs=True)
        return np.asarray(request.get_output_tensor(0).data)

    return together([partial(call, request) for request in requests])


class Ingot:
    """Ingot in this process, with one model at a time."""

    def __init__(self, build: Path, scratch: Path) -> None:
        options = ["-shared", "-fPIC", *with_ingot(build / "lib")]
        self.runner = ctypes.CDLL(str(compile_file("cpu_runner.cpp", scratch / "runner.so", *options)))
        self.multiply_adds = ctypes.c_int64()

    def invoke(self, name: str, *arguments: object) -> None:
        function = getattr(self.runner, name)
        function.restype = ctypes.c_char_p
        if error := function(*arguments):
            sys.exit(f"Ingot: {error.decode()}")

    def open(self, model: Path, inputs: Inputs, output_shape: tuple[int, ...], threads: int, contexts: int) -> Call:
        for name, array in inputs.items():
            data = ctypes.c_void_p(array.ctypes.data)
            self.invoke("add_input", name.encode(), data, array.itemsize, array.ctypes.shape, array.ndim)
        result = ctypes.POINTER(ctypes.c_float)()
        self.multiply_adds.value = 0
        answers = ctypes.byref(result), ctypes.byref(self.multiply_adds)
        self.invoke("open_model", bytes(model), threads, contexts, *answers)
        output = np.ctypeslib.as_array(result, output_shape)

        def call(context: int) -> Array:
            self.invoke("run_model", context)
            return output

        return together([partial(call, context) for context in range(contexts)])


def measure(name: str, arguments: argparse.Namespace, ingot: Ingot, peak: float) -> str:
    """Gives a row of the table."""
    model = arguments.folder / f"{name}.onnx"
    threads, contexts = (1, arguments.threads) if arguments.throughput else (arguments.threads, 1)
    session = open_onnx_runtime(model, threads)
    inputs = sample_inputs(session)
    peers = {"ONNX Runtime": together([lambda: np.asarray(session.run(None, inputs)[0])] * contexts)}
    expected = peers["ONNX Runtime"]()
    if not arguments.no_openvino:
        peers["OpenVINO"] = openvino_call(model, inputs, threads, contexts)
    time.sleep(SETTLING_SECONDS)
    calls = {"Ingot": ingot.open(model, inputs, expected.shape, threads, contexts), **peers}

    errors = {engine: np.linalg.norm(call() - expected) / np.linalg.norm(expected) for engine, call in calls.items()}
    tolerance = DYNAMIC_TOLERANCES.get(name, INT8_TOLERANCE if name.endswith("int8") else TOLERANCE)
    for engine, error in errors.items():
        if not error <= tolerance:
            sys.exit(f"{name}: {engine} differs from ONNX Runtime by {error:.2g} of the output's norm")

    if arguments.avx2:
        del calls["ONNX Runtime"], peers["ONNX Runtime"]
    medians: dict[str, list[float]] = {engine: [] for engine in calls}
    for _ in range(arguments.rounds):
        for engine, call in calls.items():
            medians[engine].append(statistics.median(take_turn(call, arguments.seconds)))

    # Turns of one round are compared with each other, as a shared machine's speed drifts from second to second.
    ratios = [np.divide(medians[engine], medians["Ingot"]) for engine in peers]
    low, middle, high = np.percentile(min(ratios, key=np.median), [25, 50, 75])
    share = 2e-6 * ingot.multiply_adds.value / statistics.median(medians["Ingot"]) / peak
    times = [statistics.median(own) for own in medians.values()]
    cells = [TITLES.get(name, name), *(f"{ms:.{2 if ms >= 1 else 3}f}" for ms in times)]
    cells += [f"{middle:.2f} ({low:.2f} to {high:.2f})", f"{share:.0%}", f"{errors['Ingot']:.0e}"]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a file's name without .onnx; by default all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="Ingot's build folder")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--throughput", action="store_true", help="time a call on each thread, side by side")
    parser.add_argument("--rounds", type=int, default=11, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=0.1, help="the least length of a turn")
    alone = parser.add_mutually_exclusive_group()
    alone.add_argument("--no-openvino", action="store_true", help="compare with ONNX Runtime alone")
    alone.add_argument("--avx2", action="store_true", help="hold Ingot and OpenVINO to AVX2; ONNX Runtime cannot be")
    arguments = parser.parse_args()
    if arguments.avx2:
        os.environ |= {"INGOT_CPU_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    present = sorted(path.stem for path in arguments.folder.glob("*.onnx"))
    if unknown := set(arguments.models) - set(present):
        parser.error(f"no such models in {arguments.folder}: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ingot = Ingot(arguments.build, scratch)
        peak = fma_peak(arguments.threads, scratch)
        print(f"Batch 1, {arguments.threads} threads, FMA peak {peak:.0f} GFLOP/s. Median milliseconds.")
        peers = [] if arguments.avx2 else [f"ONNX Runtime {onnxruntime.__version__}"]
        if not arguments.no_openvino:
            peers.append(f"OpenVINO {importlib.metadata.version('openvino')}")
        headings = ["Model", "Ingot", *peers, "Times faster (quartiles)", "Share of peak", "Error"]
        print("\n" + markdown_table(headings, []), end="")
        for name in arguments.models or present:
            print(measure(name, arguments, ingot, peak), flush=True)


if __name__ == "__main__":
    main()
