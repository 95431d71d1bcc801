"""NVIDIA's Triton server on loopback, with Ingot's backend."""

import os
import socket
import subprocess
import time
from pathlib import Path

import tritonclient.grpc as grpc
from tritonclient.utils import np_to_triton_dtype

BUILD = Path(os.environ.get("INGOT_COMMAND", Path(__file__).parents[2] / "build/bin/ingot")).resolve().parents[1]
PROGRAM = Path(os.environ.get("INGOT_TRITON_SERVER", BUILD / "triton/pytriton/tritonserver/bin/tritonserver"))


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def inputs_of(arrays, protocol=grpc):
    inputs = []
    for name, array in arrays.items():
        inputs.append(protocol.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array)
    return inputs


class Server:
    def __init__(self, folder, *flags):
        self.repository = folder / "models"
        self.repository.mkdir()
        self.log = folder / "server.log"
        http_port, grpc_port = free_ports(2)
        self.http_url, self.grpc_url = f"127.0.0.1:{http_port}", f"127.0.0.1:{grpc_port}"
        command = [
            PROGRAM,
            f"--model-repository={self.repository}",
            f"--backend-directory={BUILD / 'backends'}",
            "--model-control-mode=explicit",
            "--http-address=127.0.0.1",
            f"--http-port={http_port}",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={grpc_port}",
            "--allow-metrics=false",
            *flags,
        ]
        with self.log.open("w") as log:
            environment = {**os.environ, "INGOT_CACHE_DIR": str(folder / "cache")}
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def __enter__(self):
        deadline = time.monotonic() + 60
        while "Started HTTPService" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(self.log.read_text())
            time.sleep(0.05)
        self.client = self.connect()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def connect(self):
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        return grpc.InferenceServerClient(self.grpc_url, channel_args=options)

    def add(self, name, files, config=""):
        """Puts a model in the repository. `files` has the bytes of its version 1, by name."""
        for file, content in files.items():
            path = self.repository / name / "1" / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        (self.repository / name / "config.pbtxt").write_text(f'backend: "ingot"\n{config}')

    def unload(self, name):
        """Waits until the model has gone."""
        self.client.unload_model(name)
        while any(model.name == name and model.state != "UNAVAILABLE" for model in self.models()):
            time.sleep(0.002)

    def models(self):
        return self.client.get_model_repository_index().models

    def resident_megabytes(self):
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 2**20
