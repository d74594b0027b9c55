"""A GPU in this machine: its memory, and graphs of calls. All work goes in order, on the default stream."""

from __future__ import annotations

import ctypes
import importlib.util
import weakref
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_int, c_size_t, c_ulonglong, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from netc.backends.tvm.ir.tensor import extent
from netc.backends.tvm.runtime.loader import runtime
from netc.errors import Error, Location
from netc.graph import Array, Shape

# From CUDA's driver_types.h.
_ANY_DIRECTION, _RELAXED, _NON_BLOCKING, _MAJOR, _MINOR = 4, 2, 1, 75, 76
_CUDART = "libcudart.so.13"
_REMEDY = 'It needs a GPU, a driver for CUDA 13 and the "gpu" extra. To compile without one, give --arch.'


def toolkit_folders(kind: str) -> list[Path]:
    """The "include" or "lib" folders of NVIDIA's wheels."""
    package = importlib.util.find_spec("nvidia")
    return [Path(root, "cu13", kind) for root in (package and package.submodule_search_locations) or ()]


@cache
def _cudart() -> ctypes.CDLL:
    """TVM does not look in NVIDIA's wheels, but takes the library that is loaded already."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise Error("TVM cannot use CUDA: this machine has no NVIDIA driver", remedy=_REMEDY) from None
    for path in _CUDART, *(str(folder / _CUDART) for folder in toolkit_folders("lib")):
        with suppress(OSError):
            library = ctypes.CDLL(path)
            library.cudaGetErrorString.restype = ctypes.c_char_p
            runtime(), runtime("_cuda")
            return library
    raise Error(f"TVM cannot use CUDA: {_CUDART} is not installed", remedy=_REMEDY)


def _cuda(function: str, *arguments: Any) -> None:
    if status := getattr(_cudart(), f"cuda{function}")(*arguments):
        _cudart().cudaGetLastError()
        raise Error(f"CUDA failed in {function}: {_cudart().cudaGetErrorString(status).decode()}")


def transfer(to: int, source: int, size: int) -> None:
    """Copy bytes between any two places. The host's memory may be used again at once."""
    if size:
        _cuda("Memcpy", c_void_p(to), c_void_p(source), c_size_t(size), _ANY_DIRECTION)


class Buffer:
    """Floats on a GPU, which DLPack can share as `tensor`. They keep an array's own strides."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.pointer = tensor, tensor.data_ptr()

    def upload(self, array: Array) -> None:
        transfer(self.pointer, array.ctypes.data, extent(array).nbytes)

    def download(self, array: Array) -> None:
        transfer(array.ctypes.data, self.pointer, extent(array).nbytes)


class CudaDevice:
    def __init__(self, number: int) -> None:
        count, major, minor = c_int(), c_int(), c_int()
        _cudart()
        try:
            _cuda("GetDeviceCount", byref(count))
        except Error as error:
            raise Error(error.cause, remedy=_REMEDY) from None
        if number >= count.value:
            raise Error(f"there is no GPU {number}: this machine has {count.value}, counted from 0")
        _cuda("DeviceGetAttribute", byref(major), _MAJOR, number)
        _cuda("DeviceGetAttribute", byref(minor), _MINOR, number)
        self.number, self.arch = number, f"sm_{major.value}{minor.value}"
        self.device = runtime().device("cuda", number)

    def running(self, arch: str, where: Location | None = None) -> CudaDevice:
        """This GPU, if it runs that machine code: its own, and that of earlier GPUs of its generation."""
        if arch[:-1] != self.arch[:-1] or arch > self.arch:
            cause = f"this module is built for {arch}, and GPU {self.number} is {self.arch}"
            raise Error(cause, where, f"Compile it with --arch {self.arch}.")
        return self

    def select(self) -> None:
        """Make this the calling thread's GPU."""
        _cuda("SetDevice", self.number)

    def wait(self) -> None:
        _cuda("StreamSynchronize", None)

    def allocate(self, shape: Shape) -> Buffer:
        new = runtime().get_global_func("runtime.TVMTensorAllocWithScope")
        try:
            return Buffer(new(runtime().Shape(shape), runtime().dtype("float32"), self.device, None))
        except RuntimeError as error:
            size, reason = 4e-6 * np.prod(shape), str(error).splitlines()[-1]
            cause = f"GPU {self.number} cannot give {size:.0f} MB more: {reason}"
            raise Error(cause, remedy="Use a smaller batch or input.") from None

    def room_for(self, array: Array) -> Buffer:
        return self.allocate(extent(array).shape)

    def record(self, calls: Callable[[], None]) -> Callable[[], None]:
        """A CUDA graph of the kernels that a function starts, which do not run now."""
        stream, graph, ready = c_void_p(), c_void_p(), c_void_p()
        _cuda("StreamCreateWithFlags", byref(stream), _NON_BLOCKING)
        _cuda("StreamBeginCapture", stream, _RELAXED)  # Python may free memory at any time.
        try:
            with runtime().use_raw_stream(self.device, stream.value):
                calls()
        finally:
            _cuda("StreamEndCapture", stream, byref(graph))
            _cuda("StreamDestroy", stream)
        _cuda("GraphInstantiate", byref(ready), graph, c_ulonglong(0))
        _cuda("GraphDestroy", graph)
        replay = partial(_cuda, "GraphLaunch", ready, None)
        weakref.finalize(replay, _cudart().cudaGraphExecDestroy, ready)
        return replay
