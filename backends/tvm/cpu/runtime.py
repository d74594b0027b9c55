"""A module on the CPU: its arena, and the threads that run it."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from netc.backends.tvm.ir.kernel import RegionOffset
from netc.backends.tvm.ir.tensor import Tensor, view
from netc.backends.tvm.lowering.executable import ARENA, Signature
from netc.backends.tvm.runtime.library import Library, runtime
from netc.backends.tvm.target import cores
from netc.graph import Array, Shape

_HUGE_PAGE = 1 << 19  # Floats.
_SHARE_ALL_CORES = -3  # TVM's name for threads that are not pinned.
_pool = threading.local()


class CpuLibrary(Library):
    """Kernels work on NumPy's arrays where they are."""

    device = "cpu"

    def __init__(
        self,
        library: bytes,
        signature: Signature,
        arrays: Mapping[int, Array],
        weights: Mapping[int, Array],
        threads: int,
    ) -> None:
        # Pages that are never touched cost nothing, so the arena can start on a huge one.
        memory = np.zeros(signature.arena + _HUGE_PAGE, np.float32)
        arena = memory[-memory.ctypes.data // 4 % _HUGE_PAGE :]
        super().__init__(library, signature, arena.ctypes.data)
        self.threads, self._regions = threads, dict[int, Array]()
        for region, array in {ARENA: arena, **arrays, **weights}.items():
            self._bind(region, array)
        self.call(0, signature.setup)
        for region in weights:
            del self._regions[region]

    def _bind(self, region: int, array: Array) -> None:
        self._regions[region] = array
        self._place(region, array.ctypes.data)

    @contextmanager
    def running(self, inputs: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
        with self._lock:
            for name, (region, shape) in self.signature.inputs.items():
                array = np.require(inputs[name], np.float32, ["C", "A"])
                assert array.shape == shape, f"{name} is {array.shape}, not {shape}"
                self._bind(region, array)
            outputs = {
                name: np.empty(shape, np.float32) for name, (_, shape) in self.signature.outputs.items()
            }
            for name, (region, _) in self.signature.outputs.items():
                self._bind(region, outputs[name])
            yield outputs

    def call(self, first: int, last: int) -> None:
        _use_threads(self.threads)
        self._run(*self._arguments, first, last)

    def read(self, address: RegionOffset, shape: Shape, strides: Shape) -> Array:
        return view(self._regions[address[0]], address[1], shape, strides)

    def write(self, address: RegionOffset, array: Array) -> None:
        self.read(address, array.shape, Tensor.new(array.shape).strides)[...] = array


def _use_threads(count: int) -> None:
    """Size this thread's pool. Left alone, TVM would take half the cores, and pin the caller to them."""
    if count > 1 and getattr(_pool, "count", 1) != count:
        allowed = [str(core) for core in cores()]
        runtime().get_global_func("runtime.config_threadpool")(
            _SHARE_ALL_CORES, min(count, len(allowed)), allowed
        )
        _pool.count = count
