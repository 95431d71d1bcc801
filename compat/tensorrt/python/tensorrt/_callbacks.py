"""The classes that a program derives from. `native/callbacks.cpp` has the other half of each."""

import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ._enums import CalibrationAlgoType, DataType, ErrorCodeTRT, SeekPosition, Severity, TensorLocation
from ._native import LETTERS, Attached, Native, Owned, array_of, buffer_of, from_text, function, raised
from ._types import Dims, bytes_at

_CALLBACK_BYTES = 64
_RAISED = -(2**63)


def c_function(signature: str, method: Callable[..., Any]) -> Any:
    parameters = [LETTERS[letter] for letter in signature]

    def call(*arguments: Any) -> int:
        try:
            result = method(*[each.from_c(argument) for each, argument in zip(parameters, arguments, strict=True)])
            return 0 if result is None else int(result)
        except BaseException as error:
            raised.error = raised.error or error
            return _RAISED

    return ctypes.CFUNCTYPE(ctypes.c_int64, *(each.c_type for each in parameters))(call)


class Callback(Native):
    """Its other half is made when the library first needs it, so a subclass need not call `__init__`."""

    _MAKER: ClassVar[str]

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        """Each with the letters of its arguments."""
        return []

    @property
    def _handle(self) -> int:
        if not self._address:
            functions = [c_function(signature, method) for signature, method in self._methods()]
            addresses = array_of(ctypes.c_void_p, (ctypes.cast(each, ctypes.c_void_p) for each in functions))
            memory = ctypes.create_string_buffer(_CALLBACK_BYTES)
            self._adopt(function(self._MAKER)(memory, addresses), (functions, addresses, memory))
        return self._address

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets another half of its own."""
        return {name: value for name, value in vars(self).items() if name not in ("_address", "_owner", "_kept")}


class ILogger(Callback):
    _MAKER = "makeLogger"

    Severity = Severity
    INTERNAL_ERROR = Severity.INTERNAL_ERROR
    ERROR = Severity.ERROR
    WARNING = Severity.WARNING
    INFO = Severity.INFO
    VERBOSE = Severity.VERBOSE

    def log(self, severity: Any, msg: str) -> None:
        raise NotImplementedError

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        def log(severity: int, message: str) -> None:
            self.log(Severity(severity), message)

        return [("is", log)]


class Logger(ILogger):
    """Prints what is at least as severe as `min_severity`."""

    def __init__(self, min_severity: Severity = Severity.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: Severity, msg: str) -> None:
        if int(severity) > int(self.min_severity):
            return
        line = f"[{time.strftime('%m/%d/%Y-%H:%M:%S')}] [TRT] [{'FEWIV'[severity]}] {msg}"
        stream = sys.stderr if severity <= Severity.WARNING else sys.stdout
        print(line.encode(errors="replace").decode(), file=stream, flush=True)


class IProfiler(Callback):
    _MAKER = "makeProfiler"

    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise NotImplementedError

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("sf", self.report_layer_time)]


class Profiler(IProfiler):
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms:g}ms")


class IInt8Calibrator(Callback):
    _MAKER = "makeCalibrator"

    def get_batch_size(self) -> int:
        raise NotImplementedError

    def get_batch(self, names: list[str]) -> Sequence[int] | None:
        """The device address of the next batch for each name; nothing after the last."""
        raise NotImplementedError

    def read_calibration_cache(self) -> Any:
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        pass

    def get_algorithm(self) -> CalibrationAlgoType:
        raise NotImplementedError

    def _give_batch(self, bindings: int, names: int, count: int) -> bool:
        listed = [from_text(name) or "" for name in (ctypes.c_char_p * count).from_address(names)]
        try:
            addresses = self.get_batch(listed)
        except StopIteration:
            return False
        if not addresses:
            return False
        if len(addresses) != count:
            raise ValueError(f"get_batch gave {len(addresses)} addresses for the inputs {listed}")
        # They may be allocations, which must last until the batch is read.
        self._kept["batch"] = addresses
        (ctypes.c_void_p * count).from_address(bindings)[:] = [int(address) for address in addresses]
        return True

    def _give_cache(self, length: int) -> int:
        given = self.read_calibration_cache()
        cache = self._kept["cache"] = buffer_of(b"" if given is None else given)
        ctypes.c_size_t.from_address(length).value = cache.size
        return cache.ctypes.data

    def _take_cache(self, address: int, length: int) -> None:
        self.write_calibration_cache(memoryview(bytes(bytes_at(address, length))))

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [
            ("", self.get_batch_size),
            ("ppi", self._give_batch),
            ("p", self._give_cache),
            ("pz", self._take_cache),
            ("", self.get_algorithm),
        ]


class IInt8LegacyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.LEGACY_CALIBRATION


class IInt8EntropyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8EntropyCalibrator2(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION_2


class IInt8MinMaxCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.MINMAX_CALIBRATION


class IOutputAllocator(Callback):
    """Override either way to reallocate."""

    _MAKER = "makeOutputAllocator"

    def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int | None:
        raise NotImplementedError

    def reallocate_output_async(
        self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int | None:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        raise NotImplementedError

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("spzzp", self.reallocate_output_async), ("sR", self.notify_shape)]


class IGpuAllocator(Callback):
    _MAKER = "makeGpuAllocator"

    def allocate(self, size: int, alignment: int, flags: int) -> int | None:
        raise NotImplementedError

    def deallocate(self, memory: int) -> bool:
        raise NotImplementedError

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("zzu", self.allocate), ("p", self.deallocate)]


class IGpuAsyncAllocator(IGpuAllocator):
    def allocate_async(self, size: int, alignment: int, flags: int, stream: int) -> int | None:
        raise NotImplementedError

    def deallocate_async(self, memory: int, stream: int) -> bool:
        raise NotImplementedError

    def allocate(self, size: int, alignment: int, flags: int) -> int | None:
        return self.allocate_async(size, alignment, flags, 0)

    def deallocate(self, memory: int) -> bool:
        return self.deallocate_async(memory, 0)


class IProgressMonitor(Callback):
    _MAKER = "makeProgressMonitor"

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        pass

    def step_complete(self, phase_name: str, step: int) -> bool:
        """Returning False ends the build."""
        return True

    def phase_finish(self, phase_name: str) -> None:
        pass

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("ssi", self.phase_start), ("si", self.step_complete), ("s", self.phase_finish)]


class IDebugListener(Callback):
    _MAKER = "makeDebugListener"

    def process_debug_tensor(
        self, addr: int, location: TensorLocation, type: DataType, shape: Dims, name: str, stream: int
    ) -> bool | None:
        raise NotImplementedError

    def _show(self, address: int, location: int, type: int, shape: Dims, name: str, stream: int) -> bool | None:
        return self.process_debug_tensor(address, TensorLocation(location), DataType(type), shape, name, stream)

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("piiRsp", self._show)]


class IErrorRecorder(Callback):
    _MAKER = "makeErrorRecorder"
    MAX_DESC_LENGTH = 127

    def report_error(self, val: ErrorCodeTRT, desc: str) -> bool:
        raise NotImplementedError

    def _methods(self) -> list[tuple[str, Callable[..., Any]]]:
        return [("is", lambda code, text: self.report_error(ErrorCodeTRT(code), text))]


class IStreamReader:
    def read(self, size: int) -> bytes:
        raise NotImplementedError


class IStreamReaderV2:
    def read(self, num_bytes: int, stream: int) -> bytes:
        raise NotImplementedError

    def seek(self, offset: int, where: SeekPosition) -> bool:
        raise NotImplementedError


class IStreamWriter:
    def write(self, data: bytes | bytearray) -> int:
        raise NotImplementedError


class Reporting(Owned):
    """An object that hands its logger and recorder on to those it makes."""

    error_recorder = Attached("setErrorRecorder", IErrorRecorder)
