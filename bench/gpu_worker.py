"""Runs bench/gpu_torch.py in a process for each row, so that rows compile side by side and fail alone."""

import multiprocessing
import os
import warnings
from multiprocessing.connection import Connection

from gpu_rows import Figure, Row

PATIENCE_SECONDS = 900


def failure(error: Exception) -> Figure:
    return {"failure": f"{type(error).__name__}: {error}"[:400]}


def serve(pipe: Connection, row: Row, peers: list[str], device: str, exports: bool, threads: int) -> None:
    multiprocessing.current_process().daemon = False  # as torch.compile may start processes
    warnings.simplefilter("ignore")
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    os.environ.setdefault("TORCHINDUCTOR_FREEZING", "1")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(min(threads + 1, 8)))
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(row.work / "inductor-cache"))
    try:
        from gpu_torch import Peers

        prepared = Peers(row, peers, device, exports)
    except Exception as error:
        pipe.send(failure(error))
        return
    pipe.send({})
    while True:
        peer, warm_up_seconds = pipe.recv()
        try:
            pipe.send(prepared.time(peer, warm_up_seconds))
        except Exception as error:
            pipe.send(failure(error))


class Worker:
    """It starts preparing at once, and times nothing until it is asked to."""

    def __init__(self, row: Row, peers: list[str], device: str, exports: bool, threads: int) -> None:
        self.pipe, other_end = multiprocessing.Pipe()
        arguments = (other_end, row, peers, device, exports, threads)
        self.process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        other_end.close()

    def wait_until_prepared(self) -> Figure:
        """Empty, or a failure."""
        return self._answer()

    def time(self, peer: str, warm_up_seconds: float) -> Figure:
        return self._answer((peer, warm_up_seconds))

    def close(self) -> None:
        self.process.kill()
        self.process.join()

    def _answer(self, question: object = None) -> Figure:
        try:
            if question:
                self.pipe.send(question)
            if self.pipe.poll(PATIENCE_SECONDS):
                return dict(self.pipe.recv())
        except (EOFError, OSError):
            return {"failure": "PyTorch's process has ended"}
        self.close()
        return {"failure": f"PyTorch gave no answer in {PATIENCE_SECONDS} s"}
