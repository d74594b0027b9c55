"""Machine code with its memory. It needs TVM's runtime, and not its compiler."""

import ctypes
import importlib.util
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from netc.backends.tvm.cache import on_disk
from netc.backends.tvm.executable import ARENA, Address, Layout
from netc.backends.tvm.machine import cores
from netc.backends.tvm.tensor import Tensor, view
from netc.errors import Error, require
from netc.graph import Array, Shape

_HUGE_PAGE = 1 << 19  # Floats.
_SHARE_ALL_CORES = -3  # TVM's name for threads that are not pinned.
_pool = threading.local()


@cache
def runtime(part: str = "") -> Any:
    """TVM's Python interface, with a `part` of its runtime loaded from its package, or else by name."""
    ffi, package = require("tvm_ffi"), importlib.util.find_spec("tvm")
    name = f"libtvm_runtime{part}.{'dylib' if sys.platform == 'darwin' else 'so'}"
    path = Path(package.origin).parent / "lib" / name if package and package.origin else name
    try:
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    except OSError as error:
        remedy = f"Install apache-tvm, or name a folder with {name} in LD_LIBRARY_PATH."
        raise Error(f"cannot load TVM's runtime: {error}", remedy=remedy) from None
    return ffi


class Library(ABC):
    """Runs take turns, since they share the arena. Addresses count from `base`."""

    device: str

    def __init__(self, library: bytes, layout: Layout, base: int) -> None:
        with on_disk(library) as path:
            self._module = runtime().load_module(str(path))
        self.layout, self._run, self._lock = layout, self._module["run"], threading.Lock()
        self.inputs: dict[str, Shape] = {name: shape for name, (_, shape) in layout.inputs.items()}
        self.outputs = list(layout.outputs)
        self._base, self._table = base, np.zeros(layout.regions, np.int64)
        self._arguments = ctypes.c_void_p(base), (self._table.ctypes.data - base) // 4

    def _place(self, region: int, pointer: int) -> None:
        self._table[region] = (pointer - self._base) // 4

    @abstractmethod
    def running(self, inputs: Mapping[str, Array]) -> AbstractContextManager[dict[str, Array]]:
        """A block for the calls of one run. It gives the outputs, which are whole once it has ended."""

    @abstractmethod
    def call(self, first: int, last: int) -> None: ...

    @abstractmethod
    def read(self, address: Address, shape: Shape, strides: Shape) -> Array:
        """A tensor, for NumPy to use before the next call."""

    @abstractmethod
    def write(self, address: Address, array: Array) -> None:
        """Fill a row-major tensor."""

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        with self.running(inputs) as outputs:
            self.call(self.layout.setup, self.layout.calls)
        return outputs


class CpuLibrary(Library):
    """Kernels work on NumPy's arrays where they are."""

    device = "cpu"

    def __init__(
        self,
        library: bytes,
        layout: Layout,
        arrays: Mapping[int, Array],
        weights: Mapping[int, Array],
        threads: int,
    ) -> None:
        # Pages that are never touched cost nothing, so the arena can start on a huge one.
        memory = np.zeros(layout.arena + _HUGE_PAGE, np.float32)
        arena = memory[-memory.ctypes.data // 4 % _HUGE_PAGE :]
        super().__init__(library, layout, arena.ctypes.data)
        self.threads, self._regions = threads, dict[int, Array]()
        for region, array in {ARENA: arena, **arrays, **weights}.items():
            self._bind(region, array)
        self.call(0, layout.setup)
        for region in weights:
            del self._regions[region]

    def _bind(self, region: int, array: Array) -> None:
        self._regions[region] = array
        self._place(region, array.ctypes.data)

    @contextmanager
    def running(self, inputs: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
        with self._lock:
            for name, (region, shape) in self.layout.inputs.items():
                array = np.require(inputs[name], np.float32, ["C", "A"])
                assert array.shape == shape, f"{name} is {array.shape}, not {shape}"
                self._bind(region, array)
            outputs = {name: np.empty(shape, np.float32) for name, (_, shape) in self.layout.outputs.items()}
            for name, (region, _) in self.layout.outputs.items():
                self._bind(region, outputs[name])
            yield outputs

    def call(self, first: int, last: int) -> None:
        _use_threads(self.threads)
        self._run(*self._arguments, first, last)

    def read(self, address: Address, shape: Shape, strides: Shape) -> Array:
        return view(self._regions[address[0]], address[1], shape, strides)

    def write(self, address: Address, array: Array) -> None:
        self.read(address, array.shape, Tensor.new(array.shape).strides)[...] = array


def _use_threads(count: int) -> None:
    """Size this thread's pool. Left alone, TVM would take half the cores, and pin the caller to them."""
    if count > 1 and getattr(_pool, "count", 1) != count:
        allowed = [str(core) for core in cores()]
        runtime().get_global_func("runtime.config_threadpool")(
            _SHARE_ALL_CORES, min(count, len(allowed)), allowed
        )
        _pool.count = count
