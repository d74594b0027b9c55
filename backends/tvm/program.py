"""A compiled graph at run time. It needs TVM's runtime, and not its compiler."""

import ctypes
import importlib.util
import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from netc.backends.tvm.cache import on_disk
from netc.backends.tvm.executable import ARENA, Executable, Layout
from netc.backends.tvm.machine import cores
from netc.backends.tvm.schedule import Host
from netc.backends.tvm.tensor import Tensor
from netc.errors import require
from netc.graph import Array, Shape, Value
from netc.graph.evaluate import compute

_HUGE_PAGE = 1 << 19  # Floats.
_SHARE_ALL_CORES = -3  # TVM's name for threads that are not pinned.
_pool = threading.local()


@cache
def _runtime() -> Any:
    ffi = require("tvm_ffi")
    package = importlib.util.find_spec("tvm")
    assert package and package.origin
    ctypes.CDLL(str(next(Path(package.origin).parent.glob("lib/libtvm_runtime.*"))), ctypes.RTLD_GLOBAL)
    return ffi


def _use_threads(count: int) -> None:
    """Size this thread's pool. Left alone, TVM would take half the cores, and pin the caller to them."""
    if count > 1 and getattr(_pool, "count", 1) != count:
        allowed = [str(core) for core in cores()]
        _runtime().get_global_func("runtime.config_threadpool")(
            _SHARE_ALL_CORES, min(count, len(allowed)), allowed
        )
        _pool.count = count


class Library:
    """Machine code with its memory. Runs take turns, since they share the arena."""

    def __init__(
        self,
        library: bytes,
        layout: Layout,
        arrays: Mapping[int, Array],
        weights: Mapping[int, Array],
        threads: int,
    ) -> None:
        with on_disk(library) as path:
            self._run = _runtime().load_module(str(path))["run"]
        self.layout, self.threads, self.lock = layout, threads, threading.Lock()
        self.inputs: dict[str, Shape] = {name: shape for name, (_, shape) in layout.inputs.items()}
        self.outputs = list(layout.outputs)

        # Pages that are never touched cost nothing, so the arena can start on a huge one.
        memory = np.zeros(layout.arena + _HUGE_PAGE, np.float32)
        arena = memory[-memory.ctypes.data // 4 % _HUGE_PAGE :]
        self._base, self._table = arena.ctypes.data, np.zeros(layout.regions, np.int64)
        self._arguments = ctypes.c_void_p(self._base), (self._table.ctypes.data - self._base) // 4
        self.regions: dict[int, Array] = {}
        for region, array in {ARENA: arena, **arrays, **weights}.items():
            self._bind(region, array)
        self.call(0, layout.setup)
        for region in weights:
            del self.regions[region]

    def _bind(self, region: int, array: Array) -> None:
        self.regions[region], self._table[region] = array, (array.ctypes.data - self._base) // 4

    def call(self, first: int, last: int) -> None:
        _use_threads(self.threads)
        self._run(*self._arguments, first, last)

    def bind_ports(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Kernels read the caller's arrays, and write the new ones that this returns."""
        for name, (region, shape) in self.layout.inputs.items():
            array = np.require(inputs[name], np.float32, ["C", "A"])
            assert array.shape == shape, f"{name} is {array.shape}, not {shape}"
            self._bind(region, array)
        outputs = {name: np.empty(shape, np.float32) for name, (_, shape) in self.layout.outputs.items()}
        for name, (region, _) in self.layout.outputs.items():
            self._bind(region, outputs[name])
        return outputs

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        with self.lock:
            outputs = self.bind_ports(inputs)
            self.call(self.layout.setup, self.layout.calls)
        return outputs


class Program:
    """A library, with NumPy between its calls where the graph needs that."""

    def __init__(self, executable: Executable, library: bytes) -> None:
        threads = executable.source.machine.threads
        self.library = Library(library, executable.layout, executable.arrays, executable.weights, threads)
        self.outputs = {name: y if isinstance(y, Value) else None for name, y in executable.outputs.items()}
        self.turns = {
            number: self._turn(step.work, executable)
            for number, step in enumerate(executable.steps)
            if isinstance(step.work, Host)
        }

    def _turn(self, host: Host, executable: Executable) -> Callable[[dict[Value, Array]], None]:
        def viewer(tensor: Tensor) -> Callable[[], Array]:
            (region, offset), shape, strides = executable.address(tensor), tensor.shape, tensor.strides
            return lambda: _view(self.library.regions[region], offset, shape, strides)

        reads, write = {x: viewer(tensor) for x, tensor in host.reads}, host.writes and viewer(host.writes)

        def turn(known: dict[Value, Array]) -> None:
            known.update({x: view() for x, view in reads.items()})
            compute([host.value], known)
            if write:
                write()[...] = known[host.value]
            else:  # It outlives the arena's hold on what it may be a view of.
                known[host.value] = known[host.value].copy()

        return turn

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        library, known = self.library, dict[Value, Array]()
        with library.lock:
            outputs, first = library.bind_ports(inputs), library.layout.setup
            for number, turn in self.turns.items():
                if first < number:
                    library.call(first, number)
                turn(known)
                first = number + 1
            library.call(first, library.layout.calls)
        return {name: outputs[name] if y is None else known[y] for name, y in self.outputs.items()}

    def profile(self, inputs: Mapping[str, Array]) -> list[float]:
        """The seconds that each step of one run takes."""
        library, known, seconds = self.library, dict[Value, Array](), []
        with library.lock:
            library.bind_ports(inputs)
            for number in range(library.layout.setup, library.layout.calls):
                start = time.perf_counter()
                self.turns[number](known) if number in self.turns else library.call(number, number + 1)
                seconds.append(time.perf_counter() - start)
        return seconds


def _view(region: Array, offset: int, shape: Shape, strides: Shape) -> Array:
    """A tensor as an array. Its offset counts from the region's first element."""
    start = np.lib.stride_tricks.as_strided(region, (offset + 1,), (4,))[offset:]
    return np.lib.stride_tricks.as_strided(start, shape, [4 * stride for stride in strides])
