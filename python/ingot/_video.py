"""Video files, cameras and streams."""

import logging
import threading
import weakref
from typing import Any

from typing_extensions import Self

from . import _native
from ._frames import Frame, native_frame
from ._options import Path

WAIT_SECONDS = 0.1


class VideoFrame(Frame):
    number: int
    """From 0. Frames that were dropped or damaged count too."""
    seconds: float

    def __init__(self, native: _native.Frame, gpu: str) -> None:
        """Not for callers: a `Video` gives them."""
        self._native = native
        self._gpu = gpu
        self.number = native.number
        self.seconds = native.seconds

    def _ready_for(self, device: str) -> _native.Frame:
        is_its_gpu = self._gpu in (device, device.partition(":")[0])
        if self._native.is_on_gpu() and not is_its_gpu:
            raise _native.Error(f"the frame is on {self._gpu}, but it is needed on {device}")
        return self._native


class Video:
    """Iterates over the frames of a file, a V4L2 camera or an rtsp:// address. Damaged ones are logged and left out.

    A file gives every frame. A live source gives the newest, and is opened again if it is lost.
    """

    def __init__(self, source: Path, device: str = "cpu") -> None:
        """Given an engine's GPU, it decodes there if NVDEC can. Such frames cannot be drawn on."""
        self._native = _native.Video(source, device)
        self._device = device
        self.is_live = self._native.is_live()
        self.rate = self._native.rate()
        """Frames a second, as the source declares them."""
        # Its thread may be logging, so it must not be joined with the GIL held, as collection would.
        self._close = weakref.finalize(self, self._native.close)

    @property
    def dropped(self) -> int:
        """How many frames of a live source the caller was too late for."""
        return self._native.dropped()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> VideoFrame:
        while True:
            # Waiting a little at a time lets Ctrl-C through while a stream is silent.
            if not self._native.wait(WAIT_SECONDS):
                continue
            frame = self._native.next()
            if frame is None:
                raise StopIteration
            if not frame.error:
                return VideoFrame(frame, self._device)
            logging.getLogger("ingot").warning("frame %d: %s", frame.number, frame.error)

    def close(self) -> None:
        """Ends the iteration, also in another thread, and lets go of the source."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class VideoWriter:
    """Writes .mp4, .mov, .mkv, .webm or .avi. The file appears when it is closed, as at the end of a `with`."""

    def __init__(self, path: Path, rate: float) -> None:
        self._native = _native.VideoWriter(path, rate)
        self._lock = threading.Lock()

    def write(self, image: Any, seconds: float | None = None) -> None:
        """At its time since the start, or else one frame after the last."""
        with native_frame(image) as frame, self._lock:
            self._native.write(frame, seconds)

    def close(self) -> None:
        with self._lock:
            self._native.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
