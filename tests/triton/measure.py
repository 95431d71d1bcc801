"""Serves a model with one float32 input and a free batch, and prints the figures of docs/triton.md."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from triton_server import BUILD, Server, inputs_of

CLIENTS = 32


def ingot(*words):
    return subprocess.run([BUILD / "bin/ingot", *map(str, words)], check=True, stdout=subprocess.PIPE).stdout


def examples_of(model):
    """An input for each client, and ONNX Runtime's first output for it."""
    session = onnxruntime.InferenceSession(model)
    given, wanted = session.get_inputs()[0], session.get_outputs()[0].name
    arrays = np.random.default_rng(0).standard_normal((CLIENTS, 1, *given.shape[1:]), np.float32)
    return wanted, [(inputs_of({given.name: x}), session.run([wanted], {given.name: x})[0]) for x in arrays]


def error_of(client, output, example):
    inputs, expected = example
    return np.linalg.norm(client.infer("model", inputs).as_numpy(output) - expected) / np.linalg.norm(expected)


def serve_clients(server, output, examples, turns):
    """Gives the requests a second, and the largest relative error."""

    def ask(example):
        with server.connect() as client:
            return np.max([error_of(client, output, example) for _ in range(turns)])

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        error = np.max(list(clients.map(ask, examples)))
    return CLIENTS * turns / (time.perf_counter() - start), error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--turns", type=int, default=8, help="requests of each client in a trial")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=1000, help="of loading and unloading")
    arguments = parser.parse_args()
    output, examples = examples_of(arguments.model)
    device = ["--device", "cuda" if arguments.gpu else "cpu"]
    device += ["--threads", arguments.threads, "--batch", arguments.batch]
    config = f"""max_batch_size: {arguments.batch} dynamic_batching {{}}
        instance_group {{ kind: {"KIND_GPU" if arguments.gpu else "KIND_CPU"} }}
        parameters {{ key: "threads" value {{ string_value: "{arguments.threads}" }} }}"""

    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        plan = Path(folder, "model.plan")
        ingot("build", arguments.model, "-o", plan, *device)
        server.add("model", {"model.plan": plan.read_bytes()}, config)
        server.client.load_model("model")
        serve_clients(server, output, examples, 1)
        for _ in range(arguments.trials):
            own = json.loads(ingot("bench", plan, "--json", "--seconds", 3, *device))["throughput"]
            rate, error = serve_clients(server, output, examples, arguments.turns)
            print(f"{rate:.1f} a second, {rate / own:.0%} of ingot bench's {own:.1f}; largest error {error:.1e}")

        error = 0
        for number in range(1, arguments.rounds + 1):
            if number % 50 == 0:
                error = np.maximum(error, error_of(server.client, output, examples[0]))
            server.unload("model")
            if number in (1, 10) or number % 100 == 0:
                print(f"{server.resident_megabytes():.0f} MiB after {number} rounds; error {error:.1e}", flush=True)
            server.client.load_model("model")


if __name__ == "__main__":
    main()
