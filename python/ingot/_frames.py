"""The forms that an image may take."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arrays import Host, place_of

PixelFormat: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv12_bt709", "nv12_jpeg"]
CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "grey": 1, "nv12": 1, "nv12_bt709": 1, "nv12_jpeg": 1}


class Frame:
    """Bytes of NumPy, PyTorch or CuPy, on the host or a GPU. They are not copied if only their rows are padded.

    The shape is (H, W, 3) or (H, W, 4); for grey (H, W); and for NV12 (H * 3 / 2, W), with the chroma below the luma.
    """

    def __init__(self, pixels: Any, format: PixelFormat = "rgb") -> None:
        if format not in CHANNELS:
            raise _native.Error(f"there is no pixel format {format!r}; there are {', '.join(CHANNELS)}")
        self._place = place_of({"pixels": pixels})
        self._pixels: Any = np.asarray(pixels) if isinstance(self._place, Host) else pixels
        shape = tuple(self._pixels.shape)
        _check_form(self._interface(), format)
        if self._stride() is None:
            self._pixels = self._place.dense("pixels", self._pixels, np.dtype(np.uint8))
        height = shape[0] * 2 // 3 if format.startswith("nv12") else shape[0]
        address, is_on_gpu = self._interface()["data"][0], self._device != "cpu"
        stride = self._stride() or 0
        self._native = _native.Frame.at(address, shape[1], height, stride, _native.PixelFormat[format], is_on_gpu)

    def to_rgb(self) -> np.ndarray:
        """A copy of a frame on the host, as (H, W, 3)."""
        return self._native.to_rgb()

    @property
    def _device(self) -> str:
        return self._place.device

    def _interface(self) -> dict[str, Any]:
        return self._pixels.__array_interface__ if self._device == "cpu" else self._pixels.__cuda_array_interface__

    def _stride(self) -> int | None:
        """0 for a dense array, and None for one with gaps within its rows."""
        shape, strides = self._interface()["shape"], self._interface().get("strides")
        if strides is None:
            return 0
        within_row = (shape[2], 1) if len(shape) == 3 else (1,)
        return strides[0] if tuple(strides[1:]) == within_row and strides[0] >= shape[1] * within_row[0] else None

    def _ready_for(self, device: str) -> _native.Frame:
        if isinstance(self._place, Host):
            return self._native
        if self._device != device:
            raise _native.Error(f"the frame is on {self._device}, but it is needed on {device}")
        stream, _ = self._place.current_stream()
        stream.synchronize()
        return self._native


def _check_form(interface: dict[str, Any], format: str) -> None:
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    channels = () if CHANNELS[format] == 1 else (CHANNELS[format],)
    fits = len(shape) >= 2 and shape[2:] == channels
    wanted = f"(H, W, {CHANNELS[format]})" if channels else "(H, W)"
    if format.startswith("nv12"):
        fits, wanted = fits and shape[0] % 3 == 0 and shape[1] % 2 == 0, "(H * 3 / 2, W) with even H and W"
    if dtype != np.uint8 or not fits:
        raise _native.Error(f"{format} pixels must be uint8 {wanted}, but these are {dtype} {shape}")


@contextmanager
def native_frame(image: Any, device: str = "cpu") -> Iterator[_native.Frame]:
    """Any form of image, for use on `device`. Its pixels last until the block ends."""
    if hasattr(image, "shape"):
        image = Frame(image)
    yield image._ready_for(device) if isinstance(image, Frame) else _native.Frame.read(source_of(image))


def source_of(image: Any) -> Any:
    """A file's path, its bytes, or dense RGB pixels."""
    if isinstance(image, Frame):
        return image.to_rgb()
    if isinstance(image, str | os.PathLike | bytes):
        return image
    if "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image):
        from PIL import ImageOps

        image = ImageOps.exif_transpose(image)
        if image.mode.startswith(("I", "F")):
            # Pillow's conversion to RGB would clip deep samples instead of scaling them.
            file = io.BytesIO()
            image.save(file, "TIFF", compression="raw")
            return file.getvalue()
        image = image.convert("RGB")
    pixels = np.ascontiguousarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        raise _native.Error(f"an image's pixels must be uint8 (H, W, 3), but these are {pixels.dtype} {pixels.shape}")
    return pixels
